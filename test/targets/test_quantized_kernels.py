"""Quantized ops give what NumPy does, and the same bits on every path."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto

from test.frontends.onnx_cases import Dynamic, Fixed, check, op
from test.harness import CUDA, Module, call, write_model
from test.targets.graph_text import Text, convolve, wide

u8, s8 = np.uint8, np.int8
#: Between them, the CPUs take every way to multiply bytes that this machine can run.
PATHS = {
    "reference": ["-O0"],
    "x86-64": ["--cpu", "x86-64"],
    "x86-64-v3": ["--cpu", "x86-64-v3"],
    "native": [],
    "cuda": CUDA,
}
on_every_path = pytest.mark.parametrize("path", PATHS)


def integers(dtype, *shape, bits=None):
    count = 1 << (bits or np.iinfo(dtype).bits)
    least = -count // 2 if np.iinfo(dtype).min else 0
    return np.random.default_rng([len(shape), *shape]).integers(least, least + count, shape, dtype)


def floats(*shape, low=0.5, high=1.5):
    return np.random.default_rng([7, *shape]).uniform(low, high, shape).astype(np.float32)


def run(text, path, folder):
    """Each output's name, its value, and the value that NumPy expects."""
    results = Module(str(text), folder, *PATHS.get(path, ["--cpu", path])).run(text.feeds)
    expected = [value.array for value in text.outputs]
    return list(zip(results, results.values(), expected, strict=True))


def check_exactly(text, path, folder):
    for name, result, expected in run(text, path, folder):
        np.testing.assert_array_equal(result, expected, name, strict=True)


def emitted(text, stage, folder, *options):
    source = write_model(str(text), folder)
    return call("ingot", "compile", source, *options, "--emit", stage, "-o", "-").stdout


@on_every_path
def test_definitions(path, tmp_path):
    t = Text()
    special = [np.nan, np.inf, -np.inf, 3e38, -3e38, -0.0, 1e-40, 63.75, 64.25, 16383.25]
    x = t.input(np.float32([*special, *np.arange(-140, 140) / 4]))
    for zero in [u8(0), u8(1), s8(-3), np.int16(5), np.uint16(40000)]:
        steps = t.quantize(x, 0.5, zero)
        t.output(steps)
        t.output(t.dequantize(t.input(steps.array), 0.25, zero))
    t.output(t.quantize(x, 0.5, s8(0), least=-127, most=100))
    t.output(t.quantize(x, t.input(floats(290)), t.input(integers(u8, 290))))

    sums = t.input(np.int32([2**31 - 1, -(2**31), *range(-9, 10), *integers(np.int32, 40)]))
    for multiplier, shift in [(2**30, 31), (2**30, 32), (2**31 - 1, 2), (1234567890, 45)]:
        for twice in [{}, {"double_round": True}]:
            away = np.where(sums.array < 0, -(2**30), 2**30) * bool(twice and shift > 31)
            exact = (wide(sums) * multiplier + 2 ** (shift - 1) + away) >> shift
            operands = [sums, t.constant(np.int32(multiplier)), t.constant(s8(shift))]
            clamped = exact.clip(-(2**31), 2**31 - 1).astype(np.int32)
            t.output(t.op("rescale", operands, clamped, **twice))
    check_exactly(t, path, tmp_path)


def byte_products():
    t = Text()
    for left, right in itertools.product([u8, s8], repeat=2):
        x = t.input(integers(left, 13, 70), ("rows", 70))
        t.output(t.matmul(x, t.constant(integers(right, 70, 77))))
        image, weights = t.input(integers(left, 2, 18, 5, 7)), integers(right, 6, 18, 3, 2)
        t.output(t.conv(image, t.constant(weights), pads=(1, 0, 1, 1), fill=99))
    # The largest sums, of which a pair does not fit 16 bits, and the largest pairs that do.
    brightest = t.input(np.full((7, 64), 255, u8))
    for pair in [(-128, -128), (127, 127), (-64, -64), (-65, -64), (127, 1), (127, 2), (-128, 127)]:
        t.output(t.matmul(brightest, t.constant(np.tile(s8(pair), (16, 32)).T.copy())))
    x = t.input(integers(u8, 3, 9, 21), (3, 9, "depth"))
    t.output(t.matmul(x, t.input(integers(s8, 3, 21, 19), (3, "depth", 19))))

    for right in [u8, s8]:
        weights = t.constant(integers(right, 70, 77, bits=4))
        t.output(t.matmul(t.input(integers(u8, 13, 70)), weights))

    def conv(x, *filters, shape=None, bits=7, **window):
        image = t.input(integers(u8, *x), shape)
        t.output(t.conv(image, t.constant(integers(s8, *filters, bits=bits)), **window, fill=200))

    conv((1, 3, 37, 21), 24, 3, 7, 7, stride=2, pads=(3, 3, 3, 3))
    conv((1, 36, 5, 5), 42, 18, 3, 3, groups=2, pads=(1, 1, 1, 1), bits=4)
    conv((1, 3, 8, 12), 20, 3, 4, 4, stride=4)
    conv((2, 10, 6, 6), 14, 5, 3, 3, groups=2, dilation=2, pads=(2, 2, 2, 2))
    conv((2, 64, 4, 5), 40, 64, 3, 3, pads=(1, 1, 1, 1), shape=("n", 64, "h", "w"))
    conv((2, 20, 9, 19), 20, 1, 3, 3, groups=20, pads=(1, 1, 1, 1), shape=("n", 20, "y", "x"))
    conv((1, 24, 11, 23), 24, 1, 5, 5, groups=24, stride=2, pads=(2, 1, 2, 2))
    conv((1, 3, 7, 7), 3, 1, 2, 3, groups=3, dilation=2, pads=(0, 4, 3, 0))
    conv((1, 4, 5, 5), 8, 1, 3, 3, groups=4, pads=(1, 1, 1, 1))
    weights = t.constant(np.full((16, 1, 16, 16), -128, s8))
    t.output(t.conv(t.input(np.full((1, 16, 16, 16), 255, u8)), weights, groups=16))
    return t


