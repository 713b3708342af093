"""Exports many small computations as the outputs of one module, and checks them against PyTorch.

A case is a function whose parameters name its inputs, as in `lambda x, i: x[i]`.
"""

import copy
import inspect
import linecache

import torch
from torch.utils._pytree import tree_leaves

from test.harness import Module

NAN, INF = float("nan"), float("inf")


def normal(*shape, dtype=torch.float32):
    """The same values for the same shape."""
    generator = torch.Generator().manual_seed(hash(shape) % 2**32)
    return torch.randn(shape, generator=generator).to(dtype)


def parameters(case):
    signature = inspect.signature(case).parameters
    return [name for name, parameter in signature.items() if parameter.default is parameter.empty]


def describe(case):
    code = case.__code__
    line = linecache.getline(code.co_filename, code.co_firstlineno).strip()
    return f"line {code.co_firstlineno}: {line} {case.__defaults__ or ''}"


class Cases(torch.nn.Module):
    def __init__(self, cases, names):
        super().__init__()
        self.cases, self.names = cases, names

    def each(self, inputs):
        named = dict(zip(self.names, inputs, strict=True))
        for case in self.cases:
            for result in tree_leaves(case(*map(named.get, parameters(case)))):
                yield case, result

    def forward(self, inputs):
        return [result for _, result in self.each(inputs)]


class Exported:
    """`dynamic` gives, by input, the axes whose sizes may change."""

    def __init__(self, cases, inputs, dynamic=None):
        names = sorted({name for case in cases for name in parameters(case)})
        self.model = Cases(cases, names)
        axes = [(dynamic or {}).get(name, ()) for name in names]
        self.program = torch.export.export(
            self.model,
            ([inputs[name] for name in names],),
            dynamic_shapes=([dict.fromkeys(own, torch.export.Dim.DYNAMIC) for own in axes],),
        )

    def decomposed(self):
        other = copy.copy(self)
        other.program = self.program.run_decompositions()
        return other

    def operators(self):
        return {str(node.target) for node in self.program.graph.nodes}

    def save(self, folder):
        torch.export.save(self.program, folder / "model.pt2")
        return folder / "model.pt2"

    def compile(self, folder):
        return Module(self.save(folder), folder)

    def feeds(self, inputs):
        return {f"inputs.{i}": inputs[name].numpy() for i, name in enumerate(self.model.names)}

    def check(self, module, inputs):
        expected = self.model.each([inputs[name] for name in self.model.names])
        faults = []
        for (case, right), actual in zip(
            expected, module.run(self.feeds(inputs)).values(), strict=True
        ):
            tolerance = {torch.float16: 2e-3, torch.float32: 2e-5, torch.float64: 1e-12}
            close = tolerance.get(right.dtype, 0)
            try:
                torch.testing.assert_close(
                    torch.from_numpy(actual), right, rtol=close, atol=close, equal_nan=True
                )
            except AssertionError as error:
                faults.append(f"{describe(case)}\n{error}")
        assert not faults, "\n\n".join(faults)
