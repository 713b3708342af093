"""The whole GPU bundle passes in the simulator, and its timing code runs with peers on the CPU."""

import json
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

#: One call of each engine in a round: these times mean nothing.
MEASURE = """
import sys
from pathlib import Path
from benchmarks.gpu import peers, worker

worker.CALLS, worker.WARM_UP, peers.PROFILED_CALLS = 1, 0, 1
name, patience = sys.argv[1:]
stage = worker.Stages(worker.Result(name, "passed"), Path("measured.json"))
worker.measure(worker.Runner(worker.Case.read(name), True), stage, "cpu", 1, int(patience))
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
    bundle.python("-c", MEASURE, name, patience, PYTHONPATH=str(Path(sys.prefix) / "exporters"))
    result = json.loads((bundle.folder / "measured.json").read_text())
    assert result["status"] == "passed"
    assert result["kernels"].keys() == result["seconds"].keys()
    assert all(np.shape(seconds) == (1, 1) for seconds in result["seconds"].values())
    return list(result["seconds"]), result["notes"]


def test_a_gemm_is_timed_beside_a_peer_that_gives_the_same_result(bundle):
    assert measure(bundle, "gemm-128x768x3072", 1) == (["ingot", "cuBLAS"], [])


def test_a_model_is_timed_beside_both_peers(bundle):
    engines, notes = measure(bundle, "minilm", 900)
    assert engines == ["ingot", "eager", "torch.compile"], notes


def test_a_slow_compiler_loses_only_its_own_timing(bundle):
    engines, notes = measure(bundle, "mobilenetv3", 1)
    assert engines == ["ingot", "eager"]
    assert notes == ["torch.compile: it took more than 1 s; raise --patience"]
