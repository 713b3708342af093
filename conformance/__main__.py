"""Runs ONNX's node tests, and says why each case that does not pass fails."""

import argparse
import os
import sys
import sysconfig
import textwrap
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from pathlib import Path

from . import baseline, page
from .cases import Case, load_cases
from .runner import Outcome, Result, run_case


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m conformance", description=__doc__)
    add = parser.add_argument
    add("filters", nargs="*", help="an operator (TopK), or a glob or part of a name (top_k)")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="cases to run at a time")
    add("-O0", dest="reference", action="store_true", help="compile by the reference path")
    add("--target", choices=["cpu", "cuda"], default="cpu", help="cuda is strict and simulated")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--check", action="store_true", help=f"fail on any departure from {baseline.PATH.name}")
    mode("--update", action="store_true", help=f"rewrite {baseline.PATH.name} and {page.PATH.name}")
    mode("--export", action="store_true", help="run the output of --emit onnx in ONNX Runtime")
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    if options.update and (options.filters or options.reference or options.target != "cpu"):
        parser.error("--update needs every case, compiled as usual")
    return options


def selects(pattern: str, case: Case) -> bool:
    pattern = pattern.removeprefix("test_")
    return pattern == case.operator or pattern in case.name or fnmatchcase(case.name, pattern)


def show(result: Result) -> None:
    print(f"{result.outcome.value}: {result.case.name}")
    print(textwrap.indent("\n".join(result.detail.splitlines()[:6]), "    "), flush=True)


def select(cases: list[Case], filters: list[str]) -> list[Case]:
    for pattern in filters:
        if not any(selects(pattern, case) for case in cases):
            sys.exit(f"error: no case matches '{pattern}'")
    return [case for case in cases if not filters or any(selects(p, case) for p in filters)]


def main() -> int:
    options = parse_options()
    cases = select(load_cases(), options.filters)
    listed = baseline.read() if options.check else set()
    flags = ["-O0"] if options.reference else []
    flags += ["--emit", "onnx"] if options.export else []
    run_flags = []
    if options.target == "cuda":
        toolkit = Path(sysconfig.get_path("purelib")) / "nvidia/cu13"
        flags += ["--target", "cuda", "--strict", "--cuda-toolkit", str(toolkit)]
        run_flags = ["--simulate"]
    results = []
    with ThreadPoolExecutor(options.jobs) as pool:
        for result in pool.map(lambda case: run_case(case, flags, run_flags), cases):
            results.append(result)
            if result.outcome.is_fault or not (result.outcome.passes or result.case.name in listed):
                show(result)
    counts = Counter(result.outcome for result in results)
    print(f"{len(results)} cases:", ", ".join(f"{counts[o]} {o.value}" for o in Outcome))

    if options.update:
        baseline.write(results)
        page.PATH.write_text(page.render(results))
    errors = baseline.complaints(results, listed) if options.check else []
    if faults := [result.case.name for result in results if result.outcome.is_fault]:
        errors.append(f"these are wrong or crash: {', '.join(faults)}")
    for error in errors:
        print(f"error: {error}", file=sys.stderr)
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
