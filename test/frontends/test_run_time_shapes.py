"""Shapes, bounds and counts may be run-time data, and sizes may depend on data."""

import numpy as np
import pytest
from onnx import TensorProto

from test.frontends.onnx_cases import (
    Dynamic,
    Fixed,
    Graph,
    Suites,
    check,
    f32,
    floats,
    i64,
    op,
    run_reference,
)
from test.harness import Module, call, write_model

INF, NAN = np.inf, np.nan
END = 2**63 - 1
X = floats(2, 3, 4)
ANY_X = Dynamic(X, ["a", "b", "c"])
TEN = np.arange(10, dtype=np.float32)
EMPTY = Dynamic(floats(0, 3), ["none", 3])

SUITES = Suites()


@SUITES.add(opset=19)
def shapes():
    for shape in [[4, 6], [0, -1], [-1, 0, 2, 2]]:
        yield op("Reshape", X, i64(shape))
    yield op("Reshape", ANY_X, op("Concat", [-1], i64([0]), [2], axis=0))
    yield op("Reshape", floats(0, 3), i64([3, 0]), allowzero=1)
    yield op("Reshape", floats(0, 3), i64([-1, 3]))
    yield op("Expand", floats(3, 1), i64([2, 1, 6]))
    yield op("Expand", floats(3, 1), i64([3, 0]))
    yield op("Expand", Dynamic(floats(1, 3), ["one", "three"]), i64([4, 1]))
    yield op("Expand", Dynamic(floats(1, 3), ["one", "three"]), [4, 3])
    yield op("Tile", X, i64([2, 1, 3]))
    yield op("Tile", X, i64([1, 0, 2]))
    yield op("Split", TEN, i64([3, 0, 7]), outputs=3)
    yield op("ConstantOfShape", i64([2, 0, 3]))
    half = op("Mul", op("Cast", op("Shape", ANY_X), to=TensorProto.FLOAT), Fixed(f32(0.5)))
    yield op("ConstantOfShape", op("Cast", op("Ceil", half), to=TensorProto.INT64))
    for depth in [i64(5), f32([5.7])]:
        yield op("OneHot", i64([0, 2, 4, -1]), depth, f32([0, 1])).gives(np.eye(5)[[0, 2, 4, 4]])
    yield op("OneHot", i64([0, 2]), i64(3), f32([0, 1]), axis=-2).gives([[1, 0], [0, 0], [0, 1]])
    yield op("Trilu", X, i64(-1))
    yield op("CenterCropPad", X, i64([5, 2, 1]))
    yield op("CenterCropPad", ANY_X, i64([7, 1]), axes=[-1, 0])
    empty = op("Reshape", floats(0, 6, 2), i64([3, 2, -1]))
    yield op("Reshape", empty, i64([0, 0, 3]), allowzero=1).gives(np.zeros((0, 0, 3)))


@SUITES.add(opset=19)
def slices():
    for start, end, step in [(9, 0, -3), (-3, END, 1), (END, -END - 1, -2), (7, 2, 1), (1, 9, END)]:
        yield op("Slice", TEN, i64([start]), i64([end]), [0], i64([step])).gives(
            TEN[start:end:step]
        )
    yield op("Slice", ANY_X, i64([-1, 1]), i64([-9, 9]), [2, 1], [-2, 1])
    yield op("Slice", X, np.int32([1, -2]), np.int32([2, 3]))
    yield op("Slice", X, op("Concat", [1], i64([1]), axis=0), [2, END])
    yield op("Slice", EMPTY, i64([-1]), i64([-END]), [0], [-1]).gives(np.zeros((0, 3)))
    yield op("Gather", ANY_X, -1, axis=1)
    for bounds in [(1, 10, 3), (10, -3, -4), (3, 3, 1), (5, 0, 2)]:
        yield op("Range", *map(np.int32, bounds))
    yield op("Range", f32(0.5), f32(3), f32(0.75))
    yield op("Range", i64(-END), i64(END), i64(END)).gives([-END, 0], dtype=np.int64)
    yield op("Range", 0, 9, op("Size", Dynamic(floats(4), ["four"])))


