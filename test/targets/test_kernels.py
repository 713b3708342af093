"""Each generator agrees with ONNX Runtime at the sizes where its tiles and tails change."""

import numpy as np
import pytest

from test.frontends.onnx_cases import Dynamic, Fixed, check, f32, floats, i64, op
from test.harness import CUDA, call


def weights(*shape):
    """Scaled so that sums of any length stay near 1, and one tolerance fits all."""
    depth = shape[-2] if len(shape) == 2 else np.prod(shape[1:])
    return Fixed(floats(*shape) / np.float32(depth**0.5))


def dynamic(array, *axes):
    """Equal sizes share a symbol."""
    return Dynamic(array, [f"n{n}" if i in axes else n for i, n in enumerate(array.shape)])


def products():
    for rows, depth, columns in [(1, 70, 100), (6, 3, 16), (13, 17, 1), (49, 64, 43), (7, 1, 33)]:
        yield op("MatMul", floats(rows, depth), weights(depth, columns))
    for rows in [1, 3, 4, 6, 7, 29]:
        yield op("MatMul", dynamic(floats(rows, 18), 0), weights(18, 40))
    yield op("MatMul", floats(70, 1100), weights(1100, 70))  # Several blocks, with prefetching.
    yield op("MatMul", dynamic(floats(5, 9), 0, 1), dynamic(floats(9, 27), 0, 1))
    yield op("MatMul", floats(2, 1, 5, 9), floats(3, 9, 20))
    yield op("MatMul", np.ones((3, 0), np.float32), np.ones((0, 5), np.float32)).gives(
        [[0] * 5] * 3
    )
    yield op("MatMul", floats(3, 9).astype(np.float64), floats(9, 21).astype(np.float64))
    yield op("MatMul", i64(floats(3, 9) * 99), i64(floats(9, 21) * 99))


def epilogues():
    def product():
        return op("MatMul", floats(2, 7, 9), weights(9, 24))

    yield op("Relu", op("Add", op("Add", product(), Fixed(floats(24))), floats(2, 7, 24)))
    yield op("Gelu", op("Mul", product(), floats(7, 1)))
    yield op("Transpose", op("Reshape", product(), [2, 7, 3, 8]), perm=[0, 2, 1, 3])
    yield op("Transpose", product(), perm=[2, 0, 1])
    yield op("Greater", product(), Fixed(f32(0.25)))
    shared = product()
    yield op("Mul", shared, op("Sigmoid", shared))


def convolutions():
    image, pads = floats(2, 16, 9, 11), [1, 1, 1, 1]
    yield op("Conv", image, weights(24, 16, 1, 1), Fixed(floats(24)))
    yield op("Conv", image, weights(20, 16, 1, 1), strides=[2, 2])
    yield op("Conv", image, weights(33, 16, 3, 3), pads=pads)
    yield op("Conv", image, weights(16, 16, 3, 2), strides=[2, 1], dilations=[1, 3])
    yield op("Conv", image, weights(18, 8, 3, 3), pads=[0, 2, 1, 0], group=2)
    yield op("Conv", floats(1, 3, 20, 21), weights(16, 3, 7, 7), pads=[3] * 4, strides=[2, 2])
    yield op("Conv", dynamic(image, 0, 2, 3), weights(17, 16, 3, 3), pads=pads, strides=[2, 2])
    yield op("Conv", floats(1, 17, 30), weights(5, 17, 4), pads=[2, 1])
    yield op("Conv", floats(1, 2, 4, 5, 6), weights(9, 2, 2, 3, 2), pads=[1] * 6)
    yield op("Conv", image, floats(8, 16, 1, 1))  # Packed at run time.
    # Winograd's kernel reads its input through the slice.
    half = op("Slice", op("Conv", image, weights(64, 16, 1, 1)), [32], [64], [1])
    yield op("Conv", half, weights(32, 32, 3, 3), pads=pads)


