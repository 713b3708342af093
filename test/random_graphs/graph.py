"""A graph that is evaluated while it is built, for two runs at once, and its form in ONNX.

An extent is an int, or a pair if it differs between the runs. That is also how the compiler must
see it, so ops that compute extents keep a dynamic one from coming out the same in both runs.
"""

import functools
from dataclasses import dataclass, field, replace

import numpy as np
from onnx import helper, numpy_helper

from .bounds import BF16, F16, F32, F64, FLOATS, Tensor, finite, require

RUNS = (0, 1)
OPSET, IR_VERSION = 26, 13
MAX_ELEMENTS, MAX_RANK = 100_000, 6

#: No bound exceeds this share of its element plus its tensor's mean magnitude, by the narrowest
#: float that the value came through. A looser check would prove little.
LOOSEST = {F64: 1e-9, F32: 2e-3, F16: 0.04, BF16: 0.12}
#: ONNX does not say what these do with a NaN, and its implementations disagree.
OPEN_ON_NAN = {"ArgMax", "ArgMin", "GlobalMaxPool", "Hardmax", "MaxPool", "QuantizeLinear", "TopK"}

#: These round correctly or not at all, and no rewrite has leave to regroup them alone.
REPRODUCIBLE = {
    *["Abs", "Add", "Cast", "Clip", "Concat", "DequantizeLinear", "Div", "Expand", "Gather"],
    *["Identity", "LeakyRelu", "Max", "MaxPool", "Min", "Mul", "Neg", "Pad", "PRelu", "ReduceMax"],
    *["ReduceMin", "Relu", "Reshape", "Slice", "Split", "Sqrt", "Sub", "Sum", "Transpose", "Where"],
}

#: For each operator, a function of tensors and attributes that gives a tensor or a list of them.
RULES = {}


def rule(*operators):
    def register(function):
        RULES.update(dict.fromkeys(operators, function))
        return function

    return register


def at(extent, run):
    return extent[run] if isinstance(extent, tuple) else extent


def lift(function, *extents):
    """The extent that is a function of others."""
    first, second = (int(function(*(at(e, run) for e in extents))) for run in RUNS)
    return first if first == second else (first, second)


def is_dynamic(*extents):
    return any(isinstance(extent, tuple) for extent in extents)


def least(extent):
    return min(at(extent, run) for run in RUNS)


@dataclass(eq=False)
class Value:
    name: str
    runs: tuple[Tensor, Tensor]
    #: "input", "constant", "state", or "result" for what a node or a block defines.
    kind: str
    #: The entry of LOOSEST that applies.
    loosest: float = 0

    def __post_init__(self):
        self.dtype = self.runs[0].dtype
        self.shape = tuple(a if a == b else (a, b) for a, b in self._extents())
        self.rank = len(self.shape)
        self.loosest = max(self.loosest, LOOSEST.get(self.dtype, 0))

    def _extents(self):
        return zip(*(tensor.shape for tensor in self.runs), strict=True)

    def everywhere(self, test):
        return all(np.all(test(tensor.value)) for tensor in self.runs)


@dataclass(eq=False)
class Node:
    operator: str
    inputs: list[Value | None]
    attributes: dict
    outputs: list[Value] = field(default_factory=list)

    def evaluate(self, tensor_of):
        attributes = {
            name: functools.partial(a.evaluate, tensor_of) if isinstance(a, Block) else a
            for name, a in self.attributes.items()
        }
        results = RULES[self.operator](*(x and tensor_of(x) for x in self.inputs), **attributes)
        return results if isinstance(results, list) else [results]

    def reads(self):
        """Its inputs, and what its blocks take from outside."""
        blocks = [a for a in self.attributes.values() if isinstance(a, Block)]
        return [x for x in self.inputs if x] + [x for block in blocks for x in block.free()]


@dataclass(eq=False)
class Block:
    parameters: list[Value]
    nodes: list[Node]
    results: list[Value]

    def evaluate(self, outer, *arguments):
        known = dict(zip(self.parameters, arguments, strict=True))

        def tensor_of(value):
            return known.get(value) or outer(value)

        for node in self.nodes:
            known.update(zip(node.outputs, node.evaluate(tensor_of), strict=False))
        return [tensor_of(value) for value in self.results]

    def free(self):
        own = {*self.parameters, *(y for node in self.nodes for y in node.outputs)}
        read = [x for node in self.nodes for x in node.reads()] + self.results
        return [x for x in dict.fromkeys(read) if x not in own]


