"""Writes many small ONNX computations as the outputs of one model, and checks what Ingot gives."""

from dataclasses import dataclass, field

import numpy as np
import onnxruntime
from onnx import ModelProto, helper, numpy_helper

from test.harness import compile_and_run


@dataclass
class Dynamic:
    """A run-time input whose extents are declared by name."""

    array: np.ndarray
    dims: list[str | int]


@dataclass
class Op:
    """A node. An array among its inputs is data; an int or a list of them is an int64 constant."""

    type: str
    inputs: tuple
    attributes: dict
    outputs: int = 1
    expected: list[np.ndarray] = field(default_factory=list)

    def gives(self, *values, dtype=np.float32):
        """Stores the right values, where ONNX Runtime is wrong or cannot run the node."""
        self.expected = [np.asarray(value, dtype) for value in values]
        return self

    def __str__(self):
        inputs = (f"{x.dtype}{list(x.shape)}" if hasattr(x, "dtype") else x for x in self.inputs)
        return f"{self.type}{self.attributes or ''}({', '.join(map(str, inputs))})"


@dataclass
class Fixed:
    """An array that is a constant in every run, as a shape or a count must be."""

    array: np.ndarray


class Suites(dict):
    """Functions that yield cases, by name, each with the opset that its cases are written in."""

    def add(self, opset):
        def register(cases):
            self[cases.__name__] = (cases, opset)

        return register


def op(op_type, *inputs, outputs=1, **attributes):
    return Op(op_type, inputs, attributes, outputs)


def floats(*shape):
    """The same values for the same shape, so that cases can share them."""
    return np.random.default_rng([len(shape), *shape]).standard_normal(shape).astype(np.float32)


def f32(values):
    return np.array(values, np.float32)


def i64(values):
    return np.array(values, np.int64)


class Graph:
    def __init__(self, cases, opset, constant_data=False):
        self.constant_data = constant_data
        self.nodes, self.inputs, self.initializers = [], [], []
        self.feeds, self.names = {}, {}
        results = [name for case in cases for name in self.add(case)]
        outputs = [helper.make_empty_tensor_value_info(name) for name in results]
        graph = helper.make_graph(self.nodes, "g", self.inputs, outputs, self.initializers)
        others = sorted({node.domain for node in self.nodes} - {""})
        opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(d, 1) for d in others)]
        self.model: ModelProto = helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def add(self, value):
        """The names of `value`'s results. An object that is used twice is added once."""
        if value is None:
            return [""]
        if id(value) not in self.names:
            names = self.names[id(value)] = [f"v{len(self.names)}"]
            if isinstance(value, Op):
                names += [f"{names[0]}_{i}" for i in range(1, value.outputs)]
                inputs = [self.add(operand)[0] for operand in value.inputs]
                domain, _, op_type = value.type.rpartition(".")
                node = helper.make_node(op_type, inputs, names, domain=domain, **value.attributes)
                self.nodes.append(node)
            else:
                self.add_tensor(names[0], value)
        return self.names[id(value)]

    def add_tensor(self, name, value):
        if isinstance(value, int | list):
            value = Fixed(i64(value))
        array = np.asarray(getattr(value, "array", value))
        if isinstance(value, Fixed) or (self.constant_data and not isinstance(value, Dynamic)):
            self.initializers.append(numpy_helper.from_array(array, name))
            return
        dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
        dims = value.dims if isinstance(value, Dynamic) else array.shape
        self.inputs.append(helper.make_tensor_value_info(name, dtype, dims))
        self.feeds[name] = array


def run_in_onnxruntime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def run_reference(cases, opset):
    if not cases:
        return []
    graph = Graph(cases, opset)
    return run_in_onnxruntime(graph.model, graph.feeds)


def agrees(actual, expected):
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return False
    if expected.dtype.kind != "f":
        return np.array_equal(actual, expected)
    tolerance = 4e-3 if expected.dtype == np.float16 else 2e-5
    return np.allclose(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=True)


def check(cases, opset, folder, constant_data, options, run=compile_and_run):
    reference = iter(run_reference([case for case in cases if not case.expected], opset))
    graph = Graph(cases, opset, constant_data)
    results = iter(run(graph.model, graph.feeds, folder, *options).values())
    wrong = []
    for case in cases:
        for index in range(case.outputs):
            actual = next(results)
            expected = case.expected[index] if case.expected else next(reference)
            if not agrees(actual, expected):
                wrong.append(f"{case}, output {index}:\n{actual!r}\nshould be\n{expected!r}")
    assert not wrong, "\n\n".join(wrong)
