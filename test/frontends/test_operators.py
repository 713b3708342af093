"""Every imported operator computes what the ONNX specification says, in each of its opsets."""

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

from test.frontends.onnx_cases import Dynamic, Fixed, Graph, Suites, check, f32, floats, i64, op
from test.harness import Module

INF, NAN = np.inf, np.nan
END = 2**63 - 1
X = floats(2, 3, 4)
ROW = floats(4)
POSITIVE = np.abs(X) + 0.5
WIDE = f32([-100, -20, -3, -1, -0.5, 0, 0.5, 1, 1.5, 2.5, 3, 20, 100])
SPECIAL = f32([NAN, INF, -INF, -0.0, 2])
INTS = np.arange(-11, 13, dtype=np.int32).reshape(2, 3, 4)
BOOLS, OTHER_BOOLS = X > 0, ROW > 0
TEN = np.arange(10, dtype=np.float32)
IMAGE = floats(2, 4, 7, 6)
FILTER = floats(6, 4, 3, 2)
CHANNELS = [floats(k, 4)[0] for k in (1, 2, 3)] + [np.abs(ROW)]

SUITES = Suites()


@SUITES.add(opset=24)
def activations():
    plain = "Relu Sigmoid Tanh Elu Selu Celu LeakyRelu HardSigmoid HardSwish Gelu Softplus Softsign"
    for name in [*plain.split(), "Mish", "ThresholdedRelu"]:
        yield op(name, WIDE)
    for name in ["Elu", "Selu", "Celu", "LeakyRelu", "HardSigmoid", "ThresholdedRelu"]:
        yield op(name, WIDE, alpha=0.7)
    yield op("Selu", WIDE, gamma=2.0)
    yield op("HardSigmoid", WIDE, beta=0.1)
    yield op("Gelu", WIDE, approximate="tanh")
    yield op("Swish", X).gives(X / (1 + np.exp(-X)))
    yield op("Swish", X, alpha=2.0).gives(X / (1 + np.exp(-2 * X)))
    yield op("PRelu", X, floats(3, 1))
    yield op("Relu", INTS)
    yield op("Relu", SPECIAL).gives([NAN, INF, 0, 0, 2])
    yield op("Log", op("Softplus", f32([-20, -10]))).gives([-20, -10.000023])
    yield op("Clip", WIDE, f32(-1), f32(2))
    yield op("Clip", WIDE, None, f32(2))
    yield op("Clip", WIDE, f32(2), f32(-1))
    yield op("Clip", INTS, np.int32(-3))


@SUITES.add(opset=20)
def elementwise():
    for name in ["Abs", "Neg", "Ceil", "Floor", "Round", "Sign", "Sin", "Cos", "Erf", "Identity"]:
        yield op(name, WIDE)
    for name in ["Exp", "Log", "Sqrt", "Reciprocal"]:
        yield op(name, POSITIVE)
    yield op("Tan", f32([-1, 0, 0.5, 3]))
    for name in ["Add", "Sub", "Mul", "Div", "Pow"]:
        yield op(name, POSITIVE, ROW)
    for name in ["Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"]:
        yield op(name, SPECIAL.reshape(-1, 1), SPECIAL)
    for name in ["Sum", "Min", "Max"]:
        yield op(name, X, ROW, floats(3, 1))
        yield op(name, X)
    yield op("Mean", X, POSITIVE, X)
    for name in ["And", "Or", "Xor"]:
        yield op(name, BOOLS, OTHER_BOOLS)
        yield op("Bitwise" + name, INTS, np.int32([1, -2, 6, 12]))
    yield op("Not", BOOLS)
    yield op("BitwiseNot", INTS)
    yield op("Sign", INTS)
    yield op("Sign", np.uint8([0, 200]))
    yield op("Pow", X, i64([0, 1, 2, 3]))
    yield op("Pow", i64([-3, 2, 7]), i64([3, 40, 0]))
    yield op("Pow", np.int32([2, 9]), f32([3, 0.5]))
    for fmod in (0, 1):
        yield op("Mod", INTS, np.int32([3, -3, 4, -4]), fmod=fmod)
    yield op("Mod", np.uint8([250, 7]), np.uint8([200, 3]))
    yield op("Mod", X, ROW, fmod=1)
    yield op("Where", OTHER_BOOLS, X, f32(7))
    yield op("IsNaN", SPECIAL)
    for negative in (0, 1):
        for positive in (0, 1):
            yield op("IsInf", SPECIAL, detect_negative=negative, detect_positive=positive)
    for to in (TensorProto.INT8, TensorProto.FLOAT16, TensorProto.DOUBLE):
        yield op("Cast", WIDE, to=to)
    yield op("Cast", INTS, to=TensorProto.UINT8)
    yield op("CastLike", INTS, X)
    yield op("Dropout", X, f32(0.5), Fixed(np.False_), outputs=2)


