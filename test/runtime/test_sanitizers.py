"""The runtime under AddressSanitizer and ThreadSanitizer, as `make runtime-sanitized` builds it."""

import os
import re
import subprocess

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from test.harness import BIN, CUDA, ROOT, Module

#: A lookup that can fail, products, attention, and two results. Stress.cpp knows its input.
MODEL = """
    <ir_version: 8, opset_import: ["": 18]>
    g (int64[batch, seq] ids) => (float[batch, seq, 64] hidden, int64[batch, seq] best) {
      embedded = Gather (table, ids)
      x = LayerNormalization (embedded, gain)
      queries = MatMul (x, projection)
      keys = Transpose <perm = [0, 2, 1]> (x)
      scores = MatMul (queries, keys)
      shares = Softmax (scores)
      mixed = MatMul (shares, x)
      wide = MatMul (mixed, up)
      active = Tanh (wide)
      narrow = MatMul (active, down)
      hidden = Add (narrow, embedded)
      best = ArgMax <axis = 2, keepdims = 0> (hidden)
    }
"""
SHAPES = {"table": (50, 64), "gain": 64, "projection": (64, 64), "up": (64, 512), "down": (512, 64)}
each_sanitizer = pytest.mark.parametrize("build", ["asan", "tsan"])


def compiled(folder, *options):
    model, random = onnx.parser.parse_model(MODEL), np.random.default_rng(0)
    for name, shape in SHAPES.items():
        weight = random.normal(0, 0.2, shape).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(weight, name))
    return Module(model, folder, *options).path


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("cpu"))


def run(build, program, *arguments):
    # The simulator is the ordinary one, as a real driver is not instrumented either.
    settings = {
        "INGOT_CUDA_SIMULATOR": str(BIN.parent / "lib/libingot-cuda-simulator.so"),
        "ASAN_OPTIONS": "detect_leaks=1",
        "TSAN_OPTIONS": "halt_on_error=1",
    }
    command = [ROOT / "build" / build / "bin" / program, *map(str, arguments)]
    return subprocess.run(
        command, env=os.environ | settings, capture_output=True, text=True, errors="replace"
    )


def stress(build, module, calls, *devices):
    done = run(build, "ingot-stress", module, calls, *devices)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    made, refused, contexts = map(int, re.findall(r"\d+", done.stdout))
    assert made == calls and 0 < refused < calls / 4 and contexts > 8


@each_sanitizer
def test_eight_threads_share_a_module(build, module):
    stress(build, module, 100_000)


@each_sanitizer
def test_replicas(build, module):
    stress(build, module, 4000, "cpu,cpu")


@each_sanitizer
def test_simulated_gpus(build, tmp_path):
    module = compiled(tmp_path, *CUDA)
    stress(build, module, 240)
    stress(build, module, 80, "cuda:0,cuda:1")


@each_sanitizer
def test_unit_tests(build):
    done = run(build, "ingot-core-tests", "--gtest_brief=1")
    assert done.returncode == 0 and re.search(r"PASSED  \] [1-9]", done.stdout), done


@pytest.mark.parametrize(
    ("build", "fault", "report"),
    [("tsan", "race", "ThreadSanitizer: data race"), ("asan", "leak", "detected memory leaks")],
)
def test_a_planted_fault_is_reported(module, build, fault, report):
    done = run(build, "ingot-stress", module, fault)
    assert done.returncode != 0 and report in done.stderr and "runtime/Api.cpp" in done.stderr