#: A machine with VNNI can also run the instructions that its own code would not choose.
FLAGS = set(Path("/proc/cpuinfo").read_text().split())
OTHER_CPUS = [
    cpu for cpu, flag in [("x86-64-v4", "avx512bw"), ("alderlake", "avx_vnni")] if flag in FLAGS
]


@pytest.mark.parametrize("path", [*PATHS, *OTHER_CPUS])
def test_byte_products(path, tmp_path):
    check_exactly(byte_products(), path, tmp_path)


@pytest.mark.parametrize(
    ("cpu", "instructions"),
    [
        ("x86-64-v3", {"vpmaddubsw ymm", "vpmaddwd ymm"}),
        ("x86-64-v4", {"vpmaddubsw zmm", "vpmaddwd zmm"}),
        ("alderlake", {"vpdpbusd ymm"}),
        ("cascadelake", {"vpdpbusd zmm"}),
    ],
)
def test_instructions(cpu, instructions, tmp_path):
    t = Text()
    t.output(t.matmul(t.input(integers(u8, 6, 64)), t.constant(integers(s8, 64, 64, bits=7))))
    found = re.findall(r"(vpmadd\w+|vpdp\w+)\s.*%(.mm)", emitted(t, "asm", tmp_path, "--cpu", cpu))
    assert set(map(" ".join, found)) == instructions


def layers():
    """Each starts from integers, so that one rounding cannot change the next."""
    t = Text()

    def activations(dtype, *shape, zero=7, names=None):
        scale = 2.56 / 2 ** np.iinfo(dtype).bits
        return t.dequantize(t.input(integers(dtype, *shape), names), scale, dtype(zero))

    def filters(*shape, size=0.002, dtype=s8, zero=0):
        return t.dequantize(integers(dtype, *shape), floats(shape[0], 1, 1, 1) * size, dtype(zero))

    def finish(x, zero=None, scale=0.047):
        t.output(t.quantize(x, scale, zero or u8(100)))

    same = {"pads": (1, 1, 1, 1)}
    bias = floats(20, 1, 1, low=-4, high=4)
    for dtype in [u8, s8, np.int16, np.uint16]:
        x = activations(dtype, 2, 20, 6, 5, names=("n", 20, 6, 5))
        y = t.binary("add", t.conv(x, filters(20, 20, 3, 3), **same), bias)
        finish(t.binary("max", t.binary("add", y, x), 0.0), dtype(9))
    x = activations(u8, 1, 20, 7, 7)
    y = t.conv(x, filters(20, 1, 3, 3, size=0.02), stride=2, groups=20, **same)
    finish(t.binary("min", t.binary("max", t.binary("add", y, bias), 0.0), 6.0))
    finish(t.conv(x, filters(20, 1, 3, 3, size=0.02, dtype=u8, zero=119), groups=20, **same))
    finish(t.conv(x, filters(6, 10, 3, 3, dtype=u8, zero=119), groups=2, **same))
    # No si32 could hold this bias in steps of the sums.
    finish(t.binary("add", t.conv(x, filters(20, 20, 1, 1, size=1e-10)), bias))
    finish(t.binary("mul", x, activations(u8, 1, 20, 1, 1)))
    finish(
        t.binary("mul", t.binary("max", t.conv(x, filters(20, 20, 1, 1)), 0.0), floats(20, 1, 1))
    )
    other = activations(s8, 1, 5, 7, 7)
    finish(t.op("concat", [x, other], np.concatenate([x.array, other.array], 1), axis=1))

    mean = wide(x).mean((2, 3), keepdims=True)
    finish(t.op("reduce_mean", [x], mean, axes=[2, 3]), scale=0.013)
    window = {"strides": [2, 2], "dilations": [1, 1], "pads": [1, 1, 1, 1]}
    sums, counts = (
        convolve(image, np.ones((20, 1, 3, 3)), **window, groups=20)
        for image in (wide(x), np.ones(x.shape))
    )
    finish(t.op("avg_pool", [x], sums / counts, window=[3, 3], **window), scale=0.0131)
    finish(t.op("avg_pool", [x], sums / 9, window=[3, 3], **window, count_padding=True))
    signed = t.dequantize(t.quantize(t.input(floats(1, 4, 6, 6, low=-2)), 0.01, s8(3)), 0.01, s8(3))
    largest = signed.array.reshape(1, 4, 3, 2, 3, 2).max((3, 5))
    pool = t.op("max_pool", [signed], largest, window=[2, 2], **window | {"pads": [0] * 4})
    finish(pool, s8(3), 0.01)

    keys = t.transpose(activations(u8, 2, 11, 18, zero=130), 0, 2, 1)
    finish(t.matmul(activations(u8, 2, 9, 18, zero=120), keys), scale=0.11)
    tokens = [integers(u8, 5, 30), floats(5, 1) / 100, integers(u8, 5, 1)]
    weights = t.dequantize(integers(s8, 21, 30), floats(21, 1) / 500, s8(0))
    finish(t.matmul(t.dequantize(*map(t.input, tokens)), t.transpose(weights, 1, 0)))
    return t


