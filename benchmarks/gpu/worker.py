"""Checks or times one case, in a process of its own, since a CUDA error lasts as long as that.

The result is written after every stage, so that a crash or a timeout loses only the last one.
"""

import argparse
import faulthandler
import random
import subprocess
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ..models import ROOT, Tensors
from ..runtime import Context
from .case import Case, MismatchError, read_arrays
from .device import Device
from .result import Result

#: A race may spoil only some of a GPU's runs, and the later ones replay a CUDA graph. The simulator
#: finds a race in the first.
PASSES = 8
ROUNDS, CALLS, WARM_UP, PROFILED_CALLS = 20, 20, 5, 10

Call = Callable[[], object]


class Runner:
    """Makes a case's calls by its route."""

    def __init__(self, case: Case, simulate: bool) -> None:
        self.case, self.simulate = case, simulate
        self.context = Context(case.module, threads=1, simulate=simulate)
        self._device = Device(simulate) if case.route == "device" else None
        self._addresses: dict[str, int] = {}

    def call(self, step: int, run: Call | None = None) -> Tensors:
        """`run` takes the place of one run of the context."""
        if self.case.route == "command":
            return self._call_command(step)
        run = run or self.context.run
        if self._device:
            return self._call_on_device(self._device, step, run)
        self.context.bind(self.case.inputs(step), {})
        run()
        return {name: self.context.result(name) for name in self.case.steps[step].outputs}

    def _call_on_device(self, device: Device, step: int, run: Call) -> Tensors:
        """Every step has the same shapes, and so the same memory."""
        inputs = self.case.inputs(step)
        # An element that the run does not write stays NaN.
        outputs = {
            name: np.full(shape, np.nan, dtype)
            for name, (dtype, shape) in self.case.steps[step].outputs.items()
        }
        for name, array in (inputs | outputs).items():
            if name not in self._addresses:
                self._addresses[name] = device.allocate(array.nbytes)
            device.write(self._addresses[name], array)
        self.context.bind_device(inputs, outputs, self._addresses)
        run()
        return {name: device.read(self._addresses[name], y) for name, y in outputs.items()}

    def _call_command(self, step: int) -> Tensors:
        with tempfile.TemporaryDirectory(prefix="ingot-run-") as scratch:
            output = Path(scratch, "outputs.npz")
            command: list[str | Path] = [ROOT / "build/bin/ingot-run", "run", self.case.module]
            command += ["--inputs", self.case.input_file(step), "--output", output]
            command += ["--simulate"] * self.simulate
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode != 0:
                raise RuntimeError(f"ingot-run ended with status {done.returncode}: {done.stderr}")
            return read_arrays(output)

    def check_step(self, step: int, run: Call | None = None) -> float:
        fault = self.case.steps[step].fault
        try:
            outputs = self.call(step, run)
        except RuntimeError as error:
            if str(error) == fault:
                return 0
            raise
        if fault:
            raise MismatchError(f"the run succeeds, but must fail with '{fault}'")
        return self.case.compare(step, outputs)


def check(runner: Runner, result: Result) -> None:
    errors = []
    for turn in range(1 if runner.simulate or runner.case.route == "command" else PASSES):
        runner.context.reset()
        for step in range(len(runner.case.steps)):
            try:
                errors.append(runner.check_step(step))
            except (MismatchError, RuntimeError) as error:
                result.notes.append(f"pass {turn}, step {step}: {error}")
                return
    result.status, result.error = "passed", max(errors)


def interleave(engines: dict[str, Call]) -> dict[str, list[list[float]]]:
    """Each call returns only when the GPU has finished it."""
    seconds: dict[str, list[list[float]]] = {name: [] for name in engines}
    shuffler = random.Random(0)
    for _ in range(ROUNDS):
        for name in shuffler.sample(list(engines), len(engines)):
            call, times = engines[name], []
            for _ in range(WARM_UP + CALLS):
                start = time.perf_counter()
                call()
                times.append(time.perf_counter() - start)
            seconds[name].append(times[WARM_UP:])
    return seconds


class Stages:
    """Saves a result as it grows. A stage that fails leaves a note, and the next one goes on."""

    def __init__(self, result: Result, path: Path) -> None:
        self.result, self.path = result, path

    @contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        print(f"{time.strftime('%X')} {name}", flush=True)
        try:
            yield
        except Exception as error:
            traceback.print_exc()
            self.result.notes.append(f"{name}: {error}")
        self.result.write(self.path)


def measure(runner: Runner, stage: Stages, patience: int) -> None:
    """Each engine that joins is timed again with all the earlier ones."""
    case, result = runner.case, stage.result
    engines: dict[str, Call] = {"ingot": runner.context.run}

    def time_engines() -> None:
        result.seconds = interleave(engines)

    def time_and_check() -> None:
        """What is checked comes from the calls that are timed."""
        try:
            runner.check_step(0, time_engines)
        except (MismatchError, RuntimeError) as error:
            if result.status == "passed":
                result.status = "FAILED"
                result.notes.append(f"while timed: {error}")

    with stage("timing"):
        time_and_check()
    with stage("PyTorch"):
        from . import peers

        # Beside the simulator, which only tests of this code time, the peers take the CPU.
        device = "cpu" if runner.simulate else "cuda"
        for name, prepare in peers.engines(case, device, patience, result.notes):
            with stage(name):
                engines[name] = prepare()
                time_and_check()
        # This comes last, because a profiler that was once attached slows every launch.
        for name, call in engines.items():
            with stage(f"profiling {name}"):
                result.kernels[name] = peers.profile(call, PROFILED_CALLS)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu.worker", description=__doc__)
    parser.add_argument("result", type=Path, help="the case's result so far")
    parser.add_argument("--simulate", action="store_true")
    parser.add_argument("--time", type=int, metavar="PATIENCE", help="time it, and do not check")
    options = parser.parse_args()
    faulthandler.enable()

    stage = Stages(Result.read(options.result), options.result)
    with stage("running"):
        runner = Runner(Case.read(stage.result.name), options.simulate)
        with runner.context:
            if options.time:
                measure(runner, stage, options.time)
            else:
                check(runner, stage.result)


if __name__ == "__main__":
    main()
