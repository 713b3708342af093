"""The whole GPU bundle passes in the simulator, and its timing code runs with peers on the CPU."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.gpu import timed
from benchmarks.gpu.pack import traits
from test.bundle import Bundle

from .zoo import export_timed

GENERATORS = {"elements", "rows", "gemm", "depthwise", "attention", "scan", "sort", "scatter"}

#: Runs as on a GPU, but has the simulator stand in for it.
PRETEND = """
import sys
from benchmarks.gpu import run

describe, run_worker = run.describe_machine, run.run_worker
run.describe_machine = lambda _: describe(True)
run.run_worker = lambda result, flags, limit: run_worker(result, [*flags, "--simulate"], 3600)
sys.exit(run.main())
"""


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    export_timed()
    folder = tmp_path_factory.mktemp("bundle")
    yield Bundle(folder)
    shutil.rmtree(folder)


def test_it_is_small_and_has_every_generator(bundle):
    plans = [path.read_text() for path in bundle.folder.glob("cases/*/plan.mlir")]
    assert set().union(*(words for plan in plans for words in traits(plan).values())) >= GENERATORS
    assert bundle.archive.stat().st_size < 50e6


def test_every_case_passes(bundle):
    table, cases = bundle.simulate()
    print(f"\n{table}")
    assert cases.keys() == {path.parent.name for path in bundle.folder.glob("cases/*/model.ingot")}
    assert cases.keys() >= {*timed.MODELS, "gemm-4096x4096x4096"}
    assert not any(case["seconds"] for case in cases.values())


def measure(bundle, name, patience):
    """Times one call of each engine, and gives their names and the case's entry."""
    worker = bundle.folder / "benchmarks/gpu/worker.py"
    worker.write_text(re.sub(r"(?m)^(ROUNDS, .* =) .*", r"\1 1, 1, 0, 1", worker.read_text()))
    options = "--cases", name, "--patience", patience, "--budget", 3600
    table = bundle.python("-c", PRETEND, *options, PYTHONPATH=str(Path(sys.prefix) / "exporters"))
    [result] = json.loads((bundle.folder / "gpu-results.json").read_text())["cases"]
    assert result["kernels"].keys() == result["seconds"].keys(), result["log"]
    assert all(np.shape(seconds) == (1, 1) for seconds in result["seconds"].values())
    assert all(f"| {name} | {engine} |" in table for engine in result["seconds"])
    return list(result["seconds"]), result


def test_a_gemm_is_timed_beside_a_peer_that_gives_the_same_result(bundle):
    engines, result = measure(bundle, "gemm-128x768x3072", 1)
    assert (engines, result["notes"]) == (["ingot", "cuBLAS"], [])


def test_a_model_is_timed_beside_both_peers(bundle):
    engines, result = measure(bundle, "minilm", 900)
    assert engines == ["ingot", "eager", "torch.compile"], result["log"]
    assert result["target"].endswith((": met", ": MISSED"))


def test_a_slow_compiler_loses_only_its_own_timing(bundle):
    engines, result = measure(bundle, "mobilenetv3", 1)
    assert engines == ["ingot", "eager"]
    assert result["notes"] == ["torch.compile: it took more than 1 s; raise --patience"]
    assert result["target"] == "1.00x torch.compile: unmeasured"