@SUITES.add(opset=19)
def pads():
    yield op("Pad", X, i64([0, 1, -1, 1, -2, 3]), f32(7))
    for mode in ["edge", "reflect", "wrap"]:
        yield op("Pad", ANY_X, i64([1, 2, 0, 0, 1, 3]), mode=mode)
        wide = np.pad(X, [(0, 0), (0, 0), (9, 6)], mode)
        yield op("Pad", X, i64([9, 6]), None, [-1], mode=mode).gives(wide)
        yield op("Pad", TEN, i64([-7, 4]), mode=mode).gives(np.pad(TEN[7:], (0, 4), mode))
        yield op("Pad", f32([3]), [2, 1], mode=mode).gives([3] * 4)
    negative = -np.arange(1, 17, dtype=np.float32).reshape(1, 1, 4, 4)
    padded = op("Pad", negative, i64([0, 0, 1, 1, 0, 0, 1, 1]))
    yield op("MaxPool", padded, kernel_shape=[3, 3], strides=[3, 3]).gives(np.zeros((1, 1, 2, 2)))


@SUITES.add(opset=18)
def selections():
    for x in [X > 0, Dynamic(f32([0, NAN, -0.0, 2]), ["n"]), np.zeros((2, 2), np.int32), EMPTY]:
        yield op("NonZero", x)
    yield op("NonZero", f32(3)).gives(np.zeros((0, 1)), dtype=np.int64)
    yield op("NonZero", op("Expand", Fixed(f32(1)), op("Shape", ANY_X)))
    yield op("Compress", X, np.array([False, True, True]), axis=-1)
    yield op("Compress", ANY_X, TEN > 6)
    yield op("Compress", X, np.array([False, False]), axis=0)
    for found in [op("Compress", TEN, TEN > 6), op("Compress", TEN, TEN > 99)]:
        yield op("Slice", found, [1], [END])
        yield op("Range", 1, op("Size", found), 1)
    found = op("Compress", TEN, TEN > 6)
    yield op("Sub", found, op("Slice", found, [-1], [END]))
    yield op("NonZero", op("Less", list(range(40)), op("Size", ANY_X)))
    ties = i64([[2, 4, 3, 2, 4], [1, 1, 1, 0, 1]])
    yield op("TopK", ties, i64([3]), outputs=2)
    yield op("TopK", ties, [2], largest=0, outputs=2)
    yield op("TopK", ANY_X, i64([2]), axis=1, outputs=2)
    yield op("TopK", X, i64([0]), axis=0, outputs=2)


@SUITES.add(opset=18)
def unique():
    table = np.random.default_rng(0).integers(0, 2, (2, 9, 2)).astype(np.float32)
    for is_sorted in [0, 1]:
        yield op("Unique", i64([[7, 1, 1], [3, 7, -3]]), sorted=is_sorted, outputs=4)
        yield op("Unique", Dynamic(table, [2, "n", "m"]), sorted=is_sorted, axis=-2, outputs=4)
    yield op("Unique", f32([NAN, 1, NAN, 0, -0.0])).gives([0, 1, NAN])
    yield op("Unique", np.array([True, False, True])).gives([0, 1], dtype=bool)
    yield op("Unique", EMPTY).gives([])


@SUITES.add(opset=18)
def scatters():
    indices, updates = i64([[[0, -1], [3, 3]]]), floats(1, 2, 2)
    tuples, rows = i64([[1, -1], [0, 0], [1, 2]]), floats(3, 4)
    for reduction in ["none", "add", "mul", "max", "min"]:
        yield op("ScatterElements", ANY_X, indices, updates, axis=-1, reduction=reduction)
        yield op("ScatterND", X, tuples, rows, reduction=reduction)
    bits = op("ScatterElements", TEN[:3] > 1, i64([0, 0, 2]), TEN[:3] < 1, reduction="add")
    yield bits.gives([1, 0, 1], dtype=bool)
    yield op("ScatterND", X, np.zeros((1, 0), np.int64), -X[None]).gives(-X)
    yield op("ScatterND", X, np.zeros((0, 2), np.int64), floats(0, 4)).gives(X)
    yield op("ReverseSequence", ANY_X, i64([2, 0, 1]))
    yield op("ReverseSequence", X, i64([2, 3]), batch_axis=0, time_axis=1)


