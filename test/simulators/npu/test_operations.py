"""Vela's command streams, run in the simulator, must agree to the bit with Arm's TOSA model."""

import numpy as np
import pytest

from test.simulators.npu.graphs import NAN, Graph, tosa
from test.simulators.npu.machine import compile_with_vela, simulate

NPUS = [f"ethos-u55-{macs}" for macs in (32, 64, 128, 256)] + ["ethos-u65-256", "ethos-u65-512"]
SAME = (1, 1, 1, 1)


def convolutions(g):
    x, deep = g.input([1, 13, 11, 3]), g.input([1, 7, 9, 70])
    return [
        g.conv(x, 20, (3, 3), (2, 2), SAME),
        g.conv(x, 1, (2, 5), (3, 1), (1, 0, 2, 1)),
        g.conv(x, 9, (11, 10), pad=(3, 3, 2, 4)),
        g.conv(x, 7, (6, 3), dilation=(2, 2), pad=(2, 1, 0, 3)),
        g.conv(deep, 150),
        g.conv(deep, 33, (3, 3), pad=SAME, double=True),
        g.conv(deep, 5, (3, 2), dilation=(1, 2), dtype="int32"),
        g.clamp(g.conv(g.input([1, 4, 5, 64]), 37, (3, 3), pad=SAME), -7, 40),
    ]


def fully_connected(g):
    return [g.conv(g.input([1, 1, 1, 515]), 301), g.conv(g.input([1, 6, 1, 32]), 3)]


def weight_statistics(g):
    """Each takes the encoder to another of its modes: runs of zeros, palettes, and no coding."""
    x, shape = g.input([1, 3, 3, 96]), [64, 3, 3, 96]
    bell = np.round(g.random.laplace(size=shape) * 9).clip(-127, 127)
    kinds = [
        bell,
        np.round(bell / 12),
        bell * (g.random.random(shape) < 0.3),
        bell * (g.random.random(shape) < 0.02),
        g.random.choice([-127, -3, 64, 101], shape),
        g.random.choice([-1, 1], shape),
        g.integers(shape, low=-15, high=15),
        np.where(np.arange(64).reshape(-1, 1, 1, 1) % 32 < 16, bell, bell * (abs(bell) > 20)),
    ]
    return [g.conv(x, 64, (3, 3), pad=SAME, weights=kind.astype(np.int8)) for kind in kinds]


def depthwise(g):
    x = g.input([1, 15, 13, 43])
    return [
        g.depthwise(x, (3, 3), pad=SAME),
        g.depthwise(x, (5, 5), (2, 2), (2, 2, 2, 2), double=True),
        g.depthwise(x, (3, 3), dilation=(2, 2)),
        g.depthwise(x, (15, 13)),
        g.depthwise(g.input([1, 6, 6, 1]), (3, 3), multiplier=5),
    ]


def sixteen_bits(g):
    x, y = g.input([1, 8, 9, 37], "int16"), g.input([1, 8, 9, 37], "int16")
    return [
        g.conv(x, 19, (3, 3), pad=SAME),
        g.conv(g.input([1, 8, 9, 3], "int16"), 10, (3, 3)),
        g.depthwise(x, (3, 3), pad=SAME),
        g.max_pool(x, (2, 3)),
        g.average_pool(x, (3, 3), pad=SAME),
        g.scaled_sum(x, y, 0.37),
        g.rescale(g.multiply(x, y), 2.3e-5, "int16"),
        g.clamp(x, -3000, 20000),
    ]


def transposed_convolution(g):
    x, weights = g.input([1, 5, 6, 10]), g.integers([12, 3, 3, 10], low=-127)
    return [g.product("TRANSPOSE_CONV2D", x, weights, [1, 11, 13, 12], ((0,) * 4, (2, 2)))]


def pools(g):
    x = g.input([1, 13, 11, 21])
    return [
        g.max_pool(x, (3, 3), (2, 2), SAME),
        g.max_pool(x, (13, 2), (1, 3)),
        g.average_pool(x, (3, 3), (2, 2)),
        g.average_pool(x, (2, 2)),
        g.average_pool(x, (4, 3), pad=(2, 1, 1, 1)),
        g.average_pool(x, (13, 11)),
    ]