@SUITES.add(opset=19)
def windows():
    yield op("Conv", IMAGE, FILTER, floats(6))
    yield op("Conv", IMAGE, FILTER, strides=[2, 1], dilations=[1, 2], pads=[0, 1, 2, 0])
    yield op("Conv", IMAGE, floats(6, 2, 3, 3), floats(6), group=2, kernel_shape=[3, 3])
    yield op("Conv", floats(1, 2, 9), floats(3, 2, 4), floats(3), pads=[1, 2])
    yield op("Conv", floats(1, 2, 3, 4, 5), floats(2, 2, 2, 2, 2), floats(2))
    for mode in ["SAME_UPPER", "SAME_LOWER", "VALID"]:
        for image in (IMAGE, Dynamic(IMAGE, ["n", 4, "h", "w"])):
            yield op("Conv", image, FILTER, strides=[2, 1], auto_pad=mode)
            window = {"kernel_shape": [2, 3], "strides": [2, 2], "auto_pad": mode}
            yield op("MaxPool", image, **window)
            yield op("AveragePool", image, **window)
            yield op("AveragePool", image, count_include_pad=1, **window)
    for name in ["MaxPool", "AveragePool"]:
        yield op(name, IMAGE, kernel_shape=[3, 2], pads=[1, 0, 2, 1])
        yield op(name, IMAGE, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1)
        yield op(name, IMAGE, kernel_shape=[2, 2], dilations=[2, 3])
        yield op("Global" + name, IMAGE)
    yield op("MaxPool", (IMAGE * 20).astype(np.int8), kernel_shape=[2, 2], pads=[1, 1, 1, 1])


@SUITES.add(opset=23)
def norms_and_products():
    yield op("BatchNormalization", IMAGE, *CHANNELS, epsilon=0.1, momentum=0.5)
    yield op("BatchNormalization", floats(3, 4), *CHANNELS)
    yield op("InstanceNormalization", IMAGE, *CHANNELS[:2], epsilon=0.1)
    yield op("GroupNormalization", IMAGE, *CHANNELS[:2], num_groups=2)
    yield op("LayerNormalization", X, ROW)
    yield op("LayerNormalization", X, floats(3, 4), floats(3, 4), axis=1, epsilon=0.1, outputs=3)
    yield op("RMSNormalization", X, floats(3, 4), axis=-2, epsilon=0.1)
    for name in ["Softmax", "LogSoftmax"]:
        yield op(name, X, axis=1)
        yield op(name, WIDE * 10)
    for lhs, rhs in [(X, floats(4, 5)), (X, ROW), (floats(3), X), (ROW, ROW)]:
        yield op("MatMul", lhs, rhs)
    yield op("MatMul", floats(2, 1, 3, 4), floats(5, 4, 2))
    yield op("MatMul", INTS, INTS[0].T.copy())
    yield op("Gemm", floats(3, 4), floats(4, 2))
    yield op("Gemm", floats(3, 4), floats(2, 4), floats(2), transB=1)
    yield op("Gemm", floats(4, 3), floats(4, 2), floats(3, 1), transA=1, alpha=0.5, beta=-2.0)
    yield op("Gemm", f32([[2]]), f32([[3]]), f32([NAN]), beta=0.0).gives([[6]])


