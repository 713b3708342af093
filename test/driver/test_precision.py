"""--precision keeps a model close to itself, and keeps what must stay exact."""

import numpy as np
import pytest

from test.frontends.onnx_cases import Fixed, Graph, f32, floats, i64, op
from test.harness import CUDA, Module, call

EPSILON = {"f16": 2.0**-11, "bf16": 2.0**-8}


def block(mask):
    """An embedding, attention, a norm that is spelled out on large values, and a convolution."""
    x = op("Gather", Fixed(floats(200, 32)), i64([range(0, 190, 10)] * 2))
    query = op("MatMul", x, Fixed(floats(32, 32) / 8))
    scores = op("MatMul", query, op("Transpose", x, perm=[0, 2, 1]))
    weights = op("Softmax", op("Add", op("Mul", scores, Fixed(f32(0.1))), mask))
    large = op("Mul", op("Add", op("MatMul", weights, x), x), Fixed(f32(1000)))
    norm = op("Div", large, op("Sqrt", op("ReduceMean", op("Mul", large, large), [2])))
    return op("Conv", norm, Fixed(floats(21, 19, 3)), pads=[1, 1])


@pytest.mark.parametrize(
    "options",
    [[], ["--cpu", "x86-64"], ["-O0"], CUDA],
    ids=["tuned", "baseline", "reference", "cuda"],
)
@pytest.mark.parametrize("precision", EPSILON)
def test_narrow_model(precision, options, tmp_path):
    # The second sequence is all padding.
    mask = f32([[[0] * 15 + [1] * 4], [[1] * 19]]) * np.finfo(np.float32).min
    angles = op("MatMul", op("Cast", i64([[4097], [30001]]), to=1), Fixed(f32([[1, 0.1]])))
    huge = op("MatMul", floats(3, 2), Fixed(f32([[1e6], [2e6]])))
    graph = Graph([block(mask), angles, huge], 20)
    exact = list(Module(graph.model, tmp_path).run(graph.feeds).values())
    size = (tmp_path / "model.ingot").stat().st_size
    module = Module(graph.model, tmp_path, "--precision", precision, *options)
    narrow = list(module.run(graph.feeds).values())

    assert [y.dtype for y in narrow] == [np.float32] * 3
    assert all(np.isfinite(y).all() for y in narrow)
    error = np.linalg.norm(narrow[0][0] - exact[0][0]) / np.linalg.norm(exact[0][0])
    assert EPSILON[precision] / 16 < error < 4 * EPSILON[precision]
    np.testing.assert_array_equal(narrow[1], exact[1])
    if not options:
        assert module.path.stat().st_size < size
        arguments = [tmp_path / "model.onnx", "--precision", precision, "--emit", "fused"]
        fused = call("ingot", "compile", *arguments, "-o", "-").stdout
        assert f"tensor<200x32x{precision}>" in fused
