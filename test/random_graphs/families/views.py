"""Ops that rearrange, cut, repeat, join and pad, and those that make tensors from shapes."""

import math

import numpy as np
from onnx import helper, numpy_helper

from ..bounds import ANYTHING, F32, I32, I64, NUMBERS, Tensor, moved, require
from ..builder import step
from ..graph import RULES, at, is_dynamic, least, lift, rule


def placing(function):
    """The rule of an op whose first input is data, and whose others say where it goes."""

    def evaluate(x, *others, **attributes):
        return moved(lambda v: function(v, *(o and o.value for o in others), **attributes), x)

    return evaluate


def _reshape(v, shape, allowzero=0):
    return v.reshape([v.shape[i] if e == 0 and not allowzero else e for i, e in enumerate(shape)])


def _slice(v, starts, ends, axes, steps):
    cuts = [slice(None)] * v.ndim
    for start, end, axis, stride in zip(starts, ends, axes, steps, strict=True):
        # Going backwards, ONNX clamps a start before the first element to that element.
        cuts[axis] = slice(max(start, -v.shape[axis]), end, stride)
    return v[tuple(cuts)]


def _depth_to_space(v, blocksize, mode):
    (n, c, h, w), b = v.shape, blocksize
    if mode == "DCR":
        v = v.reshape(n, b, b, c // b**2, h, w).transpose(0, 3, 4, 1, 5, 2)
    else:
        v = v.reshape(n, c // b**2, b, b, h, w).transpose(0, 1, 4, 2, 5, 3)
    return v.reshape(n, c // b**2, h * b, w * b)


def _space_to_depth(v, blocksize):
    (n, c, h, w), b = v.shape, blocksize
    v = v.reshape(n, c, h // b, b, w // b, b).transpose(0, 3, 5, 1, 2, 4)
    return v.reshape(n, c * b * b, h // b, w // b)


PLACING = {
    "DepthToSpace": _depth_to_space,
    "Expand": lambda v, shape: np.broadcast_to(v, np.broadcast_shapes(v.shape, tuple(shape))),
    "Flatten": lambda v, axis: v.reshape(math.prod(v.shape[:axis]), math.prod(v.shape[axis:])),
    "Reshape": _reshape,
    "Slice": _slice,
    "SpaceToDepth": _space_to_depth,
    "Squeeze": lambda v, axes: v.squeeze(tuple(axes)),
    "Tile": np.tile,
    "Transpose": lambda v, perm: v.transpose(perm),
    "Trilu": lambda v, k, upper: (np.triu if upper else np.tril)(v, int(k)),
    "Unsqueeze": lambda v, axes: np.expand_dims(v, tuple(axes)),
}
RULES.update({name: placing(function) for name, function in PLACING.items()})
RULES.update(
    Concat=lambda *xs, axis: moved(lambda *vs: np.concatenate(vs, axis), *xs),
    ConstantOfShape=lambda shape, value: Tensor.exact(
        np.full(shape.value, numpy_helper.to_array(value)[0])
    ),
    Range=lambda *xs: Tensor.exact(np.arange(*(x.value for x in xs), dtype=xs[0].dtype)),
    Shape=lambda x, start, end: Tensor.exact(np.array(x.shape[start:end], I64)),
)


@rule("Split")
def _split(x, sizes, axis):
    ends = np.cumsum(sizes.value)
    parts = [np.arange(end - size, end) for size, end in zip(sizes.value, ends, strict=True)]
    return [moved(lambda v, part=part: v.take(part, axis), x) for part in parts]


@rule("Pad")
def _pad(x, pads, fill=None, axes=None, *, mode):
    pairs = np.zeros((len(x.shape), 2), int)
    pairs[axes.value if axes else slice(None)] = pads.value.reshape(2, -1).T
    kept = [range(max(-a, 0), n - max(-b, 0)) for (a, b), n in zip(pairs, x.shape, strict=True)]
    added = np.maximum(pairs, 0)
    for own, amounts in zip(kept, added, strict=True):
        require(own.start <= own.stop)
        require(mode == "constant" or not amounts.any() or amounts.max() < len(own))
    cuts = tuple(slice(own.start, own.stop) for own in kept)
    if mode != "constant":
        return moved(lambda v: np.pad(v[cuts], added, mode), x)

    def surround(v, filler):
        result = np.full([len(own) for own in kept] + added.sum(1), filler)
        result[tuple(slice(a, a + len(own)) for a, own in zip(added[:, 0], kept, strict=True))] = v[
            cuts
        ]
        return result

    return moved(surround, x, fill or x.like(0))


def replaced(shape, axis, extent):
    shape = list(shape)
    shape[axis] = extent
    return tuple(shape)


def product(extents):
    return lift(lambda *sizes: math.prod(sizes), *extents)


def reshaped(g, x, shape):
    """The target is spelled with -1, with 0 for a copy, or with extents that are computed."""
    spelled, is_empty = list(shape), least(product(shape)) == 0
    if not is_empty:
        for axis, (old, new) in enumerate(zip(x.shape, shape, strict=False)):
            spelled[axis] = 0 if old == new and g.chance(0.5) else new
        open_axes = [axis for axis, extent in enumerate(spelled) if is_dynamic(extent)]
        if shape and g.chance(0.7) and (open_axes or not is_dynamic(*shape)):
            spelled[g.choice(*open_axes or range(len(shape)))] = -1
    return g.op("Reshape", x, g.extents(spelled), allowzero=1 if is_empty else None)


@step(6)
def transpose(g):
    x = g.pick(ranks=range(2, 6))
    order = g.random.sample(range(x.rank), x.rank)
    to_last, to_first = [0, *range(2, x.rank), 1], [0, x.rank - 1, *range(1, x.rank - 1)]
    return g.op("Transpose", x, perm=g.choice(order, order, order, to_last, to_first))


@step(6)
def reshape(g):
    """Regroups the prime factors of the extents, and sometimes reorders them."""
    x = g.pick(ranks=range(6))
    factors = []
    for extent in x.shape:
        for prime in [] if is_dynamic(extent) else [2, 2, 2, 3, 3, 5]:
            if extent > prime and extent % prime == 0:
                factors.append(prime)
                extent //= prime
        factors.append(extent)
    if g.chance(0.3):
        g.random.shuffle(factors)
    cuts = sorted(g.between(0, len(factors)) for _ in range(g.between(0, 3)))
    groups = [factors[a:b] for a, b in zip([0, *cuts], [*cuts, len(factors)], strict=True)]
    require(all(is_dynamic(product(group)) == is_dynamic(*group) for group in groups))
    return reshaped(g, x, [product(group) for group in groups])


@step(2)
def unit_axes(g):
    x = g.pick()
    if 1 in x.shape and g.chance(0.6):
        axes = g.some(axis for axis, extent in enumerate(x.shape) if extent == 1)
        return g.op("Squeeze", x, g.integers(g.spelled(axes, x.rank)))
    if g.chance(0.5):
        return g.op("Unsqueeze", x, g.integers([g.axis(x.rank + 1)]))
    axis = g.between(0, x.rank)
    y = g.op("Flatten", x, axis=axis)
    parts = x.shape[:axis], x.shape[axis:]
    require(all(is_dynamic(*part) == is_dynamic(e) for part, e in zip(parts, y.shape, strict=True)))
    return y


@step(6)
def part(g):
    x = g.pick(ranks=range(1, 6))
    axes, bounds = g.some(range(x.rank))[:2], []
    for axis in axes:
        size = at(x.shape[axis], g.choice(0, 1))
        stride = g.choice(1, 1, 1, 2, 3, -1, -1, -2)
        start, end = sorted(g.between(0, size) for _ in range(2))
        start = g.choice(0, start, start - size if start < size else start)
        end = g.choice(2**63 - 1, end + 1, end - size if end < size else 1000)
        if stride < 0:
            start, end = g.choice(-1, end), g.choice(-(2**63), start - 1)
        # A dynamic axis is taken not to be empty, and to hold a single element that is asked for.
        is_single = stride == 1 and (start == -1 or end - start == 1)
        require(not is_dynamic(x.shape[axis]) or not (is_single or g.empty_share or g.states))
        bounds.append((start, end, stride))
    starts, ends, steps = map(g.integers, zip(*bounds, strict=True))
    y = g.op("Slice", x, starts, ends, g.integers(g.spelled(axes, x.rank)), steps)
    require(0 not in y.shape or 0 in x.shape or g.chance(0.1))
    return g.keeping_dynamic(x, y)


@step(2)
def bounds_from_data(g):
    """A slice or a pad by amounts that only the run knows."""
    x = g.pick(ranks=range(1, 5))
    axis = g.between(0, x.rank - 1)

    def amounts(count, first, last):
        return g.leaf((count,), lambda _, own: g.numpy.integers(first, last + 1, own), constant=0)

    if g.chance(0.3):
        y = g.op("Pad", x, amounts(2, -1, 3), None, g.integers([axis]), mode="constant")
    else:
        reach = least(x.shape[axis]) + 2
        steps = g.leaf((1,), lambda *_: np.array([g.choice(1, 1, 2, -1, -3)]))
        y = g.op(
            "Slice", x, *(amounts(1, -reach, reach) for _ in range(2)), g.integers([axis]), steps
        )
    require(is_dynamic(y.shape[axis]))
    return y


@step(1)
def last_or_first(g):
    x = g.pick(ranks=range(1, 5))
    axis = g.axis(x.rank)
    require(least(x.shape[axis]) > 0)
    bounds = g.choice(([0], [1]), ([-1], [2**63 - 1]))
    y = g.op("Slice", x, *map(g.integers, (*bounds, [axis], [1])))
    return g.either_order("Sub", x, y) if x.dtype in NUMBERS else y


@step(2)
def split(g):
    x = g.pick(ranks=range(1, 6))
    axis = g.axis(x.rank)
    first = g.between(0 if g.chance(0.1) else 1, max(least(x.shape[axis]) - 1, 1))
    require(first <= least(x.shape[axis]))
    sizes = g.some([first, lift(lambda n: n - first, x.shape[axis])], 2)
    a, b = g.op("Split", x, g.extents(sizes), axis=axis, outputs=2)
    if a.shape == b.shape and x.dtype in NUMBERS:
        return g.op("Mul", a, b)
    return g.op("Concat", b, a, axis=axis) if g.chance(0.3) else g.choice(a, b)


@step(5)
def concat(g):
    x = g.pick(ranks=range(1, 6))
    axis = g.axis(x.rank)
    extents = [
        g.choice(x.shape[axis], g.extent(g.chance(0.3)))
        for _ in range(g.choice(1, 1, 1, 2, 2, 4, 9))
    ]
    parts = [x] + [g.operand(x.dtype, replaced(x.shape, axis, extent)) for extent in extents]
    y = g.op("Concat", *g.some(parts, len(parts)), axis=axis)
    require(is_dynamic(y.shape[axis]) == is_dynamic(x.shape[axis], *extents))
    return y


@step(3)
def repeat(g):
    x = g.pick()
    if x.rank and g.chance(0.4):
        return g.op("Tile", x, g.integers([g.choice(1, 1, 2, 3) for _ in x.shape]))
    shape = [g.extent() if e == 1 else g.choice(e, 1) for e in (1, *x.shape)[g.chance(0.5) :]]
    return g.op("Expand", x, g.extents(shape))


@step(4)
def pad(g):
    x = g.pick(ranks=range(1, 6))
    mode = g.choice("constant", "constant", "constant", "edge", "reflect", "wrap")
    pads = [g.choice(0, 0, 0, 0, 1, 1, 2, 5, -1) for _ in range(2 * x.rank)]
    fill = g.operand(x.dtype, ()) if mode == "constant" and g.chance(0.6) else None
    return g.op("Pad", x, g.integers(pads), fill, mode=mode)


@step(0.3)
def long_chain(g):
    """More ops than one kernel takes."""
    first = y = g.pick(NUMBERS, range(1, 4))
    for _ in range(g.between(25, 45)):
        y = g.either_order(
            g.choice("Max", "Min", "Sub"), y, g.choice(first, g.weights(y.dtype, ()))
        )
        if g.chance(0.5):
            y = g.op("Slice", y, *map(g.integers, ([-1], [-(2**63)], [g.axis(y.rank)], [-1])))
    return y


@step(1)
def triangle(g):
    x = g.pick(ranks=range(2, 6))
    return g.op("Trilu", x, g.leaf((), lambda *_: np.int64(g.between(-3, 3))), upper=g.choice(0, 1))


@step(2)
def pixel_shuffle(g):
    def shape():
        return g.extent(), 4 * g.size(), 2 * g.size(), 2 * g.size()

    x = g.pick(ANYTHING, [4], shape)
    if g.chance(0.5):
        require(not is_dynamic(x.shape[1]) and x.shape[1] % 4 == 0)
        return g.op("DepthToSpace", x, blocksize=2, mode=g.choice("DCR", "CRD"))
    require(all(at(extent, run) % 2 == 0 for extent in x.shape[2:] for run in (0, 1)))
    return g.op("SpaceToDepth", x, blocksize=2)


def positions(g, extent):
    end = g.op("Squeeze", g.extents([extent]), g.integers([0]))
    return g.op("Range", g.integers(0), end, g.integers(1))


@step(2)
def from_shape(g):
    """Positions or a filled tensor, which kernels compute for themselves."""
    x = g.pick((F32, I32, I64), range(1, 5))
    if g.chance(0.5):
        y = positions(g, x.shape[-1])
        y = g.op("Cast", y, to=helper.np_dtype_to_tensor_dtype(x.dtype))
    else:
        value = numpy_helper.from_array(g.data(x.dtype, (1,)))
        y = g.op("ConstantOfShape", g.extents(g.narrowed(x.shape)), value=value)
    return g.either_order(g.choice("Add", "Mul", "Less"), x, y)
