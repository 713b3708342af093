"""What the tests of executables and libraries share: models, and a user's own tools."""

import subprocess
from pathlib import Path

import numpy as np
from onnx import numpy_helper

from test.driver.named_models import parse
from test.harness import ROOT, call, write_model

INPUTS = Path(__file__).with_name("Inputs")
DIGITS = ROOT / "examples/digits.onnx"
AARCH64 = ["--triple", "aarch64-linux-gnu"]
QEMU_AARCH64 = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
CROSS_COMPILER = ["clang-22", "--target=aarch64-linux-gnu", "-fuse-ld=lld"]
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]
#: What Inputs/waves.c feeds its model.
X = np.arange(64, dtype=np.float32).reshape(2, 32) / 64


def run(*command, status=0, **options):
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, errors="replace", **options)
    assert done.returncode == status, f"exit status {done.returncode}\n{done.stdout}{done.stderr}"
    return done


def waves(folder, scale=1.0):
    """The path of a model that has weights and calls libm, and its result for X."""
    model = parse(
        "waves (float[n, 32] x) => (float[n, 32] y) { h = MatMul(x, w) y = Sin(h) }", w=(32, 32)
    )
    weights = np.float32(scale) * numpy_helper.to_array(model.graph.initializer[0])
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(weights, "w"))
    return write_model(model, folder), np.sin(X @ weights)


def emit(model, form, output, *options):
    call("ingot", "compile", model, "--emit", form, "-o", output, *options)
    return output


def run_on_x(folder, *command, **options):
    """The result of an executable, or of `ingot-run run MODULE`."""
    np.savez(folder / "in.npz", x=X)
    run(*command, "--inputs", folder / "in.npz", "--output", folder / "out.npz", **options)
    return np.load(folder / "out.npz")["y"]


def assert_close(actual, expected):
    np.testing.assert_allclose(np.reshape(actual, expected.shape), expected, atol=2e-5)


def numbers(text):
    return np.array(text.split(), np.float32)


def needed_libraries(path):
    lines = run("llvm-readelf-22", "--needed-libs", path).stdout.splitlines()
    return {line.strip() for line in lines if ".so" in line and "File:" not in line}
