"""Branches and loops, whose blocks are random too, and state that lasts from run to run."""

import numpy as np

from ..bounds import BOOL, I64, NUMBERS, Tensor, moved, require
from ..builder import step
from ..graph import is_dynamic, least, rule, walk
from .views import replaced

MAX_DEPTH = 2
#: A step checks the data that it gives these, and a later round would give them other data.
DRAWN_FOR_DATA = {"Attention", "BitCast", "Compress", "Div", "NonZero", "Pow", "Unique"}


@rule("If")
def _if(condition, then_branch, else_branch):
    return (then_branch if condition.value else else_branch)()


@rule("Loop")
def _loop(trips, proceeds, *carried, body):
    scanned = []
    for index in range(trips.value):
        if not proceeds.value:
            break
        proceeds, *results = body(Tensor.exact(np.int64(index)), proceeds, *carried)
        carried = results[: len(carried)]
        scanned.append(results[len(carried) :])
    stacks = [moved(lambda *vs: np.stack(vs), *rounds) for rounds in zip(*scanned, strict=True)]
    return [*carried, *stacks]


def _grown(g, x, suits):
    """The result of a step or two from `x`. Blocks have to name results of their own."""
    g.pool.append(x)
    for _ in range(g.choice(1, 1, 2)):
        y = g.grow()
    require(y.dtype == x.dtype and suits(y))
    return y if any(y in node.outputs for node in g.nodes) else g.op("Identity", y)


@step(3)
def branch(g):
    require(g.depth < MAX_DEPTH)
    x, blocks = g.pick(), []
    for _ in range(2):
        with g.block() as block:
            is_plain = g.chance(0.25)
            y = g.op("Identity", x) if is_plain else _grown(g, x, lambda y: y.rank == x.rank)
            block.results.append(y)
        blocks.append(block)
    first = g.chance(0.5)
    condition = g.leaf((), lambda run, _: np.array(first == run), 0.1)
    y = g.op("If", condition, then_branch=blocks[0], else_branch=blocks[1])
    for own, *others in zip(y.shape, *(block.results[0].shape for block in blocks), strict=True):
        require(is_dynamic(own) or others == [own, own])
    return y


@step(1.5)
def branch_of_several(g):
    """Each branch hands on the same values in another order, and may hand on one twice."""
    require(g.depth < MAX_DEPTH)
    x = g.pick(NUMBERS)
    values, blocks = [x, g.operand(x.dtype, x.shape)], []
    for _ in range(2):
        with g.block() as block:
            options = [*values, g.op("Max", *values)]
            block.results += [g.op("Identity", g.choice(*options)) for _ in range(2)]
        blocks.append(block)
    condition = g.leaf((), lambda run, _: np.array(run == 0), 0.1)
    return g.op(
        "Sub", *g.op("If", condition, then_branch=blocks[0], else_branch=blocks[1], outputs=2)
    )


def _counters(g):
    return [g.define([Tensor.exact(first)] * 2, "result") for first in (np.int64(0), True)]


@step(1.5)
def loop_of_several(g):
    """Carried values trade places, so that none may be overwritten before all are read."""
    require(g.depth < MAX_DEPTH)
    x = g.pick(NUMBERS)
    initial = [x, *(g.operand(x.dtype, x.shape) for _ in range(g.between(1, 2)))]
    index, proceeds = _counters(g)
    carried = [g.define(value.runs, "result", value.loosest) for value in initial]
    with g.block(index, proceeds, *carried) as body:
        options = [*carried, *carried, x, g.op("Sub", *carried[:2]), g.op("Min", *carried[-2:])]
        if x.rank:
            bounds = [-1], [-(2**63)], [g.axis(x.rank)], [-1]
            options.append(g.op("Slice", carried[0], *map(g.integers, bounds)))
        body.results += [
            g.op("Identity", y) for y in [proceeds, *(g.choice(*options) for _ in carried)]
        ]
    trips = g.leaf((), lambda *_: np.int64(g.between(0, 4)), 0.3)
    results = g.op("Loop", trips, g.constant(True), *initial, body=body, outputs=len(initial))
    return g.op("Sub", results[0], results[-1])


@step(4)
def loop(g):
    require(g.depth < MAX_DEPTH)
    x = g.pick()
    grows = x.rank > 0 and g.chance(0.3)
    scans = g.chance(0.3)
    index, proceeds = _counters(g)
    carried = g.define(x.runs, "result", x.loosest)
    with g.block(index, proceeds, carried) as body:
        if grows:
            # The steps are drawn for one shape, so they do not read what grows.
            y = _grown(g, x, lambda y: y.shape[1:] == x.shape[1:] and y.rank == x.rank)
            following = g.op("Concat", *g.choice((carried, y), (carried, y), (y, carried)), axis=0)
        else:
            following = y = _grown(g, carried, lambda y: y.shape == x.shape)
        require(not any(node.operator in DRAWN_FOR_DATA for node in walk(body.nodes)))
        stops = g.chance(0.3)
        condition = g.op("Less", index, g.integers(1)) if stops else g.op("Identity", proceeds)
        body.results += [condition, following, *[g.op("Identity", y) for _ in range(scans)]]
    counts = g.random.sample(range(scans, 4), 2)
    trips = g.leaf((), lambda run, _: np.array(counts[run], I64), 0.3)
    results = g.op("Loop", trips, g.constant(True, BOOL), x, body=body, outputs=1 + scans)
    result = results[-1] if scans else results
    # The compiler does not count the rounds, so to it these extents are dynamic.
    require(not scans or is_dynamic(result.shape[0]))
    require(not grows or is_dynamic((results[0] if scans else result).shape[0]))
    return result


@step(2)
def state(g):
    """What `--state` keeps: a cache that starts empty, or a total that starts as zeros."""
    new = g.pick(NUMBERS, range(1, 5))
    axis, first = g.between(0, new.rank - 1), new.runs[0]
    require(not g.depth and not g.is_folded and first.error is None and first.value.size > 0)
    if g.chance(0.6):
        require(not is_dynamic(*replaced(new.shape, axis, 1)) and least(new.shape[axis]) > 0)
        past = g.define((moved(lambda v: v.take(np.arange(0), axis), first), first), "state")
        present = g.op("Concat", *g.choice((past, new), (past, new), (new, past)), axis=axis)
    else:
        require(not is_dynamic(*new.shape))
        past = g.define((moved(np.zeros_like, first), first), "state")
        present = g.op("Add", past, new)
    g.states.append((present, past))
    return g.op("Identity", g.choice(present, present, past))
