"""Each kernel's time against the least that this machine could take for it.

That least time is the longer of two: its multiply-adds at the measured peak, and its weights at the
measured bandwidth of memory. Weights count as coming from memory even if a small model's fit the
last cache, and other operands are left out. A Winograd kernel counts its own multiply-adds.
"""

import ctypes
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from . import report
from .models import Tensors
from .runtime import Context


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


@dataclass
class Kernel:
    name: str
    #: The anchor's operands, or else the result.
    description: str
    #: Of all its launches.
    multiply_adds: float = 0
    weight_bytes: float = 0
    launches: int = 0
    seconds: float = 0

    def least_seconds(self, limits: Limits) -> float:
        return max(self.multiply_adds / limits.multiply_adds, self.weight_bytes / limits.bytes)


def profile(module: Path, inputs: Tensors, runs: int, gauge: Gauge) -> tuple[list[Kernel], Limits]:
    """On one thread, by medians. The peak moves with the clock, so it is measured between runs."""
    kernels: dict[str, Kernel] = {}
    seconds, peaks = [], []
    with Context(module, threads=1, profile=True) as context:
        context.bind(inputs, {})
        for _ in range(runs):
            peaks.append(gauge.multiply_adds())
            context.run()
            seconds.append([(step.end_ns - step.start_ns) / 1e9 for step in context.steps()])
        for step, median in zip(context.steps(), np.median(seconds, 0), strict=True):
            name, operands = context.sites[step.site] if step.site >= 0 else ("copy", "")
            kernel = kernels.setdefault(name, Kernel(name, operands))
            kernel.multiply_adds += step.multiply_adds
            kernel.weight_bytes += step.weight_bytes
            kernel.launches += 1
            kernel.seconds += median
    return list(kernels.values()), Limits(float(np.median(peaks)), gauge.bytes)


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
        figures = [
            f"{kernel.seconds * 1e3:.3f}",
            f"{(kernel.seconds - kernel.least_seconds(limits)) * 1e3:.3f}",
            f"{kernel.multiply_adds / kernel.seconds / limits.multiply_adds:.0%}",
            f"{kernel.weight_bytes / kernel.seconds / 1e9:.1f}",
        ]
        rows.append(report.row([kernel.name, kernel.description, kernel.launches, *figures]))
    if least > total:
        rows.append("\nThe model beat these limits, so they are too low, and so are the losses.")
    return "\n".join(rows)
