"""Speed, start-up and memory beside the other engines, in f32."""

import argparse
import statistics
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from . import chart, report
from .compiler import compile_model
from .engines import prepare
from .models import Model, Tensors, run_reference
from .suite import SUITE
from .timing import interleave, watching_load
from .worker import EngineError, Start, Worker

#: For each model and number of threads, each peer's time over Ingot's.
Speeds = dict[tuple[str, int], dict[str, float]]


def _compare(model: Model, files: dict[str, Path], options: argparse.Namespace) -> Speeds:
    inputs = model.inputs()
    expected = run_reference(model.path(), inputs)
    speeds: Speeds = {}
    digests = set()
    for threads in options.threads:
        with watching_load(), ExitStack() as stack:
            workers = {
                engine: stack.enter_context(Worker(engine, file, threads, inputs, expected))
                for engine, file in files.items()
            }
            turns = interleave(list(workers.values()), options.rounds, options.calls)
        timings = dict(zip(files, turns, strict=True))
        print(report.timing_rows(model.name, threads, timings), flush=True)
        ours = timings.pop("ingot")
        speeds[model.name, threads] = {
            peer: float(np.median(report.ratios(timing.seconds, ours.seconds)))
            for peer, timing in timings.items()
        }
        digests |= workers["ingot"].digests
    if len(digests) > 1:
        raise EngineError(f"ingot on {model.name}: the outputs differ between runs or threads")
    return speeds


def _summarise(speeds: Speeds, threads: int) -> str:
    rows = [peers for (_, count), peers in speeds.items() if count == threads]
    columns = {peer: [row[peer] for row in rows] for peer in rows[0]}
    columns["the fastest"] = [min(row.values()) for row in rows]
    return "\n".join(
        report.row([threads, peer, f"{statistics.geometric_mean(own):.2f}x", f"{min(own):.2f}x"])
        for peer, own in columns.items()
    )


def measure_peers(options: argparse.Namespace, folder: Path) -> None:
    models = [SUITE[name] for name in options.models]
    compilations = [compile_model(m.path(), folder / f"{m.name}.ingot") for m in models]
    print(report.conditions(options.rounds, options.calls), end="\n\n")
    print(report.compilation_heading())
    for model, compilation in zip(models, compilations, strict=True):
        print(report.compilation_row(model.name, compilation, model.weight_bytes()))

    print(f"\n{report.timing_heading()}", flush=True)
    speeds: Speeds = {}
    for model, compilation in zip(models, compilations, strict=True):
        files = {"ingot": compilation.module} | {p: prepare(p, model) for p in options.peers}
        speeds |= _compare(model, files, options)
    if not options.peers:
        return
    print()
    print(report.heading(["Threads", "Against"], ["Geometric mean", "Least"]))
    print("\n".join(_summarise(speeds, threads) for threads in options.threads))
    if options.chart:
        fewest = min(options.threads)
        bars = {name: peers for (name, threads), peers in speeds.items() if threads == fewest}
        options.chart.write_text(chart.draw(bars, f"Ingot's speed on {fewest} thread(s), against"))


def _start(engine: str, file: Path, inputs: Tensors, expected: Tensors) -> Start:
    """Every engine finds its file in the page cache."""
    with file.open("rb") as stream:
        while stream.read(1 << 20):
            pass
    with Worker(engine, file, 1, inputs, expected) as worker:
        return worker.start


def measure_startup(options: argparse.Namespace, folder: Path) -> None:
    figures = ["Load and first call ms", "ONNX Runtime's", "Peak memory MB", "ONNX Runtime's"]
    print(report.heading(["Model"], figures))
    for model in map(SUITE.__getitem__, options.models):
        call = model.inputs(), run_reference(model.path(), model.inputs())
        module = compile_model(model.path(), folder / f"{model.name}.ingot").module
        with watching_load():
            rounds = [
                (_start("ingot", module, *call), _start("onnxruntime", model.path(), *call))
                for _ in range(options.compiles)
            ]
        times = np.median([[start.seconds * 1e3 for start in pair] for pair in rounds], 0)
        sizes = np.median([[start.added_bytes / 1e6 for start in pair] for pair in rounds], 0)
        print(report.row([model.name, *(f"{x:.0f}" for x in (*times, *sizes))]), flush=True)
