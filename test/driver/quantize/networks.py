"""Small ONNX models with seeded weights, and a quantized compile with what it reported."""

import json
import re

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from test.harness import Module, call, write_model


class Network:
    """A node and its result have the same name."""

    def __init__(self, *shape):
        self.shape, self.nodes, self.constants = shape, [], []
        self.random = np.random.default_rng(0)

    def op(self, kind, *inputs, name=None, **attributes):
        name = name or f"{kind}{len(self.nodes)}"
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        self.nodes.append(helper.make_node(kind, names, [name], name, **attributes))
        return name

    def constant(self, value):
        value = np.asarray(value)
        value = value.astype(np.float32) if value.dtype.kind == "f" else value
        self.constants.append(numpy_helper.from_array(value, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def weights(self, *shape, depth=None):
        return self.random.normal(size=shape) / np.sqrt(depth or shape[0])

    def conv(self, x, inputs, outputs, size=3, groups=1, stride=1, name=None):
        depth = inputs // groups
        weights = self.weights(outputs, depth, size, size, depth=depth * size * size / 2)
        bias = self.random.normal(size=outputs) / 4
        window = {"pads": [size // 2] * 4, "strides": [stride] * 2}
        return self.op("Conv", x, weights, bias, group=groups, name=name, **window)

    def finish(self, *outputs):
        x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, self.shape)
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "network", [x], results, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)


def convnet(batch="batch"):
    """Has a max pool, two residual sums, a depthwise layer, a gate, a concat and a classifier."""
    n = Network(batch, 3, 12, 12)
    x = n.op("Relu", n.conv("x", 3, 16, name="stem"))
    x = n.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    y = n.conv(n.op("Relu", n.conv(x, 16, 16)), 16, 16)
    x = n.op("Relu", n.op("Add", x, y))
    x = n.op("HardSwish", n.op("Add", n.conv(x, 16, 16, groups=16), n.conv(x, 16, 16, size=1)))
    gate = n.op("Sigmoid", n.conv(n.op("GlobalAveragePool", x), 16, 16, size=1))
    x = n.conv(n.op("Concat", n.op("Mul", x, gate), x, axis=1), 32, 16, stride=2)
    x = n.op("Flatten", n.op("GlobalAveragePool", n.op("Relu", x)))
    return n.finish(n.op("MatMul", x, n.weights(16, 10), name="head"))


def linear(weights, batch="batch"):
    n = Network(batch, len(weights))
    return n.finish(n.op("MatMul", "x", weights, name="y"))


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def in_float(model, x):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})


def sqnr(actual, expected):
    expected = expected.astype(np.float64)
    return 10 * np.log10(np.sum(expected**2) / np.sum((actual - expected) ** 2))


def save(folder, x):
    """Each batch along the first axis of `x` becomes a file."""
    folder = folder / "samples"
    folder.mkdir(exist_ok=True)
    for i, batch in enumerate(x):
        np.savez(folder / f"{i:03}.npz", x=batch)
    return folder


class Quantized(Module):
    def __init__(self, model, folder, scheme, samples, *options):
        """`samples` is an array for `save`, a path, or None."""
        self.model = model
        if isinstance(samples, np.ndarray):
            samples = save(folder, samples)
        data = ["--calibrate", samples, "--save-ranges", folder / "found.json"] if samples else []
        super().__init__(model, folder, "--quantize", scheme, *data, *options)
        self.report = self.warnings

    def ranges(self):
        return json.loads((self.folder / "found.json").read_text())

    def section(self, heading):
        """The decibels that the report gives under a heading, by name, worst first."""
        lines = re.search(rf"^{heading}.*\n((?:  .*\n)+)", self.report, re.MULTILINE)[1]
        return {name: float(db) for db, name in re.findall(r"(\S+) dB  (.*)", lines)}

    def in_float(self):
        return re.findall(r"^  (.*): --", self.report, re.MULTILINE)

    def sqnr(self, x):
        [actual], [expected] = self.run({"x": x}).values(), in_float(self.model, x)
        return sqnr(actual, expected)


def refusal(model, folder, *options):
    """The message of a compile that must fail, and must leave no output."""
    output = folder / "refused.ingot"
    done = call("ingot", "compile", write_model(model, folder), "-o", output, *options, status=1)
    assert not output.exists()
    return done.stderr
