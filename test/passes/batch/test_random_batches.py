"""On random graphs, each result of replicas is that of one device, unless it is called mixed."""

import collections
import json
import math
import random
from typing import NamedTuple

import numpy as np

import ingot
from test.harness import call

#: An extent is a number whose large prime factors stand for symbols.
SYMBOLS = {"batch": 101, "seq": 103}
BATCH, SEQ = SYMBOLS.values()
INPUTS = [(BATCH, SEQ, 2), (BATCH, 2), (SEQ, BATCH), (2, 2)]
SEEDS, VALUES = range(6), 45


def factors(extent):
    found = []
    for prime in [2, 3, 5, 7, 11, 13, BATCH, SEQ]:
        while extent % prime == 0:
            found.append(prime)
            extent //= prime
    return found + [extent] * (extent > 1)


def spell(extent):
    names = {prime: name for name, prime in SYMBOLS.items()}
    return "*".join(names.get(f, str(f)) for f in factors(extent)) or "1" if extent else "0"


def dims(extents):
    return f"[{', '.join(e if isinstance(e, str) else spell(e) for e in extents)}]"


class Value(NamedTuple):
    name: str
    shape: tuple
    element: str = "f64"

    @property
    def type(self):
        return self.element + dims(self.shape)


def replaced(shape, axis, extent):
    return (*shape[:axis], extent, *shape[axis + 1 :])