@SUITES.add(opset=20)
def reductions():
    plain = ["Sum", "Prod", "Max", "Min", "Mean"]
    for name in [*plain, "L1", "L2", "LogSum", "LogSumExp", "SumSquare"]:
        yield op("Reduce" + name, POSITIVE if name == "LogSum" else X, [-1, 0], keepdims=0)
    for name in ["Sum", "Mean", "Max", "L2"]:
        yield op("Reduce" + name, INTS, [1])
    yield op("ReduceSum", X)
    yield op("ReduceSum", X, [], keepdims=0)
    yield op("ReduceSum", X, [], noop_with_empty_axes=1)
    yield op("ReduceSumSquare", X, noop_with_empty_axes=1).gives(X * X)
    yield op("ReduceMax", BOOLS, [1]).gives(BOOLS.any(1, keepdims=True), dtype=bool)
    yield op("ReduceMin", BOOLS, [0]).gives(BOOLS.all(0, keepdims=True), dtype=bool)
    rows = f32([[1000, 1000], [-INF, -INF], [INF, 0]])
    yield op("ReduceLogSumExp", rows, [1], keepdims=0).gives([1000 + np.log(2), -INF, INF])
    for name in ["ArgMax", "ArgMin"]:
        yield op(name, X, axis=-2)
        yield op(name, INTS // 3, axis=2, keepdims=0, select_last_index=1)
        yield op(name, f32([1, NAN, 5, -5])).gives([1], dtype=np.int64)


@SUITES.add(opset=19)
def data_movement():
    yield op("Reshape", X, [0, -1, 2])
    yield op("Reshape", f32([5]), [])
    for axis in (0, -1, 3):
        yield op("Flatten", X, axis=axis)
    yield op("Squeeze", floats(1, 3, 1))
    yield op("Squeeze", floats(1, 3, 1), [-1])
    yield op("Unsqueeze", X, [-1, 1])
    yield op("Transpose", X)
    yield op("Transpose", X, perm=[1, 2, 0])
    yield op("Expand", floats(3, 1), [2, 1, 4])
    yield op("Expand", X, [1])
    yield op("Tile", X, [2, 1, 3])
    for mode in ["DCR", "CRD"]:
        yield op("DepthToSpace", floats(1, 8, 2, 3), blocksize=2, mode=mode)
    yield op("SpaceToDepth", floats(1, 2, 4, 6), blocksize=2)
    yield op("Slice", X, [1, -2], [END, 100], [-1, 1])
    for start, end, step in [(-1, -END - 1, -1), (20, 2, -4), (7, 3, 1), (-20, 8, 3), (1, 9, END)]:
        yield op("Slice", TEN, [start], [end], [0], [step]).gives(TEN[start:end:step])
    yield op("Split", X, [1, 0, 3], axis=-1, outputs=3)
    yield op("Split", TEN, num_outputs=3, outputs=3)
    yield op("Concat", X, floats(2, 1, 4), floats(2, 0, 4), axis=-2)
    yield op("Pad", X, [0, 1, -1, 1, 0, 2])
    yield op("Pad", INTS, [2, 1], np.int32(9), [-2])
    yield op("Gather", X, i64([[0, -1], [2, 2]]), axis=1)
    yield op("Gather", X, np.int32(-2), axis=-1)
    yield op("GatherElements", X, i64([[[0, -1, 1], [2, 0, -3]]]), axis=1)
    yield op("GatherND", X, i64([[1, -1], [0, 1]]))
    yield op("GatherND", X, i64([[[2, 3]], [[-3, 0]]]), batch_dims=1)
    yield op("OneHot", f32([[1, 3], [9, 0]]), Fixed(f32(4)), f32([-1, 5]), axis=1)
    yield op("Trilu", X)
    yield op("Trilu", X, i64(-1), upper=0)


@SUITES.add(opset=19)
def sources():
    yield op("Constant", value=numpy_helper.from_array(INTS))
    for attribute in [{"value_int": 3}, {"value_float": 0.5}, {"value_ints": [1, -2]}]:
        yield op("Constant", **attribute)
    yield op("Constant", value_floats=[0.5, 2.0])
    yield op("ConstantOfShape", [2, 3])
    yield op("ConstantOfShape", [], value=numpy_helper.from_array(np.int32([7])))
    yield op("Size", X)
    for bounds in [{}, {"start": -2}, {"end": -1}, {"start": -9, "end": 9}, {"start": 2, "end": 1}]:
        yield op("Shape", X, **bounds)
    for bounds in [(0, 5, 1), (10, 3, -3), (5, 0, 2)]:
        yield op("Range", *bounds)
    yield op("Range", *(Fixed(f32(value)) for value in (0.5, 2, 0.4)))
    yield op("Range", *(Fixed(np.int32(value)) for value in (2, 9, 3)))


@SUITES.add(opset=19)
def shape_arithmetic():
    """Each count is evaluated while compiling, for ONNX Runtime to compare by running it."""
    x = Dynamic(floats(3, 10), ["rows", "columns"])
    shape = op("Shape", x)
    rows, columns = op("Gather", shape, [0]), op("Gather", shape, [-1])
    short = op("Sub", rows, columns)
    narrow, real = (op("Cast", rows, to=to) for to in (TensorProto.INT32, TensorProto.FLOAT))
    fewer, equal = op("Less", rows, columns), op("Equal", rows, [3])
    counts = [
        op("Neg", op("Div", short, [2])),
        op("Div", short, [-2]),
        op("Div", columns, rows),
        op("Mod", short, [4]),
        op("Neg", op("Mod", short, [4], fmod=1)),
        op("Abs", short),
        op("Min", rows, columns, [END]),
        op("Max", rows, [5]),
        op("Where", op("And", fewer, op("Not", equal)), rows, columns),
        op("Where", op("Xor", op("GreaterOrEqual", rows, [4]), op("Or", fewer, equal)), [1], [2]),
        op("Cast", op("Cast", short, to=TensorProto.BOOL), to=TensorProto.INT64),
        op("Cast", op("Mul", narrow, narrow), to=TensorProto.INT64),
        op("Cast", op("Add", real, Fixed(f32(2))), to=TensorProto.INT64),
        op("Cast", op("Cast", [258], to=TensorProto.UINT8), to=TensorProto.INT64),
        *(op("Reduce" + name, shape) for name in ["Sum", "Prod", "Min", "Max"]),
        op("Slice", shape, [-1], [-9], [0], [-1]),
        op("Reshape", op("Transpose", op("Expand", shape, [2, 2])), [-1]),
        op("Add", op("Range", 0, 2, 1), rows),
    ]
    for count in counts:
        yield op("Shape", op("ConstantOfShape", count))
    for start, end in [([1], [-1]), ([-1], [END]), (rows, [END]), (short, [9]), ([0], short)]:
        yield op("Slice", x, start, end, [1])
    yield op("Slice", x, op("Neg", rows), [-END], [1], [-2])
    yield op("Sub", x, op("Slice", x, [0], [1], [1]))
    yield op("Reshape", x, op("Concat", [-1], rows, [2], axis=0))
    yield op("Split", x, num_outputs=3, axis=1, outputs=3)
    yield op("Pad", x, op("Concat", [0], rows, [1], op("Neg", rows), axis=0))
    yield op("Tile", x, op("Concat", [1], rows, axis=0))
    yield op("Range", op("Squeeze", columns), op("Squeeze", rows), -2)
    yield op("OneHot", i64([0, 2]), rows, f32([0, 1]))


@SUITES.add(opset=9)
def opset_9():
    yield op("Clip", WIDE, min=-1.0)
    yield op("Slice", X, starts=[1, -3], ends=[1000, -1], axes=[0, 2])
    yield op("Pad", X, pads=[0, 1, 0, 0, 0, 2], value=1.5)
    yield op("Split", X, split=[1, 2], axis=1, outputs=2)
    yield op("Split", X, axis=2, outputs=2)
    yield op("Squeeze", floats(1, 3, 1), axes=[0])
    yield op("Unsqueeze", X, axes=[0, 4])
    yield op("ReduceSum", X, axes=[1])
    yield op("ReduceMean", X, axes=[0, 2], keepdims=0)
    yield op("Softmax", X)
    yield op("LogSoftmax", X, axis=0)
    yield op("Dropout", X, ratio=0.3, outputs=2).gives(X, np.ones_like(X))
    yield op("OneHot", i64([-1, 1]), 2, f32([0, 1])).gives([[0, 0], [0, 1]])


@SUITES.add(opset=11)
def opset_11():
    yield op("Softmax", np.zeros((2, 3, 4), np.float32)).gives(np.full((2, 3, 4), 1 / 12))


@SUITES.add(opset=18)
def half_precision():
    """Steps that would overflow or cancel in f16 are taken in f32."""
    half = np.float16
    yield op("ReduceL2", half([300, 400])).gives([500], dtype=half)
    yield op("Mul", op("Elu", half([-1e-4])), half(1e4)).gives([-1], dtype=half)
    yield op("Pow", half([-1]), i64([2049])).gives([-1], dtype=half)
    one, zero, variance = f32([1]), f32([0]), f32([1e6])
    normal = op("BatchNormalization", half([[2000]]), one, zero, zero, variance)
    yield normal.gives([[2]], dtype=half)


@SUITES.add(opset=18)
def traps():
    """Small graphs that other compilers got wrong."""
    nine = np.arange(1, 10, dtype=np.float32).reshape(1, 1, 9)
    window = {"kernel_shape": [7], "strides": [3], "pads": [3, 3], "ceil_mode": 1}
    yield op("AveragePool", nine, count_include_pad=1, **window).gives([[[10 / 7, 4, 39 / 7, 4]]])
    negative = -np.arange(1, 17, dtype=np.float32).reshape(1, 1, 4, 4)
    padded = op("Pad", negative, [0, 0, 1, 1, 0, 0, 1, 1])
    yield op("MaxPool", padded, kernel_shape=[3, 3], strides=[3, 3]).gives(np.zeros((1, 1, 2, 2)))
    yield op("OneHot", i64([0, 2, 4, -1]), 5, f32([0, 1])).gives(np.eye(5)[[0, 2, 4, 4]])
    yield op("OneHot", i64([0, 2]), 3, f32([0, 1]), axis=-2).gives([[1, 0], [0, 0], [0, 1]])
    yield op("Slice", TEN, [9], [0], [0], [-3]).gives([9, 6, 3])
    empty = op("Reshape", floats(0, 6, 2), [3, 2, -1])
    yield op("Reshape", empty, [0, 0, 3], allowzero=1).gives(np.zeros((0, 0, 3)))
    yield op("ReduceSum", floats(1, 0), [1], keepdims=0).gives([0])
    yield op("ArgMax", f32([2, 4, 3, 2, 4, 4, 3, 4, 4, 3]), keepdims=0).gives(1, dtype=np.int64)
    quotient = op("Div", i64([8, -8, 7, -7]), i64([-3, 3, -2, 2]))
    yield quotient.gives([-2, -2, -3, -3], dtype=np.int64)
    yield op("Cast", f32([NAN, 7.5, -0.0]), to=TensorProto.BOOL).gives([1, 1, 0], dtype=bool)
    yield op("Softmax", f32([-INF, -INF])).gives([NAN, NAN])
    product = op("MatMul", f32([[1, 2, 3], [-1, -2, -3]]), Fixed(f32([[0.5, 1, 2, 3]] * 3)))
    clipped = op("Clip", op("Add", product, Fixed(f32(1))), Fixed(f32(0)), Fixed(f32(6)))
    yield clipped.gives([[4, 6, 6, 6], [0, 0, 0, 0]])
    weight, statistics = Fixed(f32([[[[2]]]])), [Fixed(f32([value])) for value in (3, 1, 0, 1)]
    for value, result in [(1, 7), (2, 13)]:
        conv = op("Conv", f32([[[[value]]]]), weight)
        yield op("BatchNormalization", conv, *statistics, epsilon=0.0).gives([[[[result]]]])
    twice = op("Neg", TEN).gives(-TEN)
    yield from [op("Identity", TEN).gives(TEN), twice, twice]
    normal = op("LayerNormalization", f32([40000, 40001, 40002, 40003]), f32([1, 1, 1, 1]))
    yield normal.gives([-1.341635, -0.447212, 0.447212, 1.341635])


@pytest.mark.parametrize("options", [[], ["-O0"]], ids=["optimised", "O0"])
@pytest.mark.parametrize("constant_data", [False, True], ids=["inputs", "constants"])
@pytest.mark.parametrize("name", SUITES)
def test_operators(name, constant_data, options, tmp_path):
    cases, opset = SUITES[name]
    check(list(cases()), opset, tmp_path, constant_data, options)


FAULTS = {
    # As a flat position, this index would be the first element of the next row.
    "index": (op("GatherElements", floats(2, 3), i64([[3]]), axis=1), "out of range"),
    "empty": (op("Slice", Dynamic(floats(0), ["n"]), [-1], [END]), "cannot be empty"),
    "squeeze": (op("Squeeze", Dynamic(floats(2, 0), ["n", 0]), [0]), "must have an extent of 1"),
    "split": (op("Split", Dynamic(TEN, ["n"]), [2, 3], outputs=2), "must add up to its axis"),
    "slope": (op("PRelu", floats(2, 1), Dynamic(ROW, ["n"])), "'slope' must broadcast"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_run_fails_where_a_need_is_unmet(name, tmp_path):
    case, message = FAULTS[name]
    graph = Graph([case], opset=18)
    assert message in Module(graph.model, tmp_path).refuse(graph.feeds)
