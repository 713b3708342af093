"""Every kind of layer gives the same bits on the CPU, in TOSA's reference model and on the NPU.

The layers stand side by side in one model, so that Vela and the simulator start only once.
"""

import numpy as np
import pytest

from .agreement import differences, run_on_cpu, run_on_npu, run_reference_model
from .networks import Network, evaluate

SAME = {"pads": [1] * 4}


def image(net):
    return net.input(1, 8, 11, 9)


def conv(*arguments, shape=(1, 8, 11, 9), **attributes):
    return lambda net: net.conv(net.input(*shape), *arguments, **attributes)


def unary(kind, *operands, shape=(1, 8, 11, 9), **attributes):
    return lambda net: net.layer(kind, net.input(*shape), *operands, **attributes)


def binary(kind, shape=(1, 8, 11, 9), **attributes):
    return lambda net: net.layer(kind, image(net), net.input(*shape), **attributes)


def moved(kind, *operands, **attributes):
    return lambda net: net.move(kind, image(net), *operands, **attributes)


def after_conv(kind, shape, **attributes):
    """Uniform noise would give all channels the same maximum, and the same mean."""
    return lambda net: net.layer(kind, net.conv(net.input(*shape), 8, (1, 1)), **attributes)


def batch_norm(net, x):
    """Some of the factors are negative."""
    scale, shift, mean, deviation = net.normal(4, x.shape[1])
    return net.layer("BatchNormalization", x, scale, shift, mean, deviation**2 + 0.5)


def add_alike(net):
    x = image(net)
    return net.layer("Add", x, net.dequantize(image(net).steps, x.grid))


def transposed_conv(net):
    weights = net.weights((8, 6, 3, 3), 1)
    y = net.layer("ConvTranspose", image(net), weights, net.normal(6), strides=[2, 2], **SAME)
    return net.move("MaxPool", y, kernel_shape=[1, 2])


def flatten(net):
    return net.linear(net.move("Flatten", net.layer("Relu", net.input(1, 6, 3, 4))), 10)


def shuffle(net):
    groups = net.op("Reshape", net.layer("Tanh", image(net)), [1, 2, 4, 11, 9])
    mixed = net.op("Reshape", net.op("Transpose", groups, perm=[0, 2, 1, 3, 4]), [1, 8, 11, 9])
    return net.layer("MaxPool", mixed, kernel_shape=[2, 2])


