"""Float ops between quantize and dequantize pairs, quantized weights, and products of bytes."""

import math

import numpy as np

from ..bounds import (
    F32,
    I8,
    I16,
    I32,
    TINY,
    U8,
    U16,
    UNIT,
    Tensor,
    finite,
    moved,
    require,
    stepwise,
)
from ..builder import step
from ..graph import is_dynamic, rule
from . import elementwise, indexing, norms, reductions, views, windows
from .products import matrices

UNSCALED = {"Add", "Clip", "Concat", "Max", "MaxPool", "Min", "Relu", "Reshape", "Sub", "Transpose"}
#: The steps that may stand between two pairs.
LAYERS = {
    elementwise.activation: 4,
    elementwise.arithmetic: 2,
    elementwise.clip: 1,
    elementwise.division: 1,
    elementwise.unary: 1,
    elementwise.variadic: 1,
    elementwise.spelled_gelu: 0.3,
    indexing.gather: 1,
    norms.probabilities: 1,
    reductions.reduction: 1,
    views.concat: 1,
    views.pad: 1,
    views.part: 1,
    views.repeat: 1,
    views.reshape: 1,
    views.transpose: 1,
    windows.pool: 5,
}


def _spread(x, parameter, axis, block_size):
    """A scale or a zero point, in a shape that broadcasts to `x`."""
    if block_size:
        return moved(
            lambda v: v.repeat(block_size, axis).take(range(x.shape[axis]), axis), parameter
        )
    if not parameter.shape:
        return parameter
    return moved(lambda v: v.reshape(views.replaced([1] * len(x.shape), axis, len(v))), parameter)


@rule("QuantizeLinear")
def _quantize(x, scale, zero, axis=1, block_size=0):
    # A NaN gives the least integer, but a ReLU or a pool before it may fold so that it does not.
    require((x.value == x.value).all())
    scale, zero = (_spread(x, p, axis, block_size) for p in (scale, zero))
    steps, error = x.value / scale.value, x.bound / scale.value
    if error.any() or (np.frexp(scale.value)[0] != 0.5).any():
        # The division may move into the terms of a sum, which can be larger than the sum.
        size = finite(abs(steps))
        error = error + 4 * UNIT[F32] * (size + size.max(initial=0))
    limits = np.iinfo(zero.dtype)

    def function(v):
        return np.clip(np.rint(v) + zero.value, limits.min, limits.max).astype(zero.dtype)

    return Tensor.exact(stepwise(function, Tensor.within(F32, steps, error)))


@rule("DequantizeLinear")
def _dequantize(x, scale, zero, axis=1, block_size=0):
    scale, zero = (_spread(x, p, axis, block_size) for p in (scale, zero))
    y = Tensor(F32, np.asarray(x.value.astype(float) - zero.value)) * scale
    return windows.Dequantized(F32, y.value, y.error)


def _centred(x, zero):
    return x.value.astype(I32) - (zero.value if zero else 0)


@rule("MatMulInteger")
def _integer_product(a, b, a_zero, b_zero):
    return Tensor.exact(_centred(a, a_zero) @ _centred(b, b_zero))


@rule("ConvInteger")
def _integer_conv(x, w, x_zero, w_zero, **window):
    operands = _centred(x, x_zero).astype(float), _centred(w, w_zero).astype(float)
    return Tensor.exact(windows.correlate(*operands, **window).astype(I32))


def _scale(g, shape, size):
    """On the grid, powers of two keep sums exact, so that they meet in ties."""
    scales = size * 2 ** g.numpy.uniform(-1, 1, shape)
    return g.constant(2 ** np.round(np.log2(scales)) if g.on_grid else scales, F32)


def _zero_point(g, dtype, shape=()):
    limits = np.iinfo(dtype)
    middle = (limits.min + limits.max + 1) // 2
    near = g.numpy.integers(middle - 20, middle + 20, shape)
    return g.constant(np.full(shape, g.choice(middle, middle, near, limits.min)), dtype)


def _is_scaled(g, x):
    """Whether a factor may join the quantize's division. A tie may then round either way."""
    node = next((node for node in g.nodes if x in node.outputs), None)
    if not node or node.operator in ("DequantizeLinear", "MatMul", "Conv"):
        return False
    return node.operator not in UNSCALED or any(_is_scaled(g, y) for y in node.reads())


def _pair(g, x, reuse=None):
    """`x`, quantized and dequantized. Mostly both take the same parameters."""
    dtype = g.choice(U8, U8, U8, I8, I8, I8, U16, I16)
    reach = max(max(abs(finite(t.value)).max(initial=0) for t in x.runs), 0.1)
    axis = g.axis(x.rank) if x.rank and g.chance(0.1) else None
    shape = () if axis is None else (x.shape[axis],)
    require(not is_dynamic(*shape) and shape != (1,))
    levels = 100 if dtype.itemsize == 1 else 1000
    parameters = reuse or [_scale(g, shape, reach / levels), _zero_point(g, dtype, shape), axis]
    scale, zero, axis = parameters
    if not reuse and axis is None and g.chance(0.1):
        # As dynamic quantization has them.
        scale, zero = (g.define(p.runs, "input") for p in (scale, zero))
    steps = g.op("QuantizeLinear", x, scale, zero, axis=axis)
    if _is_scaled(g, x):
        for tensor, *others in zip(x.runs, scale.runs, zero.runs, strict=True):
            blurred = Tensor.within(F32, tensor.value, tensor.bound + TINY[F32])
            _quantize(blurred, *others, axis)
    if g.chance(0.05):
        scale, zero = g.choice(
            (_scale(g, scale.shape, reach / levels), zero),
            (scale, _zero_point(g, zero.dtype, zero.shape)),
        )
    return g.op("DequantizeLinear", steps, scale, zero, axis=axis), parameters


