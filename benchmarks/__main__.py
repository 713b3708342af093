"""Exports the models, checks every engine's outputs, and times the engines in turn.

Prints Markdown. For a quick reading: --models resnet18 --peers onnxruntime --threads 1 --rounds 10
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from . import report
from .compiler import compile_model
from .engines import PEERS
from .models import MODELS, run_reference
from .worker import EngineError, Worker

#: The cores that other work may take before it distorts even the ratios: an engine whose threads
#: wait for each other loses far more than its share.
QUIET_LOAD = 0.2


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--models", nargs="+", choices=MODELS, default=list(MODELS), help="models to time")
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="engines to compare with")
    add("--threads", nargs="+", type=positive, default=[1, 2], help="thread counts")
    add("--rounds", type=positive, default=30, help="turns that each engine takes")
    add("--calls", type=positive, default=3, help="timed calls in a turn")
    return parser.parse_args()


def interleave(workers: Sequence[Worker], rounds: int, calls: int) -> dict[str, report.Timing]:
    """Many short turns spread a noisy machine's slow spells evenly over the engines."""
    seconds: dict[Worker, list[list[float]]] = {worker: [] for worker in workers}
    shuffler = random.Random(0)
    for _ in range(rounds):
        # In a fixed order, an engine would always inherit the same one's clocks and caches.
        for worker in shuffler.sample(workers, len(workers)):
            seconds[worker].append(worker.take_turn(calls))
    return {
        worker.engine: report.Timing(np.array(seconds[worker]), worker.error) for worker in workers
    }


def foreign_cpu_seconds() -> float:
    """A clock that runs while other programs, or other virtual machines, use this machine."""
    ticks = Path("/proc/stat").read_text().split()[1:9]
    user, nice, system, _idle, _waiting, _irq, _soft_irq, stolen = map(int, ticks)
    ours = os.times()
    own = ours.user + ours.system + ours.children_user + ours.children_system
    return (user + nice + system + stolen) / os.sysconf("SC_CLK_TCK") - own


def time_model(name: str, module: Path, options: argparse.Namespace) -> None:
    source, inputs = MODELS[name].path(), MODELS[name].inputs()
    expected = run_reference(source, inputs)
    files = {"ingot": module} | dict.fromkeys(options.peers, source)
    for threads in options.threads:
        start, foreign_start = time.monotonic(), foreign_cpu_seconds()
        with ExitStack() as stack:
            workers = [
                stack.enter_context(Worker(engine, file, threads, inputs, expected))
                for engine, file in files.items()
            ]
            timings = interleave(workers, options.rounds, options.calls)
        print(report.timing_rows(name, threads, timings), flush=True)
        load = (foreign_cpu_seconds() - foreign_start) / (time.monotonic() - start)
        if load > QUIET_LOAD:
            print(f"warning: other work took {load:.1f} cores during those rows", file=sys.stderr)


def benchmark(options: argparse.Namespace, folder: Path) -> None:
    compilations = {
        name: compile_model(MODELS[name].path(), folder / f"{name}.ingot")
        for name in options.models
    }
    print(report.conditions(options.peers, options.rounds, options.calls), end="\n\n")
    print(report.compilation_heading())
    for name, compilation in compilations.items():
        print(report.compilation_row(name, compilation, MODELS[name].weight_bytes()))
    print(f"\n{report.timing_heading()}", flush=True)
    for name, compilation in compilations.items():
        time_model(name, compilation.module, options)


if __name__ == "__main__":
    try:
        with tempfile.TemporaryDirectory(prefix="ingot-bench-") as scratch:
            benchmark(parse_options(), Path(scratch))
    except (EngineError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
