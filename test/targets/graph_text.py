"""Writes graph text from NumPy values, so that each op carries its expected result."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Value:
    name: str
    array: np.ndarray
    #: May name dynamic extents.
    shape: tuple

    @property
    def element(self):
        kind = {"f": "f", "i": "si", "u": "ui"}[self.array.dtype.kind]
        return f"{kind}{8 * self.array.itemsize}"

    @property
    def type(self):
        return f"{self.element}[{', '.join(map(str, self.shape))}]"


def convolve(x, w, strides, dilations, pads, groups, fill=0):
    """The definition in two dimensions."""
    x = np.pad(x, [(0, 0), (0, 0), pads[0::2], pads[1::2]], constant_values=fill)
    span = (np.array(w.shape[2:]) - 1) * dilations + 1
    windows = np.lib.stride_tricks.sliding_window_view(x, span, (2, 3))
    windows = windows[:, :, :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]
    parts = zip(np.split(windows, groups, 1), np.split(w, groups), strict=True)
    return np.concatenate([np.einsum("ncyxij,ocij->noyx", *part) for part in parts], 1)


def wide(value):
    return value.array.astype(np.float64 if value.element[0] == "f" else np.int64)


class Text:
    """Floats are expected in f64, rounded to f32 after each op."""

    def __init__(self):
        self.arguments, self.lines, self.outputs, self.feeds = [], [], [], {}

    def input(self, array, shape=None):
        value = Value(f"%x{len(self.feeds)}", np.asarray(array), shape or np.shape(array))
        self.feeds[f"input{len(self.feeds)}"] = value.array
        self.arguments.append(f"{value.name}: !graph.tensor<{value.type}>")
        return value

    def constant(self, array):
        """A value stays as it is, and a plain float is an f32."""
        if isinstance(array, Value):
            return array
        array = np.asarray(array, np.float32 if isinstance(array, float) else None)
        value = Value(f"%v{len(self.lines)}", array, array.shape)
        tensor = "x".join([*map(str, array.shape), value.element])
        data = f'dense<"0x{array.tobytes().hex()}"> : tensor<{tensor}>'
        self.lines.append(f"{value.name} = graph.constant {{value = {data}}} : {value.type}")
        return value

    def op(self, name, operands, array, shape=None, **attributes):
        """Without a `shape`, each dynamic extent of the first operand stays on its axis."""
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        if shape is None:
            old = operands[0].shape if len(operands[0].shape) == array.ndim else array.shape
            shape = [o if isinstance(o, str) else n for o, n in zip(old, array.shape, strict=True)]
        value = Value(f"%v{len(self.lines)}", array, tuple(shape))
        names, types = ", ".join(v.name for v in operands), ", ".join(v.type for v in operands)
        fields = ", ".join(k if v is True else f"{k} = {v}" for k, v in attributes.items())
        self.lines.append(
            f"{value.name} = graph.{name} {names} {{{fields}}} : ({types}) -> {value.type}"
        )
        return value

    def binary(self, name, a, b):
        a, b = self.constant(a), self.constant(b)
        function = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}[name]
        return self.op(name, [a, b], function(a.array, b.array))

    def reshape(self, x, *shape):
        return self.op("reshape", [x], x.array.reshape(shape), shape)

    def transpose(self, x, *order):
        shape = [x.shape[axis] for axis in order]
        return self.op("transpose", [x], x.array.transpose(order), shape, order=list(order))

    def quantize(self, x, scale, zero, least=None, most=None):
        scale, zero = self.constant(scale), self.constant(zero)
        limits = np.iinfo(zero.array.dtype)
        least = limits.min if least is None else least
        most = limits.max if most is None else most
        with np.errstate(all="ignore"):
            steps = np.fmin(np.fmax(np.rint(x.array / scale.array) + wide(zero), least), most)
        array = steps.astype(zero.array.dtype)
        return self.op("quantize", [x, scale, zero], array, least=least, most=most)

    def dequantize(self, *operands):
        steps, scale, zero = operands = list(map(self.constant, operands))
        return self.op("dequantize", operands, (wide(steps) - wide(zero)) * wide(scale))

    def matmul(self, x, w):
        result = wide(x) @ wide(w)
        result = result if x.element == "f32" else result.astype(np.int32)
        return self.op("matmul", [x, w], result, (*x.shape[:-1], w.shape[-1]))

    def conv(self, x, w, stride=1, dilation=1, pads=(0, 0, 0, 0), groups=1, fill=0):
        window = {"strides": [stride] * 2, "dilations": [dilation] * 2, "pads": list(pads)}
        window |= {"groups": groups, "fill": fill}
        result = convolve(wide(x), wide(w), **window)
        result = result if x.element == "f32" else result.astype(np.int32)
        return self.op("conv", [x, w], result, **window)

    def output(self, value):
        self.outputs.append(value)

    def __str__(self):
        names = ", ".join(value.name for value in self.outputs)
        types = ", ".join(f"!graph.tensor<{value.type}>" for value in self.outputs)
        body = "\n".join([*self.lines, f"return {names} : {types}"])
        return f"func.func @main({', '.join(self.arguments)}) -> ({types}) {{\n{body}\n}}"
