"""Seeded random ONNX graphs with named nodes, over tensors of [batch, 8, 4, 4]."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

SAMPLE = [8, 4, 4]


def port(name, element, shape=()):
    return helper.make_tensor_value_info(name, element, shape)


class RandomGraph:
    def __init__(self, seed, steps=9):
        self.random = np.random.default_rng(seed)
        self.constants, self.nodes, self.count = [], [], 0
        #: The nodes that compute with data, as opposed to sizes and conditions.
        self.names = []
        self.batch = self.pick([3, "batch"])
        self.shared = self.floats(4, 4)
        values = ["x", "past"]
        for _ in range(steps):
            values.append(self.step(values, depth=0))
        outputs = {"y": values[-1], "z": self.pick(values), "present": self.pick(values[2:])}
        for name, value in outputs.items():
            self.nodes.append(helper.make_node("Identity", [value], [name]))
        inputs = [self.port("x"), self.port("past"), port("flag", TensorProto.BOOL)]
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "random", inputs, results, self.constants)
        self.model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9
        )

    def port(self, name):
        return port(name, TensorProto.FLOAT, [self.batch, *SAMPLE])

    def pick(self, items):
        return items[self.random.integers(len(items))]

    def constant(self, array):
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def floats(self, *shape):
        return self.constant(self.random.uniform(-0.3, 0.3, shape).astype(np.float32))

    def op(self, kind, *inputs, **attributes):
        self.count += 1
        name = f"{kind.lower()}_{self.count}"
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        self.names.append(name)
        return name

    def body(self, values, depth):
        """The nodes of a region, and its result."""
        outer, self.nodes = self.nodes, []
        result = self.op("Add", self.step(values, depth + 1), values[-1])
        nodes, self.nodes = self.nodes, outer
        return nodes, helper.make_empty_tensor_value_info(result)

    def branch(self, values, depth):
        graphs = {}
        for side in ("then_branch", "else_branch"):
            nodes, result = self.body(values, depth)
            graphs[side] = helper.make_graph(nodes, side, [], [result])
        return self.op("If", "flag", **graphs)

    def loop(self, values, depth):
        self.count += 1
        turn, go, carried = (f"{name}_{self.count}" for name in ("turn", "go", "carried"))
        nodes, result = self.body([*values, carried], depth)
        inputs = [port(turn, TensorProto.INT64), port(go, TensorProto.BOOL)]
        graph = helper.make_graph(nodes, "body", [*inputs, self.port(carried)], [inputs[1], result])
        return self.op("Loop", self.constant(np.int64(3)), "", self.pick(values), body=graph)

    def attend(self, query, key):
        scores = self.op("MatMul", query, self.op("Transpose", key, perm=[0, 1, 3, 2]))
        return self.op("MatMul", self.op("Softmax", scores), key)

    def normed_conv(self, x):
        sums = self.op("Conv", x, self.floats(8, 8, 3, 3), self.floats(8), pads=[1] * 4)
        variance = self.constant(np.full(8, 0.7, np.float32))
        return self.op("BatchNormalization", sums, *(self.floats(8) for _ in range(3)), variance)

    def rotate(self, x):
        ends = [self.constant(np.int64([end])) for end in (0, 3, 8, 1)]
        low, high = (self.op("Slice", x, *ends[i : i + 2], ends[3]) for i in (0, 1))
        return self.op("Concat", high, low, axis=1)

    def step(self, values, depth):
        a, b = self.pick(values[-2:]), self.pick(values)
        choices = [
            lambda: self.op(self.pick(["Relu", "Tanh", "Sin", "Gelu", "Softmax"]), a),
            lambda: self.op("Tanh", self.op(self.pick(["Add", "Sub", "Mul", "Max"]), a, b)),
            lambda: self.op("Add", self.op("MatMul", a, self.shared), self.floats(4)),
            lambda: self.op("Conv", a, self.floats(8, 1, 3, 3), group=8, pads=[1] * 4),
            lambda: self.op("MaxPool", a, kernel_shape=[3, 3], pads=[1] * 4),
            lambda: self.op("Sub", a, self.op("GlobalAveragePool", b)),
            lambda: self.op("Transpose", a, perm=[0, 1, 3, 2]),
            lambda: self.op("Gather", a, self.constant(self.random.permutation(8)), axis=1),
            lambda: self.attend(a, b),
            lambda: self.normed_conv(a),
            lambda: self.rotate(a),
        ]
        if depth < 2:
            choices += [lambda: self.branch(values, depth), lambda: self.loop(values, depth)]
        return self.pick(choices)()

    def feeds(self, flag):
        x, past = self.random.uniform(-1, 1, (2, 3, *SAMPLE)).astype(np.float32)
        return {"x": x, "past": past, "flag": np.array(flag)}
