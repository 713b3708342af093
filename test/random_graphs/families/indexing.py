"""Gathers, scatters, one-hot, sorting, and the ops whose result has a size that data decides."""

import numpy as np

from ..bounds import (
    BF16,
    BOOL,
    FLOATS,
    I32,
    I64,
    NUMBERS,
    UNIT,
    Tensor,
    chosen,
    moved,
    multiplied,
    require,
    rounded,
    summed,
)
from ..builder import step
from ..graph import RULES, at, is_dynamic, least, lift, rule
from .views import placing, replaced

#: Some operators have had no new version since bf16 came.
OLD_NUMBERS = tuple(dtype for dtype in NUMBERS if dtype != BF16)


def _element_places(indices, axis):
    places = list(np.indices(indices.shape))
    places[axis] = indices
    return tuple(places)


def _tuple_places(indices):
    return tuple(np.moveaxis(indices, -1, 0))


RULES.update(
    Compress=placing(lambda v, condition, axis: np.compress(condition, v, axis)),
    Gather=placing(lambda v, indices, axis: v[(slice(None),) * (axis % v.ndim) + (indices,)]),
    GatherElements=placing(lambda v, indices, axis: v[_element_places(indices, axis)]),
    GatherND=placing(lambda v, indices: v[_tuple_places(indices)]),
)


def _scatter(x, places, updates, reduction):
    """The rules see `x` and `updates` as one vector."""
    both = moved(lambda a, b: np.concatenate([a.ravel(), b.ravel()]), x, updates)
    combine = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}

    def function(v):
        result, new = v[: x.value.size].reshape(x.shape).copy(), v[x.value.size :]
        if reduction == "none":
            result[places] = new.reshape(updates.shape)
        else:
            combine[reduction].at(result, places, new.reshape(updates.shape))
        return result

    counts = np.zeros(x.shape, int)
    np.add.at(counts, places, 1)
    terms = counts.max(initial=0)
    if reduction in ("none", "max", "min"):
        return moved(function, both) if reduction == "none" else chosen(function, both)
    if reduction == "mul":
        return multiplied(function, both, terms, x.dtype)
    y = summed(function, both, terms=terms)
    if x.dtype not in FLOATS or x.dtype.itemsize > 2:
        return y
    # Each update is rounded to the narrow type.
    size = function(np.nan_to_num(abs(both.value), posinf=0))
    return rounded(x.dtype, y.value, y.bound + counts * UNIT[x.dtype] * size)


@rule("ScatterElements")
def _scatter_elements(x, indices, updates, axis, reduction):
    return _scatter(x, _element_places(indices.value, axis), updates, reduction)


@rule("ScatterND")
def _scatter_tuples(x, indices, updates, reduction):
    return _scatter(x, _tuple_places(indices.value), updates, reduction)


@rule("OneHot")
def _one_hot(indices, depth, values, axis):
    classes = np.arange(depth.value)
    place = indices.value[..., None]
    hot = np.moveaxis((place == classes) | (place + len(classes) == classes), -1, axis)
    return moved(lambda v: v[hot.astype(int)], values)


def ranks(x, axis):
    """Integers in the order of the elements, with NaN largest. Rounding must not change it."""
    if x.error is not None:
        order = np.argsort(x.value, axis)
        low, high = (np.moveaxis(np.take_along_axis(e, order, axis), axis, 0) for e in x.ends())
        is_point = low == high
        require(not ((high[:-1] >= low[1:]) & ~(is_point[:-1] & is_point[1:])).any())
    return np.unique(x.value, return_inverse=True)[1].reshape(x.shape)


@rule("TopK")
def _top(x, count, axis, largest):
    order = np.argsort(ranks(x, axis) * (-1 if largest else 1), axis, kind="stable")
    order = order.take(np.arange(count.value[0]), axis)
    return [moved(lambda v: np.take_along_axis(v, order, axis), x), Tensor.exact(order)]


@rule("NonZero")
def _nonzero(x):
    require(not x.sign_is_open())
    return Tensor.exact(np.array(np.nonzero(x.value), I64))


