"""The Ray example, as a user runs it."""

import os
import subprocess
import sys

import numpy as np

import ingot
from examples import digits
from test.harness import ROOT


def test_every_row_comes_back_once_and_equals_one_process(tmp_path):
    paths = os.pathsep.join([str(ROOT / "build/python"), str(ROOT / ".venv/ray")])
    # A busy machine may take longer to start Ray's processes than Ray allows by default.
    patience = {"RAY_raylet_start_wait_time_s": "300", "RAY_worker_register_timeout_seconds": "300"}
    command = [sys.executable, ROOT / "examples/ray_inference.py", "--output", tmp_path / "out.npz"]
    environment = os.environ | patience | {"PYTHONPATH": paths}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            errors = process.communicate(timeout=600)[1]
        finally:
            process.terminate()
    assert process.returncode == 0, errors

    _, (images, _) = digits.load()
    result = np.load(tmp_path / "out.npz")
    assert sorted(result["row"]) == list(range(len(images)))
    assert process.pid not in result["worker"]
    expected = ingot.compile(digits.MODEL)(images)
    np.testing.assert_array_equal(result["scores"], expected[result["row"]])
