"""Rows that take part of a warp, several warps, several turns and several blocks."""

import numpy as np
import pytest

from test.targets.cuda.programs import Program, rounded, small_integers

#: A shape, and the axis that its rows run along.
ROWS = [
    ((300, 3), 1),
    ((5, 100), 1),
    ((3, 768), 1),
    ((2, 5001), 1),
    ((1, 70000), 1),
    ((49, 70), 0),
    ((2, 3000, 5), 1),
    ((9000, 2), 0),
]


def build(text, element, dynamic, reduces, make):
    program, arrays = Program(), []
    for shape, axis in ROWS:
        arrays.append((x := make(*shape), axis))
        declared = [f"n{n}" if dynamic else n for n in shape]
        result = [1 if reduces and i == axis else n for i, n in enumerate(declared)]
        program.output(text(axis), [program.input(x, element, declared)], element, result)
    return program, arrays


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize(
    ("name", "element"), [("sum", "f32"), ("sum", "si64"), ("max", "f16"), ("min", "si8")]
)
def test_reduction(name, element, dynamic, tmp_path):
    def make(*shape):
        x = small_integers(*shape)
        x.flat[-1], x.flat[x.size // 3] = 99, -99
        return x

    text = f"reduce_{name} {{{{axes = [{{}}]}}}}".format
    program, arrays = build(text, element, dynamic, reduces=True, make=make)
    for actual, (x, axis) in zip(program.run(tmp_path), arrays, strict=True):
        np.testing.assert_array_equal(actual, getattr(x, name)(axis, keepdims=True))
    assert dynamic or any("splits" in schedule for schedule in program.schedules("rows"))


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize(("element", "tolerance"), [("f32", 1e-5), ("f16", 1e-3)])
def test_softmax(element, tolerance, dynamic, tmp_path):
    def make(*shape):
        return rounded(np.random.default_rng(0).standard_normal(shape) + 100, element)

    text = "softmax {{axis = {}}}".format
    program, arrays = build(text, element, dynamic, reduces=False, make=make)
    for actual, (x, axis) in zip(program.run(tmp_path), arrays, strict=True):
        weights = np.exp(x - 100)
        expected = weights / weights.sum(axis, keepdims=True)
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * 1e-4)