def _weights(g, shape, outputs, depth):
    """With a scale for the tensor or each output, or along the depth, where sums cannot take it."""
    dtype, bits = g.choice(I8, I8, U8), g.choice(8, 8, 7, 4)
    axis = g.choice(None, outputs, outputs, outputs, depth)
    block = g.choice(2, 16, 32) if axis == depth and g.chance(0.7) else None
    own = () if axis is None else (shape[axis],)
    if block:
        own = views.replaced(shape, axis, -(-shape[axis] // block))
    require(own != (1,))
    half = 2 ** (bits - 1)
    middle = half * (dtype == U8)
    steps = g.leaf(
        shape, lambda *_: g.numpy.integers(middle - half, middle + half, shape, dtype), 0.9
    )
    zero = np.full(own, g.choice(middle, middle, g.numpy.integers(middle - 3, middle + 3, own)))
    scale = _scale(g, own, 2 / half / math.sqrt(math.prod(shape) / shape[outputs]))
    return g.op(
        "DequantizeLinear", steps, scale, g.constant(zero, dtype), axis=axis, block_size=block
    )


def _bias(g, size):
    if g.chance(0.5):
        return g.weights(F32, (size,))
    steps = g.constant(g.numpy.integers(-2000, 2000, size), I32)
    return g.op("DequantizeLinear", steps, _scale(g, (), 2**-10), g.constant(0, I32))


def _finish(g, y):
    if y.rank > 2 and g.chance(0.15):
        y = windows.pooled(g, y)
    if g.chance(0.2):
        # Factors of either sign, and 0, which the quantize's division moves into.
        y = g.either_order(g.choice("Mul", "Sub", "Max"), y, g.weights(F32, g.narrowed(y.shape)))
    if g.chance(0.5):
        y = (
            g.op("Clip", y, g.constant(-0.5, F32), g.constant(1.5, F32))
            if g.chance(0.3)
            else g.op("Relu", y)
        )
    return _pair(g, y)[0] if g.chance(0.7) else y


def _activations(g, x, share):
    is_dequantized = isinstance(x.runs[0], windows.Dequantized)
    return _pair(g, x)[0] if not is_dequantized and g.chance(share) else x


@step(4)
def quantized_product(g):
    x = _activations(g, g.pick([F32], range(2, 5), lambda: matrices(g)), 0.7)
    depth, columns = x.shape[-1], g.size(g.chance(0.7))
    if g.chance(0.2):
        other = _pair(g, g.operand(F32, (*g.narrowed(x.shape[:-2]), depth, columns)))[0]
    else:
        require(not is_dynamic(depth) and depth > 0)
        if g.chance(0.3):
            other = g.op("Transpose", _weights(g, (columns, depth), 0, 1), perm=[1, 0])
        else:
            other = _weights(g, (depth, columns), 1, 0)
    y = g.op("MatMul", x, other)
    return _finish(g, g.op("Add", y, _bias(g, columns)) if g.chance(0.5) else y)


@step(4)
def quantized_convolution(g):
    x = _activations(g, windows.pick_image(g, [F32]), 0.85)
    shape, window = windows.draw_filter(g, x)
    bias = _bias(g, shape[0]) if g.chance(0.5) else None
    y = g.op("Conv", x, _weights(g, shape, 0, 1), bias, **window)
    return _finish(g, g.keeping_dynamic(x, y))


@step(4)
def quantized_layer(g):
    x = g.pick([F32], range(1, 5))
    if not is_dynamic(*x.shape) and 0 not in x.shape and x.rank > 1 and g.chance(0.15):
        x, parameters = _weights(g, x.shape, *g.random.sample(range(x.rank), 2)), None
    else:
        x, parameters = _pair(g, x)
    if g.chance(0.2):
        other = _pair(g, g.partner(x))[0]
        return _finish(g, g.either_order(g.choice("Add", "Mul"), x, other))
    g.pool.append(x)
    for _ in range(g.choice(1, 1, 2, 3)):
        y = g.grow(LAYERS)
    require(y.dtype == F32)
    return _pair(
        g, y, parameters if parameters and parameters[2] is None and g.chance(0.4) else None
    )[0]


@step(0.5)
def quantized_table(g):
    require(not g.pool)
    rows = g.size(long=True)
    table = _weights(g, (rows, g.size(long=True)), 0, 1)
    return g.op("Gather", table, g.indices(g.shape(g.between(1, 2)), rows), axis=0)


def _byte_zero(g, dtype):
    return g.choice(None, _zero_point(g, dtype), g.fresh(dtype, ()))


@step(1.5)
def integer_product(g):
    x = g.pick((U8, I8), range(2, 5), lambda: matrices(g))
    other = g.operand(g.choice(U8, I8), (x.shape[-1], g.extent(g.chance(0.7))))
    return g.op("MatMulInteger", x, other, _byte_zero(g, x.dtype), _byte_zero(g, other.dtype))


@step(1.5)
def integer_convolution(g):
    x = windows.pick_image(g, (U8, I8))
    shape, window = windows.draw_filter(g, x)
    filters = g.weights(g.choice(U8, I8), shape)
    zeros = _byte_zero(g, x.dtype), _byte_zero(g, filters.dtype)
    return g.keeping_dynamic(x, g.op("ConvInteger", x, filters, *zeros, **window))
