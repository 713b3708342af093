"""Cases of one or two kernels, which between them take each generator down each of its paths."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from .recipe import Net, Recipe

PRECISIONS = ["f32", "tf32", "f16", "bf16"]


def _bytes(values: NDArray[np.float32], dtype: type) -> NDArray[Any]:
    """Spreads noise over the whole range of an 8-bit type."""
    return (values * 1000).astype(np.int32).astype(dtype)


def elements() -> Iterator[Recipe]:
    net = Net()
    y = net("Gelu", net("Add", net.random(37, 271), net.random(37, 271)))
    yield net.recipe("elements-ragged", y, "elements lanes=4")

    net = Net()
    x, row = net.random(5, 33, 64, dtype=np.float16), net.random(64, dtype=np.float16)
    y = net("Transpose", net("Tanh", net("Mul", x, row)), perm=[1, 0, 2])
    yield net.recipe("elements-f16", y, "elements lanes=8", tolerance=1e-3)

    net = Net()
    x = net("Mul", net.random(1001, dtype=np.float64), np.float64(100))
    y = net("Add", net("Sin", x), net("Log", net("Abs", x)))
    yield net.recipe("elements-libdevice", y, "elements sin", tolerance=1e-12)

    net = Net()
    x = net("Cast", net("Mul", net.random(999), 1e12), to=TensorProto.INT64)
    y = net("Cast", net("Div", x, net("Add", net("Mod", x, 1000), 1)), to=TensorProto.INT32)
    yield net.recipe("elements-integers", y, "elements div")

    net = Net()
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}
    y = net("MaxPool", net.random(2, 24, 19, 21), **window)
    yield net.recipe("elements-pool", y, "elements max_pool")


def rows() -> Iterator[Recipe]:
    for name, shape in {"short": (301, 7), "warp": (37, 128), "long": (3, 5003)}.items():
        net = Net()
        yield net.recipe(f"rows-softmax-{name}", net("Softmax", net.random(*shape)), "rows softmax")

    net = Net()
    yield net.recipe("rows-norm", net.norm(net.random(19, 768), 768), "rows layer_norm")

    net = Net()
    y = net("ReduceMax", net.random(3, 333, 45), [1])
    yield net.recipe("rows-across", y, "rows reduce_max", tolerance=0)

    net = Net()
    y = net("ReduceMean", net("Abs", net.random(3, 100_003)), [1])
    yield net.recipe("rows-split", y, "rows splits")


def gemms() -> Iterator[Recipe]:
    # Rows, bytes of depth, and columns, none of which a tile divides. The rows for which the
    # largest tiles are chosen depend on how many multiprocessors the GPU has.
    shapes = {
        "ragged": ([77], 1180, 93, "stages>1"),
        "shallow": ([301], 96, 72, "stages=1"),
        "split": ([19], 16_016, 70, "splits"),
        "largest": ([2030, 1650, 1270, 2670, 2290], 1584, 2040, "rows=128 columns=256"),
    }
    sizes = {"f32": 4, "tf32": 4, "f16": 2, "bf16": 2, "int8": 1}
    for name, (candidates, depth_bytes, columns, traits) in shapes.items():
        for (precision, size), rows in product(sizes.items(), candidates):
            net, depth = Net(), depth_bytes // size
            if precision == "int8":
                x = net.input("x", _bytes(net.data((rows, depth)), np.uint8))
                y = net("MatMulInteger", x, _bytes(net.weights((columns, depth)), np.int8).T)
            else:
                y = net("Relu", net.linear(net.random(rows, depth), depth, columns))
            # Without tensor cores, the largest tile is half as wide.
            needs = traits.replace("256", "128") if precision == "f32" else traits
            yield _contraction(net, f"gemm-{name}", y, f"matmul {needs}", precision)

    net = Net()
    y = net("MatMul", net.random(3, 2, 45, 40), net.random(2, 40, 51))
    yield _contraction(net, "gemm-batched", y, "matmul", "f16")


def _contraction(net: Net, name: str, y: str, traits: str, precision: str) -> Recipe:
    trait = {"int8": "ui8"}.get(precision, precision)
    option = {"int8": "f32"}.get(precision, precision)
    return net.recipe(f"{name}-{precision}", y, f"gemm {traits} {trait}", precision=option)


def convolutions() -> Iterator[Recipe]:
    # The input's shape, then the outputs, window, stride and groups.
    shapes = {
        "padded": ((2, 24, 13, 17), 40, 3, 1, 1),
        "stem": ((1, 3, 45, 51), 32, 7, 2, 1),
        "deep": ((1, 256, 7, 7), 48, 3, 2, 1),
        "grouped": ((1, 64, 11, 9), 48, 3, 1, 4),
    }
    for name, (shape, *geometry) in shapes.items():
        for precision in PRECISIONS if name == "padded" else ["f32", "f16"]:
            net = Net()
            y = net("Relu", net.conv(net.random(*shape), shape[1], *geometry))
            traits = "conv splits" if name == "deep" else "conv"
            yield _contraction(net, f"conv-{name}", y, traits, precision)

    net = Net()
    x = net.input("x", _bytes(net.data((1, 32, 12, 15)), np.uint8))
    weight = _bytes(net.weights((24, 32, 3, 3)), np.int8)
    y = net("ConvInteger", x, weight, pads=[2] * 4, dilations=[2, 2])
    yield _contraction(net, "conv-dilated", y, "conv", "int8")

    shapes = {
        "small": ((2, 24, 15, 13), 24, 5, 2, 24),
        "large": ((1, 64, 190, 187), 64, 3, 1, 64),
    }
    for name, (shape, *geometry) in shapes.items():
        for precision in ["f32", "f16"]:
            net = Net()
            y = net("HardSwish", net.conv(net.random(*shape), shape[1], *geometry))
            traits = f"depthwise {precision} {'columns=1' if name == 'small' else 'columns>1'}"
            yield net.recipe(f"depthwise-{name}-{precision}", y, traits, precision=precision)


def attention() -> Iterator[Recipe]:
    # The heads of queries and of keys, the queries, the keys, and the size of a head. The keys are
    # split among blocks in all but the last, whose heads fill the chip.
    shapes = {
        "masked": (3, 3, 70, 150, 64),
        "causal": (2, 2, 133, 133, 32),
        "grouped": (8, 2, 5, 201, 128),
        "many": (48, 48, 65, 140, 16),
    }
    for name, (heads, groups, queries, keys, size) in shapes.items():
        for precision in ["f32", "f16"] + ["bf16"] * (name == "causal"):
            net = Net()
            operands = [net.random(2, heads, queries, size)]
            operands += [net.random(2, groups, keys, size) for _ in range(2)]
            if name == "masked":
                operands.append(net.input("mask", net.data((2, 1, queries, keys)) > -0.5))
            y = net("Attention", *operands, is_causal=int(name == "causal"))
            traits = f"attention {precision}"
            yield net.recipe(f"attention-{name}-{precision}", y, traits, precision=precision)


def sequential() -> Iterator[Recipe]:
    for name, axis, along in [("along", 1, 32), ("across", 0, 1)]:
        net = Net()
        y = net("CumSum", net.random(37, 301), axis)
        yield net.recipe(f"scan-{name}", y, f"scan along={along}")

    for name, shape in {"short": (33, 29), "long": (2, 3001)}.items():
        net = Net()
        # Many values are equal, so the indices show whether the sort is stable.
        x = net("Round", net("Mul", net.random(*shape), 10.0))
        _, indices = net.several(2, "TopK", x, [shape[1] - 3])
        yield net.recipe(f"sort-{name}", indices, "sort")

    for reduction in ["none", "add"]:
        net = Net()
        # Indices repeat, so the result shows the order of the updates.
        indices = net.input("indices", net.data.random.integers(-50, 50, (120, 1)))
        y = net("ScatterND", net.random(50, 37), indices, net.random(120, 37), reduction=reduction)
        yield net.recipe(f"scatter-{reduction}", y, "scatter", tolerance=0)


def recipes() -> Iterator[Recipe]:
    for family in (elements, rows, gemms, convolutions, attention, sequential):
        yield from family()