@SUITES.add(opset=26)
def newest():
    for exclusive, reverse, expected in [(0, 0, [2, 6, 24]), (1, 0, [1, 2, 6]), (1, 1, [12, 4, 1])]:
        product = op("CumProd", f32([2, 3, 4]), 0, exclusive=exclusive, reverse=reverse)
        yield product.gives(expected)
    yield op("BitCast", X, to=TensorProto.INT32).gives(X.view(np.int32), dtype=np.int32)
    yield op("BitCast", np.uint8([0, 1]), to=TensorProto.BOOL).gives([0, 1], dtype=bool)
    cache, update = np.zeros((2, 3, 1), np.float32), f32([[[1], [2]], [[3], [4]]])
    yield op("TensorScatter", cache, update).gives([[[1], [2], [0]], [[3], [4], [0]]])
    wrapped = op("TensorScatter", cache, update, i64([1, 5]), mode="circular")
    yield wrapped.gives([[[0], [1], [2]], [[4], [0], [3]]])


@SUITES.add(opset=18)
def arithmetic():
    for name in ["Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh"]:
        yield op(name, X)
    yield op("Pow", i64([3, -3, 2, -1]), np.int32([39, 39, -1, -3])).gives(
        [3**39, -(3**39), 0, -1], dtype=np.int64
    )
    yield op("Pow", np.int32([-3, 2]), np.uint64([3, 2**63])).gives([-27, 0], dtype=np.int32)
    for direction in ["LEFT", "RIGHT"]:
        yield op("BitShift", np.uint8([16, 200, 1]), np.uint8([1, 2, 7]), direction=direction)
    yield op("Shrink", X, lambd=0.7, bias=0.2)
    yield op("Shrink", np.int32([-4, -1, 0, 2, 5]), lambd=1.5, bias=1.5)
    yield op("Dropout", X, f32(0), np.array(True), outputs=2)
    yield op("Dropout", X, f32(0.5), np.array(False))
    yield op("EyeLike", Dynamic(floats(3, 4), ["n", 4]), k=-1, dtype=TensorProto.INT32)
    yield op("Hardmax", f32([[1, 3, 3], [2, 2, 0]]))
    yield op("Hardmax", ANY_X, axis=0)
    yield op("CumSum", ANY_X, 1, reverse=1)
    yield op("CumSum", i64([1, 2, 3]), -1, exclusive=1)
    yield op("CumSum", EMPTY, 0, exclusive=1, reverse=1)


@SUITES.add(opset=9)
def old_opsets():
    yield op("TopK", X, k=2, outputs=2)
    yield op("Scatter", X, i64([[[1, 0]]]), floats(1, 1, 2))
    yield op("Hardmax", X)
    yield op("Pad", X, pads=[0, 1, 0, 0, 0, 2], mode="reflect")


@pytest.mark.parametrize(
    ("constant_data", "options"),
    [(False, []), (False, ["-O0"]), (True, [])],
    ids=["inputs", "O0", "constants"],
)
@pytest.mark.parametrize("name", SUITES)
def test_operators(name, constant_data, options, tmp_path):
    cases, opset = SUITES[name]
    check(list(cases()), opset, tmp_path, constant_data, options)


def detections(images, classes, count):
    """Crowded boxes, some flipped or flat, with many equal scores."""
    random = np.random.default_rng(count)
    corners = random.uniform(0, 30, (images, count, 2))
    boxes = np.concatenate([corners, corners + random.integers(-3, 12, corners.shape)], -1)
    return f32(boxes), f32(random.integers(0, 50, (images, classes, count)) / 50)


@pytest.mark.parametrize("centred", [0, 1])
@pytest.mark.parametrize("has_threshold", [False, True])
def test_non_max_suppression(centred, has_threshold, tmp_path):
    module = None
    for sizes, most, overlap, score in [
        ((2, 3, 300), END, 0.3, 0.2),
        ((1, 2, 200), 70, 0.5, 0.0),
        ((1, 1, 64), 5, 0.0, 0.9),
        ((1, 2, 9), 0, 0.5, 0.0),
        ((1, 2, 9), 4, 1.0, 2.0),
        ((1, 2, 0), 4, 0.5, 0.0),
    ]:
        boxes, scores = detections(*sizes)
        inputs = [Dynamic(boxes, ["b", "n", 4]), Dynamic(scores, ["b", "c", "n"]), i64([most])]
        inputs += [f32([overlap]), f32([score])][: 1 + has_threshold]
        case = op("NonMaxSuppression", *inputs, center_point_box=centred)
        graph = Graph([case], opset=18)
        module = module or Module(graph.model, tmp_path)
        (selected,) = module.run(graph.feeds).values()
        np.testing.assert_array_equal(selected, run_reference([case], 18)[0], strict=True)


