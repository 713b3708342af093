"""A graph of any size: a chain of small residual MLP blocks, each with weights of its own."""

import math
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .models import TOLERANCE, relative_error, run_reference
from .runtime import Context
from .worker import EngineError

WIDTH, HIDDEN = 16, 32

#: A block's steps. Each takes the result of the one before, and weights of these shapes.
STEPS: list[tuple[str, list[tuple[int, ...]]]] = [
    ("LayerNormalization", [(WIDTH,), (WIDTH,)]),
    ("MatMul", [(WIDTH, HIDDEN)]),
    ("Add", [(HIDDEN,)]),
    ("Relu", []),
    ("MatMul", [(HIDDEN, WIDTH)]),
    ("Add", [(WIDTH,)]),
    ("Tanh", []),
]


def _build(blocks: int) -> onnx.ModelProto:
    generator = np.random.default_rng(0)
    nodes: list[onnx.NodeProto] = []
    weights: list[onnx.TensorProto] = []

    def weight(shape: tuple[int, ...]) -> str:
        # Small steps, so that thousands of them do not amplify rounding errors.
        values = generator.normal(0, 0.1, shape).astype(np.float32)
        weights.append(numpy_helper.from_array(values, f"weight{len(weights)}"))
        return str(weights[-1].name)

    def node(operator: str, *inputs: str) -> str:
        nodes.append(helper.make_node(operator, inputs, [f"value{len(nodes)}"]))
        return str(nodes[-1].output[0])

    stream = "x"
    for _ in range(blocks):
        value = stream
        for operator, shapes in STEPS:
            value = node(operator, value, *map(weight, shapes))
        stream = node("Add", stream, value)
    first, last = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", WIDTH])
        for name in ("x", stream)
    )
    graph = helper.make_graph(nodes, "chain", [first], [last], weights)
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 18)])


class Chain:
    """The ONNX file, in `folder`, of the shortest chain that has at least `nodes` nodes."""

    def __init__(self, nodes: int, folder: Path) -> None:
        model = _build(math.ceil(nodes / (len(STEPS) + 1)))
        self.nodes = len(model.graph.node)
        self.path = folder / f"chain{self.nodes}.onnx"
        onnx.save(model, self.path)

    def check(self, module: Path) -> None:
        """A compile time counts only if the module is right."""
        inputs = {"x": np.random.default_rng(1).standard_normal((5, WIDTH), np.float32)}
        [(name, expected)] = run_reference(self.path, inputs).items()
        with Context(module, threads=1) as context:
            context.bind(inputs, {})
            context.run()
            error = relative_error(context.result(name), expected)
        if error > TOLERANCE:
            raise EngineError(f"{self.path.stem} has a relative error of {error:.1e}")
