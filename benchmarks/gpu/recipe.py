"""Describes a case before it is compiled, and writes its ONNX model from a seed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

from ..models import Tensors
from .case import Route

OPSET = 23
STATE = "present*=past*"


@dataclass(frozen=True)
class Recipe:
    #: Neighbours of one name are alternatives, and the first that has its `kernels` is packed.
    name: str
    model: onnx.ModelProto
    #: The inputs of each call.
    steps: Sequence[Tensors]
    #: Each names traits that one of its kernels must have together; see `pack.traits`.
    kernels: Sequence[str] = ()
    precision: str = "f32"
    #: If it is not given, it follows from the precision.
    tolerance: float | None = None
    #: Further options for `ingot compile`, which the CPU's reference gets too.
    options: Sequence[str] = ()
    route: Route = "host"
    #: The steps that must fail.
    faults: Sequence[int] = ()
    uses_toolkit: bool = True
    #: Whether a part must stay on the CPU. Otherwise none may.
    falls_back: bool = False
    peer: str = ""
    target: float = 0
    operations: int = 0


class Noise:
    """Normally distributed arrays that take almost no room in a compressed archive.

    Each row is a window, at a random offset, into one seeded pool. Different windows are
    uncorrelated, so a product sees random data, while a compressor sees only repeats of the pool.
    That holds for a compiled weight too, if its rows are what the compiler keeps together.
    """

    POOL = 1 << 15

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self._pool = self.random.standard_normal(self.POOL, np.float32)

    def __call__(self, shape: Sequence[int], deviation: float = 1) -> NDArray[np.float32]:
        # Each scale is another pool to the compressor, so there are only two in an octave.
        scale = np.float32(2 ** (round(2 * math.log2(deviation)) / 2))
        windows = sliding_window_view(
            np.resize(self._pool * scale, self.POOL + shape[-1]), shape[-1]
        )
        return np.asarray(windows[self.random.integers(self.POOL, size=shape[:-1])])

    def filter(self, shape: Sequence[int], deviation: float) -> NDArray[np.float32]:
        """A convolution's weight. Compiled, its channels are innermost."""
        outputs, channels, *window = shape
        rows = self((outputs, math.prod(window) * channels), deviation)
        return np.moveaxis(rows.reshape(outputs, *window, channels), -1, 1)


class Net:
    """An ONNX graph in the making, with inputs for one call. A value is its name."""

    def __init__(self) -> None:
        self.weights, self.data = Noise(1), Noise(2)
        self.feeds: Tensors = {}
        self._graph = onnx.GraphProto(name="case")

    def input(self, name: str, array: NDArray[Any], shape: Sequence[int | str] = ()) -> str:
        """`shape` names the extents that are dynamic."""
        self.feeds[name] = array
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        self._graph.input.append(helper.make_tensor_value_info(name, element, shape or array.shape))
        return name

    def random(self, *shape: int, dtype: DTypeLike = np.float32) -> str:
        return self.input(f"x{len(self.feeds)}", self.data(shape).astype(dtype))

    def constant(self, value: Any) -> str:
        """A Python float is f32."""
        array = np.asarray(value, np.float32 if type(value) is float else None)
        name = f"constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def several(self, count: int, operator: str, *operands: Any, **attributes: Any) -> list[str]:
        """An operand that is not a name becomes a constant."""
        inputs = [x if isinstance(x, str) else self.constant(x) for x in operands]
        results = [f"{operator}{len(self._graph.node)}_{index}" for index in range(count)]
        self._graph.node.append(helper.make_node(operator, inputs, results, **attributes))
        return results

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        return self.several(1, operator, *operands, **attributes)[0]

    def linear(self, x: str, inputs: int, outputs: int) -> str:
        product = self("MatMul", x, self.weights((outputs, inputs), inputs**-0.5).T)
        return self("Add", product, self.weights([outputs], 0.1))

    def conv(
        self, x: str, inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1
    ) -> str:
        shape = outputs, inputs // groups, size, size
        weight = self.weights.filter(shape, math.prod(shape[1:]) ** -0.5)
        geometry = {"strides": [stride] * 2, "pads": [size // 2] * 4, "group": groups}
        return self("Conv", x, weight, self.weights([outputs], 0.1), **geometry)

    def norm(self, x: str, width: int) -> str:
        gain, bias = 1 + self.weights([width], 0.1), self.weights([width], 0.1)
        return self("LayerNormalization", x, gain, bias)

    def model(self, **outputs: str) -> onnx.ModelProto:
        for name, value in outputs.items():
            self._graph.node.append(helper.make_node("Identity", [value], [name]))
            self._graph.output.append(helper.make_empty_tensor_value_info(name))
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model_gen_version(self._graph, opset_imports=opsets)

    def recipe(self, name: str, output: str, *kernels: str, **fields: Any) -> Recipe:
        """One call that gives one output."""
        return Recipe(name, self.model(y=output), [self.feeds], kernels, **fields)
