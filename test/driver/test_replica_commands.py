"""`--devices` with several GPUs, from the command line and in the simulator."""

import json
import subprocess

import numpy as np
import onnx
import pytest

from test.harness import BIN, CUDA, call, write_model

# The inputs' batch symbols differ, `table` is shared, and the batch of `mask` is its second axis.
TEXT = """<ir_version: 9, opset_import: ["": 18]>
g (int64[n, 2] ids, float[2, m] mask, float[rows] table)
    => (float[n, 2] y, float loss, float[n, 2] z) {
  found = Gather (table, ids)
  turned = Transpose (mask)
  y = Mul (found, turned)
  loss = ReduceMean <keepdims = 0> (y)
  z = Softmax <axis = 0> (y)
}"""
TWO = ["--simulate", "--devices", "cuda:0,cuda:1"]
IDS, TABLE = np.arange(10).reshape(5, 2) % 7, np.arange(7, dtype=np.float32) / 4
FEEDS = {"ids": IDS, "mask": np.float32(IDS.T % 3), "table": TABLE}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replicas")
    source = write_model(onnx.parser.parse_model(TEXT), folder)
    call("ingot", "compile", source, "--emit", "exe", "-o", folder / "model", *CUDA)
    return folder / "model"


def run(program, folder, feeds, *options, status=0):
    np.savez(folder / "in.npz", **feeds)
    files = ["--inputs", folder / "in.npz", "--output", folder / "out.npz"]
    done = call("ingot-run", "run", program, *files, *options, status=status)
    return done.stderr if status else dict(np.load(folder / "out.npz"))


def test_inspect_gives_each_role(program):
    report = json.loads(call("ingot", "inspect", program, "--json").stdout)
    roles = report["batch"]["inputs"] | report["batch"]["outputs"]
    assert roles.pop("z")["reason"].endswith("works along the batch")
    assert roles == {
        "ids": {"relation": "split", "axis": 0},
        "mask": {"relation": "split", "axis": 1},
        "table": {"relation": "same"},
        "y": {"relation": "split", "axis": 0},
        "loss": {"relation": "mean"},
    }
    assert "split along axis 1" in call("ingot", "inspect", program).stdout


def test_an_executable_runs_replicas(program, tmp_path):
    single = run(program, tmp_path, FEEDS, "--simulate")
    simulator = BIN.parent / "lib/libingot-cuda-simulator.so"
    command = [program, "--inputs", "in.npz", "-o", "two.npz", *TWO, "--cuda-library", simulator]
    refused = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert refused.returncode == 1
    assert "result 'z' mixes samples: softmax" in refused.stderr
    assert "--per-replica" in refused.stderr

    subprocess.run([*command, "--per-replica"], cwd=tmp_path, check=True)
    two = np.load(tmp_path / "two.npz")
    assert list(two) == ["y", "loss", "z@0", "z@1"]
    np.testing.assert_array_equal(two["y"], single["y"])
    np.testing.assert_allclose(two["loss"], single["loss"], rtol=1e-6)
    for name, share in [("z@0", single["y"][:3]), ("z@1", single["y"][3:])]:
        np.testing.assert_allclose(two[name], np.exp(share) / np.exp(share).sum(0), rtol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"table": TABLE[:6]}, "replica 1 (cuda:1, samples 3..4): "),
        ({"ids": IDS[:4]}, "input 'ids' has 4 samples, but input 'mask' has 5"),
    ],
)
def test_says_which_samples_failed(program, tmp_path, change, message):
    assert message in run(program, tmp_path, FEEDS | change, *TWO, "--per-replica", status=1)


@pytest.mark.parametrize("where", [[], ["--on-device"]])
def test_bench_gives_each_replica_a_sample(program, where):
    options = ["--per-replica", "--dim", "m=2", "--runs", "2", "--json", *where]
    report = json.loads(call("ingot", "bench", program, *TWO, *options).stdout)
    assert (report["replicas"], report["dims"]["n"]) == (2, 2)