def sums(g):
    a, b, row = g.input([1, 9, 7, 19]), g.input([1, 9, 7, 19]), g.input([1, 1, 7, 1])
    return [
        g.scaled_sum(a, b, 0.37),
        g.scaled_sum(a, b, 2.9, "SUB"),
        g.scaled_sum(a, b, 1),
        g.scaled_sum(row, a, 0.7, "SUB"),
        g.scaled_sum(row, a, 1.3, "SUB"),
        g.scaled_sum(a, g.constant([[[[57]]]], "int8"), 0.8),
    ]


def products(g):
    a, b, gate = g.input([1, 9, 7, 19]), g.input([1, 9, 7, 19]), g.input([1, 1, 1, 19])
    operands = [
        g.input([2, 5, 12]),
        g.input([2, 12, 4]),
        g.zero_point("int8"),
        g.zero_point("int8"),
    ]
    return [
        g.rescale(g.multiply(a, b), 0.011),
        g.rescale(g.multiply(gate, b), 0.007, double=True),
        g.multiply(a, gate),
        g.op("MATMUL", operands, shape=[2, 5, 4], dtype="int32"),
    ]


def words(g):
    a, b = (g.input([1, 5, 6, 17], "int32", -(2**29), 2**29) for _ in range(2))
    counts = g.input([1, 5, 6, 17], "int32", 0, 31)
    shifted = g.binary("ARITHMETIC_RIGHT_SHIFT", a, counts, True)
    return [
        g.binary("ADD", a, b),
        g.binary("SUB", g.input([1, 5, 1, 17], "int32", -999, 999), b),
        g.binary("MINIMUM", a, b, NAN),
        g.binary("MAXIMUM", a, b, NAN),
        g.multiply(a, b, 30),
        g.op("ABS", [a]),
        g.op("CLZ", [shifted]),
        g.binary("LOGICAL_LEFT_SHIFT", a, counts),
        g.rescale(a, 2e-7),
        g.rescale(a, g.random.uniform(1e-5, 5e-5, 17), "int16", double=True),
    ]


def conversions(g):
    x, wide = g.input([1, 6, 7, 18]), g.input([1, 6, 7, 18], "int16")
    return [
        g.rescale(x, 0.73),
        g.rescale(x, g.random.uniform(0.3, 1.7, 18)),
        g.rescale(x, 200.3, "int16"),
        g.rescale(wide, 0.0031, double=True),
        g.op("CAST", [x], dtype="int32"),
        g.op("CAST", [wide], dtype="int32"),
        g.op("NEGATE", [x, g.zero_point("int8"), g.zero_point("int8")]),
    ]


def tables(g):
    """There are more than the NPU holds at once."""
    x = g.input([1, 9, 8, 20])
    chain = x
    for _ in range(10):
        chain = g.table(g.depthwise(chain, (1, 1)))
    wide = g.table(g.input([1, 9, 8, 20], "int16"))
    return [
        g.table(x),
        chain,
        g.rescale(wide, 2.0**-7, "int16"),
        g.table(g.input([1, 9, 8, 4], "int16")),
    ]


def movement(g):
    x, y, wide = g.input([1, 6, 7, 18]), g.input([1, 6, 7, 5]), g.input([1, 4, 5, 3], "int32")
    return [
        g.op("CONCAT", [g.conv(x, 16), y, x], 3, shape=[1, 6, 7, 39]),
        g.op("CONCAT", [x, g.conv(y, 18)], 1, shape=[1, 12, 7, 18]),
        g.op(
            "PAD",
            [x, g.sizes([0, 0, 1, 2, 3, 0, 2, 1]), g.constant(-9, "int8")],
            shape=[1, 9, 10, 21],
        ),
        g.op("SLICE", [x, g.sizes([0, 1, 2, 3]), g.sizes([1, 4, 3, 11])], shape=[1, 4, 3, 11]),
        g.op("TILE", [y, g.sizes([1, 2, 3, 2])], shape=[1, 12, 21, 10]),
        g.op("TRANSPOSE", [x], [0, 2, 1, 3], shape=[1, 7, 6, 18]),
        g.op("TRANSPOSE", [y], [0, 3, 1, 2], shape=[1, 5, 6, 7]),
        g.op("TRANSPOSE", [wide], [0, 2, 1, 3], shape=[1, 5, 4, 3]),
        g.op("REVERSE", [x], 1),
        g.op("REVERSE", [y], 2),
    ]


