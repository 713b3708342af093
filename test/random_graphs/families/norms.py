"""Softmax and norms, as operators and as exporters spell them out."""

import numpy as np

from ..bounds import (
    FLOATS,
    FUNCTION_UNITS,
    TINY,
    UNIT,
    approximated,
    finite,
    mean,
    moved,
    require,
    rounded,
    total,
    working,
)
from ..builder import step
from ..graph import is_dynamic, least, rule
from .elementwise import NearMiss, sqrt
from .reductions import extreme


@rule("Softmax")
def softmax(x, axis=-1):
    wide, most = working(x.dtype), x.value.max(axis, keepdims=True, initial=-np.inf)
    shifted = x.value - most
    # A scale may move into or out of the scores, and each kernel subtracts a maximum of its own.
    error = x.bound + 4 * UNIT[wide] * finite(abs(x.value) + abs(most))
    low, own, high = (np.exp(shifted + sign * error) for sign in (-1, 0, 1))
    least_sum, own_sum, most_sum = (e.sum(axis, keepdims=True) for e in (low, own, high))
    value = own / own_sum
    error = np.maximum(high / least_sum - value, value - low / most_sum)
    error += (2 * FUNCTION_UNITS + x.shape[axis]) * UNIT[wide] * value + TINY[wide]
    return rounded(x.dtype, value, error)


@rule("LogSoftmax")
def _log_softmax(x, axis):
    wide = x.to(working(x.dtype))
    shifted = wide - extreme(wide, [axis])
    return (shifted - approximated(np.log, total(approximated(np.exp, shifted), [axis]))).to(
        x.dtype
    )


def _normalized(x, axis, epsilon, centres=True):
    axes, wide = range(axis % len(x.shape), len(x.shape)), x.to(working(x.dtype))
    if centres:
        wide -= mean(wide, axes)
    return (wide / sqrt(mean(wide * wide, axes) + epsilon)).to(x.dtype)


def per_channel(x, parameter):
    return moved(lambda v: v.reshape(-1, *[1] * (len(x.shape) - 2)), parameter)


@rule("LayerNormalization")
def _layer_norm(x, scale, bias, axis, epsilon):
    y = _normalized(x, axis, epsilon) * scale
    return y + bias if bias else y


@rule("RMSNormalization")
def _rms_norm(x, scale, axis, epsilon):
    return _normalized(x, axis, epsilon, centres=False) * scale


@rule("InstanceNormalization")
def _instance_norm(x, scale, bias, epsilon):
    return _normalized(x, 2, epsilon) * per_channel(x, scale) + per_channel(x, bias)


@rule("GroupNormalization")
def _group_norm(x, scale, bias, num_groups, epsilon):
    rows = (x.shape[0], num_groups, np.prod(x.shape[1:]) // num_groups)
    y = _normalized(moved(lambda v: v.reshape(rows), x), 2, epsilon)
    return moved(lambda v: v.reshape(x.shape), y) * per_channel(x, scale) + per_channel(x, bias)


@rule("BatchNormalization")
def _batch_norm(x, *parameters, epsilon):
    require(np.isfinite(parameters[0].value).all())
    scale, bias, centre, variance = (per_channel(x, p).to(working(x.dtype)) for p in parameters)
    factor = scale / sqrt(variance + epsilon)
    return x * factor.to(x.dtype) + (bias - centre * factor).to(x.dtype)


def _epsilon(g):
    """Attributes are f32."""
    return float(np.float32(g.choice(1e-5, 1e-5, 1e-3, 0.25)))


@step(4)
def probabilities(g):
    x = g.pick(FLOATS, range(1, 6))
    axis = g.choice(-1, g.axis(x.rank))
    return g.op(g.choice("Softmax", "Softmax", "LogSoftmax"), x, axis=axis)


@step(3)
def layer_norm(g):
    x = g.pick(FLOATS, range(1, 6))
    axis = g.choice(-1, g.axis(x.rank))
    scale, bias = (g.weights(x.dtype, x.shape[axis:]) for _ in range(2))
    if g.chance(0.3):
        return g.op("RMSNormalization", x, scale, axis=axis, epsilon=_epsilon(g))
    bias = g.choice(bias, None)
    return g.op("LayerNormalization", x, scale, bias, axis=axis, epsilon=_epsilon(g))


def batch_norm(g, x):
    constant, shape = g.choice(1, 1, 0.7), x.shape[1:2]
    parameters = [g.weights(x.dtype, shape, constant=constant) for _ in range(3)]
    variance = g.positive(x.dtype, shape, constant)
    return g.op("BatchNormalization", x, *parameters, variance, epsilon=_epsilon(g))


@step(2)
def channel_norm(g):
    x = g.pick(FLOATS, range(3, 6))
    if g.chance(0.4):
        return batch_norm(g, x)
    channels = x.shape[1]
    scale, bias = (g.weights(x.dtype, (channels,)) for _ in range(2))
    if is_dynamic(channels) or least(channels) == 0 or g.chance(0.5):
        return g.op("InstanceNormalization", x, scale, bias, epsilon=_epsilon(g))
    groups = g.choice(*(n for n in range(1, 9) if channels % n == 0))
    return g.op("GroupNormalization", x, scale, bias, num_groups=groups, epsilon=_epsilon(g))


@step(3)
def spelled_layer_norm(g):
    x = g.pick(FLOATS, range(1, 5))
    miss = NearMiss(g, "axes", "variance", "mean", "centre", "square", "epsilon", "one", "sign")
    trailing = list(range(g.choice(x.rank - 1, g.between(0, x.rank - 1)), x.rank))
    axes = miss("axes", trailing, g.some(range(x.rank)))

    def average(value, own, name="ReduceMean"):
        return g.op(name, value, g.integers(g.spelled(own, x.rank)))

    centre = average(miss("centre", x, g.operand(x.dtype, x.shape)), axes)
    centred = g.op("Sub", *miss("sign", (x, centre), (centre, x)))
    base = miss("square", centred, x)
    if g.chance(0.5):
        square = g.op("Mul", base, centred)
    else:
        square = g.op("Pow", base, g.constant(2, x.dtype))
    others = miss("variance", axes, g.some(range(x.rank)))
    variance = average(square, others, miss("mean", "ReduceMean", "ReduceSum", "ReduceMax"))
    uniform = g.constant(np.full(g.choice((), (1,), (1,) * (x.rank + 1)), _epsilon(g)), x.dtype)
    epsilon = miss("epsilon", uniform, g.positive(x.dtype, g.narrowed(x.shape)))
    deviation = g.op("Sqrt", g.either_order("Add", variance, epsilon))
    if miss.spoiled != "one" and g.chance(0.6):
        return g.op("Div", centred, deviation)
    one = g.constant(miss("one", 1, 2, -1), x.dtype)
    return g.either_order("Mul", centred, g.op("Div", one, deviation))