FAULTS = {
    "two_open_extents": (op("Reshape", X, i64([-1, -1, 24])), "'shape' cannot be negative"),
    "open_beside_zero": (op("Reshape", EMPTY, i64([0, -1])), "'shape' cannot be negative"),
    "element_count": (op("Reshape", X, i64([5, -1])), "element counts"),
    "expand": (op("Expand", X, i64([2, 2, 4])), "must be 1 or agree with 'shape'"),
    "huge": (op("ConstantOfShape", i64([2**32, 2**32])), "impossible shape"),
    "least_pad": (op("Pad", TEN, i64([-END - 1, 0])), "too large"),
    "nothing_to_repeat": (op("Pad", TEN, i64([-10, 1]), mode="edge"), "no elements to pad with"),
    "step": (op("Slice", TEN, [0], [5], [0], i64([0])), "a step cannot be zero"),
    "delta": (op("Range", 0, 5, i64(0)), "'delta' cannot be zero"),
    "endless": (op("Range", f32(0), f32(INF), f32(1)), "too large"),
    "nan": (op("Range", f32(0), f32(NAN), f32(1)), "cannot hold NaN"),
    "k": (op("TopK", TEN, i64([11]), outputs=2), "'K' cannot exceed its axis"),
    "compress": (op("Compress", TEN[:3], TEN > 6), "out of range"),
    "scalar_index": (op("Gather", ANY_X, 2), "out of range"),
    # As flat positions, these would be the first element of the next row.
    "element": (op("ScatterElements", X, i64([[[4]]]), floats(1, 1, 1), axis=2), "out of range"),
    "tuple": (op("ScatterND", X, i64([[0, 3]]), floats(1, 4)), "out of range"),
    "cache": (op("TensorScatter", X, floats(2, 2, 4), i64([2, 0])), "must lie inside the cache"),
    "lengths": (op("ReverseSequence", X, i64([1, -1, 1])), "must fit the time axis"),
    "training": (op("Dropout", X, f32(0.5), np.array(True)), "training mode is not supported"),
    "overlap": (op("NonMaxSuppression", *detections(1, 1, 3), [1], f32(2)), "between 0 and 1"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_run_fails_on_bad_data(name, tmp_path):
    case, message = FAULTS[name]
    graph = Graph([case], opset=24)
    assert message in Module(graph.model, tmp_path, "-O0").refuse(graph.feeds)


def freeze(folder, name, array):
    np.save(folder / f"{name}=.npy", array)
    return ["--freeze", f"{name}={folder / name}=.npy"]


SUM = Graph([op("ReduceSum", X, Dynamic(i64([0, 2]), ["n"]))], opset=18)
DATA, AXES = SUM.feeds


def test_frozen_input_is_a_constant(tmp_path):
    module = Module(SUM.model, tmp_path, *freeze(tmp_path, AXES, i64([0, 2])))
    (total,) = module.run({DATA: X}).values()
    np.testing.assert_allclose(total, X.sum((0, 2), keepdims=True), atol=1e-5)


def test_frozen_input_fixes_its_symbols_and_the_fingerprint(tmp_path):
    graph = Graph([op("Add", Dynamic(TEN, ["n"]), Dynamic(TEN, ["n"]))], opset=18)
    command = ["compile", write_model(graph.model, tmp_path), "--emit", "imported", "-o", "-"]
    name = next(iter(graph.feeds))
    first, second = (
        call("ingot", *command, *freeze(tmp_path, name, x)).stdout for x in (TEN, -TEN)
    )
    assert "%arg0: !graph.tensor<f32[10]>" in first
    assert "%arg1" not in first
    assert "fingerprint" in first.splitlines()[0]
    assert first.splitlines()[0] != second.splitlines()[0]


@pytest.mark.parametrize(
    ("frozen", "message"),
    [
        ([], f"--freeze {AXES}=FILE.npy"),
        ([(AXES, np.int32([0]))], "(si32[1]) contradicts the model, where that input is si64"),
        ([(AXES, i64([[0]]))], "has rank 2, but that input has rank 1"),
        ([(DATA, floats(2, 3, 5))], "which fixes that extent at 4"),
        ([("other", TEN)], "names no input"),
        ([(AXES, i64([0]))] * 2, "twice"),
    ],
)
def test_freeze_is_checked(frozen, message, tmp_path):
    options = [word for name, array in frozen for word in freeze(tmp_path, name, array)]
    model = write_model(SUM.model, tmp_path)
    done = call("ingot", "compile", model, "-o", tmp_path / "out", *options, status=1)
    assert message in done.stderr
