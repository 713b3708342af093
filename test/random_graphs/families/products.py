"""Matrix products: alone, with epilogues, and as siblings that may be merged."""

import numpy as np

from ..bounds import FLOATS, I32, I64, U32, moved, require, summed
from ..builder import step
from ..graph import at, is_dynamic, rule
from .elementwise import epilogue
from .views import reshaped

#: `x` has the first operand's labels.
EQUATIONS = ["ij,kj->ik", "ij,ij->i", "ij,k->kij", "bij,bjk->bki", "bij,jk->ik", "bhid,bhjd->bhij"]


@rule("MatMul")
def matmul(a, b):
    # BLAS may skip a zero, and so the NaN of its product with an infinity.
    def function(a, b):
        left, right = "...ik"[: 5 if a.ndim > 1 else 0] or "k", "...kj" if b.ndim > 1 else "k"
        if np.isfinite(a).all() and np.isfinite(b).all():
            return a @ b
        return np.einsum(f"{left},{right}->...{'i' * (a.ndim > 1)}{'j' * (b.ndim > 1)}", a, b)

    return summed(function, a, b, terms=a.shape[-1])


@rule("Gemm")
def _gemm(a, b, c, alpha, beta, **transposed):
    a = moved(np.transpose, a) if transposed["transA"] else a
    y = matmul(a, moved(np.transpose, b) if transposed["transB"] else b) * alpha
    return y + c * beta if c else y


@rule("Einsum")
def _einsum(a, b, equation):
    # An axis of one operand alone may be summed first, which rounds once more.
    require(a.dtype not in FLOATS or (a.dtype.itemsize > 2 and np.isfinite(a.value).all()))
    return summed(lambda u, v: np.einsum(equation, u, v), a, b, terms=max(a.value.size, 1))


def matrices(g):
    batch = [g.extent() for _ in range(g.choice(0, 0, 1, 1, 2))]
    rows = g.choice(1, g.extent(), g.extent(), g.extent(long=len(batch) < 2))
    return (*batch, rows, g.extent(g.chance(0.7)))


def factor(g, x, shape, depth):
    if g.chance(0.3):
        return g.operand(x.dtype, shape)
    return g.weights(x.dtype, shape, at(depth, 0))


@step(9)
def product(g):
    x = g.pick((*FLOATS, I32, I64, U32), range(1, 5), lambda: matrices(g))
    batch = g.narrowed(x.shape[:-2]) if g.chance(0.4) else ()
    if g.chance(0.1):
        batch = tuple(g.extent() if extent == 1 else extent for extent in (1, *x.shape[:-2]))
    other = g.extent(g.chance(0.6))
    if x.rank > 1 and g.chance(0.15):
        depth = x.shape[-2]
        return epilogue(g, g.op("MatMul", factor(g, x, (*batch, other, depth), depth), x))
    depth = x.shape[-1]
    shape = (depth,) if g.chance(0.07) else (*batch, depth, other)
    return epilogue(g, g.op("MatMul", x, factor(g, x, shape, depth)))


@step(0.3)
def deep_product(g):
    """Weights that outgrow the cache's share, and a depth that a GPU's blocks split."""
    require(not g.pool)
    depth = g.between(300, 1400)
    x = g.pick(FLOATS, [2], lambda: (g.extent(g.chance(0.3)), depth))
    return epilogue(g, g.op("MatMul", x, g.weights(x.dtype, (depth, g.between(9, 70)), depth)))


@step(2)
def gemm(g):
    x = g.pick(FLOATS, [2])
    options = {"transA": g.choice(0, 0, 1), "transB": g.choice(0, 1)}
    rows, depth = x.shape[:: -1 if options["transA"] else 1]
    columns = g.extent(g.chance(0.6))
    weights = factor(g, x, (depth, columns)[:: -1 if options["transB"] else 1], depth)
    bias = g.operand(x.dtype, g.narrowed((rows, columns))) if g.chance(0.8) else None
    options |= {"alpha": g.choice(1.0, 1.0, -0.5), "beta": g.choice(1.0, 1.0, 2.0)}
    return g.op("Gemm", x, weights, bias, **options)


@step(2)
def einsum(g):
    equation = g.choice(*EQUATIONS)
    first, second = equation.partition("->")[0].split(",")
    x = g.pick((*FLOATS, I32), [len(first)])
    extents = dict(zip(first, x.shape, strict=True))
    other = g.weights(x.dtype, tuple(extents.get(label, g.extent()) for label in second))
    return g.op("Einsum", x, other, equation=equation)


@step(2)
def sibling_products(g):
    """Like the projections of attention. Not every sibling or reader allows a merge."""
    x = g.pick(FLOATS, range(2, 4), lambda: matrices(g)[-3:])
    depth, parts = x.shape[-1], []
    require(not is_dynamic(depth))
    for _ in range(g.choice(2, 2, 3)):
        columns = g.size(g.chance(0.5))
        y = g.op("MatMul", x, g.weights(x.dtype, (depth, columns), depth, constant=0.9))
        if g.chance(0.6):
            shape = g.choice((columns,), (columns,), (1, columns), g.narrowed(y.shape))
            y = g.either_order("Add", y, g.weights(x.dtype, shape, constant=0.9))
        match g.between(0, 5):
            case 0:
                y = g.op("Relu", y)
            case 1:
                y = g.op("Softmax", y)
            case 2:
                y = reshaped(g, g.op("Unsqueeze", y, g.integers([0])), y.shape)
        parts.append(y)
    return g.op("Concat", *parts, axis=-1)