@rule("Unique")
def _unique(x):
    require(x.error is None and (x.value == x.value).all())
    values, *others = np.unique(x.value.ravel(), True, True, True)
    return [Tensor(x.dtype, values), *(Tensor.exact(other.astype(I64)) for other in others)]


@step(4)
def gather(g):
    x = g.pick(ranks=range(1, 5))
    axis = g.axis(x.rank)
    shape = [g.extent(g.chance(0.2)) for _ in range(g.choice(0, 1, 1, 2))]
    return g.op("Gather", x, g.indices(shape, x.shape[axis], g.choice(I64, I32)), axis=axis)


@step(2)
def look_up(g):
    """The indices are computed, as after an ArgMax."""
    x = g.pick((I32, I64), range(4))
    rows = g.size(g.chance(0.5))
    if not x.everywhere(lambda v: (-rows <= v) & (v < rows)):
        x = g.op("Mod", x, g.constant(rows, x.dtype))
    table = g.operand(g.dtype(), (rows, *g.shape(g.between(0, 1))))
    return g.op("Gather", table, x, axis=0)


def _tuples(g, x):
    """Indices into the first axes of `x`, and the shape of what they pick."""
    depth, count = g.between(1, x.rank), g.extent()

    def draw(run, own):
        sizes = np.array([at(extent, run) for extent in x.shape[:depth]])
        require(sizes.all())
        return g.numpy.integers(-sizes, sizes, own)

    indices = g.leaf((count, depth), draw, 0 if is_dynamic(*x.shape) else 0.5)
    return indices, (count, *x.shape[depth:])


@step(2)
def gather_elements(g):
    x = g.pick(ranks=range(1, 5))
    if g.chance(0.5):
        return g.op("GatherND", x, _tuples(g, x)[0])
    axis = g.axis(x.rank)
    indices = g.indices(replaced(x.shape, axis, g.extent()), x.shape[axis])
    return g.op("GatherElements", x, indices, axis=axis)


@step(3)
def scatter(g):
    x = g.pick(ranks=range(1, 5))
    reduction = "none" if x.dtype == BOOL else g.choice("none", "none", "add", "mul", "max", "min")
    if g.chance(0.5):
        indices, shape = _tuples(g, x)
        return g.op("ScatterND", x, indices, g.operand(x.dtype, shape), reduction=reduction)
    axis = g.axis(x.rank)
    indices = g.indices(replaced(x.shape, axis, g.extent()), x.shape[axis])
    updates = g.operand(x.dtype, indices.shape)
    return g.op("ScatterElements", x, indices, updates, axis=axis, reduction=reduction)


@step(3)
def one_hot(g):
    x = g.pick((I32, I64), range(1, 4))
    depth = g.integers(g.size(g.chance(0.3)))
    return g.op("OneHot", x, depth, g.operand(g.dtype(OLD_NUMBERS), (2,)), axis=g.axis(x.rank + 1))


@step(2)
def top(g):
    x = g.pick(NUMBERS, range(1, 5))
    axis = g.axis(x.rank)
    extent = x.shape[axis]
    count = g.choice(extent, g.between(min(least(extent), 1), least(extent)))
    if g.dynamic_share and g.chance(0.3):
        count = lift(lambda n: g.between(0, n), extent)
    results = g.op("TopK", x, g.extents([count]), axis=axis, largest=g.choice(0, 1), outputs=2)
    return g.choice(*results)


@step(3)
def sized_by_data(g):
    x = g.pick((*OLD_NUMBERS, BOOL), range(1, 4))
    match g.between(0, 2):
        case 0:
            y, axis = g.op("NonZero", x), 1
        case 1:
            axis = g.axis(x.rank)
            y = g.op("Compress", x, g.fresh(BOOL, (x.shape[axis],)), axis=axis)
        case _:
            y, axis = g.choice(*g.op("Unique", x, outputs=4)), 0
    require(is_dynamic(y.shape[axis]))
    return y
