"""The GPU bundle passes in the simulator, and itself notices what is wrong."""

import argparse
import json
import lzma
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.gpu import features, pack
from benchmarks.gpu.case import Case, digest
from benchmarks.gpu.recipe import Noise
from benchmarks.gpu.result import Result, speed_rows
from benchmarks.models import relative_error
from test.bundle import Bundle
from test.harness import TOOLKIT


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return Bundle(tmp_path_factory.mktemp("bundle"), "--sections", "features")


@pytest.fixture
def spoil(bundle):
    """Changes the bytes of a case's file, until the test ends."""
    originals = {}

    def spoil(name, change):
        path = bundle.folder / "cases" / name
        originals[path] = path.read_bytes()
        path.write_bytes(change(originals[path]))

    yield spoil
    for path, original in originals.items():
        path.write_bytes(original)


def test_the_features_pass(bundle):
    table, cases = bundle.simulate()
    statuses = {name: case["status"] for name, case in cases.items()}
    assert statuses == {recipe.name: "passed" for recipe in features.recipes()}
    assert f"Checks, simulated: {len(cases)} passed." in table


@pytest.mark.parametrize("name", ["replay", "replay-on-device", "dynamic-shapes", "fault"])
def test_a_graph_is_replayed(bundle, name, tmp_path):
    path = tmp_path / "statistics.json"
    bundle.simulate("--cases", name, INGOT_SIM_STATS=str(path))
    assert json.loads(path.read_text())["calls"]["cuGraphLaunch"] >= 3


def test_a_failure_stops_no_other_case(bundle, spoil):
    earlier = (bundle.folder / "cases/replay/expected4.npz").read_bytes()
    spoil("replay/expected5.npz", lambda _: earlier)
    spoil("ptx-only/model.ingot", lambda module: module[:-100])
    spoil("fault/case.json", lambda text: text.replace(b"index 107", b"index 108"))
    table, cases = bundle.simulate("--cases", "replay", "ptx-only", "fault", "state", status=1)
    assert "pass 0, step 5: 'y' has an error of" in cases["replay"]["notes"][0]
    assert "truncated" in cases["ptx-only"]["notes"][0]
    assert "index 107 is out of range" in cases["fault"]["notes"][0]
    assert "3 FAILED, 1 passed. replay ptx-only fault" in table


@pytest.mark.parametrize(
    ("action", "note"),
    [("os.abort()", "ended with status -6"), ("time.sleep(600)", "was stopped after")],
)
def test_a_crash_or_a_hang_fails_the_case(bundle, spoil, action, note):
    spoil("../benchmarks/gpu/worker.py", lambda _: f"import os, time; {action}".encode())
    budget = 2 if "sleep" in action else 600
    _, cases = bundle.simulate("--cases", "state", "--budget", budget, status=1)
    assert cases["state"]["status"] == "FAILED"
    assert note in cases["state"]["notes"][0]


def test_a_case_that_is_not_reached_does_not_pass(bundle):
    _, cases = bundle.simulate("--budget", 0, status=1)
    assert {case["status"] for case in cases.values()} == {"NOT RUN"}


def test_nothing_is_simulated_unasked(bundle):
    assert "pass --simulate" in bundle.python(".", status=1, CUDA_VISIBLE_DEVICES="")


def test_a_selection_must_select_something(bundle):
    assert "no case is selected" in bundle.python(".", "--sections", "models", status=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kernels": ["gemm rows=128"]}, "no kernel is 'gemm rows=128'"),
        ({"kernels": ["softmax splits"]}, "no kernel is 'softmax splits'"),
        ({"falls_back": True}, "nothing falls back"),
        ({"faults": [1]}, "step 1 must fail"),
        ({"tolerance": 1}, "two steps differ by only"),
    ],
)
def test_the_packer_holds_a_case_to_its_recipe(change, message, tmp_path):
    options = argparse.Namespace(cuda_arch="sm_90", cuda_toolkit=TOOLKIT, cpu="native")
    recipe = replace(next(features.recipes()), **change)
    with pytest.raises(pack.PackError, match=message):
        pack.pack_case(recipe, "features", tmp_path / "case", options)


def test_a_digest_keeps_the_error():
    array = Noise(0)((1000, 1000))
    for spot in np.s_[-1, -1], np.s_[:, 7], np.s_[:]:
        wrong = array.copy()
        wrong[spot] += 1
        error = relative_error(digest(wrong), digest(array))
        assert error == pytest.approx(relative_error(wrong, array), rel=0.1)


def test_noise_is_of_full_rank_and_takes_little_room():
    matrix = Noise(0)((2048, 768)).astype(np.float16)
    singular = np.linalg.svd(matrix[:256, :64].astype(np.float32), compute_uv=False)
    assert singular.max() < 10 * singular.min()
    assert len(lzma.compress(matrix.tobytes(), filters=pack.FILTERS)) < matrix.nbytes / 25


@pytest.mark.parametrize(
    ("status", "peer", "verdict"),
    [
        ("passed", {"cuBLAS": [[0.61e-3] * 3] * 2}, "met"),
        ("passed", {"cuBLAS": [[0.59e-3] * 3] * 2}, "MISSED"),
        ("FAILED", {"cuBLAS": [[2e-3] * 3] * 2}, "unmeasured"),
        ("passed", {}, "unmeasured"),
    ],
)
def test_the_table_says_whether_a_target_is_met(status, peer, verdict):
    case = Case("g", "gemms", [], 0, "device", "matmul", target=0.6, operations=10**11)
    seconds, kernels = {"ingot": [[1e-3] * 3] * 2} | peer, {"ingot": {"matmul_0": 990}}
    table = speed_rows(case, Result("g", status, seconds=seconds, kernels=kernels))
    assert f"| g | ingot | 1000.0 | 0% | 990.0 | 100.0 |  | 0.60x cuBLAS: {verdict} |" in table
