"""Builds quantized ONNX models layer by layer, each with the range that its values really have."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper


def evaluate(model, feeds):
    """Op by op, so that a layer is float arithmetic between its pairs."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feeds), strict=True))


def describe(name, array):
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, element, array.shape)


def assemble(nodes, inputs, outputs, constants=()):
    graph = helper.make_graph(nodes, "network", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)


class Tensor:
    def __init__(self, name, value):
        self.name, self.value, self.shape = name, value, value.shape
        #: The integers, the scale and the zero point of a dequantized tensor.
        self.steps = self.grid = None


class Network:
    """Images enter and leave as integers with their channels last, so the host has no work."""

    def __init__(self, seed, dtype=np.int8):
        self.random = np.random.default_rng(seed)
        self.dtype = np.dtype(dtype)
        self.nodes, self.constants, self.feeds, self.outputs = [], [], {}, []

    def model(self):
        inputs = [describe(*feed) for feed in self.feeds.items()]
        return assemble(self.nodes, inputs, self.outputs, self.constants)

    def constant(self, value):
        value = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self.constants.append(numpy_helper.from_array(value, f"c{len(self.constants)}"))
        return Tensor(self.constants[-1].name, value)

    def op(self, kind, *operands, **attributes):
        tensors = [x if x is None or isinstance(x, Tensor) else self.constant(x) for x in operands]
        name = f"{kind}{len(self.nodes)}"
        names = [x.name if x else "" for x in tensors]
        self.nodes.append(helper.make_node(kind, names, [name], name, **attributes))
        feeds = {x.name: x.value for x in tensors if x}
        inputs = [describe(*feed) for feed in feeds.items()]
        alone = assemble(self.nodes[-1:], inputs, [helper.make_empty_tensor_value_info(name)])
        return Tensor(name, evaluate(alone, feeds)[name])

    def dequantize(self, steps, grid):
        real = self.op("DequantizeLinear", steps, *grid)
        real.steps, real.grid = steps, grid
        return real

    def grid_of(self, least, most):
        least, most = min(least, 0), max(most, 1e-3)
        scale = (most - least) / 255
        return np.float32(scale), self.dtype.type(np.iinfo(self.dtype).min + round(-least / scale))

    def pair(self, real, grid=None):
        """Unless it is given, the grid is a little too narrow, so that some values saturate."""
        grid = grid or self.grid_of(0.95 * real.value.min(), 0.95 * real.value.max())
        return self.dequantize(self.op("QuantizeLinear", real, *grid), grid)

    def layer(self, kind, *operands, **attributes):
        return self.pair(self.op(kind, *operands, **attributes))

    def move(self, kind, x, *operands, **attributes):
        """A layer that keeps the grid of its input."""
        return self.pair(self.op(kind, x, *operands, **attributes), x.grid)

    def input(self, *shape, is_image=True):
        """An image is given and returned with its channels first."""
        is_image &= len(shape) > 2
        stored = (shape[0], *shape[2:], shape[1]) if is_image else shape
        limits = np.iinfo(self.dtype)
        value = self.random.integers(limits.min, limits.max + 1, stored).astype(self.dtype)
        steps = Tensor(f"x{len(self.feeds)}", value)
        self.feeds[steps.name] = value
        if is_image:
            steps = self.op("Transpose", steps, perm=[0, len(shape) - 1, *range(1, len(shape) - 1)])
        return self.dequantize(steps, self.grid_of(*self.random.uniform(1, 5, 2) * [-1, 1]))

    def output(self, name, real, is_image=True):
        steps, rank = real.steps, len(real.shape)
        if is_image and rank > 2:
            steps = self.op("Transpose", steps, perm=[0, *range(2, rank), 1])
        self.nodes.append(helper.make_node("Identity", [steps.name], [name]))
        self.outputs.append(describe(name, steps.value))

    def weights(self, shape, axis, zero=0, magnitudes=None):
        """With a scale for each place of `axis`, or one for all around another `zero`."""
        steps = self.random.integers(-127, 128, shape).astype(np.int8)
        size = 1 / (64 * np.sqrt(steps.size / shape[axis]))
        if zero:
            return self.op("DequantizeLinear", steps, np.float32(size), np.int8(zero))
        scales = size * self.random.uniform(0.5, 2, shape[axis]) * (magnitudes or 1)
        zeros = np.zeros(shape[axis], np.int8)
        return self.op("DequantizeLinear", steps, scales.astype(np.float32), zeros, axis=axis)

    def normal(self, *shape):
        return self.random.standard_normal(shape, np.float32)

    def convolve(self, x, outputs, window, group=1, zero=0, magnitudes=None, **attributes):
        weights = self.weights((outputs, x.shape[1] // group, *window), 0, zero, magnitudes)
        return self.op("Conv", x, weights, self.normal(outputs), group=group, **attributes)

    def conv(self, *arguments, **attributes):
        return self.pair(self.convolve(*arguments, **attributes))

    def linear(self, x, outputs):
        product = self.op("MatMul", x, self.weights((x.shape[-1], outputs), 1))
        return self.layer("Add", product, self.normal(outputs))

    def silu(self, x):
        return self.layer("Mul", x, self.op("Sigmoid", x))

    def resize(self, x, height, width, **attributes):
        scales = np.array([1, 1, height, width], np.float32)
        return self.move("Resize", x, None, scales, **attributes)


def random_layer(net, x, earlier):
    """One layer of any kind, over the image `x` and perhaps one of the `earlier` ones."""
    pick = net.random.choice
    _, channels, height, width = x.shape

    def slide(dilations=(1,)):
        taps = [int(pick([1, 2, 3, 3, 5])) for _ in range(2)]
        steps = [int(pick(dilations)) for _ in range(2)]
        pads = [int(net.random.integers(tap)) for tap in taps * 2]
        for axis, size in enumerate((height, width)):
            if size + pads[axis] + pads[axis + 2] <= (taps[axis] - 1) * steps[axis]:
                taps[axis], pads[axis], pads[axis + 2] = 1, 0, 0
        strides = [int(pick([1, 1, 1, 2, 3, 4])) if size > 6 else 1 for size in (height, width)]
        return taps, {"pads": pads, "strides": strides, "dilations": steps}

    def conv(group, outputs):
        taps, attributes = slide((1, 1, 1, 2, 3))
        y = net.convolve(x, outputs, taps, group, **attributes)
        return net.pair(net.op("Relu", y) if net.random.random() < 0.3 else y)

    def pool(kind, **more):
        taps, attributes = slide()
        return net.layer(kind, x, kernel_shape=taps, **attributes, **more)

    def other(is_alike):
        matches = [y for y in earlier if y is not x and is_alike(y.shape)]
        return matches[pick(len(matches))] if matches else net.conv(x, channels, (1, 1))

    def cut():
        axis = int(pick([1, 2, 3]))
        start = int(net.random.integers((x.shape[axis] + 1) // 2))
        return net.move("Slice", x, [start], [x.shape[axis]], [axis], [int(pick([1, 1, 2]))])

    def shuffle():
        groups = 2 - channels % 2
        split = net.op("Reshape", x, [-1, groups, channels // groups, height, width])
        return net.layer("Reshape", net.op("Transpose", split, perm=[0, 2, 1, 3, 4]), x.shape)

    def spread():
        weights = net.weights((channels, 6, 3, 2), 1)
        strides = [2, 2] if height * width < 300 else [1, 1]
        return net.layer("ConvTranspose", x, weights, net.normal(6), strides=strides)

    kinds = [
        lambda: conv(1, int(net.random.integers(1, 40))),
        lambda: conv(1, int(pick([8, 16, 32]))),
        lambda: conv(channels, channels),
        lambda: conv(2 - channels % 2, 2 * int(net.random.integers(1, 12))),
        lambda: pool("MaxPool"),
        lambda: pool("AveragePool", count_include_pad=int(pick(2))),
        lambda: net.layer(str(pick(["Add", "Sub", "Mul"])), x, other(lambda s: s == x.shape)),
        lambda: net.layer("Add", other(lambda s: s == x.shape), x),
        lambda: net.layer("Mul", x, net.layer("Sigmoid", net.layer("GlobalAveragePool", x))),
        lambda: net.layer("Concat", x, other(lambda s: s[2:] == x.shape[2:]), axis=1),
        lambda: net.layer(str(pick(["Tanh", "HardSwish", "LeakyRelu"])), x),
        lambda: net.silu(x),
        lambda: net.layer("Add", x, net.normal(channels, 1, 1)),
        lambda: net.move("Pad", x, [0, 0, *pick(3, 2), 0, 0, *pick(3, 2)]),
        lambda: net.resize(x, *(pick([1, 2, 3], 2) if height * width < 300 else (1, 1))),
        lambda: net.layer("Max", x, other(lambda s: s == x.shape)),
        lambda: net.layer("ReduceMean", x, [int(pick([1, 2, 3]))]),
        lambda: net.layer("Transpose", x, perm=[0, *net.random.permutation([1, 2, 3]).tolist()]),
        lambda: net.layer("Reshape", x, [-1, channels, width, height]),
        lambda: net.linear(x, int(net.random.integers(4, 20))),
        cut,
        shuffle,
        spread,
    ]
    return kinds[pick(len(kinds))]()


def random_network(seed, layers=14):
    """A graph that branches and joins. Every tensor that nothing reads is an output."""
    net = Network(seed)
    sizes = net.random.integers([1, 8, 8], [20, 28, 28]).tolist()
    tensors = [net.conv(net.input(1 + seed % 4 // 3, *sizes), 12, (3, 3), pads=[1] * 4)]
    leaves = {0}
    while len(tensors) < layers:
        source = max(0, len(tensors) - int(net.random.choice([1, 1, 1, 2, 3])))
        leaves = leaves - {source} | {len(tensors)}
        tensors.append(random_layer(net, tensors[source], tensors))
    for leaf in sorted(leaves):
        # A last transpose would be left to the host.
        net.output(f"y{leaf}", net.move("MaxPool", tensors[leaf], kernel_shape=[1, 1]))
    return net
