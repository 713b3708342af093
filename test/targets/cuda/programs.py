"""Writes graph text of several independent ops, and looks at what the GPU makes of it."""

import re
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np

from test.harness import CUDA, Module, call, write_model


class Program:
    """Each op takes f32 inputs, which are cast to its type, and gives an f64 output."""

    def __init__(self):
        self.arguments, self.lines, self.results, self.feeds = [], [], [], {}

    def add(self, text, operands, element, shape):
        """An operand is a name and a type. Gives such a pair."""
        name, kind = f"%v{len(self.lines)}", f"{element}{spelled(shape)}"
        opcode, _, attributes = text.partition(" ")
        names, kinds = (", ".join(part) for part in zip(*operands, strict=True))
        self.lines.append(f"{name} = graph.{opcode} {names} {attributes} : ({kinds}) -> {kind}")
        return name, kind

    def input(self, array, element, shape=None):
        """`shape` may name dynamic extents."""
        shape, number = shape or array.shape, len(self.feeds)
        self.feeds[f"input{number}"] = array.astype(np.float32, copy=False)
        self.arguments.append(f"%x{number}: !graph.tensor<f32{spelled(shape)}>")
        return self.add("cast", [(f"%x{number}", f"f32{spelled(shape)}")], element, shape)

    def output(self, text, operands, element, shape):
        value = self.add(text, operands, element, shape)
        self.results.append(self.add("cast", [value], "f64", shape))

    def text(self):
        names = ", ".join(name for name, _ in self.results)
        kinds = ", ".join(f"!graph.tensor<{kind}>" for _, kind in self.results)
        body = "\n".join([*self.lines, f"return {names} : {kinds}"])
        return f"func.func @main({', '.join(self.arguments)}) -> ({kinds}) {{\n{body}\n}}"

    def run(self, folder, *options):
        return list(Module(self.text(), folder, *CUDA, *options).run(self.feeds).values())

    def schedules(self, generator, *options):
        """Those of the kernels that use `generator`, in order."""
        with tempfile.TemporaryDirectory() as folder:
            source = write_model(self.text(), Path(folder))
            plan = call("ingot", "compile", source, *CUDA, *options, "--emit", "plan", "-o", "-")
        lines = (line for line in plan.stdout.splitlines() if f'"{generator}"' in line)
        return [{k: int(v) for k, v in re.findall(r"(\w+) = (\d+)", line)} for line in lines]


def spelled(shape):
    return f"[{', '.join(map(str, shape))}]"


def small_integers(*shape, low=-2, high=3):
    """Their products and sums are exact in f32, in any order."""
    return np.random.default_rng(shape).integers(low, high, shape).astype(np.float64)


def rounded(x, element):
    types = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32}
    return x.astype(types[element]).astype(np.float64) if element in types else x
