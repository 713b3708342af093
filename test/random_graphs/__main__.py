"""Checks a range of seeds, and prints each finding and a tally."""

import argparse
import collections
import itertools
import json
import sys
import tempfile
from pathlib import Path

import onnx
import threadpoolctl

from test.harness import ROOT

from .check import check
from .execute import BATCH
from .generate import generate
from .graph import to_onnx, walk
from .shrink import leave_files, shrink


def parse_seeds(text):
    first, _, last = text.partition("..")
    return range(int(first), int(last or first) + 1)


def parse_arguments():
    parser = argparse.ArgumentParser(prog="make random-graphs ARGS=", description=__doc__)
    parser.add_argument(
        "seeds", nargs="*", type=parse_seeds, default=[range(200)], help="such as 17 or 0..9999"
    )
    parser.add_argument(
        "--log", type=Path, help="record each seed's outcome here, and skip those that have passed"
    )
    parser.add_argument(
        "--findings",
        type=Path,
        default=ROOT / "build/random-graphs",
        help="where a failing seed leaves its files",
    )
    parser.add_argument("--no-shrink", action="store_true", help="leave failing graphs whole")
    return parser.parse_args()


def check_batch(seeds, arguments):
    """A record for each seed."""
    graphs = [generate(seed) for seed in seeds]
    onnx.checker.check_model(to_onnx(graphs), full_check=True)
    with tempfile.TemporaryDirectory(prefix="ingot-random-") as scratch:
        findings, judges = check(graphs, Path(scratch))
        for whole in findings:
            finding = whole if arguments.no_shrink else shrink(whole, Path(scratch))
            own = [graph.seed for graph in finding.graphs]
            folder = arguments.findings / f"{own[0]}-{finding.path.lstrip('-')}"
            leave_files(finding, folder)
            again = " ".join(map(str, own))
            print(f"seed {again}, {finding.path}: {finding.message}")
            print(f"  files in {folder}; again with make random-graphs ARGS='{again}'", flush=True)
    failed = {graph.seed for finding in findings for graph in finding.graphs}
    return [
        {
            "seed": graph.seed,
            "passed": graph.seed not in failed,
            "nodes": len(list(walk(graph.nodes))),
            "judge": judges.get(graph.seed),
        }
        for graph in graphs
    ]


def main():
    arguments = parse_arguments()
    threadpoolctl.threadpool_limits(1)
    seeds = sorted(set(itertools.chain(*arguments.seeds)))
    lines = (
        arguments.log.read_text().splitlines() if arguments.log and arguments.log.exists() else []
    )
    records = {record["seed"]: record for record in map(json.loads, lines)}
    pending = [seed for seed in seeds if not records.get(seed, {}).get("passed")]
    for _, batch in itertools.groupby(pending, lambda seed: seed // BATCH):
        new = check_batch(list(batch), arguments)
        records |= {record["seed"]: record for record in new}
        if arguments.log:
            with arguments.log.open("a") as log:
                log.writelines(json.dumps(record) + "\n" for record in new)

    passed = [records[seed] for seed in seeds if records[seed]["passed"]]
    nodes = sum(records[seed]["nodes"] for seed in seeds)
    print(
        f"{len(passed)} of {len(seeds)} graphs passed, with {nodes} nodes in all. Outside judges:"
    )
    for name, count in collections.Counter(record["judge"] for record in passed).most_common():
        print(f"{count:7}  {name}")
    return int(len(passed) < len(seeds))


if __name__ == "__main__":
    sys.exit(main())
