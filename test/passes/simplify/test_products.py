"""Products that are narrowed to 8 bits or merged give what their definitions do."""

import itertools
import re

import numpy as np
import pytest

from test.frontends.onnx_cases import Dynamic, Fixed, Graph, check, floats, op
from test.harness import CUDA, call, compile_and_run

SIGNS = list(itertools.product([np.uint8, np.int8], repeat=2))


def integers(dtype, *shape):
    limits, generator = np.iinfo(dtype), np.random.default_rng([len(shape), *shape])
    return generator.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def matrix_products():
    for left, right in SIGNS:
        x, w = integers(left, 2, 3, 70), integers(right, 70, 43)
        rows, columns = integers(left, 2, 3, 1), integers(right, 43)
        for p, q in [(left(0), right(0)), (rows, right(0)), (left(0), right(9)), (rows, columns)]:
            sums = (x.astype(int) - p) @ (w.astype(int) - q)
            data = Dynamic(x, [2, 3, "depth"])
            yield op("MatMulInteger", data, Fixed(w), Fixed(p), Fixed(q)).gives(sums, dtype="i4")
        yield op("MatMulInteger", x, w, rows, columns).gives(sums, dtype="i4")
    # The sum passes 2^31, and wraps.
    full = np.full((1, 40000), 255, np.uint8)
    yield op("MatMulInteger", full, full.T.copy()).gives([[255**2 * 40000 - 2**32]], dtype="i4")


def convolve(x, w, pads, strides, group):
    """The definition in two dimensions, over int64."""
    x = np.pad(x, [(0, 0), (0, 0), pads[0::2], pads[1::2]])
    windows = np.lib.stride_tricks.sliding_window_view(x, w.shape[2:], (2, 3))
    windows = windows[:, :, :: strides[0], :: strides[1]]
    parts = zip(np.split(windows, group, 1), np.split(w, group), strict=True)
    return np.concatenate([np.einsum("ncyxij,ocij->noyx", *part) for part in parts], 1)


def convolutions():
    for (left, right), group in zip(SIGNS, [1, 2, 1, 4], strict=True):
        x, w = integers(left, 2, 4, 5, 7), integers(right, 12, 4 // group, 3, 2)
        sliding = {"pads": [1, 0, 1, 1], "strides": [2, 2], "group": group}
        each = integers(right, 12)
        for p, q in [
            (left(0), right(0)),
            (left(77), right(0)),
            (left(0), right(5)),
            (left(3), each),
        ]:
            centred = x.astype(int) - p, w.astype(int) - np.reshape(q, (-1, 1, 1, 1))
            sums = convolve(*centred, **sliding)
            yield op("ConvInteger", x, Fixed(w), Fixed(p), Fixed(q), **sliding).gives(
                sums, dtype="i4"
            )
        # The same padding, but known only in the run, as all else is.
        image = Dynamic(x, [2, 4, "height", "width"])
        same = op("ConvInteger", image, w, p, q, auto_pad="SAME_UPPER", strides=[2, 2], group=group)
        yield same.gives(sums, dtype="i4")


def products_in(model):
    graph = call("ingot", "compile", model, "--emit", "graph", "-o", "-").stdout
    return re.findall(r"graph\.(?:matmul|conv) .*", graph)


@pytest.mark.parametrize("options", [[], CUDA], ids=["cpu", "cuda"])
@pytest.mark.parametrize("suite", [matrix_products, convolutions])
def test_byte_products_are_exact(suite, options, tmp_path):
    check(list(suite()), 20, tmp_path, constant_data=False, options=options)
    form = re.compile(r": \([su]i8\[.*\], [su]i8\[.*\]\) -> si32")
    products = products_in(tmp_path / "model.onnx")
    narrow = [line for line in products if form.search(line)]
    assert narrow
    # All that may stay wide is the sum of a window, over one channel for each group.
    wide = set(products) - set(narrow)
    assert all(re.search(r"conv .* si32\[[124], 1, 3, 2\]\)", line) for line in wide)


def test_merged_products_change_nothing(tmp_path):
    x = Dynamic(floats(2, 7, 9), ["batch", "length", 9])

    def heads(seed, width, biased):
        y = op("MatMul", x, Fixed(floats(seed, 9, 2 * width)[0] / 3))
        y = op("Add", y, Fixed(floats(seed, 2 * width)[0])) if biased else y
        return op("Transpose", op("Reshape", y, [0, 0, 2, width]), perm=[0, 2, 1, 3])

    keys = op("Transpose", heads(2, 5, biased=False), perm=[0, 1, 3, 2])
    weights = op("Softmax", op("MatMul", heads(1, 5, biased=True), keys))
    graph = Graph([op("MatMul", weights, heads(3, 3, biased=True))], 20)
    (reference,) = compile_and_run(graph.model, graph.feeds, tmp_path, "-O0").values()
    (merged,) = compile_and_run(graph.model, graph.feeds, tmp_path).values()
    np.testing.assert_allclose(merged, reference, atol=1e-5)
    assert len(products_in(tmp_path / "model.onnx")) == 1