def check_fit(value):
    require(value.rank <= MAX_RANK)
    for tensor in value.runs:
        require(tensor.value.size <= MAX_ELEMENTS)
        if tensor.error is not None:
            size = finite(abs(tensor.value))
            typical = max(np.minimum(size, 1e3).mean(), 1e-3)
            require((tensor.error <= value.loosest * (size + typical)).all())
    if value.dtype in FLOATS and value.runs[0].value.size > 4:
        require(not value.everywhere(np.isnan))


@dataclass(frozen=True)
class Graph:
    """Its values' names are its own, so several can stand in one model."""

    seed: int
    nodes: list[Node]
    outputs: list[Value]
    #: Pairs of an output, and the input that it becomes in the next run.
    states: list[tuple[Value, Value]]
    #: The results that only Ingot's documents define.
    unspecified: frozenset[Value]
    #: Whether equal dynamic extents share a name. Otherwise the module has to check them.
    names_extents: bool

    def leaves(self, *kinds):
        return [x for x in Block([], self.nodes, self.results).free() if x.kind in kinds]

    @property
    def results(self):
        return self.outputs + [after for after, _ in self.states]

    @property
    def is_specified(self):
        return not any(y in self.unspecified for node in walk(self.nodes) for y in node.outputs)

    def reproducible(self):
        """The values that all of Ingot's paths must give the same numbers for."""
        values = set(self.leaves("input", "constant"))
        for node in self.nodes:
            is_fixed = node.operator in REPRODUCIBLE and values.issuperset(node.reads())
            values.update(y for y in node.outputs if is_fixed or y.dtype not in FLOATS)
        return values

    def giving(self, outputs):
        """The part that computes `outputs`."""
        needed, nodes, states = set(outputs), [], []
        while True:
            for node in reversed(self.nodes):
                if needed.intersection(node.outputs):
                    needed.update(node.reads())
            states = [pair for pair in self.states if pair[1] in needed]
            if needed.issuperset(after for after, _ in states):
                break
            needed.update(after for after, _ in states)
        nodes = [node for node in self.nodes if needed.intersection(node.outputs)]
        return replace(self, nodes=nodes, outputs=outputs, states=states)


def walk(nodes):
    for node in nodes:
        yield node
        for attribute in node.attributes.values():
            if isinstance(attribute, Block):
                yield from walk(attribute.nodes)


def _describe(value, shape):
    return helper.make_tensor_value_info(
        value.name, helper.np_dtype_to_tensor_dtype(value.dtype), shape
    )


def _ranked(values):
    return [_describe(value, [None] * value.rank) for value in values]


def _write_node(node):
    attributes = dict(node.attributes)
    for name, a in attributes.items():
        if isinstance(a, Block):
            nodes = [_write_node(inner) for inner in a.nodes]
            attributes[name] = helper.make_graph(
                nodes, name, _ranked(a.parameters), _ranked(a.results)
            )
    inputs = [x.name if x else "" for x in node.inputs]
    while inputs and not inputs[-1]:
        inputs.pop()
    return helper.make_node(node.operator, inputs, [y.name for y in node.outputs], **attributes)


def _declared_shape(graph, value):
    def spell(axis, extent):
        if not is_dynamic(extent):
            return extent
        is_own = not graph.names_extents and not graph.states
        if is_own or (value.kind == "state" and extent[0] == 0):
            return f"{value.name}_{axis}"
        return f"g{graph.seed}_n{extent[0]}_{extent[1]}"

    return [spell(axis, extent) for axis, extent in enumerate(value.shape)]


def to_onnx(graphs):
    nodes = [_write_node(node) for graph in graphs for node in graph.nodes]
    inputs = [
        _describe(x, _declared_shape(graph, x))
        for graph in graphs
        for x in graph.leaves("input", "state")
    ]
    constants = [
        numpy_helper.from_array(x.runs[0].array, x.name)
        for graph in graphs
        for x in graph.leaves("constant")
    ]
    outputs = _ranked(y for graph in graphs for y in graph.results)
    return helper.make_model(
        helper.make_graph(nodes, "random", inputs, outputs, constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
    )
