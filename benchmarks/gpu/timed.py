"""The cases that are timed: GEMMs, and exported models with weights from a seed."""

import math
from collections.abc import Iterator

import numpy as np
import onnx
from onnx import numpy_helper

from ..models import CACHE, Tensors
from .recipe import Net, Noise, Recipe

#: Rows, columns and depth, with the share of cuBLAS's speed that is the target, if one is.
GEMMS = {
    (4096, 4096, 4096): 0.6,
    (2048, 2048, 2048): 0,
    (1024, 1024, 1024): 0,
    (128, 3072, 768): 0,
    (128, 768, 3072): 0,
    (1, 4096, 4096): 0,
}
MODELS = ["resnet50", "bert", "mobilenetv3", "minilm", "gpt2"]
TOKENS = 128
#: A smaller constant keeps its values, since it may be a shape, a mask or a norm's gain.
_SMALLEST_WEIGHT = 1024
#: A matrix keeps its magnitude, which the next norm undoes anyway. A filter has its norm folded in,
#: for other statistics. With much less than this a network forgets its input, and with much more
#: it amplifies rounding errors.
_FILTER_GAIN = 1.25


def gemms() -> Iterator[Recipe]:
    """Both operands are inputs with the depth innermost, which is cuBLAS's best layout too."""
    for (rows, columns, depth), target in GEMMS.items():
        net = Net()
        a = net.input("a", net.data((rows, depth)).astype(np.float16))
        b = net.input("b", net.weights((columns, depth), depth**-0.5).astype(np.float16))
        yield net.recipe(
            f"gemm-{rows}x{columns}x{depth}",
            net("MatMul", a, net("Transpose", b)),
            "gemm f16",
            tolerance=2e-3,
            route="device",
            peer="matmul",
            target=target,
            operations=2 * rows * columns * depth,
        )


def reseed(graph: onnx.GraphProto) -> None:
    """Replaces filters, matrices and embedding tables with noise."""
    noise = Noise(1)
    depth_first = {
        node.input[1]
        for node in graph.node
        if node.op_type in ("MatMul", "Gemm")
        and not any(attribute.name == "transB" and attribute.i for attribute in node.attribute)
    }
    for weight in graph.initializer:
        shape = list(weight.dims)
        is_large = len(shape) > 1 and math.prod(shape[1:]) < math.prod(shape) > _SMALLEST_WEIGHT
        if not is_large or weight.data_type != onnx.TensorProto.FLOAT:
            continue
        deviation = float(numpy_helper.to_array(weight).std())
        if len(shape) > 2:
            values = noise.filter(shape, _FILTER_GAIN / math.sqrt(math.prod(shape[1:])))
        elif weight.name in depth_first:
            values = noise(shape[::-1], deviation).T
        else:
            values = noise(shape, deviation)
        weight.CopyFrom(numpy_helper.from_array(values, weight.name))


def _inputs(graph: onnx.GraphProto, seed: int) -> Tensors:
    """One image, or one sequence with no padding and an empty cache."""
    data = Noise(seed)
    arrays: Tensors = {
        "image": data((1, 3, 224, 224), 0.5) + data((1, 3, 1, 1)),
        "input_ids": data.random.integers(1000, 30000, (1, TOKENS)),
        "attention_mask": np.ones((1, TOKENS), np.int64),
        "token_type_ids": np.zeros((1, TOKENS), np.int64),
        "position_ids": np.arange(TOKENS)[None],
    }
    for value in graph.input:
        if value.name not in arrays:
            _, heads, _, size = (extent.dim_value for extent in value.type.tensor_type.shape.dim)
            arrays[value.name] = np.zeros((1, heads, 0, size), np.float32)
    return {value.name: arrays[value.name] for value in graph.input}


def models() -> Iterator[Recipe]:
    for name in MODELS:
        model = onnx.load(CACHE / f"{name}.onnx")
        reseed(model.graph)
        # The peer too gives only the first output.
        del model.graph.output[1:]
        steps = [_inputs(model.graph, seed) for seed in (2, 3)]
        shapes = [f"--shape={key}={'x'.join(map(str, x.shape))}" for key, x in steps[0].items()]
        yield Recipe(
            name,
            model,
            steps,
            precision="f16",
            tolerance=5e-3,
            options=shapes,
            route="device",
            peer=name,
            target=1,
        )
