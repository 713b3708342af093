"""Builds TOSA graphs with Arm's serializer, and runs them in Arm's reference model."""

import sys

import numpy as np

from test.harness import ROOT

# At the end, since the folder has packages with names such as `conformance`.
sys.path.append(str(ROOT / ".venv/tosa"))
from tosa_tools import tosa_reference_model as reference
from tosa_tools import tosa_serializer as tosa

TYPES = {"int8": tosa.DType.INT8, "int16": tosa.DType.INT16, "int32": tosa.DType.INT32}
TYPES["int64"] = tosa.DType.INT48
NAN = tosa.NanPropagationMode.PROPAGATE


class Value:
    def __init__(self, name, shape, dtype):
        self.name, self.shape, self.dtype = name, [int(size) for size in shape], np.dtype(dtype)


def window_shape(x, kernel, stride, pad, dilation=(1, 1)):
    """`pad` is top, bottom, left and right."""
    spans = [(taps - 1) * step + 1 for taps, step in zip(kernel, dilation, strict=True)]
    sizes = [x.shape[1 + i] + pad[2 * i] + pad[2 * i + 1] - spans[i] for i in range(2)]
    return [1, *(size // step + 1 for size, step in zip(sizes, stride, strict=True))]


class Graph:
    """Inputs, weights and zero points are random."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.serializer = tosa.TosaSerializer(targetMajor=1, targetMinor=0, targetDraft=False)
        self.block = self.serializer.currRegion.currBasicBlock
        self.feeds, self.outputs, self.count = [], [], 0

    def integers(self, shape, dtype="int8", low=None, high=None):
        limits = np.iinfo(dtype)
        low, high = limits.min if low is None else low, limits.max if high is None else high
        return self.random.integers(low, high, shape, dtype, endpoint=True)

    def name(self):
        self.count += 1
        return f"t{self.count}"

    def tensor(self, shape, dtype):
        value = Value(self.name(), shape, dtype)
        self.block.addTensor(value.name, value.shape, TYPES[value.dtype.name])
        return value

    def input(self, shape, dtype="int8", low=None, high=None):
        value = self.tensor(shape, dtype)
        self.block.addInput(value.name)
        self.feeds.append(self.integers(shape, dtype, low, high))
        return value

    def op(self, kind, operands, *arguments, shape=None, dtype=None):
        """The result is like the first operand, unless said otherwise."""
        result = self.tensor(shape or operands[0].shape, dtype or operands[0].dtype)
        attribute = tosa.TosaSerializerAttribute()
        setters = {name.upper(): name for name in dir(attribute)}
        getattr(attribute, setters[kind.replace("_", "") + "ATTRIBUTE"])(*arguments)
        names = [operand.name for operand in operands]
        self.serializer.addOperator(getattr(tosa.Op, kind), names, [result.name], attribute)
        return result

    def constant(self, values, dtype=None, kind=None):
        array = np.atleast_1d(np.asarray(values, dtype))
        value = Value(self.name(), array.shape, array.dtype)
        self.serializer.addConst(value.shape, kind or TYPES[array.dtype.name], array, value.name)
        return value

    def sizes(self, values):
        return self.constant(values, "int64", tosa.DType.SHAPE)

    def zero_point(self, dtype):
        return self.constant(self.integers([1], dtype, -20, 20) * (np.dtype(dtype) == np.int8))

    def rescale(self, x, scale, dtype="int8", double=False, zeros=(None, None)):
        """`scale` is one number, or one for each channel."""
        fraction, exponent = np.frexp(np.atleast_1d(scale))
        is_wide = x.dtype == np.int64
        bits = 15 if is_wide else 31
        multiplier = self.constant(np.floor(fraction * 2.0**bits), "int16" if is_wide else "int32")
        points = [
            self.zero_point(kind) if zero is None else self.constant(zero, kind)
            for zero, kind in zip(zeros, (x.dtype, dtype), strict=True)
        ]
        mode = tosa.RoundingMode.DOUBLE_ROUND if double else tosa.RoundingMode.SINGLE_ROUND
        operands = [x, multiplier, self.constant(bits - exponent, "int8"), *points]
        return self.op(
            "RESCALE", operands, not is_wide, mode, len(fraction) > 1, False, False, dtype=dtype
        )

    def product(self, kind, x, weights, shape, geometry, double=False, dtype=None):
        """With a bias, and scales that keep most results in range."""
        sums = "int32" if x.dtype == np.int8 else "int64"
        bias = self.constant(self.integers(shape[-1:], sums, -2000, 2000))
        operands = [
            x,
            self.constant(weights),
            bias,
            self.zero_point(x.dtype),
            self.constant(0, "int8"),
        ]
        result = self.op(kind, operands, *geometry, False, TYPES[sums], shape=shape, dtype=sums)
        if dtype == sums:
            return result
        size = np.sqrt(np.square(weights, dtype=float).sum() / shape[-1]) + 1
        return self.rescale(
            result, self.random.uniform(0.4, 0.9, shape[-1]) / size, x.dtype, double
        )

    def conv(
        self,
        x,
        depth,
        kernel=(1, 1),
        stride=(1, 1),
        pad=(0,) * 4,
        dilation=(1, 1),
        weights=None,
        **more,
    ):
        if weights is None:
            weights = self.integers([depth, *kernel, x.shape[3]], low=-127)
        shape = [*window_shape(x, kernel, stride, pad, dilation), depth]
        return self.product("CONV2D", x, weights, shape, (pad, stride, dilation), **more)

    def depthwise(
        self, x, kernel, stride=(1, 1), pad=(0,) * 4, dilation=(1, 1), multiplier=1, **more
    ):
        weights = self.integers([*kernel, x.shape[3], multiplier], low=-127)
        shape = [*window_shape(x, kernel, stride, pad, dilation), x.shape[3] * multiplier]
        return self.product("DEPTHWISE_CONV2D", x, weights, shape, (pad, stride, dilation), **more)

    def max_pool(self, x, kernel, stride=(1, 1), pad=(0,) * 4):
        shape = [*window_shape(x, kernel, stride, pad), x.shape[3]]
        return self.op("MAX_POOL2D", [x], kernel, stride, pad, NAN, shape=shape)

    def average_pool(self, x, kernel, stride=(1, 1), pad=(0,) * 4):
        shape = [*window_shape(x, kernel, stride, pad), x.shape[3]]
        operands = [x, self.zero_point(x.dtype), self.zero_point(x.dtype)]
        return self.op("AVG_POOL2D", operands, kernel, stride, pad, tosa.DType.INT32, shape=shape)

    def binary(self, kind, a, b, *arguments):
        return self.op(kind, [a, b], *arguments, shape=np.broadcast_shapes(a.shape, b.shape))

    def multiply(self, a, b, shift=0):
        shape = np.broadcast_shapes(a.shape, b.shape)
        return self.op("MUL", [a, b, self.constant(shift, "int8")], shape=shape, dtype="int32")

    def scaled_sum(self, a, b, ratio, kind="ADD"):
        """As TensorFlow Lite adds: `b` has `ratio` times the scale of `a`."""
        unit = 2.0 ** (19 if a.dtype == np.int8 else 14)
        scales = unit / max(ratio, 1), unit * min(ratio, 1)
        wide = [self.rescale(x, scale, "int32") for x, scale in zip((a, b), scales, strict=True)]
        return self.rescale(self.binary(kind, *wide), 0.61 / unit, a.dtype)

    def clamp(self, x, low, high):
        bounds = [list(np.array(bound, x.dtype).tobytes()) for bound in (low, high)]
        return self.op("CLAMP", [x], *bounds, NAN)

    def table(self, x):
        if x.dtype == np.int8:
            return self.op("TABLE", [x, self.constant(self.integers([256]))])
        return self.op(
            "TABLE", [x, self.constant(self.integers([513], "int16", -9000, 9000))], dtype="int32"
        )

    def finish(self, outputs):
        """Gives the file's bytes."""
        self.outputs = outputs
        for output in outputs:
            self.block.addOutput(output.name)
        return self.serializer.serialize()

    def expected(self, serialized):
        results, status = reference.run(serialized, self.feeds)
        assert status == reference.GraphStatus.TOSA_VALID
        pairs = zip(results, self.outputs, strict=True)
        return [np.frombuffer(data.tobytes(), out.dtype).reshape(out.shape) for data, out in pairs]
