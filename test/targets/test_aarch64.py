"""The kernels for AArch64 give the right results, on its own build of the runtime under QEMU."""

import io
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from test.frontends.onnx_cases import check
from test.harness import BIN, ROOT, Module, call
from test.targets import test_kernels, test_quantized_kernels, test_winograd

TRIPLE = ["--triple", "aarch64-linux-gnu"]


@pytest.fixture(scope="module")
def emulate(tmp_path_factory):
    """Takes the place of `compile_and_run`."""
    runner, libraries = tmp_path_factory.mktemp("aarch64") / "runner", BIN.parent / "aarch64/lib"
    flags = [f"--target={TRIPLE[1]}", "-fuse-ld=lld", f"-I{ROOT / 'include'}", f"-L{libraries}"]
    flags += ["-lingot_runtime", f"-Wl,-rpath,{libraries}", "-o", runner]
    subprocess.run(["clang-22", Path(__file__).with_name("aarch64_runner.c"), *flags], check=True)

    def run(model, feeds, folder, *options):
        module = Module(model, folder, *TRIPLE, *options).path
        signature = json.loads(call("ingot", "inspect", module, "--json").stdout)
        arrays = [feeds[each["name"]] for each in signature["inputs"]]
        sent = b"".join(
            np.int64([x.ndim, *x.shape, x.nbytes]).tobytes() + x.tobytes() for x in arrays
        )
        command = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", runner, module]
        stream = io.BytesIO(subprocess.check_output(command, input=sent))
        results = {}
        for each in signature["outputs"]:
            _, *shape, size = np.frombuffer(stream.read(8 * len(each["shape"]) + 16), np.int64)
            results[each["name"]] = np.frombuffer(stream.read(size), each["dtype"]).reshape(shape)
        return results

    return run


@pytest.mark.parametrize("suite", test_kernels.SUITES)
def test_floats(suite, emulate, tmp_path):
    check(list(suite()), 20, tmp_path, constant_data=False, options=[], run=emulate)


@pytest.mark.parametrize("make", [test_winograd.layers, test_quantized_kernels.weights_only])
def test_transformed_weights(make, emulate, tmp_path):
    text = make()
    results = emulate(str(text), text.feeds, tmp_path)
    for (name, result), expected in zip(results.items(), text.outputs, strict=True):
        tolerance = 1e-5 * np.abs(expected.array).max()
        np.testing.assert_allclose(result, expected.array, 0, tolerance, err_msg=name)


@pytest.mark.parametrize("name", ["byte_products", "layers"])
def test_integers_match_this_machine_to_the_bit(name, emulate, tmp_path):
    text = getattr(test_quantized_kernels, name)()
    expected = Module(str(text), tmp_path, "-O0").run(text.feeds)
    for output, result in emulate(str(text), text.feeds, tmp_path, "--cpu", "neoverse-n1").items():
        np.testing.assert_array_equal(result, expected[output], output, strict=True)
