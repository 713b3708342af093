"""Executables and modules that go to other machines."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from test.deploy.deploying import (
    AARCH64,
    DIGITS,
    QEMU_AARCH64,
    X,
    assert_close,
    emit,
    needed_libraries,
    run,
    run_on_x,
    waves,
)
from test.driver.named_models import save_samples
from test.harness import BIN, CUDA, call

FLEET = ["--cpu", "x86-64-v3,x86-64-v2,x86-64-v4"]
SYSTEM_LIBRARIES = {"libc.so.6", "libm.so.6", "libgcc_s.so.1", "libstdc++.so.6"}
#: docs/deploying.md promises these.
NEWEST_NEEDED = {"GLIBC": (2, 34), "GLIBCXX": (3, 4, 29), "CXXABI": (1, 3, 13)}


def inspect(path):
    return json.loads(call("ingot", "inspect", path, "--json").stdout)


@pytest.mark.parametrize("weights", [[], ["--external-weights"]], ids=["embedded", "beside"])
def test_runs_in_a_root_with_only_the_c_and_cpp_libraries(weights, tmp_path):
    """There is no /proc, /dev or /tmp either."""
    model, expected = waves(tmp_path)
    root = tmp_path / "root"
    root.mkdir()
    program = emit(model, "exe", root / "waves", *weights)
    assert {
        name for name in needed_libraries(program) if "ld-linux" not in name
    } <= SYSTEM_LIBRARIES
    for library in map(Path, re.findall(r"/\S+", run("ldd", program).stdout)):
        folder = root / library.parent.relative_to("/")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, folder)
    np.savez(root / "in.npz", x=X)
    inside = ["/waves", "--inputs", "/in.npz", "--output", "/out.npz"]
    as_root = [] if root.stat().st_uid == 0 else ["--map-root-user"]
    run(shutil.which("unshare"), *as_root, f"--root={root}", *inside, env={})
    assert_close(np.load(root / "out.npz")["y"], expected)


@pytest.mark.parametrize("prefix", ["", "lib/ingot/aarch64"], ids=["x86_64", "aarch64"])
@pytest.mark.parametrize("file", ["bin/ingot-run", "lib/libingot_runtime.so"])
def test_needs_no_newer_system_than_the_manual_says(prefix, file):
    versions = run("llvm-readelf-22", "--version-info", BIN.parent / prefix / file).stdout
    for name, newest in NEWEST_NEEDED.items():
        needed = re.findall(rf"Name: {name}_([\d.]+)", versions)
        assert max(tuple(map(int, each.split("."))) for each in needed) <= newest


def test_the_stripped_runtime_takes_at_most_300_kb(tmp_path):
    run("strip", "-o", tmp_path / "runtime.so", BIN.parent / "lib/libingot_runtime.so")
    assert (tmp_path / "runtime.so").stat().st_size <= 300_000


def test_an_executable_for_aarch64(tmp_path):
    model, expected = waves(tmp_path)
    program = emit(model, "exe", tmp_path / "waves", *AARCH64, "--cpu", "cortex-a72")
    assert_close(run_on_x(tmp_path, *QEMU_AARCH64, program), expected)
    refusal = call("ingot", "run", program, status=1).stderr
    assert "compiled for aarch64, but this machine is x86_64" in refusal


def test_aarch64_hosts_a_jetsons_gpu(tmp_path):
    options = [*AARCH64, "--cpu", "cortex-a78ae", *CUDA, "--cuda-arch", "sm_87"]
    program = emit(DIGITS, "exe", tmp_path / "digits", *options)
    host, gpu = json.loads(run(*QEMU_AARCH64, program, "inspect", "--json").stdout)["devices"]
    assert (host["architecture"], gpu["architecture"], gpu["cubin"]) == ("aarch64", "sm_87", True)
    assert "libcuda.so.1" in run(*QEMU_AARCH64, program, "bench", status=1).stderr


def test_each_cpu_of_a_fleet_runs_its_best_variant(tmp_path):
    model, expected = waves(tmp_path)
    program = emit(model, "exe", tmp_path / "waves", *FLEET)
    assert_close(run_on_x(tmp_path, program), expected)
    for cpu, chosen in [("Haswell", "x86-64-v3"), ("SandyBridge", "x86-64-v2")]:
        emulated = ["qemu-x86_64", "-cpu", cpu, program]
        variants = json.loads(run(*emulated, "inspect", "--json").stdout)["variants"]
        assert [each["model"] for each in variants] == ["x86-64-v4", "x86-64-v3", "x86-64-v2"]
        assert [each["model"] for each in variants if each["chosen"]] == [chosen]
        assert_close(run_on_x(tmp_path, *emulated), expected)


@pytest.mark.parametrize(
    ("level", "cpu", "missing"),
    [("v2", "core2duo", "sse4.1"), ("v3", "SandyBridge", "avx2"), ("v4", "Haswell", "avx512f")],
)
def test_a_cpu_that_is_too_old_is_told_what_it_lacks(level, cpu, missing, tmp_path):
    program = emit(waves(tmp_path)[0], "exe", tmp_path / "waves", "--cpu", f"x86-64-{level}")
    refusal = run("qemu-x86_64", "-cpu", cpu, program, "bench", status=1).stderr
    assert re.search(rf"compiled for x86-64-{level} and needs {missing}.*this CPU lacks", refusal)


def test_a_fleet_is_quantized_once_so_its_cpus_agree(tmp_path):
    samples = save_samples(
        tmp_path, image=np.random.default_rng(0).random((8, 1, 8, 8), np.float32)
    )
    options = ["--cpu", "x86-64-v3,icelake-server,x86-64", "--quantize", "int8"]
    program = emit(DIGITS, "exe", tmp_path / "digits", *options, "--calibrate", samples)
    alone = emit(
        DIGITS,
        "exe",
        tmp_path / "alone",
        "--cpu",
        "x86-64-v3",
        *options[2:],
        "--calibrate",
        samples,
    )
    assert inspect(program)["metadata"] == inspect(alone)["metadata"]
    results = []
    for machine in [], ["qemu-x86_64", "-cpu", "Haswell"], ["qemu-x86_64", "-cpu", "core2duo"]:
        run(*machine, program, "--inputs", samples, "--output", tmp_path / "out.npz")
        results.append(np.load(tmp_path / "out.npz")["probabilities"])
    for other in results[1:]:
        np.testing.assert_allclose(other, results[0], atol=1e-6)


def test_variants_share_what_is_equal(tmp_path):
    one = emit(DIGITS, "module", tmp_path / "one", *CUDA, "--cpu", "x86-64-v2")
    three = emit(DIGITS, "module", tmp_path / "three", *CUDA, *FLEET)
    assert three.stat().st_size < 1.5 * one.stat().st_size


def test_verify_checks_each_variant_that_can_run(tmp_path):
    notes = call("ingot", "verify", waves(tmp_path)[0], "--cpu", "x86-64,x86-64-v2").stderr
    assert re.findall(r"checking the code for (\S+)", notes) == ["x86-64-v2", "x86-64"]


def test_verify_calibrates_each_variant_on_the_same_samples(tmp_path):
    (tmp_path / "samples").mkdir()
    np.savez(tmp_path / "samples/a.npz", x=X)
    np.savez(tmp_path / "samples/b.npz", x=-X)
    options = [
        "--cpu",
        "x86-64,x86-64-v2",
        "--quantize",
        "int8",
        "--calibrate",
        tmp_path / "samples",
    ]
    done = call("ingot", "verify", waves(tmp_path)[0], *options)
    assert set(re.findall(r"(\d+) samples", done.stdout + done.stderr)) == {"2"}


@pytest.mark.parametrize("weights", [[], ["--external-weights"]], ids=["embedded", "beside"])
def test_one_flipped_bit_in_the_weights_is_refused(weights, tmp_path):
    program = emit(waves(tmp_path)[0], "exe", tmp_path / "waves", *weights)
    file = tmp_path / "waves.weights" if weights else program
    data = bytearray(file.read_bytes())
    data[-100] ^= 1
    file.write_bytes(data)
    for command in [], ["inspect"]:
        assert "its weights do not match their checksum" in run(program, *command, status=1).stderr
    assert run_on_x(tmp_path, program, "--trust-weights").shape == X.shape


def test_an_executable_that_lost_its_model_says_so(tmp_path):
    program = emit(waves(tmp_path)[0], "exe", tmp_path / "waves")
    run("strip", "-o", tmp_path / "stripped", program)
    program.write_bytes(program.read_bytes()[:-1])
    for command in [program], [tmp_path / "stripped"], [program, "bench"]:
        assert "cannot read its model" in run(*command, status=1).stderr


def test_an_output_that_is_a_link_has_its_weights_beside_the_real_file(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "waves").symlink_to("real/program")
    model, expected = waves(tmp_path)
    assert_close(
        run_on_x(tmp_path, emit(model, "exe", tmp_path / "waves", "--external-weights")), expected
    )
    assert (tmp_path / "real/waves.weights").exists()


def test_the_compiler_and_the_runner_alone_make_an_executable(tmp_path):
    for program in "ingot", "ingot-run":
        shutil.copy(BIN / program, tmp_path)
    model, expected = waves(tmp_path)
    run(tmp_path / "ingot", "compile", model, "--emit", "exe", "-o", tmp_path / "waves")
    assert_close(run_on_x(tmp_path, tmp_path / "waves"), expected)


def test_an_executable_tells_its_version_and_its_weights(tmp_path):
    program = emit(waves(tmp_path)[0], "exe", tmp_path / "waves", "--external-weights")
    assert run(program, "--version").stdout.startswith("waves, compiled by ingot 0.")
    assert inspect(program)["weights_file"] == "waves.weights"
    refusal = call("ingot-run", "run", tmp_path / "waves.weights", status=1).stderr
    assert "holds only the weights" in refusal
