"""Turns measurements into Markdown tables."""

import importlib.metadata
import os
import platform
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import compiler


@dataclass(frozen=True)
class Timing:
    """One engine's share of an interleaved run."""

    #: For each round, the seconds of each call.
    seconds: NDArray[np.float64]
    error: float


def row(cells: Iterable[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def heading(labels: Sequence[str], figures: Sequence[str]) -> str:
    return f"{row([*labels, *figures])}\n|{'---|' * len(labels)}{'---:|' * len(figures)}"


def machine(peers: Sequence[str]) -> str:
    name = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    cpu = name[1] if name else platform.machine()
    versions = [f"ingot {compiler.version()}"]
    versions += [f"{peer} {importlib.metadata.version(peer)}" for peer in peers]
    return f"{cpu}, {len(os.sched_getaffinity(0))} logical cores; {', '.join(versions)}."


def conditions(rounds: int, calls: int) -> str:
    return (
        f"f32, {rounds} interleaved rounds of {calls} calls. Spread is the interquartile\n"
        "range over the median. Error is relative L2 against ONNX Runtime. Ingot's speed is the\n"
        "median, with quartiles, of the peer's time over Ingot's in each round: above 1, Ingot is\n"
        "faster."
    )


def timing_heading() -> str:
    return heading(
        ["Model", "Threads", "Engine"], ["Median ms", "Min ms", "Spread", "Error", "Ingot's speed"]
    )


def ratios(above: ArrayLike, below: ArrayLike) -> NDArray[np.float64]:
    """Times from the same round share the machine's state, which a ratio within it cancels."""
    return np.asarray(np.median(np.asarray(above), axis=1) / np.median(np.asarray(below), axis=1))


def ratio(above: ArrayLike, below: ArrayLike) -> str:
    low, median, high = np.percentile(ratios(above, below), (25, 50, 75))
    return f"**{median:.2f}x** ({low:.2f} to {high:.2f})"


def timing_rows(model: str, threads: int, timings: dict[str, Timing]) -> str:
    rows = []
    for engine, timing in timings.items():
        least, low, median, high = np.percentile(timing.seconds * 1e3, (0, 25, 50, 75))
        figures = f"{median:.2f}", f"{least:.2f}", f"{(high - low) / median:.0%}"
        speed = "" if engine == "ingot" else ratio(timing.seconds, timings["ingot"].seconds)
        rows.append(row([model, threads, engine, *figures, f"{timing.error:.1e}", speed]))
    return "\n".join(rows)


def int8_conditions(bits: int) -> str:
    return (
        f"QDQ files from ONNX Runtime's quantizer, with {bits}-bit weights, at batch 1. Errors\n"
        "are relative L2 against f32, for Ingot and then ONNX Runtime.\n"
        "Size is over the f32 weights'."
    )


def int8_heading() -> str:
    times = ["Ingot ms", "ONNX Runtime ms", "Ingot f32 ms"]
    speeds = ["Against ONNX Runtime", "Against f32"]
    return heading(["Model", "Threads"], [*times, *speeds, "Errors", "Size"])


def int8_row(
    model: str, threads: int, ours: Timing, peer: Timing, f32: Timing, share: float
) -> str:
    medians = (f"{np.median(timing.seconds) * 1e3:.2f}" for timing in (ours, peer, f32))
    speeds = (ratio(timing.seconds, ours.seconds) for timing in (peer, f32))
    errors = f"{ours.error:.3f}, {peer.error:.3f}"
    return row([model, threads, *medians, *speeds, errors, f"{share:.1%}"])


def compilation_heading() -> str:
    return heading(
        ["Model"], ["Compile s", "Weights MB", "Module MB", "Peak RSS MB", "Peak over weights"]
    )


def compilation_row(model: str, compilation: compiler.Compilation, weight_bytes: int) -> str:
    sizes = weight_bytes, compilation.module_bytes, compilation.peak_bytes
    megabytes = (f"{size / 1e6:.0f}" for size in sizes)
    peak = compilation.peak_bytes / weight_bytes
    return row([model, f"{compilation.seconds:.1f}", *megabytes, f"{peak:.1f}x"])


def pair_heading(first: str, second: str) -> str:
    return heading(["Model", "Threads"], [f"{first} ms", f"{second} ms", f"{second} over {first}"])


def pair_row(model: str, threads: int, first: Timing, second: Timing) -> str:
    medians = (f"{np.median(timing.seconds) * 1e3:.1f}" for timing in (first, second))
    return row([model, threads, *medians, ratio(second.seconds, first.seconds)])


def scaling_table(compilations: dict[int, list[compiler.Compilation]]) -> str:
    """For each number of nodes, in rising order, one compilation from each round."""
    seconds = {n: np.array([[run.seconds] for run in runs]) for n, runs in compilations.items()}
    least = min(compilations)
    rows = [heading(["Nodes"], ["Compile s", "Peak RSS MB", f"Time over that of {least:,} nodes"])]
    for nodes, runs in compilations.items():
        growth = "" if nodes == least else ratio(seconds[nodes], seconds[least])
        peak = max(run.peak_bytes for run in runs) / 1e6
        rows.append(row([f"{nodes:,}", f"{np.median(seconds[nodes]):.2f}", f"{peak:.0f}", growth]))
    return "\n".join(rows)
