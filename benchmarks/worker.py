"""One engine in a process of its own, which runs only during its turn.

Every engine's idle threads spin while they wait for work. In one process they would take cores
from whichever engine is being timed, and forbidding them to spin would slow their own. So each
keeps its best settings, and is stopped by a signal between turns.
"""

import ctypes
import hashlib
import importlib
import multiprocessing
import os
import re
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Self

import numpy as np

from .engines import LOADERS
from .models import TOLERANCE, Tensors, relative_error

_PR_SET_PDEATHSIG = 1


class EngineError(Exception):
    """An engine crashed or gave a wrong result."""


@dataclass(frozen=True)
class Start:
    """What loading a model and calling it once cost, beyond importing the engine's package."""

    seconds: float
    added_bytes: int


def _resident_bytes(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", status)[0])


def _serve(
    pipe: Connection, engine: str, path: Path, threads: int, inputs: Tensors, expected: Tensors
) -> None:
    # A stopped process cannot notice that its parent is gone, so the kernel has to end it.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    outputs = {name: np.ones_like(array) for name, array in expected.items()}
    if engine != "ingot":
        importlib.import_module(engine)
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    resident, start = _resident_bytes("VmRSS"), time.perf_counter()
    call = LOADERS[engine](path, threads, inputs, outputs)
    call()
    pipe.send(Start(time.perf_counter() - start, _resident_bytes("VmHWM") - resident))
    while True:
        calls = pipe.recv()
        call()  # Wakes the threads, and wins the caches back from the engine before.
        for array in outputs.values():
            array.fill(np.nan)  # What is checked must come from the calls that are timed.
        seconds = []
        for _ in range(calls):
            start = time.perf_counter()
            results = call()
            seconds.append(time.perf_counter() - start)
        if isinstance(results, list):
            for array, result in zip(outputs.values(), results, strict=True):
                array[...] = np.asarray(result)
        pipe.send((seconds, outputs))


class Worker:
    """A loaded engine. Its results are checked on entry, and again after every turn."""

    def __init__(
        self,
        engine: str,
        path: Path,
        threads: int,
        inputs: Tensors,
        expected: Tensors,
        tolerance: float = TOLERANCE,
    ) -> None:
        self.engine = engine
        #: The largest relative error of any output so far.
        self.error = 0.0
        #: One for each different set of outputs so far.
        self.digests: set[bytes] = set()
        self._expected, self._tolerance = expected, tolerance
        self._description = f"{engine} on {path.stem} with {threads} thread(s)"
        processes = multiprocessing.get_context("spawn")
        self._pipe, far_end = processes.Pipe()
        self._process = processes.Process(
            target=_serve, args=(far_end, engine, path, threads, inputs, expected)
        )
        self._process.start()
        far_end.close()

    def __enter__(self) -> Self:
        try:
            with self._watching_process():
                self.start: Start = self._pipe.recv()
            self.take_turn(calls=1)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()

    def take_turn(self, calls: int) -> list[float]:
        """Makes one call to warm up and then `calls` more, and returns the seconds of each."""
        with self._watching_process():
            self._signal(signal.SIGCONT)
            self._pipe.send(calls)
            seconds, outputs = self._pipe.recv()
            self._signal(signal.SIGSTOP)
        self._check(outputs)
        return list(seconds)

    @contextmanager
    def _watching_process(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError):
            self._process.join()
            raise EngineError(
                f"{self._description} ended with status {self._process.exitcode}"
            ) from None

    def _signal(self, number: signal.Signals) -> None:
        assert self._process.pid is not None
        os.kill(self._process.pid, number)

    def _check(self, outputs: Tensors) -> None:
        self.digests.add(hashlib.sha256(b"".join(x.tobytes() for x in outputs.values())).digest())
        for name, expected in self._expected.items():
            error = relative_error(outputs[name], expected)
            if error > self._tolerance:
                raise EngineError(
                    f"{self._description}: '{name}' has a relative error of {error:.1e}, "
                    f"and at most {self._tolerance:.1e} is allowed"
                )
            self.error = max(self.error, error)
