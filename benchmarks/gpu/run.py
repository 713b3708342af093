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
from dataclasses import asdict, replace
from fnmatch import fnmatch
from pathlib import Path

from ..models import ROOT
from .case import CASES, SECTIONS, Case
from .result import Result, check_heading, check_row, speed_heading, speed_rows, write_json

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


def run_worker(result: Result, flags: list[str], limit: float) -> Result:
    """Has a worker add to `result`, for at most `limit` seconds."""
    with tempfile.TemporaryDirectory(prefix="ingot-case-") as scratch:
        saved, log = Path(scratch, "result.json"), Path(scratch, "log")
        result.write(saved)
        command = [sys.executable, "-m", "benchmarks.gpu.worker", str(saved), *flags]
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
        result = Result.read(saved)
        result.log += log.read_text(errors="replace")[-8000:]
    if ending:
        result.notes.append(ending)
        # Once Ingot has been timed, PyTorch is in the process, and may be the cause.
        if not result.seconds:
            result.status = "FAILED"
    return result


def check_cases(cases: list[Case], simulate: bool, deadline: float) -> Iterator[Result]:
    def check(case: Case) -> Result:
        left = deadline - time.monotonic()
        if left <= 0:
            return Result(case.name, "NOT RUN", notes=["the time is up; raise --budget"])
        if simulate:
            return run_worker(Result(case.name), ["--simulate"], left)
        return run_worker(Result(case.name), [], min(left, CHECK_SECONDS))

    # On a GPU, most of a check's time goes to starting the driver, so several run at once.
    pool = ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 8))
    try:
        yield from pool.map(check, cases)
    finally:
        pool.shutdown(cancel_futures=True)


def time_case(result: Result, patience: int, deadline: float) -> Result:
    """A wrong result is timed too: there may be no GPU at hand once it has been put right."""
    left = deadline - time.monotonic()
    if left < TIMING_SECONDS / 2:
        return replace(result, notes=[*result.notes, "no time is left to time it; raise --budget"])
    return run_worker(result, [f"--time={patience}"], min(left, TIMING_SECONDS + patience))


def select_cases(names: list[str], options: argparse.Namespace) -> list[Case]:
    matches = (name for name in names if any(fnmatch(name, glob) for glob in options.cases))
    cases = [case for case in map(Case.read, matches) if case.section in options.sections]
    if not cases:
        sys.exit(f"error: no case is selected; the bundle has {', '.join(names)}")
    return cases


def main() -> int:
    options = parse_options()
    deadline = time.monotonic() + options.budget
    index = json.loads((CASES / "index.json").read_text())
    cases = select_cases(index["cases"], options)
    if options.simulate:
        os.environ["INGOT_SIM_ARCH"] = index["architecture"]
    machine = describe_machine(options.simulate)
    results: dict[str, Result] = {}

    def record(result: Result, rows: str) -> None:
        results[result.name] = result
        about = {"machine": machine, "simulated": options.simulate}
        write_json(options.json, index | about | {"cases": list(map(asdict, results.values()))})
        print(rows, flush=True)

    where = "simulated" if options.simulate else "on a GPU"
    print(f"Ingot {index['ingot']} for {index['architecture']}, {where}: {machine}.\n")
    print(check_heading(), flush=True)
    for result in check_cases(cases, options.simulate, deadline):
        record(result, check_row(result))

    if options.simulate:
        print("\nSpeed is unmeasured: these results are simulated.")
    elif timed := [case for case in cases if case.peer]:
        print(f"\n{speed_heading()}", flush=True)
        for case in timed:
            result = time_case(results[case.name], options.patience, deadline)
            result.target = result.verdict(case)
            record(result, speed_rows(case, result))

    counts = Counter(result.status for result in results.values())
    failed = [name for name, result in results.items() if result.status != "passed"]
    summary = ", ".join(f"{count} {status}" for status, count in counts.items())
    print(f"\nChecks, {where}: {summary}.", *failed)
    return 1 if failed else 0