def resizes(g):
    x = g.input([1, 5, 6, 19])

    def nearest(factor):
        edge = factor - 1
        geometry = [g.sizes(sizes) for sizes in ([2 * factor, 2] * 2, [-edge] * 2, [edge] * 2)]
        shape = [1, 5 * factor, 6 * factor, 19]
        return g.op("RESIZE", [x, *geometry], tosa.ResizeMode.NEAREST, shape=shape)

    return [nearest(2), nearest(4)]


def reductions(g):
    x, wide = g.input([1, 6, 7, 40]), g.input([1, 6, 7, 40], "int32", -(2**20), 2**20)
    return [
        g.op("REDUCE_SUM", [wide], 3, shape=[1, 6, 7, 1]),
        g.op("REDUCE_SUM", [wide], 1, shape=[1, 1, 7, 40]),
        g.op("REDUCE_MAX", [x], 2, NAN, shape=[1, 6, 1, 40]),
        g.op("REDUCE_MAX", [x], 3, NAN, shape=[1, 6, 7, 1]),
        g.op("REDUCE_MIN", [x], 1, NAN, shape=[1, 1, 7, 40]),
        g.op("ARGMAX", [x], 3, NAN, shape=[1, 6, 7], dtype="int32"),
    ]


def network(g):
    """Too large for a small SRAM, so its layers are striped, and cascaded in rolling buffers."""
    x = g.clamp(g.conv(g.input([1, 97, 65, 3]), 24, (3, 3), pad=SAME), -100, 127)
    x = g.max_pool(g.table(g.depthwise(x, (3, 3), pad=SAME)), (3, 3), (2, 2), SAME)
    y = g.conv(g.depthwise(g.conv(x, 72), (5, 5), pad=(2, 2, 2, 2)), 24)
    x = g.conv(g.scaled_sum(x, y, 0.8), 64, (3, 3), (2, 2), SAME)
    return [g.conv(g.conv(x, 160, (3, 3), (2, 2), SAME), 200, (3, 3), (2, 2), SAME)]


def check(build, npu, folder, *options, seed=0):
    graph = Graph(seed)
    serialized = graph.finish(build(graph))
    program = compile_with_vela(serialized, npu, folder, *options)
    actual = simulate(program, graph.feeds, graph.outputs)
    for index, expected in enumerate(graph.expected(serialized)):
        assert len(np.unique(expected)) > 2, "the graph shows nothing"
        np.testing.assert_array_equal(actual[index], expected, f"output {index}")


@pytest.mark.parametrize("npu", NPUS)
@pytest.mark.parametrize("build", [convolutions, fully_connected, depthwise, sixteen_bits, tables])
def test_what_depends_on_the_configuration(build, npu, tmp_path):
    check(build, npu, tmp_path)


@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u65-512"])
@pytest.mark.parametrize(
    "build",
    [
        weight_statistics,
        transposed_convolution,
        pools,
        sums,
        products,
        words,
        conversions,
        movement,
        resizes,
        reductions,
    ],
)
def test_operations(build, npu, tmp_path):
    check(build, npu, tmp_path)


@pytest.mark.parametrize(
    ("npu", "option"),
    [
        ("ethos-u55-64", "--optimise=Size"),
        ("ethos-u55-256", "--optimise=Performance"),
        ("ethos-u65-256", "--arena-cache-size=49152"),
        ("ethos-u65-512", "--arena-cache-size=98304"),
    ],
)
def test_striped_and_cascaded(npu, option, tmp_path):
    check(network, npu, tmp_path, option)
