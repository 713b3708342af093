"""`cmake --install`, moved elsewhere and used as a user's own build uses it."""

import os
import shlex
import shutil

import pytest

from test.deploy.deploying import (
    AARCH64,
    INPUTS,
    QEMU_AARCH64,
    assert_close,
    needed_libraries,
    numbers,
    run,
    run_on_x,
    waves,
)
from test.harness import BIN, CUDA, ROOT

LOADER = """
#include <ingot/runtime.h>
#include <stdio.h>
int main(void) {
  ingot_module *module;
  return puts(ingot_error_message(ingot_module_load_file("none", 0, &module))) < 0;
}
"""
PROJECT = """
cmake_minimum_required(VERSION 3.18)
project(App C)
find_package(Ingot 0.1 REQUIRED)
ingot_add_model(waves model.onnx OPTIONS --metadata "about=a test")
add_executable(app waves.c)
target_link_libraries(app PRIVATE waves)
foreach(library runtime runtime_static)
  add_executable(${library} load.c)
  target_link_libraries(${library} PRIVATE Ingot::${library})
endforeach()
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installation")
    for component in "runtime", "simulators", "compiler":
        run(
            "cmake", "--install", BIN.parent, "--component", component, "--prefix", folder / "first"
        )
    yield (folder / "first").rename(folder / "moved here")
    shutil.rmtree(folder)


def test_the_compiler_needs_neither_llvm_nor_the_source_tree(prefix, tmp_path):
    compiler = prefix / "bin/ingot"
    assert not [name for name in needed_libraries(compiler) if "LLVM" in name or "Ingot" in name]
    assert "PATH)" not in run("llvm-readelf-22", "--dynamic", compiler).stdout
    model, expected = waves(tmp_path)
    for options, launcher in [([], []), (AARCH64, QEMU_AARCH64)]:
        run(compiler, "compile", model, "--emit", "exe", "-o", tmp_path / "m", *options, env={})
        assert_close(run_on_x(tmp_path, *launcher, tmp_path / "m"), expected)
    run(compiler, "compile", model, "-o", tmp_path / "m", *CUDA, env={})
    simulated = [prefix / "bin/ingot-run", "run", tmp_path / "m", "--simulate"]
    assert_close(run_on_x(tmp_path, *simulated, env={}), expected)


def test_a_missing_runtime_is_named(prefix, tmp_path):
    (tmp_path / "bin").mkdir()
    os.link(prefix / "bin/ingot", tmp_path / "bin/ingot")
    command = ["compile", waves(tmp_path)[0], "--emit", "exe", "-o", tmp_path / "m", *AARCH64]
    assert "has no runtime for aarch64" in run(tmp_path / "bin/ingot", *command, status=1).stderr


def test_find_package_compiles_models_in_the_build(prefix, tmp_path):
    shutil.copy(INPUTS / "waves.c", tmp_path)
    (tmp_path / "load.c").write_text(LOADER)
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    run("cmake", "-GNinja", "-Bbuild", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    for scale in 1, 2:
        _, expected = waves(tmp_path, scale)
        run("cmake", "--build", tmp_path / "build")
        assert_close(numbers(run(tmp_path / "build/app").stdout), expected)
    for program in "runtime", "runtime_static":
        assert "cannot open 'none'" in run(tmp_path / "build" / program).stdout


def test_a_cross_build_finds_the_other_runtime_and_the_same_compiler(prefix, tmp_path):
    shutil.copy(INPUTS / "waves.c", tmp_path)
    (tmp_path / "load.c").write_text(LOADER)
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    _, expected = waves(tmp_path)
    settings = {
        "SYSTEM_NAME": "Linux",
        "SYSTEM_PROCESSOR": "aarch64",
        "C_COMPILER": "clang-22",
        "C_COMPILER_TARGET": AARCH64[1],
        "EXE_LINKER_FLAGS": "-fuse-ld=lld",
        "PREFIX_PATH": prefix / "lib/ingot/aarch64",
    }
    run("cmake", "-GNinja", *(f"-DCMAKE_{k}={v}" for k, v in settings.items()), ".", cwd=tmp_path)
    run("cmake", "--build", tmp_path)
    assert_close(numbers(run(*QEMU_AARCH64, tmp_path / "app").stdout), expected)
    assert "cannot open 'none'" in run(*QEMU_AARCH64, tmp_path / "runtime_static").stdout


def test_the_cpp_example_builds_against_it(prefix, tmp_path):
    source = ROOT / "examples/classify"
    run("cmake", "-GNinja", f"-S{source}", f"-B{tmp_path}", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    assert "cannot open 'none'" in run(tmp_path / "classify", "none", "a.jpg", status=1).stderr


def test_pkg_config(prefix, tmp_path):
    environment = os.environ | {
        "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig"),
        "LD_LIBRARY_PATH": str(prefix / "lib"),
    }
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "ingot", env=environment).stdout)
    (tmp_path / "load.c").write_text(LOADER)
    run("gcc", "load.c", *flags, cwd=tmp_path)
    assert "cannot open 'none'" in run(tmp_path / "a.out", env=environment).stdout
