"""Cases for what the host program and the runtime do around the kernels."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import onnx.parser

from .recipe import OPSET, STATE, Net, Noise, Recipe

#: More calls than the runtime makes before it records a CUDA graph and replays it.
CALLS = 6


def _perceptron(name: str, rows: list[int]) -> Recipe:
    """The first product is split, so each call also needs the counters that the last one left."""
    net = Net()
    x = net.input("x", net.data((rows[0], 2048)), [rows[0] if len(set(rows)) == 1 else "n", 2048])
    y = net("Softmax", net.linear(net("Relu", net.linear(x, 2048, 176)), 176, 21))
    steps = [{"x": net.data((count, 2048))} for count in rows]
    return Recipe(name, net.model(y=y), steps, ["gemm splits", "rows"])


def _parsed(graph: str) -> onnx.ModelProto:
    return onnx.parser.parse_model(f'<ir_version: 11, opset_import: ["" : {OPSET}]> {graph}')


def calls() -> Iterator[Recipe]:
    static = _perceptron("replay", [5] * CALLS)
    yield static
    yield replace(static, name="replay-on-device", route="device")
    yield replace(static, name="ptx-only", uses_toolkit=False)
    yield replace(static, name="ingot-run", route="command", steps=static.steps[:1])
    # One size is recorded, a larger one takes other tiles and moves the memory, and the first
    # comes back.
    dynamic = _perceptron("dynamic-shapes", [3] * CALLS + [1, 1030, 3, 3, 17])
    yield replace(dynamic, kernels=["gemm from_rows"])


def state() -> Iterator[Recipe]:
    net = Net()
    x = net.input("x", net.data((1, 40)), ["n", 40])
    past = net.input("past", net.data((1, 40)), ["kept", 40])
    present = net("Concat", past, net("Tanh", x), axis=0)
    model = net.model(y=net("ReduceSum", present, [0]), present=present)
    steps = [{"x": net.data((count, 40))} for count in (3, 1, 1, 1, 1, 200, 1)]
    yield Recipe("state", model, steps, options=["--state", STATE])


def control_flow() -> Iterator[Recipe]:
    data = Noise(2)
    model = _parsed("""
        halve (float[7, 33] x) => (float[7, 33] y) {
          go = Constant <value = bool {1}> ()
          small = Loop ("", go, x) <body = round (int64 i, bool on, float[7, 33] v)
                                             => (bool again, float[7, 33] half) {
            factor = Constant <value = float {0.5}> ()
            half = Mul (v, factor)
            peak = ReduceMax <keepdims = 0> (half)
            again = Greater (peak, factor)
          }>
          sum = ReduceSum <keepdims = 0> (small)
          zero = Constant <value = float {0}> ()
          up = Greater (sum, zero)
          y = If (up) <then_branch = a () => (float[7, 33] e) { e = Exp (small) },
                       else_branch = b () => (float[7, 33] t) { t = Tanh (small) }>
        }""")
    steps = [{"x": (data((7, 33)) + 0.5) * np.float32(scale)} for scale in (1, -100, 3000, -1)]
    yield Recipe("control-flow", model, steps)

    net = Net()
    found = net("NonZero", net("Greater", net.random(9, 41), 1.0))
    steps = [{"x0": net.data((9, 41), deviation)} for deviation in (1, 8, 0.5)]
    yield Recipe("size-from-data", net.model(y=found), steps)


def faults() -> Iterator[Recipe]:
    net = Net()
    ids = net.input("ids", np.zeros(45, np.int64))
    model = net.model(y=net("Gather", net.weights((100, 24)), ids))
    steps = [{"ids": net.data.random.integers(100, size=45)} for _ in range(CALLS + 3)]
    # Once in a plain run, and once in a replay. The call after each must succeed.
    failing = [0, CALLS + 1]
    for step in failing:
        steps[step]["ids"][37] = 100 + step
    yield Recipe("fault", model, steps, faults=failing)


def fallback() -> Iterator[Recipe]:
    """Without the toolkit's library, the GPU has no tangent. Smaller layers would join it."""
    net = Net()
    hidden = net("Tan", net("Tanh", net.linear(net.random(40, 256), 256, 240)))
    model = net.model(y=net.linear(hidden, 240, 200))
    steps = [{"x0": net.data((40, 256))} for _ in range(CALLS)]
    yield Recipe("cpu-fallback", model, steps, ["gemm"], uses_toolkit=False, falls_back=True)


def recipes() -> Iterator[Recipe]:
    for group in (calls, state, control_flow, faults, fallback):
        yield from group()