@pytest.fixture(scope="module")
def reference_layers(tmp_path_factory):
    return run(layers(), "reference", tmp_path_factory.mktemp("layers"))


def test_layers_differ_from_floats_only_at_ties(reference_layers, tmp_path):
    for name, result, expected in reference_layers:
        distance = np.abs(result.astype(int) - expected)
        assert distance.max() <= 1 and distance.mean() < 0.01, name
        assert len(np.unique(result)) > 8, f"{name} says little"
    graph = emitted(layers(), "graph", tmp_path)
    # What is left counts the cells of a pool's windows.
    assert len(re.findall(r"graph\.(?:conv|matmul|\w+_pool|reduce_\w+) .*f32", graph)) == 1


@pytest.mark.parametrize("path", list(PATHS)[1:])
def test_layers_match_the_reference_to_the_bit(path, reference_layers, tmp_path):
    results = run(layers(), path, tmp_path)
    for (name, result, _), (_, reference, _) in zip(results, reference_layers, strict=True):
        np.testing.assert_array_equal(result, reference, name)


def weights_only():
    t = Text()
    fixed, one, few, many = (
        t.input(floats(rows, 96, low=-1), names)
        for rows, names in [(1, None), (1, ("one", 96)), (2, ("few", 96)), (19, ("many", 96))]
    )
    bytewise = t.dequantize(integers(s8, 150, 96), floats(150, 1), s8(0))
    blocks = integers(u8, 3, 32, 70, bits=4), floats(3, 1, 70), integers(u8, 3, 1, 70, bits=4)
    nibbles = t.reshape(t.dequantize(*blocks), 96, 70)
    for x, w in itertools.product([fixed, one, few, many], [t.transpose(bytewise, 1, 0), nibbles]):
        t.output(t.matmul(x, w))
    rows = t.dequantize(integers(s8, 40, 6, 16, bits=4), floats(40, 6, 1), s8(0))
    rows = t.reshape(rows, 40, 96)
    t.output(t.matmul(few, t.transpose(rows, 1, 0)))
    t.output(t.matmul(rows, t.input(floats(96, 5))))
    odd = t.dequantize(integers(s8, 7, 33, bits=4), 0.5, s8(1))
    t.output(t.matmul(t.input(floats(3, 7)), odd))
    ragged = t.op("slice", [nibbles], nibbles.array[:90], starts="dims[0, 0]", steps=[1, 1])
    t.output(t.matmul(t.input(floats(3, 90)), ragged))

    image = t.input(floats(1, 16, 6, 7, low=-1))
    grouped = t.dequantize(integers(s8, 20, 2, 8, 3, 3, bits=4), floats(20, 2, 1, 3, 3), s8(0))
    t.output(t.conv(image, t.reshape(grouped, 20, 16, 3, 3), pads=(1, 1, 1, 1)))
    for groups, bits in [(2, 8), (16, 8), (16, 4)]:
        steps = integers(s8, 16, 16 // groups, 3, 3, bits=bits)
        t.output(t.conv(image, t.dequantize(steps, floats(16, 1, 1, 1), s8(0)), groups=groups))
    stem = t.dequantize(integers(s8, 8, 3, 3, 3, bits=4), floats(8, 1, 1, 1), s8(0))
    t.output(t.conv(t.input(floats(1, 3, 9, 9)), stem, stride=2, pads=(1, 1, 1, 1)))

    tokens = t.input(np.int64([[3, 39, 0], [-1, 7, 7]]))
    for table in [bytewise, rows]:
        t.output(t.op("gather", [table, tokens], table.array[tokens.array], axis=0))
    return t


@on_every_path
def test_weights_only(path, tmp_path):
    for name, result, expected in run(weights_only(), path, tmp_path):
        np.testing.assert_allclose(result, expected, 0, 1e-5 * np.abs(expected).max(), err_msg=name)


@pytest.mark.parametrize(
    ("bits", "options"), [(8, []), (4, []), (4, CUDA), (4, [*CUDA, "--precision", "f16"])]
)
def test_weights_stay_small(bits, options, tmp_path):
    t = Text()
    blocks = t.dequantize(integers(s8, 8, 128, 1024, bits=bits), floats(8, 1, 1024), s8(0))
    table = t.dequantize(integers(s8, 1024, 1024, bits=bits), floats(1024, 1), s8(0))
    tokens = t.input(np.int64([5, 6]))
    rows = t.op("gather", [table, tokens], table.array[tokens.array], axis=0)
    t.output(t.matmul(rows, t.reshape(blocks, 1024, 1024)))
    t.output(
        t.matmul(
            t.input(integers(u8, 2, 1024)), t.constant(integers(s8, 1024, 1024, bits=bits)[::-1])
        )
    )
    module = Module(str(t), tmp_path, *options)
    for result, value in zip(module.run(t.feeds).values(), t.outputs, strict=True):
        np.testing.assert_allclose(result, value.array, 0, 2e-3 * np.abs(value.array).max())
    assert module.path.stat().st_size < 3 * 1024 * 1024 * bits // 8 + 300_000
    # No kernel stores anything as large as a weight.
    stored = re.findall(r"graph\.yield .*\[(.*)\]", emitted(t, "fused", tmp_path, *options))
    assert stored and all(np.prod([int(n) for n in s.split(",")]) <= 2048 for s in stored)


@on_every_path
def test_tables(path, tmp_path):
    """Every byte goes through hard-swish, in vectors of every width and in a product's epilogue."""
    t = Text()

    def hard_swish(steps):
        x = t.dequantize(steps, 1 / 32, u8(117))
        gate = t.binary("min", t.binary("max", t.binary("add", x, 3.0), 0.0), 6.0)
        gate = t.dequantize(t.quantize(gate, 1 / 32, u8(0)), 1 / 32, u8(0))
        t.output(t.quantize(t.binary("mul", x, gate), 1 / 8, s8(-90)))

    hard_swish(t.input(np.arange(256 + 61).astype(u8)))
    hard_swish(t.input(integers(u8, 77), ("n",)))
    hard_swish(t.transpose(t.input(integers(u8, 3, 21)), 1, 0))
    x = t.dequantize(t.input(integers(u8, 1, 8, 5, 5)), 1 / 64, u8(128))
    w = t.dequantize(integers(s8, 88, 8, 1, 1), 1 / 128, s8(0))
    hard_swish(t.quantize(t.conv(x, w), 1 / 32, u8(117)))
    check_exactly(t, path, tmp_path)
    assert emitted(t, "graph", tmp_path).count("graph.gather") == 4


@on_every_path
def test_bytes_that_a_kernel_dequantizes_do_not_saturate(path, tmp_path):
    """Only packed nibbles are known to be small."""
    x, cases = np.full((3, 64), 255, u8), []
    for steps, scale in (127, 1), (7, 18):
        real = op("DequantizeLinear", Fixed(np.full((64, 80), steps, s8)), Fixed(np.float32(scale)))
        for weights in real, op("Abs", real):
            product = op("MatMulInteger", x, op("Cast", weights, to=TensorProto.INT8))
            cases.append(product.gives(np.full((3, 80), 64 * 255 * steps * scale), dtype=np.int32))
    check(cases, 17, tmp_path, False, PATHS[path])


@on_every_path
def test_an_empty_image_is_padded_with_its_zero_point(path, tmp_path):
    x, cases = Dynamic(np.zeros((1, 4, 0, 4), u8), [1, 4, "height", 4]), []
    for groups in 1, 4:
        weights = Fixed(np.ones((4, 4 // groups, 3, 3), s8))
        conv = op("ConvInteger", x, weights, Fixed(u8(5)), group=groups, pads=[2] * 4)
        cases.append(conv.gives(np.zeros((1, 4, 2, 6)), dtype=np.int32))
    check(cases, 17, tmp_path, False, PATHS[path])
