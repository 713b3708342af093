"""Turns measurements into Markdown tables."""

import importlib.metadata
import os
import platform
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from . import compiler


@dataclass(frozen=True)
class Timing:
    """One engine's share of an interleaved run."""

    #: For each round, the seconds of each call.
    seconds: NDArray[np.float64]
    error: float


def _row(cells: Iterable[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def _heading(labels: Sequence[str], figures: Sequence[str]) -> str:
    return f"{_row([*labels, *figures])}\n|{'---|' * len(labels)}{'---:|' * len(figures)}"


def conditions(peers: Sequence[str], rounds: int, calls: int) -> str:
    name = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    cpu = name[1] if name else platform.machine()
    versions = [f"ingot {compiler.version()}"]
    versions += [f"{peer} {importlib.metadata.version(peer)}" for peer in peers]
    return (
        f"{cpu}, {len(os.sched_getaffinity(0))} logical cores; {', '.join(versions)}.\n"
        f"f32, batch 1, {rounds} interleaved rounds of {calls} calls. Spread is the interquartile\n"
        "range over the median. Error is relative L2 against ONNX Runtime. Ingot's speed is the\n"
        "median, with quartiles, of the peer's time over Ingot's in each round: above 1, Ingot is\n"
        "faster."
    )


def timing_heading() -> str:
    return _heading(
        ["Model", "Threads", "Engine"], ["Median ms", "Min ms", "Spread", "Error", "Ingot's speed"]
    )


def _speed(ingot: Timing, peer: Timing) -> str:
    # Times from the same round share the machine's state, which a ratio within it cancels.
    ratios = np.median(peer.seconds, axis=1) / np.median(ingot.seconds, axis=1)
    low, median, high = np.percentile(ratios, (25, 50, 75))
    return f"**{median:.2f}x** ({low:.2f} to {high:.2f})"


def timing_rows(model: str, threads: int, timings: dict[str, Timing]) -> str:
    rows = []
    for engine, timing in timings.items():
        least, low, median, high = np.percentile(timing.seconds * 1e3, (0, 25, 50, 75))
        figures = f"{median:.1f}", f"{least:.1f}", f"{(high - low) / median:.0%}"
        speed = "" if engine == "ingot" else _speed(timings["ingot"], timing)
        rows.append(_row([model, threads, engine, *figures, f"{timing.error:.1e}", speed]))
    return "\n".join(rows)


def compilation_heading() -> str:
    return _heading(
        ["Model"], ["Compile s", "Weights MB", "Module MB", "Peak RSS MB", "Peak over weights"]
    )


def compilation_row(model: str, compilation: compiler.Compilation, weight_bytes: int) -> str:
    sizes = weight_bytes, compilation.module_bytes, compilation.peak_bytes
    megabytes = (f"{size / 1e6:.0f}" for size in sizes)
    ratio = compilation.peak_bytes / weight_bytes
    return _row([model, f"{compilation.seconds:.1f}", *megabytes, f"{ratio:.1f}x"])
