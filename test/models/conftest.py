"""Compiles each model once, and runs it through the command line as a user would."""

import functools
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

from benchmarks.compiler import INGOT, compile_model
from benchmarks.models import MODELS, TOLERANCE, relative_error, run_reference

from .zoo import ZOO

ALL_MODELS = MODELS | ZOO


@pytest.fixture(scope="module")
def compiled():
    """Compiles a model by name, with options. Modules are large, so they do not outlive a file."""
    with tempfile.TemporaryDirectory(prefix="ingot-models-") as scratch:

        @functools.cache
        def compiled(name, *options):
            module = Path(tempfile.mkdtemp(dir=scratch)) / f"{name}.ingot"
            return compile_model(ALL_MODELS[name].path(), module, *options)

        yield compiled


@pytest.fixture
def output_file(tmp_path):
    return tmp_path / "outputs.npz"


@pytest.fixture
def run(compiled, tmp_path, output_file):
    """Gives the finished `ingot run` process, whatever its status."""

    def run(name, inputs, *options):
        input_file = tmp_path / "inputs.npz"
        np.savez(input_file, **inputs)
        files = ["--inputs", input_file, "--output", output_file]
        command = [INGOT, "run", compiled(name, *options).module, *files]
        return subprocess.run(command, capture_output=True, text=True, timeout=300)

    return run


@pytest.fixture
def run_both(run, output_file):
    """Gives a model's first output from Ingot and from ONNX Runtime, having checked all agree."""

    def run_both(name, inputs, *options, tolerance=TOLERANCE):
        process = run(name, inputs, *options)
        assert process.returncode == 0, process.stderr
        expected = run_reference(ALL_MODELS[name].path(), inputs)
        with np.load(output_file) as outputs:
            actual = dict(outputs)
        assert [(key, array.dtype, array.shape) for key, array in actual.items()] == [
            (key, array.dtype, array.shape) for key, array in expected.items()
        ]
        error = max(relative_error(actual[key], expected[key]) for key in expected)
        print(f"[relative L2 error {error:.1e}]", end=" ")
        assert error <= tolerance
        first = next(iter(expected))
        return actual[first], expected[first]

    return run_both
