"""Lets engines take turns, and notices when something else uses the machine."""

import os
import random
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from . import report
from .worker import Worker

#: The cores that other work may take before it distorts even the ratios: an engine whose threads
#: wait for each other loses far more than its share.
QUIET_LOAD = 0.2


def interleave(workers: Sequence[Worker], rounds: int, calls: int) -> list[report.Timing]:
    """Many short turns spread a noisy machine's slow spells evenly over the engines."""
    seconds: dict[Worker, list[list[float]]] = {worker: [] for worker in workers}
    shuffler = random.Random(0)
    for _ in range(rounds):
        # In a fixed order, an engine would always inherit the same one's clocks and caches.
        for worker in shuffler.sample(workers, len(workers)):
            seconds[worker].append(worker.take_turn(calls))
    return [report.Timing(np.array(seconds[worker]), worker.error) for worker in workers]


def foreign_cpu_seconds() -> float:
    """A clock that runs while other programs, or other virtual machines, use this machine."""
    ticks = Path("/proc/stat").read_text().split()[1:9]
    user, nice, system, _idle, _waiting, _irq, _soft_irq, stolen = map(int, ticks)
    ours = os.times()
    own = ours.user + ours.system + ours.children_user + ours.children_system
    return (user + nice + system + stolen) / os.sysconf("SC_CLK_TCK") - own


@contextmanager
def watching_load() -> Iterator[None]:
    start, foreign_start = time.monotonic(), foreign_cpu_seconds()
    yield
    load = (foreign_cpu_seconds() - foreign_start) / (time.monotonic() - start)
    if load > QUIET_LOAD:
        print(f"warning: other work took {load:.1f} cores during those rows", file=sys.stderr)
