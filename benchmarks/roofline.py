"""Each kernel's time against the least that this machine could take for it.

That least time is the longer of two: its multiply-adds at the measured peak, and its weights at the
measured bandwidth of memory. Weights count as coming from memory even if a small model's fit the
last cache, and other operands are left out. A Winograd kernel counts its own multiply-adds.
"""

import ctypes
import math
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from . import report
from .compiler import INGOT
from .models import Tensors
from .runtime import Context

_TYPE = re.compile(r"[a-z]+(\d+)\[([\d, ]*)\]")
_KERNEL = re.compile(r"^\s*plan\.kernel @(\w+)(.*?)graph\.yield", re.MULTILINE | re.DOTALL)
_ANCHOR = re.compile(r"graph\.(matmul|conv|winograd|attention) .*")


@dataclass(frozen=True)
class Limits:
    """Of one core, in a second."""

    multiply_adds: float
    bytes: float


class Gauge:
    """Measures the limits with the loops of limits.c."""

    def __init__(self, folder: Path) -> None:
        source, path = Path(__file__).with_name("limits.c"), folder / "limits.so"
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
        subprocess.run(["clang-22", *flags, source, "-o", path], check=True)
        library = ctypes.CDLL(str(path))
        library.multiply_adds_per_second.restype = ctypes.c_double
        library.bytes_per_second.restype = ctypes.c_double
        self.multiply_adds = library.multiply_adds_per_second
        self.bytes: float = max(library.bytes_per_second() for _ in range(5))


def _shapes(text: str) -> list[list[int]]:
    return [[int(n) for n in re.findall(r"\d+", extents)] for _, extents in _TYPE.findall(text)]


def _bytes(text: str) -> int:
    return math.prod(_shapes(text)[0]) * int(_TYPE.findall(text)[0][0]) // 8


def _multiply_adds(anchor: str, shapes: list[list[int]]) -> int:
    first, second, result = shapes[0], shapes[min(1, len(shapes) - 1)], shapes[-1]
    if anchor == "attention":
        return math.prod(result[:-1]) * second[-2] * (first[-1] + result[-1])
    if anchor == "winograd":
        patches = result[0] * math.prod(-(-extent // (second[0] - 2)) for extent in result[1:3])
        return patches * math.prod(second)
    return math.prod(result) * (first[-1] if anchor == "matmul" else math.prod(second[:-1]))


@dataclass
class Kernel:
    name: str
    #: The anchor's operands, or else the result.
    description: str
    multiply_adds: int = 0
    weight_bytes: int = 0
    launches: int = 0
    seconds: float = 0

    def least_seconds(self, limits: Limits) -> float:
        each = max(self.multiply_adds / limits.multiply_adds, self.weight_bytes / limits.bytes)
        return each * self.launches


def read_kernels(plan: str) -> Iterator[Kernel]:
    """`plan` is the text of `--emit plan` for a model with static shapes."""
    weights = {name: _bytes(rest) for name, rest in re.findall(r"(%\w+) = plan\.weight(.*)", plan)}
    for name, text in _KERNEL.findall(plan):
        anchor = _ANCHOR.search(text)
        if not anchor:
            yield Kernel(name, "x".join(map(str, _shapes(text)[-1])))
            continue
        shapes = _shapes(anchor[0])
        launch = re.findall(rf"plan\.launch @{name}\b(.*)", plan)[0]
        yield Kernel(
            name,
            " by ".join("x".join(map(str, shape)) for shape in shapes[:2]),
            _multiply_adds(anchor[1], shapes),
            sum(weights.get(operand, 0) for operand in re.findall(r"%\w+", launch)),
        )


def profile(
    source: Path, module: Path, inputs: Tensors, runs: int, gauge: Gauge
) -> tuple[list[Kernel], Limits]:
    """On one thread, by medians. The peak moves with the clock, so it is measured between runs."""
    command: list[str | Path] = [INGOT, "compile", source, "--emit", "plan", "-o", "-"]
    kernels = list(read_kernels(subprocess.check_output(command, text=True)))
    seconds, peaks = [], []
    with Context(module, threads=1, profile=True) as context:
        context.bind(inputs, {})
        for _ in range(runs):
            peaks.append(gauge.multiply_adds())
            context.run()
            seconds.append([time for _, time in context.launches()])
        for (number, _), median in zip(context.launches(), np.median(seconds, 0), strict=True):
            kernels[number].launches += 1
            kernels[number].seconds += median
    return kernels, Limits(float(np.median(peaks)), gauge.bytes)


def table(model: str, kernels: list[Kernel], limits: Limits, most: int) -> str:
    """The kernels that lose the most time come first."""
    total = sum(kernel.seconds for kernel in kernels)
    least = sum(kernel.least_seconds(limits) for kernel in kernels)
    rows = [
        f"{model}: {total * 1e3:.2f} ms, {least / total:.0%} of the roofline at "
        f"{2 * limits.multiply_adds / 1e9:.0f} GFLOP/s and {limits.bytes / 1e9:.0f} GB/s.\n",
        report.heading(["Kernel", "Operands"], ["Launches", "ms", "Lost ms", "Of peak", "GB/s"]),
    ]
    for kernel in sorted(kernels, key=lambda k: k.least_seconds(limits) - k.seconds)[:most]:
        rate = kernel.launches / kernel.seconds
        figures = [
            f"{kernel.seconds * 1e3:.3f}",
            f"{(kernel.seconds - kernel.least_seconds(limits)) * 1e3:.3f}",
            f"{kernel.multiply_adds * rate / limits.multiply_adds:.0%}",
            f"{kernel.weight_bytes * rate / 1e9:.1f}",
        ]
        rows.append(report.row([kernel.name, kernel.description, kernel.launches, *figures]))
    if least > total:
        rows.append("\nThe model beat these limits, so they are too low, and so are the losses.")
    return "\n".join(rows)
