"""Attention, as an operator and as exporters spell it out."""

import math

import numpy as np

from ..bounds import BOOL, F16, F64, FLOATS, Tensor, moved, require
from ..builder import step
from ..graph import at, is_dynamic, least, rule
from .elementwise import NearMiss, scaled
from .norms import softmax
from .products import matmul
from .views import positions


@rule("Attention")
def _attention(query, key, value, mask, scale, is_causal):
    groups = query.shape[1] // key.shape[1]
    key, value = (moved(lambda v: v.repeat(groups, 1), x) for x in (key, value))
    # The scale may stand on the product, or its root on each operand.
    root = math.sqrt(scale)
    scores = matmul(query * root, moved(lambda v: v.swapaxes(2, 3), key * root))
    seen = np.tri(*scores.shape[2:], dtype=bool) if is_causal else np.True_
    if mask and mask.dtype == BOOL:
        seen = seen & mask.value
    elif mask:
        scores += mask
    scores += Tensor(scores.dtype, np.where(seen, 0, -np.inf))
    # Implementations disagree about a query that sees nothing.
    require((scores.value > -np.inf).any(-1).all())
    return matmul(softmax(scores), value)


def _queries(g, rank):
    count = g.choice(1, g.extent(), g.extent(long=True))
    batch = [g.choice(1, 2, g.extent()) for _ in range(rank - 2)]
    return (*batch, count, g.choice(g.size(), 8, 16, 32, min(g.size(long=True), 70)))


def _is_finite(x):
    """A GPU skips hidden keys, and a selecting mask becomes a sum, so NaNs may spread otherwise."""
    return x.everywhere(np.isfinite)


def _visible(g, shape, hides_rows=False):
    def draw(_, own):
        seen = np.array(g.data(BOOL, own))
        if seen.ndim and seen.size:
            # Padding hides whole tiles of keys.
            seen[..., g.between(0, 2 * own[-1]) :] = False
            seen[..., g.between(0, own[-1] - 1)] |= not hides_rows
        return seen

    return g.leaf(shape, draw, 0.3)


@step(2)
def attention(g):
    query = g.pick(FLOATS, [4], lambda: _queries(g, 4), _is_finite)
    batch, heads, queries, depth = query.shape
    require(not is_dynamic(heads, depth) and heads and depth)
    shared = g.choice(*(n for n in range(1, heads + 1) if heads % n == 0))
    keys = g.choice(queries, g.extent(g.chance(0.6)))
    require(least(keys) > 0)
    key = g.operand(query.dtype, (batch, shared, keys, depth), specials=False)
    width = g.choice(depth, g.size(g.chance(0.5)))
    value = g.operand(query.dtype, (batch, shared, keys, width), specials=False)
    require(_is_finite(key) and _is_finite(value))
    shape = g.choice((queries, keys), (batch, 1, queries, keys), (batch, heads, queries, keys))
    mask = g.choice(None, _visible(g, shape), g.weights(query.dtype, shape, constant=0.3))
    # ONNX's definition takes the scale's root in f32, whatever the operands are.
    scale = 0.25 if query.dtype == F64 else float(np.float32(g.choice(depth**-0.5, 0.25)))
    return g.op("Attention", query, key, value, mask, scale=scale, is_causal=g.choice(0, 0, 1))


def _mask(g, scores, miss, hides_rows):
    dtype, shape = scores.dtype, g.narrowed(scores.shape[:-1]) + scores.shape[-1:]
    if miss("widening", False, True):
        shape = (2, *scores.shape)
    far = g.choice(-math.inf, -math.inf, -1e4 if dtype == F16 else g.choice(-1e9, -1e31))
    hidden, zero = g.constant(miss("hidden", far, -2, 0), dtype), g.constant(0, dtype)
    if g.chance(0.25):
        rows = g.op("Unsqueeze", positions(g, scores.shape[-2]), g.integers([1]))
        seen = g.op("LessOrEqual", positions(g, scores.shape[-1]), rows)
    else:
        seen = _visible(g, shape, hides_rows)
    match g.between(0, 3):
        case 0:
            return g.op("Where", seen, scores, hidden)
        case 1:
            return g.op("Where", g.op("Not", seen), hidden, scores)
        case 2:
            return g.either_order("Add", scores, g.op("Where", seen, zero, hidden))
    return g.either_order(miss("sum", "Add", "Sub", "Mul"), scores, g.weights(dtype, shape, 1, 0.3))


@step(4)
def spelled_attention(g):
    query = g.pick(FLOATS, range(2, 5), lambda: _queries(g, g.between(2, 4)))
    miss = NearMiss(g, "axis", "hidden", "widening", "sum", "guard", "order", "factor")
    dtype, depth, keys = query.dtype, query.shape[-1], g.extent(g.chance(0.6))
    batch = g.choice(query.shape[:-2], g.narrowed(query.shape[:-2]))
    masks = g.choice(0, 1, 1, 2)
    key = g.operand(dtype, (*batch, keys, depth), specials=not masks)
    width = g.choice(depth, g.extent(g.chance(0.5)))
    value = g.operand(dtype, (*batch, keys, width), specials=not masks)
    require(not masks or all(map(_is_finite, (query, key, value))))

    key = g.op("Transpose", key, perm=[*range(len(batch)), len(batch) + 1, len(batch)])
    factor, places = g.choice(0.25, -0.5, max(at(depth, 0), 1) ** -0.5), g.some("qks", 0)
    query, key = (scaled(g, x, factor) if p in places else x for p, x in [("q", query), ("k", key)])
    scores = g.op("MatMul", query, key)
    if miss("factor", False, True):
        scores = g.op("Mul", scores, g.weights(dtype, (keys,)))
    elif "s" in places:
        scores = scaled(g, scores, factor)
    guarded = miss.spoiled == "guard" or g.chance(0.25)
    for _ in range(masks):
        scores = _mask(g, scores, miss, hides_rows=guarded or g.chance(0.2))
    if miss("order", False, True):
        scores = scaled(g, scores, 0.5)
    weights = g.op("Softmax", scores, axis=miss("axis", -1, -2))
    if guarded:
        zero = g.constant(miss("guard", 0, 1), dtype)
        weights = g.op("Where", g.op("IsNaN", weights), zero, weights)
    return g.op("MatMul", weights, value)
