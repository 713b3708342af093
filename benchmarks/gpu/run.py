"""Checks the bundle's cases against their stored results, and times the large ones beside PyTorch.

The exit status is 0 if every check passed, whatever the speeds are.
"""

import argparse
import importlib.metadata
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from fnmatch import fnmatch
from pathlib import Path

from ..models import ROOT
from .case import CASES, SECTIONS, Case
from .result import Result, check_heading, check_row, speed_table, write_json

#: On a GPU, the seconds for a check, and for all of a timing but torch.compile.
CHECK_SECONDS, TIMING_SECONDS = 60, 90
DESCRIBE = "from benchmarks.gpu.device import Device; print(Device({}).describe())"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 gpu-bundle", description=__doc__)
    add = parser.add_argument
    add("--simulate", action="store_true", help="use the simulator, and time nothing")
    add("--sections", nargs="+", choices=SECTIONS, default=SECTIONS, help="by default, all")
    add("--cases", nargs="+", default=["*"], metavar="GLOB", help="such as 'gemm-*-f16'")
    add("--json", type=Path, default=Path("gpu-results.json"), help="default: %(default)s")
    add("--budget", type=float, help="seconds for the whole run; default: 540 on a GPU")
    add("--patience", type=int, default=120, help="seconds for torch.compile; default: %(default)s")
    options = parser.parse_args()
    if options.budget is None:
        options.budget = math.inf if options.simulate else 540
    if options.patience < 1:
        parser.error("--patience must be at least 1")
    if not options.json.parent.is_dir():
        parser.error(f"--json: there is no folder '{options.json.parent}'")
    return options


def describe_machine(simulate: bool) -> str:
    """Asks in another process, so that this one outlives a driver that crashes."""
    command = [sys.executable, "-c", DESCRIBE.format(simulate)]
    try:
        done = subprocess.run(
            command, cwd=ROOT, capture_output=True, text=True, timeout=CHECK_SECONDS
        )
    except subprocess.TimeoutExpired:
        sys.exit(f"error: the driver does not answer in {CHECK_SECONDS} s")
    if done.returncode != 0:
        reason = done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}"
        advice = "" if simulate else "; without one, pass --simulate"
        sys.exit(f"error: cannot use a GPU ({reason}){advice}")
    parts = [done.stdout.strip()]
    for package in ["numpy"] + ["torch", "triton", "timm", "transformers"] * (not simulate):
        with suppress(importlib.metadata.PackageNotFoundError):
            parts.append(f"{package} {importlib.metadata.version(package)}")
    return "; ".join(parts)


def run_worker(case: Case, options: argparse.Namespace, limit: float) -> Result:
    with tempfile.TemporaryDirectory(prefix="ingot-case-") as scratch:
        saved, log = Path(scratch, "result.json"), Path(scratch, "log")
        command = [sys.executable, "-m", "benchmarks.gpu.worker", case.name, str(saved)]
        command += [f"--patience={options.patience}", *["--simulate"] * options.simulate]
        # In a group of its own, so that torch.compile's own workers end with it.
        with log.open("w") as file:
            process = subprocess.Popen(command, cwd=ROOT, stdout=file, stderr=file, process_group=0)
        try:
            status = process.wait(None if limit == math.inf else limit)
            ending = f"the process ended with status {status}" if status else ""
        except subprocess.TimeoutExpired:
            ending = f"the process was stopped after {limit:.0f} s"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        result = Result.read(saved) if saved.exists() else Result(case.name)
        result.log = log.read_text(errors="replace")[-8000:]
    if ending:
        result.notes.append(ending)
        # A timed case's process also holds PyTorch, whose crash says nothing of the check.
        if not result.seconds:
            result.status = "FAILED"
    return result


def run_cases(cases: list[Case], options: argparse.Namespace) -> Iterator[tuple[Case, Result]]:
    deadline = time.monotonic() + options.budget

    def run(case: Case) -> tuple[Case, Result]:
        limit = deadline - time.monotonic()
        if limit <= 0:
            return case, Result(case.name, "NOT RUN", notes=["the time is up; raise --budget"])
        if not options.simulate:
            limit = min(limit, TIMING_SECONDS + options.patience if case.peer else CHECK_SECONDS)
        return case, run_worker(case, options, limit)

    # Most of a check's time goes to starting the driver, so several run at once.
    pool = ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 8))
    try:
        yield from pool.map(run, [case for case in cases if not case.peer])
    finally:
        pool.shutdown(cancel_futures=True)
    # A timing has the machine to itself. Those with a target come first, in case time runs out.
    yield from map(run, sorted((case for case in cases if case.peer), key=lambda c: not c.target))


def main() -> int:
    options = parse_options()
    index = json.loads((CASES / "index.json").read_text())
    names = [name for name in index["cases"] if any(fnmatch(name, g) for g in options.cases)]
    cases = [case for case in map(Case.read, names) if case.section in options.sections]
    if not cases:
        sys.exit(f"error: no case is selected; the bundle has {', '.join(index['cases'])}")
    if options.simulate:
        os.environ["INGOT_SIM_ARCH"] = index["architecture"]

    machine = describe_machine(options.simulate)
    where = "simulated" if options.simulate else "on a GPU"
    print(f"Ingot {index['ingot']} for {index['architecture']}, {where}: {machine}.\n")
    print(check_heading(), flush=True)
    about = index | {"machine": machine, "simulated": options.simulate}
    done: list[tuple[Case, Result]] = []
    for case, result in run_cases(cases, options):
        done.append((case, result))
        print(check_row(result), flush=True)
        verdicts = ({"target": "" if options.simulate else r.verdict(c)} for c, r in done)
        entries = [asdict(r) | verdict for (_, r), verdict in zip(done, verdicts, strict=True)]
        write_json(options.json, about | {"cases": entries})

    if options.simulate:
        print("\nSpeed is unmeasured: these results are simulated.")
    elif timed := [(case, result) for case, result in done if case.peer]:
        print(f"\n{speed_table(timed)}")
    counts = Counter(result.status for _, result in done)
    failed = [result.name for _, result in done if result.status != "passed"]
    summary = ", ".join(f"{count} {status}" for status, count in counts.items())
    print(f"\nChecks, {where}: {summary}.", *failed)
    return 1 if failed else 0
