"""How long a standalone executable takes from the start of its process to its first result."""

import argparse
import json
import subprocess
import time
from pathlib import Path

import numpy as np

from . import report
from .compiler import compile_model
from .models import TOLERANCE, relative_error, run_reference
from .suite import SUITE
from .timing import watching_load
from .worker import EngineError


def _milliseconds(*command: str | Path) -> float:
    """Until the process has written its result and ended."""
    start = time.perf_counter()
    subprocess.run(command, check=True)
    return (time.perf_counter() - start) * 1e3


def measure_launch(options: argparse.Namespace, folder: Path) -> None:
    figures = ["One call ms", "Whole process ms", "Beyond the call", "With --trust-weights"]
    print(report.heading(["Model", "Threads"], figures), flush=True)
    given, taken = folder / "inputs.npz", folder / "outputs.npz"
    for name in options.models:
        model = SUITE[name]
        program = compile_model(model.path(), folder / name, "--emit", "exe").module
        np.savez(given, allow_pickle=False, **model.inputs())
        expected = run_reference(model.path(), model.inputs())
        for threads in options.threads:
            flags = ["--inputs", str(given), "--threads", str(threads)]
            rounds = []
            with watching_load():
                for _ in range(options.rounds):
                    bench = [str(program), "bench", *flags, "--runs", str(options.calls), "--json"]
                    call = json.loads(subprocess.check_output(bench))["median_ms"]
                    trusting = _milliseconds(program, *flags, "-o", taken, "--trust-weights")
                    whole = _milliseconds(program, *flags, "-o", taken)
                    rounds.append((call, whole, whole - call, trusting - call))
            with np.load(taken) as outputs:
                if max(relative_error(outputs[k], expected[k]) for k in expected) > TOLERANCE:
                    raise EngineError(f"the executable of {name} gives a wrong result")
            medians = [f"{each:.1f}" for each in np.median(rounds, axis=0)]
            print(report.row([name, threads, *medians]), flush=True)