class Graph:
    """Each method named `step_*` adds ops, and gives a value or None."""

    def __init__(self, seed):
        self.random, self.lines = random.Random(seed), []
        self.inputs = [Value(f"%x{i}", shape) for i, shape in enumerate(INPUTS)]
        self.results = []
        steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        steps += [self.step_transpose, self.step_reshape, self.step_reduce_leading] * 2
        while len(self.results) < VALUES:
            # Chains are short, as all that follows a mixed value is mixed too.
            x = self.random.choice(self.inputs[:3])
            self.chain = [*self.inputs]
            for _ in range(self.random.randint(2, 5)):
                y = self.random.choice(steps)(x, self.random.randrange(len(x.shape)))
                if y and len(factors(math.prod(y.shape))) <= 6:
                    self.results.append(x := y)
                    self.chain.append(y)

    def op(self, name, operands, shape, element="f64", **attributes):
        value = Value(f"%v{len(self.lines)}", tuple(shape), element)
        fields = ", ".join(f"{key} = {text}" for key, text in attributes.items())
        types = f"({', '.join(v.type for v in operands)}) -> " if operands else ""
        names = ", ".join(v.name for v in operands)
        self.lines.append(f"{value.name} = graph.{name} {names} {{{fields}}} : {types}{value.type}")
        return value

    def number(self, extent):
        return self.op("extents", [], (), "si64", values=f"dims{dims([extent])}")

    def partner(self, fits):
        return self.random.choice([v for v in self.chain if fits(v.shape)] or [None])

    def step_unary(self, x, _):
        return self.op(self.random.choice(["neg", "sin"]), [x], x.shape)

    def step_binary(self, x, _):
        def fits(shape):
            pairs = zip(shape[::-1], x.shape[::-1], strict=False)
            return all(1 in (a, b) or a == b for a, b in pairs)

        y = self.partner(fits)
        rank = max(len(x.shape), len(y.shape))
        shape = map(max, *((1,) * (rank - len(v.shape)) + v.shape for v in (x, y)))
        return self.op(self.random.choice(["add", "sub", "mul", "max"]), [x, y], shape)

    def step_number(self, x, _):
        number = self.op("cast", [self.number(self.random.choice([3, BATCH, SEQ]))], ())
        return self.op(self.random.choice(["div", "add", "mul", "min"]), [x, number], x.shape)

    def step_transpose(self, x, _):
        order = self.random.sample(range(len(x.shape)), len(x.shape))
        return self.op("transpose", [x], [x.shape[axis] for axis in order], order=order)

    def step_reshape(self, x, _):
        primes, shape = [f for extent in x.shape for f in factors(extent)], [1]
        if self.random.random() < 0.3:
            self.random.shuffle(primes)
        for prime in primes:
            shape += [prime] if self.random.random() < 0.5 else [shape.pop() * prime]
        return self.op("reshape", [x], shape)

    def reduce(self, kind, x, axes):
        shape = [1 if axis in axes else extent for axis, extent in enumerate(x.shape)]
        return self.op(f"reduce_{kind}", [x], shape, axes=list(axes))

    def step_reduce(self, x, axis):
        return self.reduce(self.random.choice(["sum", "mean", "max", "min", "prod"]), x, [axis])

    def step_reduce_leading(self, x, axis):
        return self.reduce(self.random.choice(["sum", "mean", "max", "min"]), x, range(axis + 1))

    def step_ratio(self, x, axis):
        weights = self.op("exp", [self.op("sin", [x], x.shape)], x.shape)
        total, count = (
            self.reduce("sum", x, [axis]),
            self.reduce("sum", weights, range(len(x.shape))),
        )
        return self.op("div", [total, count], total.shape)

    def step_rows(self, x, axis):
        name = self.random.choice(["softmax", "cumulate", "layer_norm"])
        extra = {"epsilon": 0.5} if name == "layer_norm" else {}
        return self.op(name, [x], x.shape, axis=axis, **extra)

    def slice(self, x, axis, start, count, step=1):
        zeros, ones = [0] * len(x.shape), [1] * len(x.shape)
        starts, steps = dims(replaced(zeros, axis, start)), list(replaced(ones, axis, step))
        return self.op(
            "slice", [x], replaced(x.shape, axis, count), starts=f"dims{starts}", steps=steps
        )

    def step_slice(self, x, axis):
        extent = x.shape[axis]
        choices = [(0, 1), (f"{spell(extent)} - 1", extent, -1)]
        if extent % 2 == 0:
            choices += [(0, extent // 2), (extent // 2, extent // 2), (1, extent // 2, 2)]
        return self.slice(x, axis, *self.random.choice(choices))

    def step_delay(self, x, axis):
        zeros = [0] * len(x.shape)
        before, after = (f"dims{list(replaced(zeros, axis, n))}" for n in (1, -1))
        fill = self.op("cast", [self.number(2)], ())
        return self.op("pad", [x, fill], x.shape, before=before, after=after)

    def step_concat(self, x, axis):
        y = self.partner(lambda shape: shape == x.shape) or x
        return self.op("concat", [x, y], replaced(x.shape, axis, 2 * x.shape[axis]), axis=axis)

    def step_matmul(self, x, _):
        y = self.partner(lambda shape: len(shape) == 2 and x.shape[-1] in shape)
        if not y or len(x.shape) < 2:
            return None
        if y.shape[0] != x.shape[-1]:
            y = self.op("transpose", [y], y.shape[::-1], order=[1, 0])
        return self.op("matmul", [x, y], (*x.shape[:-1], y.shape[1]))

    def positions(self, extent):
        """Valid indices along an axis: in order, or in one of several other orders."""

        def apply(name, number, places):
            return self.op(name, [places, self.number(number)], (extent,), "si64")

        places, part = (
            self.op("iota", [], (extent,), "si64"),
            self.random.choice([*factors(extent), 1]),
        )
        return self.random.choice(
            [
                lambda: places,
                lambda: apply("mul", part, apply("div", part, places)),
                lambda: apply("rem", part, places),
                lambda: apply("sub", 1, places),
                lambda: apply("rem", extent, apply("add", 1, places)),
            ]
        )()

    def step_gather(self, x, axis):
        return self.op("gather", [x, self.positions(x.shape[axis])], x.shape, axis=axis)

    def step_scatter(self, x, _):
        zero = self.op("constant", [], (), value="dense<0.0> : tensor<f64>")
        target = self.random.choice([x, self.op("broadcast", [zero], x.shape)])
        return self.op("scatter", [target, x, self.positions(x.shape[0])], x.shape, combine='"add"')

    def step_positions(self, x, axis):
        self.results.append(self.positions(x.shape[axis]))

    def __str__(self):
        arguments = ", ".join(f"{v.name}: !graph.tensor<{v.type}>" for v in self.inputs)
        types = ", ".join(f"!graph.tensor<{v.type}>" for v in self.results)
        returned = f"return {', '.join(v.name for v in self.results)} : {types}"
        return "\n".join(
            [f"func.func @main({arguments}) -> ({types}) {{", *self.lines, returned, "}"]
        )


def check(seed, folder):
    """Gives the relation of each result."""
    source, path = folder / "random.mlir", folder / "random.ingot"
    source.write_text(str(Graph(seed)))
    call("ingot", "compile", source, "-o", path, *["-O0"] * (seed % 2))
    report = json.loads(call("ingot-run", "inspect", path, "--json").stdout)
    outputs = [report["batch"]["outputs"][output["name"]] for output in report["outputs"]]
    single = ingot.load(path, threads=1)
    generator = np.random.default_rng(seed)
    for replicas, batch, seq in [(2, 5, 3), (3, 7, 2), (3, 2, 4), (2, 4, 4)]:
        sizes = {BATCH: batch, SEQ: seq}
        inputs = [generator.normal(size=[sizes.get(e, e) for e in shape]) for shape in INPUTS]
        model = ingot.load(path, devices=["cpu"] * replicas, per_replica=True)
        for output, actual, expected in zip(outputs, model(*inputs), single(*inputs), strict=True):
            assert isinstance(actual, list) == (output["relation"] == "mixed")
            if not isinstance(actual, list):
                where = f"seed {seed}, {output}"
                np.testing.assert_allclose(actual, expected, 1e-9, 1e-9, err_msg=where, strict=True)
    return [output["relation"] for output in outputs]


def test_replicas_match_one_device_or_are_refused(tmp_path):
    seen = collections.Counter(relation for seed in SEEDS for relation in check(seed, tmp_path))
    print(seen)
    assert seen.keys() == {"mixed", "same", "split", "sum", "mean", "max", "min"}
    assert seen["mixed"] < 0.6 * seen.total()