def padded_depths():
    """A GPU pads the depth of each, and folds the strides of a first layer into its channels."""
    image, filters = floats(2, 3, 21, 18), weights(5, 3, 7, 7)
    resized = dynamic(image, 2, 3)
    yield op("Conv", dynamic(image, 0, 2, 3), filters, pads=[3] * 4, strides=[2, 2])
    yield op("Conv", resized, weights(5, 3, 4, 4), strides=[4, 4])
    yield op("Conv", resized, weights(5, 3, 2, 5), strides=[3, 1], pads=[4, 0, 1, 2])
    yield op("Conv", resized, weights(5, 3, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER")
    yield op("Conv", image, weights(5, 3, 1, 1), strides=[2, 3])
    yield op("Conv", dynamic(image, 1), dynamic(floats(5, 3, 4, 2), 1, 2, 3), strides=[3, 2])
    yield op("Conv", floats(1, 2, 31), weights(4, 2, 10), strides=[5], pads=[0, 3])
    yield op("Conv", floats(1, 2, 7, 8, 9), weights(4, 2, 3, 2, 3), strides=[2, 2, 3])
    yield op("Conv", dynamic(floats(1, 6, 5, 7), 1), weights(8, 3, 3, 3), group=2, strides=[2, 2])
    yield op("MatMul", floats(3, 16), op("Transpose", floats(5, 16)))
    yield op("MatMul", dynamic(floats(3, 16), 1), weights(16, 5))
    yield op("MatMul", floats(3, 13), dynamic(floats(13, 5), 0))


def windows():
    image, pads = floats(2, 43, 7, 8), [1, 1, 1, 1]
    yield op("Conv", image, weights(43, 1, 3, 3), Fixed(floats(43)), group=43, pads=pads)
    yield op("Conv", dynamic(image, 2, 3), weights(43, 1, 5, 5), group=43, strides=[2, 2])
    yield op("Conv", floats(1, 4, 6, 6), weights(12, 1, 3, 3), group=4)
    yield op("MaxPool", image, kernel_shape=[3, 3], strides=[2, 2], pads=pads)
    yield op("AveragePool", dynamic(image, 1), kernel_shape=[2, 3], pads=[1, 2, 0, 1])
    yield op("GlobalAveragePool", op("MaxPool", image, kernel_shape=[2, 2]))


def rows():
    for length in [1, 7, 8, 32, 75]:
        x = floats(3, length)
        yield op("Softmax", x)
        yield op("LayerNormalization", dynamic(x, 1), Fixed(floats(length)), epsilon=0.1)
        yield op("ReduceSum", op("Abs", x), [1])
        yield op("ReduceMax", dynamic(x, 0, 1), [0])
    yield op("Softmax", floats(5, 9, 3), axis=1)
    yield op("ReduceMean", floats(5, 9, 11), [0, 2])
    yield op("ReduceMin", i64(floats(2, 45) * 99), [1])


def attention():
    def attend(query, key, value, mask=None, keep=None, guard=False):
        scores = op("MatMul", query, op("Transpose", key, perm=[0, 2, 1]))
        scores = op("Mul", scores, Fixed(f32(0.3)))
        scores = scores if keep is None else op("Where", keep, scores, Fixed(f32(-3e38)))
        scores = op("Softmax", scores if mask is None else op("Add", scores, mask))
        scores = op("Where", op("IsNaN", scores), Fixed(f32(0)), scores) if guard else scores
        return op("MatMul", scores, value)

    yield attend(floats(2, 1, 8), floats(2, 9, 8), floats(2, 9, 5))
    yield attend(floats(2, 19, 7), floats(1, 13, 7), floats(1, 13, 32), floats(19, 13))
    keys, values = dynamic(floats(1, 500, 8), 1), dynamic(floats(1, 500, 11), 1)
    yield attend(dynamic(floats(1, 33, 8), 1), keys, values)
    # Whole blocks of keys are masked before the first that is not. Row 0 sees no key, and is NaN.
    mask = np.where(np.arange(500) >= [[500], [450], [0]], 0, -np.inf)
    yield attend(floats(1, 3, 8), floats(1, 500, 8), floats(1, 500, 11), f32(mask))
    yield attend(floats(1, 3, 8), floats(1, 500, 8), floats(1, 500, 11), f32(mask), guard=True)
    # A few queries go one at a time, also when they are the last of many.
    for queries in [1, 2, 35]:
        few, keys, values = floats(2, queries, 32), floats(2, 37, 32), floats(1, 37, 160)
        yield attend(few, keys, values, floats(queries, 37))
        yield attend(dynamic(few, 1), dynamic(keys, 1), dynamic(values, 1), dynamic(floats(37), 0))
    for guard in [False, True]:
        yield attend(
            floats(1, 2, 16), floats(1, 500, 16), floats(1, 500, 16), f32(mask[:2]), guard=guard
        )
    causal = np.tri(9, k=-1, dtype=bool)
    yield attend(floats(2, 9, 8), floats(2, 9, 8), floats(2, 9, 5), floats(2, 1, 9), causal)


def loops():
    x = floats(3, 5, 19)
    yield op("Exp", floats(9001))  # Several tasks, and a tail.
    yield op("Tanh", dynamic(floats(3, 3001), 0, 1))
    yield op("Add", op("Transpose", x, perm=[2, 0, 1]), floats(5))
    yield op("Neg", op("Slice", x, [17], [0], [2], [-1]))
    yield op("Pow", np.int32([9, 16, 10, 2]), f32([0.5, 0.25, 9, 0.5]))
    yield op("Concat", x, floats(3, 5, 16), op("Relu", floats(3, 5, 3)), x, axis=2)
    yield op("Concat", floats(2, 16), floats(2, 32), axis=1)
    yield op("Concat", floats(2, 24), floats(2, 12), floats(2, 7), axis=1)
    yield op("Transpose", floats(2, 3, 1401), perm=[0, 2, 1])  # Vectors of whole pixels.
    yield op("Pad", dynamic(x, 2), [0, 1, 3, 1, 0, 20], Fixed(f32(2)))
    yield op("Gather", x, i64([[2, -1], [0, 0]]))
    yield op("Gather", x, i64(range(18, -19, -2)), axis=2)
    yield op("Reshape", op("Transpose", x, perm=[1, 0, 2]), [19, 15])


SUITES = [products, epilogues, convolutions, padded_depths, windows, rows, attention, loops]
OPTIONS = {
    "tuned": [],
    "baseline": ["--cpu", "x86-64"],
    "reference": ["-O0"],
    "cuda": CUDA,
    "cuda-reference": [*CUDA, "-O0"],
    "cuda-without-toolkit": ["--target", "cuda", "--strict", "--cuda-toolkit", "none"],
}


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
@pytest.mark.parametrize("suite", SUITES)
def test_kernel(suite, options, tmp_path):
    if suite is loops and "none" in options:
        options = [option for option in options if option != "--strict"]  # pow needs libdevice.
    check(list(suite()), 20, tmp_path, constant_data=False, options=options)
    if suite is attention and not options:
        graph = call("ingot", "compile", tmp_path / "model.onnx", "--emit", "graph", "-o", "-")
        assert graph.stdout.count("graph.attention") == len(list(suite()))
