"""Draws types, shapes, data and operands, and adds the nodes that the families' steps ask for."""

import contextlib
import math
import random

import numpy as np

from .bounds import (
    ANYTHING,
    BF16,
    BOOL,
    F16,
    F32,
    F64,
    FLOATS,
    I32,
    I64,
    Tensor,
    UnfitError,
    require,
)
from .graph import OPEN_ON_NAN, RUNS, Block, Node, Value, at, check_fit, is_dynamic

#: Functions that take a builder and add a few nodes, with how often each is tried.
STEPS = {}

TYPE_WEIGHTS = dict.fromkeys(ANYTHING, 1.5) | {F32: 30, F16: 6, BF16: 3, F64: 3, I32: 3, I64: 3}
SHORT = [1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7]
#: Around the widths of vectors, tiles and warps.
LONG = [8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 40, 48, 63, 64, 65, 70, 96, 128, 130, 257]
SPECIALS = [math.nan, math.inf, -math.inf, 0.0, -0.0, 1.0, -1.0, 0.5, 2.5, 30.0, -100.0, 1e-6]


def step(weight):
    def register(function):
        STEPS[function] = weight
        return function

    return register


class Builder:
    def __init__(self, seed):
        self.seed, self.random, self.numpy = seed, random.Random(seed), np.random.default_rng(seed)
        self.nodes, self.states, self.unspecified = [], [], set()
        #: What later steps may read, with the newest last.
        self.pool = []
        self.count = self.depth = 0

        #: Folds and kernels have disagreed, so some graphs have nothing but constants.
        self.is_folded = self.chance(0.06)
        self.dynamic_share = 0 if self.is_folded or self.chance(0.6) else 0.4
        self.empty_share = 0.25 if self.chance(0.1) else 0
        self.has_specials = self.chance(0.4)
        #: Sums of quarters are exact, so they can be compared exactly, and they meet in ties.
        self.on_grid = self.chance(0.5)
        #: Faults hide where a few kinds of ops meet often, so most graphs favour some.
        favoured = self.random.sample(list(STEPS), self.choice(0, 2, 4, 8))
        self.steps = STEPS | {function: 25 * STEPS[function] for function in favoured}

    def chance(self, probability):
        return self.random.random() < probability

    def choice(self, *options):
        return self.random.choice(options)

    def between(self, first, last):
        return self.random.randint(first, last)

    def axis(self, rank):
        """Counted from either end."""
        require(rank > 0)
        return self.between(-rank, rank - 1)

    def spelled(self, axes, rank):
        return [axis - rank * self.chance(0.3) for axis in axes]

    def some(self, options, fewest=1):
        options = list(options)
        require(len(options) >= fewest)
        return self.random.sample(options, self.between(fewest, len(options)))

    # Types and shapes

    def dtype(self, among=ANYTHING):
        return self.random.choices(among, [TYPE_WEIGHTS[dtype] for dtype in among])[0]

    def size(self, long=False):
        return self.random.choice(LONG if long else SHORT)

    def extent(self, long=False):
        first = 0 if self.chance(self.empty_share) else self.size(long)
        second = self.size(long and self.chance(0.7))
        if first == second or not self.chance(self.dynamic_share):
            return first
        return self.choice((first, second), (second, first))

    def shape(self, rank):
        long = self.choice(rank - 1, rank - 1, self.between(0, rank), self.between(0, rank))
        return tuple(self.extent(axis == long or self.chance(0.08)) for axis in range(rank))

    def narrowed(self, shape):
        """A shape that broadcasts to `shape`."""
        if self.chance(0.4):
            return shape
        kept = shape[self.choice(0, self.between(0, len(shape))) :]
        return tuple(extent if self.chance(0.6) else 1 for extent in kept)

    # Leaves

    def data(self, dtype, shape, specials=False, scale=1.0):
        require(math.prod(shape) <= 100_000)
        if dtype == BOOL:
            return self.numpy.random(shape) < self.choice(0.2, 0.5, 0.8)
        if dtype not in FLOATS:
            limits = np.iinfo(dtype)
            if not specials and (dtype.itemsize > 1 or self.chance(0.5)):
                return self.numpy.integers(max(limits.min, -9), 10, shape, dtype)
            array = self.numpy.integers(limits.min, limits.max, shape, dtype, endpoint=True)
            rare = np.array([limits.min, limits.max, 0, 1], dtype)
        else:
            array = self.numpy.standard_normal(shape)
            array = (np.round(array * 4) / 4 if self.on_grid else array) * scale
            rare = self.some(SPECIALS)
        array = np.array(array, dtype)
        if specials and array.size:
            places = self.numpy.integers(array.size, size=self.choice(1, 2, 1 + array.size // 16))
            array.reshape(-1)[places] = self.numpy.choice(rare, len(places))
        return array

    def define(self, tensors, kind, loosest=0):
        self.count += 1
        return Value(f"g{self.seed}_{kind[0]}{self.count}", tuple(tensors), kind, loosest)

    def constant(self, array, dtype=None):
        return self.define([Tensor.exact(np.array(array, dtype))] * 2, "constant")

    def integers(self, values):
        return self.constant(values, I64)

    def leaf(self, shape, draw, constant=0.5):
        """An input or a constant, whose data `draw` makes from a run and the shape in that run."""
        if not is_dynamic(*shape) and (self.is_folded or self.chance(constant)):
            return self.constant(draw(self.choice(*RUNS), shape))
        arrays = (draw(run, tuple(at(extent, run) for extent in shape)) for run in RUNS)
        return self.define(map(Tensor.exact, arrays), "input")

    def fresh(self, dtype, shape, constant=0.0, specials=True, scale=1.0):
        specials = specials and self.has_specials and self.chance(0.7)
        return self.leaf(
            shape, lambda run, own: self.data(dtype, own, specials and run == 1, scale), constant
        )

    def weights(self, dtype, shape, depth=1, constant=0.8):
        """Finite, and scaled by a power of two so that sums of `depth` keep their size."""
        scale = 2.0 ** -(max(depth, 1).bit_length() // 2)
        return self.fresh(dtype, shape, constant, specials=False, scale=scale)

    def positive(self, dtype, shape, constant=0.8):
        def draw(_, own):
            return np.array(abs(self.data(F64, own)) + 0.5, dtype)

        return self.leaf(shape, draw, constant)

    def indices(self, shape, extent, dtype=I64):
        """Into an axis, from either end."""

        def draw(run, own):
            size = at(extent, run)
            require(size > 0 or 0 in own)
            return np.array(self.numpy.integers(-size, max(size, 1), own), dtype)

        return self.leaf(shape, draw, 0 if is_dynamic(extent) else 0.5)

    def extents(self, shape):
        """A shape as a tensor: from constants, from the shapes of other values, or from data."""
        if not is_dynamic(*shape):
            return self.integers(shape)
        parts = []
        for extent in shape:
            owners = [x for x in self.pool if extent in x.shape]
            if not is_dynamic(extent):
                parts.append(self.integers([extent]))
            elif owners:
                owner = self.choice(*owners)
                axis = owner.shape.index(extent)
                parts.append(self.op("Shape", owner, start=axis, end=axis + 1))
            else:
                parts.append(self.define((Tensor.exact([size]) for size in extent), "input"))
        return self.op("Concat", *parts, axis=0) if len(parts) > 1 else parts[0]

    # Operands

    def pick(self, dtypes=ANYTHING, ranks=range(5), shape=None, where=lambda _: True):
        """Mostly the newest value that suits. A graph's first step gets a new input of `shape`."""
        if not self.pool:
            self.pool.append(self.start(self.dtype(dtypes), shape, ranks))
        suited = [x for x in self.pool if x.dtype in dtypes and x.rank in ranks and where(x)]
        require(suited and (suited[-1] is self.pool[-1] or self.chance(0.3)))
        return suited[-1] if self.chance(0.85) else self.choice(*suited)

    def start(self, dtype, shape, ranks):
        if shape:
            return self.source(dtype, shape())
        rank = self.random.choices(ranks, [(0.3, 2, 4, 4, 4, 1)[rank] for rank in ranks])[0]
        return self.fresh(dtype, self.shape(rank))

    def source(self, dtype, shape, constant=0.0, specials=True):
        """A new leaf, perhaps behind a view."""
        if len(shape) < 2 or self.chance(0.8):
            return self.fresh(dtype, shape, constant, specials)
        order = self.random.sample(range(len(shape)), len(shape))
        x = self.fresh(dtype, tuple(shape[axis] for axis in order), constant, specials)
        return self.op("Transpose", x, perm=[order.index(axis) for axis in range(len(shape))])

    def operand(self, dtype, shape, specials=True):
        """A value of the graph, a uniform constant or a new leaf."""
        shared = [x for x in self.pool if x.dtype == dtype and x.shape == tuple(shape)]
        if shared and self.chance(0.5):
            return self.choice(*shared)
        if not is_dynamic(*shape) and self.chance(0.15):
            number = self.data(dtype, (), specials and self.chance(0.3))
            return self.constant(np.full(shape, number))
        return self.source(dtype, tuple(shape), 0.5, specials)

    def partner(self, x, dtype=None, may_widen=True):
        """Something that broadcasts with `x`."""
        shape = self.narrowed(x.shape)
        if may_widen and self.chance(0.15):
            shape = tuple(self.extent() if e == 1 else e for e in (1, *x.shape)[self.chance(0.7) :])
        return self.operand(dtype or x.dtype, shape)

    # Nodes

    def op(self, operator, *inputs, outputs=1, unspecified=False, **attributes):
        node = Node(operator, list(inputs), {k: v for k, v in attributes.items() if v is not None})
        results = [node.evaluate(lambda x, run=run: x.runs[run])[:outputs] for run in RUNS]
        loosest = max((x.loosest for x in node.reads()), default=0)
        node.outputs = [self.define(pair, "result", loosest) for pair in zip(*results, strict=True)]
        for value in node.outputs:
            check_fit(value)
        if unspecified or (operator in OPEN_ON_NAN and not inputs[0].everywhere(lambda v: v == v)):
            self.unspecified.update(node.outputs)
        self.nodes.append(node)
        return node.outputs[0] if outputs == 1 else node.outputs

    def either_order(self, operator, a, b):
        return self.op(operator, *self.choice((a, b), (b, a)))

    def keeping_dynamic(self, x, y):
        """`y`, whose extents are computed from those of `x`."""
        require(all(is_dynamic(b) for a, b in zip(x.shape, y.shape, strict=True) if is_dynamic(a)))
        return y

    def grow(self, steps=None):
        """Takes one random step that fits, and gives its result."""
        steps = steps or self.steps
        for _ in range(200):
            lists = self.nodes, self.pool, self.states
            lengths = [len(own) for own in lists]
            try:
                result = self.random.choices(list(steps), list(steps.values()))[0](self)
            except UnfitError:
                for own, length in zip(lists, lengths, strict=True):
                    del own[length:]
                continue
            # A step's intermediate values may get a second reader, which a rewrite has to respect.
            made = [y for node in self.nodes[lengths[0] :] for y in node.outputs if y is not result]
            self.pool += [y for y in made if self.chance(0.1)] + [result]
            return result
        raise UnfitError

    @contextlib.contextmanager
    def block(self, *parameters):
        """The nodes that are added meanwhile go into the block, and are not seen afterwards."""
        outer = self.nodes, self.pool
        block = Block(list(parameters), [], [])
        self.nodes, self.pool = block.nodes, list(self.pool)
        self.depth += 1
        try:
            yield block
        finally:
            self.nodes, self.pool = outer
            self.depth -= 1
