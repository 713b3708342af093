"""Convolutions, pools and resizing, with the batch norms and pads that may fold into them."""

import itertools
import math

import numpy as np

from ..bounds import (
    F32,
    FLOATS,
    I8,
    U8,
    UNIT,
    Tensor,
    chosen,
    mean,
    moved,
    require,
    summed,
    working,
)
from ..builder import step
from ..graph import RULES, is_dynamic, least, lift, rule
from .elementwise import NearMiss, epilogue, has_signed_zeros
from .norms import batch_norm, per_channel
from .reductions import extreme


def _same_pads(space, kernel_shape, strides, auto_pad):
    totals = np.maximum((-(-np.array(space) // strides) - 1) * strides + kernel_shape - space, 0)
    before = (totals + (auto_pad == "SAME_LOWER")) // 2
    return [*before, *(totals - before)]


def _taps(v, fill, kernel_shape, strides, dilations, ceil_mode=0, overhang=None, **padding):
    """`[batch, channels, taps, space...]`: what each tap of each window reads."""
    pads = padding.get("pads") or _same_pads(v.shape[2:], kernel_shape, strides, **padding)
    rank, counts, margins = len(kernel_shape), [], [(0, 0)] * 2
    for i, size in enumerate(v.shape[2:]):
        room = size + pads[i] + pads[rank + i] - (kernel_shape[i] - 1) * dilations[i] - 1
        require(room >= 0)
        count = (room + (strides[i] - 1) * ceil_mode) // strides[i] + 1
        counts.append(count - (ceil_mode and (count - 1) * strides[i] >= size + pads[i]))
        margins.append((pads[i], pads[rank + i]))
    v = np.pad(v, margins, constant_values=fill)
    beyond = [(0, 0)] * 2 + [(0, stride) for stride in strides]
    v = np.pad(v, beyond, constant_values=fill if overhang is None else overhang)
    cuts = [
        [slice(tap * dilation, tap * dilation + count * stride, stride) for tap in range(size)]
        for size, dilation, count, stride in zip(
            kernel_shape, dilations, counts, strides, strict=True
        )
    ]
    return np.stack([v[..., *cut] for cut in itertools.product(*cuts)], 2)


def correlate(v, w, group, **window):
    taps = _taps(v, 0, w.shape[2:], **window)
    depth, space = math.prod(w.shape[1:]), taps.shape[3:]
    rows = taps.reshape(len(v), group, depth, math.prod(space))
    filters = w.reshape(group, len(w) // group, depth)
    y = filters @ rows if np.isfinite(v).all() else np.einsum("gok,ngkp->ngop", filters, rows)
    return y.reshape(len(v), len(w), *space)


@rule("Conv")
def _conv(x, w, bias=None, *, group, **window):
    terms = math.prod(w.shape[1:])
    may_be_winograd = w.shape[1] >= 16 and w.shape[2:] == (3, 3) and x.dtype == F32
    # Winograd, and strides that a GPU folds, spread a NaN beyond its windows.
    if may_be_winograd or max(window["strides"]) > 1:
        require(np.isfinite(x.value).all())

    def function(v, u):
        return correlate(v, u, group, **window)

    wide = [t.to(working(x.dtype)) for t in (x, w)]
    # A batch norm may fold into a filter of floats, but not into one that is dequantized.
    y = summed(function, *wide, terms=terms, reordered=not isinstance(w, Dequantized))
    if may_be_winograd:
        # Its errors are relative to the largest input of a patch.
        reach = abs(x.value).max(initial=0) * abs(w.value).sum((1, 2, 3))[:, None, None]
        y = Tensor.within(F32, y.value, y.bound + 64 * UNIT[F32] * reach)
    return y.to(x.dtype) + per_channel(x, bias) if bias else y.to(x.dtype)


class Dequantized(Tensor):
    """The result of DequantizeLinear."""


@rule("ConvTranspose")
def _conv_transpose(x, w, *, group, strides, dilations, pads, output_padding):
    require(np.isfinite(x.value).all() and all(x.shape[2:]))
    rank = len(strides)

    def function(v, u):
        spaced = np.zeros([*v.shape[:2], *((np.array(v.shape[2:]) - 1) * strides + 1)])
        spaced[..., *(slice(None, None, stride) for stride in strides)] = v
        u = np.flip(u, tuple(range(2, u.ndim))).reshape(group, -1, *u.shape[1:]).swapaxes(1, 2)
        spans = (np.array(w.shape[2:]) - 1) * dilations
        full = {"strides": [1] * rank, "pads": [*spans, *(spans + output_padding)]}
        y = correlate(spaced, u.reshape(-1, *u.shape[2:]), group, dilations=dilations, **full)
        ends = np.array(y.shape[2:]) - pads[rank:]
        require((ends > pads[:rank]).all())
        return y[..., *map(slice, pads[:rank], ends)]

    return summed(function, x, w, terms=w.value.size // group, reordered=True)


@rule("MaxPool")
def _max_pool(x, **window):
    # ONNX leaves open what a window gives that lies wholly in padding.
    require(_taps(np.ones((1, 1, *x.shape[2:])), 0, **window).any(2).all())
    lowest = -math.inf if x.dtype in FLOATS else np.iinfo(x.dtype).min
    return chosen(lambda v: _taps(v, lowest, **window).max(2), x)


@rule("AveragePool")
def _average_pool(x, count_include_pad, **window):
    counts = _taps(np.ones((1, 1, *x.shape[2:])), count_include_pad, **window, overhang=0).sum(2)
    require(counts.all())
    wide = x.to(working(x.dtype))
    sums = summed(lambda v: _taps(v, 0, **window).sum(2), wide, terms=counts.max())
    return (sums * (wide.like(1) / Tensor(wide.dtype, counts))).to(x.dtype)


RULES.update(
    GlobalAveragePool=lambda x: mean(x, range(2, len(x.shape))),
    GlobalMaxPool=lambda x: extreme(x, range(2, len(x.shape))),
)


@rule("Resize")
def _resize(x, _, scales, mode, coordinate_transformation_mode, nearest_mode=None):
    """The scales are powers of two, so that the coordinates are exact."""
    wide = x if mode == "nearest" else x.to(working(x.dtype))
    require(mode == "nearest" or np.isfinite(x.value).all())
    for axis, scale in enumerate(scales.value):
        size = x.shape[axis]
        if scale == 1:
            continue
        require(size * scale >= 1 and size * scale % 1 == 0)
        shift = 0.5 * (coordinate_transformation_mode == "half_pixel")
        places = np.clip((np.arange(int(size * scale)) + shift) / scale - shift, 0, size - 1)

        def take(indices, axis=axis, source=wide):
            return moved(lambda v: v.take(indices.astype(int), axis), source)

        if mode == "nearest":
            wide = take(np.floor(places) if nearest_mode == "floor" else np.ceil(places - 0.5))
        else:
            share = (places % 1).reshape(-1, *[1] * (len(x.shape) - axis - 1))
            low, high = take(np.floor(places)), take(np.ceil(places))
            wide = low * Tensor(wide.dtype, 1 - share) + high * Tensor(wide.dtype, share)
    return wide if mode == "nearest" else wide.to(x.dtype)


def image(g, channels=None):
    rank = g.choice(1, 2, 2, 2, 2, 2, 3)
    space = [g.extent(rank < 3 and g.chance(0.3)) for _ in range(rank)]
    margin = g.choice(0, 2, 2)
    space = [lift(lambda n: min(n, 40) + margin, extent) for extent in space]
    channels = channels or g.choice(g.size(), g.size(), 8, 16, min(g.size(long=True), 40))
    return g.choice(1, 1, g.extent()), channels, *space


def pick_image(g, dtypes=FLOATS):
    def has_channels(x):
        return not is_dynamic(x.shape[1]) and x.shape[1] > 0

    return g.pick(dtypes, range(3, 6), lambda: image(g), has_channels)


def draw_window(g, rank):
    def per_axis(*options):
        return g.choice([g.choice(*options)] * rank, [g.choice(*options) for _ in range(rank)])

    sizes = per_axis(1, 2, 3, 3, 3, 5 if rank < 3 else 2)
    pads = g.choice([size // 2 for size in sizes] * 2, [g.between(0, k - 1) for k in sizes * 2])
    pads = g.choice(*[pads] * 6, *[[0] * 2 * rank] * 3, [g.between(0, 4) for _ in pads])
    strides = per_axis(1, 1, 1, 2, 2, 3)
    if g.chance(0.15):
        auto_pad = g.choice("SAME_UPPER", "SAME_LOWER")
        return sizes, {"strides": strides, "dilations": [1] * rank, "auto_pad": auto_pad}
    return sizes, {"strides": strides, "dilations": per_axis(1, 1, 1, 1, 2), "pads": pads}


def draw_filter(g, x):
    """The shape of a filter for `x`, and the attributes."""
    channels = x.shape[1]
    group = g.choice(1, 1, 1, channels, g.choice(*(n for n in range(1, 9) if channels % n == 0)))
    each = g.size(g.chance(0.5)) if group == 1 else g.choice(1, 1, g.size(), 8)
    sizes, window = draw_window(g, x.rank - 2)
    return (group * min(each, 70), channels // group, *sizes), window | {"group": group}


def _padded(g, x):
    """A pad is no part of a window's own padding, unless its value is invisible there."""
    amounts = [[0, 0, *(g.between(0, 2) for _ in range(x.rank - 2))] for _ in range(2)]
    fill = g.constant(g.choice(0, 0, 1, -math.inf if x.dtype in FLOATS else 2), x.dtype)
    return g.op("Pad", x, g.integers(amounts[0] + amounts[1]), fill, mode="constant")


def _per_channel_arithmetic(g, y):
    """What folds into a convolution, and what only looks as if it did."""
    for _ in range(g.between(1, 3)):
        miss = NearMiss(g, "axis", "input", "order", "value", None, None)
        channels = (y.shape[1], *[1] * (y.rank - 2))
        shape = miss("axis", g.choice(channels, (1, *channels), ()), y.shape[-1:], y.shape[1:])
        other = g.positive(y.dtype, shape, constant=miss("input", 1, 0))
        if miss("value", False, True):
            array = g.data(y.dtype, channels, specials=True)
            other = g.constant(array)
        name = g.choice("Add", "Sub", "Mul", "Mul", "Div")
        a, b = miss("order", (y, other), (other, y))
        require(name != "Div" or not has_signed_zeros(b))
        y = g.op(name, a, b)
    return y


def _finish_conv(g, x, shape, window, constant=0.85):
    filters = g.weights(x.dtype, shape, math.prod(shape[1:]), constant)
    bias = g.weights(x.dtype, shape[:1]) if g.chance(0.5) else None
    y = g.keeping_dynamic(x, g.op("Conv", x, filters, bias, **window))
    if g.chance(0.4):
        y = g.choice(batch_norm, _per_channel_arithmetic)(g, y)
    return epilogue(g, y)


@step(10)
def convolution(g):
    x = pick_image(g)
    x = _padded(g, x) if g.chance(0.1) else x
    return _finish_conv(g, x, *draw_filter(g, x))


@step(1.5)
def winograd_convolution(g):
    def shape():
        space = (lift(lambda n: min(n, 17), g.extent(long=True)) for _ in range(2))
        return g.choice(1, 1, 2), g.choice(16, 17, 24, 32, 35, 64), *space

    x = g.pick([F32], [4], shape, lambda x: not is_dynamic(x.shape[1]) and x.shape[1] >= 16)
    miss = NearMiss(g, "pads", "strides", "dilations", None, None, None)
    window = {
        "pads": miss("pads", g.choice([1] * 4, [g.between(0, 1) for _ in range(4)]), [1, 2, 1, 2]),
        "strides": miss("strides", [1, 1], [1, 2]),
        "dilations": miss("dilations", [1, 1], [2, 1]),
        "group": 1,
    }
    return _finish_conv(g, x, (g.choice(16, 19, 32, 48), x.shape[1], 3, 3), window, constant=1)


@step(1.5)
def transposed_convolution(g):
    x = pick_image(g)
    (outputs, each, *sizes), window = draw_filter(g, x)
    require("pads" in window)
    shape = (x.shape[1], outputs // window["group"], *sizes)
    extra = [g.between(0, stride - 1) for stride in window["strides"]]
    filters = g.weights(x.dtype, shape, each * math.prod(sizes))
    return g.op("ConvTranspose", x, filters, output_padding=extra, **window)


def pooled(g, x):
    sizes, window = draw_window(g, x.rank - 2)
    require(np.less(window.get("pads", 0), sizes * 2).all())
    window |= {"kernel_shape": sizes, "ceil_mode": int("pads" in window and g.chance(0.3))}
    if x.dtype in FLOATS and g.chance(0.5):
        y = g.op("AveragePool", x, count_include_pad=g.choice(0, 1), **window)
    else:
        y = g.op("MaxPool", x, **window)
    return g.keeping_dynamic(x, y)


@step(6)
def pool(g):
    x = g.pick((*FLOATS, I8, U8), range(3, 6), lambda: image(g, g.extent(g.chance(0.4))))
    if x.dtype in FLOATS and g.chance(0.15):
        require(all(least(extent) > 0 for extent in x.shape[2:]))
        return g.op(g.choice("GlobalAveragePool", "GlobalMaxPool"), x)
    return pooled(g, _padded(g, x) if g.chance(0.25) else x)


@step(2)
def resize(g):
    x = pick_image(g, (*FLOATS, U8))
    # The reference evaluator takes a millisecond for each element.
    require(all(tensor.value.size <= 600 for tensor in x.runs))
    scales = g.constant([1, 1, *(g.choice(2, 2, 1, 4, 0.5) for _ in x.shape[2:])], F32)
    options = {"coordinate_transformation_mode": g.choice("asymmetric", "half_pixel")}
    if x.dtype in FLOATS and g.chance(0.4):
        return g.op("Resize", x, None, scales, mode="linear", **options)
    nearest = g.choice("floor", "round_prefer_floor")
    return g.op("Resize", x, None, scales, mode="nearest", nearest_mode=nearest, **options)
