"""Reductions, the places of extremes, and running totals."""

import functools
import math

import numpy as np

from ..bounds import (
    BOOL,
    F32,
    FLOATS,
    I8,
    I32,
    I64,
    NUMBERS,
    U8,
    U32,
    U64,
    Tensor,
    approximated,
    chosen,
    mean,
    moved,
    multiplied,
    require,
    summed,
    total,
    working,
)
from ..builder import step
from ..graph import RULES, least, rule
from .elementwise import sqrt
from .indexing import ranks

WIDE = (*FLOATS, I32, I64, U32, U64)


def extreme(x, axes, keepdims=True, largest=True):
    if x.dtype in FLOATS or x.dtype == BOOL:
        lowest, highest = (False, True) if x.dtype == BOOL else (-math.inf, math.inf)
    else:
        lowest, highest = np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    function, initial = (np.max, lowest) if largest else (np.min, highest)
    return chosen(lambda v: function(v, tuple(axes), keepdims=keepdims, initial=initial), x)


def _product(x, axes, keepdims):
    function = functools.partial(np.prod, axis=tuple(axes), keepdims=keepdims)
    return multiplied(function, x, math.prod(x.shape[axis] for axis in axes))


def _widened(function):
    return lambda x, *rest: function(x.to(working(x.dtype)), *rest).to(x.dtype)


def log_sum_exp(x, axes, keepdims=True):
    most = extreme(x, axes).value
    shift = Tensor(x.dtype, np.where(np.isfinite(most), most, 0))
    y = approximated(np.log, total(approximated(np.exp, x - shift), axes)) + shift
    return y if keepdims else moved(lambda v: v.squeeze(tuple(axes)), y)


#: The types, and a function of a tensor, its axes, and whether they are kept.
REDUCTIONS = {
    "ReduceSum": (WIDE, total),
    "ReduceMean": (FLOATS, mean),
    "ReduceProd": (WIDE, _product),
    "ReduceMax": ((*WIDE, I8, U8, BOOL), extreme),
    "ReduceMin": ((*WIDE, I8, U8, BOOL), functools.partial(extreme, largest=False)),
    "ReduceL1": (WIDE, lambda x, *rest: total(moved(abs, x), *rest)),
    "ReduceSumSquare": (FLOATS, _widened(lambda x, *rest: total(x * x, *rest))),
    "ReduceL2": (FLOATS, _widened(lambda x, *rest: sqrt(total(x * x, *rest)))),
    "ReduceLogSumExp": (FLOATS, _widened(log_sum_exp)),
}
for name, (_, function) in REDUCTIONS.items():
    RULES[name] = lambda x, axes, keepdims=1, f=function: f(x, axes.value.tolist(), bool(keepdims))


def _place_of(sign, x, axis, keepdims, select_last_index):
    # Implementations disagree about which NaN, or whether any, is the least.
    require((x.value == x.value).all())
    order = sign * ranks(x, axis)
    if select_last_index:
        return Tensor.exact(
            x.shape[axis] - 1 - np.flip(order, axis).argmax(axis, keepdims=keepdims)
        )
    return Tensor.exact(order.argmax(axis, keepdims=keepdims))


RULES.update(ArgMax=functools.partial(_place_of, 1), ArgMin=functools.partial(_place_of, -1))


def _running(accumulate, identity, axis, exclusive, reverse):
    def function(v):
        v = np.moveaxis(v, axis, 0)[:: -1 if reverse else 1]
        if exclusive:
            v = np.concatenate([np.full_like(v[:1], identity), v[:-1]])
        return np.moveaxis(accumulate(v, 0)[:: -1 if reverse else 1], 0, axis)

    return function


@rule("CumSum")
def _running_sum(x, axis, **options):
    axis = int(axis.value)
    return summed(_running(np.cumsum, 0, axis, **options), x, terms=x.shape[axis])


@rule("CumProd")
def _running_product(x, axis, **options):
    axis = int(axis.value)
    return multiplied(_running(np.cumprod, 1, axis, **options), x, x.shape[axis])


@step(10)
def reduction(g):
    name = g.choice(*REDUCTIONS, "ReduceSum", "ReduceMean", "ReduceMax")
    x = g.pick(REDUCTIONS[name][0], range(1, 6))
    axes = g.choice([x.rank - 1], [g.between(0, x.rank - 1)], g.some(range(x.rank)))
    return g.op(name, x, g.integers(g.spelled(axes, x.rank)), keepdims=g.choice(0, 1))


@step(0.3)
def long_reduction(g):
    """Long enough for a GPU's blocks to share a row."""
    require(not g.pool)
    shape = g.some([g.between(1, 3), g.between(16_000, 30_000)], 2)
    x = g.pick((F32, I32), [2], lambda: tuple(shape))
    axes = g.integers([shape.index(max(shape))])
    return g.op(g.choice("ReduceSum", "ReduceMax", "ReduceMin"), x, axes, keepdims=g.choice(0, 1))


@step(2)
def place_of_extreme(g):
    x = g.pick(NUMBERS, range(1, 6))
    axis = g.axis(x.rank)
    require(least(x.shape[axis]) > 0)
    options = {"keepdims": g.choice(0, 1), "select_last_index": g.choice(0, 1)}
    return g.op(g.choice("ArgMax", "ArgMin"), x, axis=axis, **options)


@step(2)
def running_total(g):
    x = g.pick(WIDE, range(1, 6))
    options = {"exclusive": g.choice(0, 0, 1), "reverse": g.choice(0, 0, 1)}
    return g.op(g.choice("CumSum", "CumSum", "CumProd"), x, g.integers(g.axis(x.rank)), **options)
