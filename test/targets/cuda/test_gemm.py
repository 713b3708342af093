"""Every tile of the implicit GEMM, in every type, is exact on whole numbers at ragged sizes."""

import itertools
import math

import numpy as np
import pytest

from test.context import Context
from test.harness import CUDA, Module
from test.targets.cuda.programs import Program, rounded, small_integers

#: With only 16 multiprocessors, this GPU gets the large tiles at sizes that simulate quickly.
SMALL_GPU = ["--cuda-arch", "sm_87"]
#: The types of both operands and of the result.
TYPES = {
    "f32": ("f32", "f32", "f32"),
    "tf32": ("f32", "f32", "f32"),
    "f16": ("f16", "f16", "f16"),
    "bf16": ("bf16", "bf16", "bf16"),
    "s8": ("si8", "si8", "si32"),
    "u8s8": ("ui8", "si8", "si32"),
    "s8u8": ("si8", "ui8", "si32"),
    "u8": ("ui8", "ui8", "si32"),
}
RANGES = {"si8": {"low": -128, "high": 128}, "ui8": {"low": 0, "high": 256}}


def operand(element, *shape):
    return small_integers(*shape, **RANGES.get(element, {}))


def options_for(kind):
    return [*SMALL_GPU, *["--precision", "tf32"] * (kind == "tf32")]


def sizes_for_each_tile(element):
    """The rows, columns and depth of the cheapest product that gets each tile, split or not."""
    extents = [1, 9, 30, 61, 125, 250, 505, 1000, 2040]
    sizes = sorted(itertools.product(extents, extents, [304, 1008]), key=math.prod)
    program = Program()
    for rows, columns, depth in sizes:
        operands = [
            program.input(np.empty(s, np.float32), element)
            for s in [(rows, depth), (depth, columns)]
        ]
        program.output("matmul", operands, element, (rows, columns))
    chosen = {}
    for size, schedule in zip(sizes, program.schedules("gemm", *SMALL_GPU), strict=True):
        chosen.setdefault((schedule["rows"], schedule["columns"], "splits" in schedule), size)
    assert len({tile[:2] for tile in chosen}) >= 9
    return list(chosen.values())


@pytest.mark.parametrize("kind", TYPES)
def test_products(kind, tmp_path):
    left, right, result = TYPES[kind]
    # A split depth, two that are a single stage, and a large tile.
    sizes = [(1, 9, 8000), (70, 70, 8), (130, 40, 72), (505, 1000, 544)]
    if kind in ("f32", "f16"):
        sizes = sizes[:3] + sizes_for_each_tile(kind)
    program, expected = Program(), []
    for rows, columns, depth in sizes:
        a, b = operand(left, rows, depth), operand(right, depth, columns)
        operands = [program.input(a, left), program.input(b, right)]
        program.output("matmul", operands, result, (rows, columns))
        expected.append(rounded(a @ b, result))
    outputs = program.run(tmp_path, *options_for(kind))
    for size, actual, product in zip(sizes, outputs, expected, strict=True):
        np.testing.assert_array_equal(actual, product, err_msg=str(size))

    schedules = program.schedules("gemm", *options_for(kind))
    assert len(schedules) == len(sizes)
    assert any("splits" in schedule for schedule in schedules)


def convolve(x, w, stride, pad, dilation, groups):
    """Channels-last, with the same geometry along both axes."""
    x = np.pad(x, [(0, 0), (pad, pad), (pad, pad), (0, 0)])
    reach = (w.shape[0] - 1) * dilation + 1
    windows = np.lib.stride_tricks.sliding_window_view(x, (reach, reach), (1, 2))
    windows = windows[:, ::stride, ::stride, :, ::dilation, ::dilation]
    parts = zip(np.split(windows, groups, 3), np.split(w, groups, 3), strict=True)
    return np.concatenate([np.einsum("nhwcij,ijco->nhwo", *p, optimize=True) for p in parts], 3)


@pytest.mark.parametrize("kind", ["f32", "tf32", "f16", "bf16", "u8s8"])
def test_convolutions(kind, tmp_path):
    left, right, result = TYPES[kind]
    program, expected = Program(), []
    for image, filters, stride, pad, dilation, groups in [
        ((2, 17, 15, 32), (3, 3, 32, 72), 1, 1, 1, 1),
        ((1, 5, 5, 208), (3, 3, 208, 24), 2, 1, 1, 1),
        ((1, 19, 14, 48), (3, 3, 16, 30), 1, 2, 2, 3),
        ((1, 6, 7, 8), (3, 3, 8, 8), 1, 1, 1, 1),
        ((3, 9, 9, 24), (1, 1, 24, 40), 2, 0, 1, 1),
        ((1, 30, 33, 3), (7, 7, 3, 16), 2, 3, 1, 1),
        ((2, 9, 10, 24), (3, 3, 1, 24), 1, 1, 1, 24),
        ((1, 150, 151, 32), (3, 3, 1, 32), 1, 1, 1, 32),
        ((1, 11, 12, 6), (7, 7, 1, 6), 2, 3, 1, 6),
    ]:
        x, w = operand(left, *image), operand(right, *filters)
        y = convolve(x, w, stride, pad, dilation, groups)
        window = f"strides = {[stride] * 2}, dilations = {[dilation] * 2}, pads = {[pad] * 4}"
        text = f"conv {{channels_last, groups = {groups}, {window}}}"
        program.output(text, [program.input(x, left), program.input(w, right)], result, y.shape)
        expected.append(rounded(y, result))
    for actual, y in zip(program.run(tmp_path, *options_for(kind)), expected, strict=True):
        np.testing.assert_array_equal(actual, y)
    assert len(program.schedules("gemm", *options_for(kind))) == 6
    if result != "si32":
        pixels = [schedule["columns"] for schedule in program.schedules("depthwise", *SMALL_GPU)]
        assert pixels == [1, 4, 1]


def test_tf32_is_used_only_on_request_and_rounds_to_nearest(tmp_path):
    program = Program()
    # TF32 keeps ten bits of the fraction, and this is three quarters of the last.
    x = np.eye(16) * (1 + 3 * 2.0**-12)
    operands = [program.input(x, "f32"), program.input(np.eye(16), "f32")]
    program.output("matmul", operands, "f32", x.shape)
    np.testing.assert_array_equal(program.run(tmp_path)[0], x)
    narrow = program.run(tmp_path, "--precision", "tf32")[0]
    np.testing.assert_array_equal(narrow, np.eye(16) * (1 + 2.0**-10))


@pytest.mark.parametrize("element", ["f32", "f16"])
def test_one_module_serves_every_number_of_rows(element, tmp_path):
    """Few rows split the depth and many do not. Each run must leave the counters at zero."""
    program, w = Program(), small_integers(1024, 40)
    operands = [program.input(w.T, element, ["n", 1024]), program.input(w, element)]
    program.output("matmul", operands, element, ["n", 40])
    with Context(Module(program.text(), tmp_path, *CUDA, *SMALL_GPU).path, True) as model:
        for rows in [1, 33, 0, 1, 700, 130, 1]:
            x = small_integers(rows, 1024)
            (y,) = model.run(input0=np.float32(x), input1=np.float32(w))
            np.testing.assert_array_equal(y, rounded(x @ w, element))
