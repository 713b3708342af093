"""Runs ONNX's node tests, and says why each case that does not pass fails."""

import argparse
import os
import sys
import textwrap
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase

from .cases import Case, load_cases
from .runner import Outcome, Result, run_case


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m conformance", description=__doc__)
    add = parser.add_argument
    add("filters", nargs="*", help="an operator (TopK), or a glob or part of a name (top_k)")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="cases to run at a time")
    add("-O0", dest="reference", action="store_true", help="compile by the reference path")
    return parser.parse_args()


def selects(pattern: str, case: Case) -> bool:
    pattern = pattern.removeprefix("test_")
    return pattern == case.operator or pattern in case.name or fnmatchcase(case.name, pattern)


def show(result: Result) -> None:
    print(f"{result.outcome.value}: {result.case.name}")
    print(textwrap.indent("\n".join(result.detail.splitlines()[:6]), "    "), flush=True)


def main() -> int:
    options = parse_options()
    cases = load_cases()
    for pattern in options.filters:
        if not any(selects(pattern, case) for case in cases):
            sys.exit(f"error: no case matches '{pattern}'")
    if options.filters:
        cases = [case for case in cases if any(selects(p, case) for p in options.filters)]
    flags = ["-O0"] if options.reference else []
    results = []
    with ThreadPoolExecutor(options.jobs) as pool:
        for result in pool.map(lambda case: run_case(case, flags), cases):
            results.append(result)
            if not result.outcome.passes:
                show(result)
    counts = Counter(result.outcome for result in results)
    print(f"{len(results)} cases:", ", ".join(f"{counts[o]} {o.value}" for o in Outcome))
    return int(any(result.outcome.is_fault for result in results))


if __name__ == "__main__":
    sys.exit(main())