LAYERS = {
    "conv": conv(20, (3, 3), **SAME),
    "conv_relu6": lambda net: net.layer("Clip", net.convolve(image(net), 8, (1, 1)), 0.0, 1.5),
    "conv_batch_norm": lambda net: batch_norm(net, net.convolve(image(net), 12, (1, 1))),
    "conv_strided": conv(5, (3, 2), strides=[2, 3], pads=[0, 1, 1, 0]),
    "conv_dilated": conv(5, (3, 3), dilations=[2, 3], pads=[2, 3, 2, 3]),
    "conv_far_apart": conv(5, (3, 3), dilations=[12, 5], pads=[12, 5, 12, 5]),
    "conv_batch": conv(5, (3, 3), shape=(3, 4, 6, 6), **SAME),
    "conv_1d": conv(7, (5,), shape=(1, 6, 30), strides=[2], pads=[2, 2]),
    "conv_wide_padding": conv(4, (2, 2), pads=[3, 0, 2, 5]),
    "conv_long_stride": conv(6, (11, 11), shape=(1, 3, 35, 31), strides=[4, 4], pads=[2] * 4),
    "conv_patches": conv(9, (8, 8), shape=(1, 3, 24, 32), strides=[8, 8]),
    "conv_tall_filter": conv(3, (70, 2), shape=(1, 2, 75, 4)),
    "conv_groups": conv(12, (3, 3), group=4, **SAME),
    "conv_weight_zero_point": conv(6, (3, 3), zero=-19, **SAME),
    "conv_tiny_weights": conv(4, (3, 3), magnitudes=[1e-7, 1, 1e-12, 1e-30], **SAME),
    "conv_transposed": transposed_conv,
    "depthwise": conv(8, (3, 3), group=8, **SAME),
    "depthwise_multiplier": conv(16, (3, 3), group=8, strides=[2, 2]),
    "depthwise_long_stride": conv(8, (3, 3), group=8, strides=[5, 4], **SAME),
    "linear": lambda net: net.linear(net.input(5, 37), 11),
    "flatten_linear": flatten,
    "max_pool": moved("MaxPool", kernel_shape=[3, 3], strides=[2, 2], **SAME),
    "max_pool_ceil": moved("MaxPool", kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1),
    "max_pool_long_stride": moved("MaxPool", kernel_shape=[4, 4], strides=[4, 5]),
    "max_pool_global": after_conv("GlobalMaxPool", (1, 8, 11, 9)),
    "max_pool_large": after_conv("MaxPool", (1, 8, 300, 2), kernel_shape=[290, 1]),
    "average_pool": unary("AveragePool", kernel_shape=[2, 2], strides=[2, 2]),
    "average_pool_edges": unary("AveragePool", kernel_shape=[3, 3], **SAME),
    "average_pool_padding": unary("AveragePool", kernel_shape=[9, 9], count_include_pad=1, **SAME),
    "average_pool_long_stride": unary("AveragePool", kernel_shape=[4, 4], strides=[4, 4], **SAME),
    "mean": unary("GlobalAveragePool"),
    "mean_large": after_conv("GlobalAveragePool", (1, 8, 80, 70)),
    "mean_of_rows": unary("ReduceMean", [3]),
    "mean_of_channels": unary("ReduceMean", [1]),
    "add": binary("Add"),
    "add_alike": add_alike,
    "add_broadcast": binary("Add", (1, 8, 1, 1)),
    "sub": binary("Sub"),
    "mul": binary("Mul"),
    "mul_broadcast": binary("Mul", (1, 8, 1, 1)),
    "maximum": binary("Max"),
    "batch_norm": lambda net: batch_norm(net, image(net)),
    "relu": moved("Relu"),
    "sigmoid": unary("Sigmoid"),
    "tanh": unary("Tanh"),
    "hard_swish": unary("HardSwish"),
    "silu": lambda net: net.silu(image(net)),
    "two_tables": lambda net: net.layer("Tanh", net.silu(image(net))),
    "concat": binary("Concat", (1, 5, 11, 9), axis=1),
    "concat_rows": binary("Concat", (1, 8, 2, 9), axis=2),
    "pad": moved("Pad", [0, 1, 2, 0, 0, 3, 1, 2]),
    "pad_value": moved("Pad", [0, 0, 1, 1, 0, 0, 0, 2], 0.77),
    "slice": moved("Slice", [2, 1], [7, 10], [1, 2]),
    "slice_steps": moved("Slice", [1, 0], [11, 9], [2, 3], [2, 3]),
    "shuffle": shuffle,
    "resize": lambda net: net.resize(image(net), 2, 2),
    "resize_uneven": lambda net: net.resize(image(net), 1.5, 3),
    "resize_linear": lambda net: net.resize(image(net), 2, 1.7, mode="linear"),
}


@pytest.fixture(scope="module")
def net():
    net = Network(seed=0)
    for name, build in LAYERS.items():
        net.output(name, build(net))
    return net


@pytest.fixture(scope="module")
def on_cpu(net, tmp_path_factory):
    return run_on_cpu(net.model(), net.feeds, tmp_path_factory.mktemp("cpu"))


def test_each_is_within_a_step_of_float_arithmetic(net, on_cpu):
    expected = evaluate(net.model(), net.feeds)
    assert {name: n for name, n in differences(on_cpu, expected).items() if n > 1} == {}
    # Only values near a tie may differ, and no result is trivial.
    assert np.mean(np.concatenate([(on_cpu[n] != expected[n]).ravel() for n in LAYERS])) < 0.01
    assert [name for name, values in expected.items() if len(np.unique(values)) < 4] == []


def test_reference_path_agrees(net, on_cpu, tmp_path):
    assert differences(run_on_cpu(net.model(), net.feeds, tmp_path, "-O0"), on_cpu) == {}


def test_reference_model_agrees(net, on_cpu, tmp_path):
    results = run_reference_model(net.model(), net.feeds, tmp_path)
    assert results.keys() == LAYERS.keys()
    assert differences(results, on_cpu) == {}


@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u65-256"])
def test_command_stream_agrees(net, on_cpu, npu, tmp_path):
    assert differences(run_on_npu(net.model(), net.feeds, tmp_path, npu), on_cpu) == {}
