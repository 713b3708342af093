"""Compiles each pretrained model once, and runs it through the command line as a user would."""

import functools
import subprocess

import numpy as np
import pytest

from benchmarks.compiler import INGOT, compile_model
from benchmarks.models import MODELS, TOLERANCE, relative_error, run_reference


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("modules")
    return functools.cache(
        lambda name: compile_model(MODELS[name].path(), folder / f"{name}.ingot")
    )


@pytest.fixture
def output_file(tmp_path):
    return tmp_path / "outputs.npz"


@pytest.fixture
def run(compiled, tmp_path, output_file):
    """Gives the finished `ingot run` process, whatever its status."""

    def run(name, inputs):
        input_file = tmp_path / "inputs.npz"
        np.savez(input_file, **inputs)
        files = ["--inputs", input_file, "--output", output_file]
        command = [INGOT, "run", compiled(name).module, *files]
        return subprocess.run(command, capture_output=True, text=True, timeout=300)

    return run


@pytest.fixture
def run_both(run, output_file):
    """Gives a model's one output from Ingot and from ONNX Runtime, having checked they agree."""

    def run_both(name, inputs):
        process = run(name, inputs)
        assert process.returncode == 0, process.stderr
        [(output, expected)] = run_reference(MODELS[name].path(), inputs).items()
        with np.load(output_file) as outputs:
            assert outputs.files == [output]
            actual = outputs[output]
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        error = relative_error(actual, expected)
        print(f"[relative L2 error {error:.1e}]", end=" ")
        assert error <= TOLERANCE
        return actual, expected

    return run_both
