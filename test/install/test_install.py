"""The packages, each built afresh and used away from the checkout."""

import sys

import numpy as np
import pytest

from test.deploy.deploying import AARCH64, INPUTS, QEMU_AARCH64, assert_close, run, run_on_x, waves
from test.harness import ROOT
from test.python import samples

SCRIPT = """
import importlib.metadata, importlib.resources, importlib.util, numpy, ingot
assert importlib.util.find_spec("torch") is None
assert importlib.metadata.version("ingot") == ingot.__version__
assert importlib.metadata.metadata("ingot").get_all("Provides-Extra") == ["npu", "torch"]
assert importlib.metadata.entry_points(group="torch_dynamo_backends", name="ingot")
assert importlib.resources.files(ingot).joinpath("py.typed").is_file()
inputs = numpy.int64([2]), numpy.float32([1])
ingot.compile("model.onnx").save("model.ingot")
on_gpu = ingot.compile("model.onnx", target="cuda", cuda_toolkit="none", simulate=True)
print(ingot.load("model.ingot")(*inputs)[0], on_gpu(*inputs)[0])
"""
NPU_SCRIPT = """
import numpy, ingot
x = numpy.ones((1, 32), numpy.float32)
options = dict(dim={"n": 1}, quantize="int8", calibrate=[x], simulate=True)
model = ingot.compile("model.onnx", target="npu", **options)
print(model.devices[-1].name, model(x).shape)
"""


def install_and_use(requirement, folder):
    programs = folder / "venv/bin"
    run(sys.executable, "-m", "venv", folder / "venv")
    run(programs / "pip", "install", "--quiet", requirement, cwd=folder)
    away = {"cwd": folder, "env": {}}
    samples.write(samples.LOOKUP, folder)
    assert run(programs / "python", "-I", "-c", SCRIPT, **away).stdout == "[21.] [21.]\n"

    model, expected = waves(folder)
    for options, launcher in [([], [programs / "ingot-run", "run"]), (AARCH64, QEMU_AARCH64)]:
        run(programs / "ingot", "compile", model, "--emit", "exe", "-o", "m", *options, **away)
        assert_close(run_on_x(folder, *launcher, folder / "m"), expected)
    run(programs / "ingot", "compile", model, "--emit", "shared", "-o", "libwaves.so", **away)
    (compiler,) = folder.glob("venv/lib/*/site-packages/ingot/bin/ingot")
    assert "LLVM" not in run("ldd", compiler).stdout

    example, prefix = ROOT / "examples/classify", compiler.parent.parent
    run("cmake", "-GNinja", f"-S{example}", "-Bbuild", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=folder)
    run("cmake", "--build", folder / "build")
    assert "usage" in run(folder / "build/classify", status=2).stderr
    assert (prefix / "share/doc/ingot/licences/nanobind").exists()
    return programs


def test_the_wheel(tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    print(f"[{wheel.stat().st_size / 1e6:.1f} MB]", end=" ")
    assert wheel.stat().st_size <= 120e6
    programs = install_and_use(f"{wheel}[npu]", tmp_path)
    printed = run(programs / "python", "-I", "-c", NPU_SCRIPT, cwd=tmp_path, env={}).stdout
    assert printed == "npu:0 (1, 32)\n"


def test_a_git_url(tmp_path):
    """This takes the last commit."""
    install_and_use(f"git+{ROOT.as_uri()}", tmp_path)


@pytest.mark.parametrize("tools", ["OFF", "ON"])
def test_the_runtime_alone_builds_with_gcc_and_no_llvm(tools, tmp_path):
    options = ["-DCMAKE_C_COMPILER=gcc", "-DCMAKE_CXX_COMPILER=g++", f"-DINGOT_BUILD_TOOLS={tools}"]
    options += ["-DINGOT_BUILD_COMPILER=OFF", "-DINGOT_BUILD_TESTS=OFF"]
    build, prefix = tmp_path / "build", tmp_path / "prefix"
    run("cmake", "-GNinja", f"-S{ROOT}", f"-B{build}", *options)
    run("cmake", "--build", build)
    run("cmake", "--install", build, "--prefix", prefix)
    commands = run("ninja", "-C", build, "-t", "commands").stdout.replace(str(tmp_path), "")
    assert [word for word in ("llvm", "clang", "lld") if word in commands] == []
    assert (prefix / "lib/libingot_runtime.so").exists()
    if tools == "ON":
        module = INPUTS / "format-1-x86_64.ingot"
        assert_close(
            run_on_x(tmp_path, prefix / "bin/ingot-run", "run", module),
            np.load(INPUTS / "format-result.npy"),
        )
