"""`--emit shared` and `--emit static`, in programs that a user's compilers build."""

import os
import re

import numpy as np
import pytest
from onnx import TensorProto, helper

from test.deploy.deploying import (
    AARCH64,
    CROSS_COMPILER,
    INPUTS,
    QEMU_AARCH64,
    STRICT,
    X,
    assert_close,
    emit,
    needed_libraries,
    numbers,
    run,
    waves,
)
from test.driver.named_models import AWKWARD_NAMES, save_samples
from test.harness import BIN, CUDA, ROOT, Module, call, write_model

FORMS = {"shared": "libwaves.so", "static": "libwaves.a"}
LIB = BIN.parent / "lib"


def build(folder, form, compiler=("gcc",), flags=()):
    libraries = ["-lstdc++", "-lm"] if form == "static" else ["-Wl,-rpath,$ORIGIN"]
    sources = [INPUTS / "waves.c", f"-I{folder}", f"-L{folder}", "-lwaves", *libraries]
    run(*compiler, "-std=c99", *STRICT, *sources, *flags, "-o", folder / "app")
    return folder / "app"


@pytest.mark.parametrize("form", FORMS)
def test_a_c_program_runs_the_model_with_nothing_else(form, tmp_path):
    model, expected = waves(tmp_path)
    library = emit(model, form, tmp_path / FORMS[form])
    model.unlink()
    assert_close(numbers(run(build(tmp_path, form), env={}).stdout), expected)

    listing = ["--dynamic"] if form == "shared" else ["--extern-only"]
    names = re.findall(r" [A-Z] (.*)", run("nm", "--defined-only", *listing, library).stdout)
    assert "waves_load" in names
    assert [name for name in names if not name.startswith("waves_")] == []
    if form == "shared":
        assert needed_libraries(library) == {
            "libc.so.6",
            "libm.so.6",
            "libgcc_s.so.1",
            "libstdc++.so.6",
        }


def test_a_wholly_static_program_needs_no_loader(tmp_path):
    model, expected = waves(tmp_path)
    emit(model, "static", tmp_path / "libwaves.a", "--external-weights")
    assert_close(numbers(run(build(tmp_path, "static", flags=["-static"])).stdout), expected)


@pytest.mark.parametrize("form", FORMS)
def test_cross_compiled(form, tmp_path):
    model, expected = waves(tmp_path)
    emit(model, form, tmp_path / FORMS[form], *AARCH64, "--external-weights")
    program = build(tmp_path, form, CROSS_COMPILER)
    assert_close(numbers(run(*QEMU_AARCH64, program).stdout), expected)


def test_variants_are_chosen_and_refused_at_load(tmp_path):
    model, expected = waves(tmp_path)
    emit(model, "static", tmp_path / "libwaves.a", "--cpu", "x86-64-v2,x86-64-v4,x86-64-v3")
    program = build(tmp_path, "static")
    for cpu, chosen in [("Haswell", "x86-64-v3"), ("Nehalem", "x86-64-v2")]:
        done = run("qemu-x86_64", "-cpu", cpu, program)
        assert done.stderr.splitlines()[-1] == chosen
        assert_close(numbers(done.stdout), expected)
    refusal = run("qemu-x86_64", "-cpu", "core2duo", program, status=1).stderr
    assert "needs sse4.1, sse4.2, popcnt, which this CPU lacks" in refusal


@pytest.mark.parametrize("device", ["cuda", "npu"])
def test_a_library_drives_an_accelerator(device, tmp_path):
    model, _ = waves(tmp_path)
    quantized = ["--dim", "n=2", "--quantize", "int8", "--calibrate", save_samples(tmp_path, x=X)]
    options = CUDA if device == "cuda" else ["--target", "npu", *quantized]
    expected = Module(model, tmp_path, *options).run({"x": X})["y"]
    emit(model, "static", tmp_path / "libwaves.a", *options, "--external-weights")
    # With a fixed batch, the function takes no size.
    if device == "npu":
        header = tmp_path / "waves.h"
        header.write_text(header.read_text() + "#define waves_set_x(c, x, n) waves_set_x(c, x)\n")
    simulator = {f"INGOT_{device.upper()}_SIMULATOR": str(LIB / f"libingot-{device}-simulator.so")}
    done = run(build(tmp_path, "static"), "simulate", env=simulator)
    np.testing.assert_array_equal(numbers(done.stdout), expected.ravel())


@pytest.mark.parametrize("form", FORMS)
def test_weights_beside_the_binary_are_found_or_named(form, tmp_path):
    built, moved, other = (tmp_path / name for name in ("built", "moved", "other"))
    for folder in built, other:
        folder.mkdir()
    model, expected = waves(built)
    emit(model, form, built / FORMS[form], "--external-weights")
    emit(waves(other, 2)[0], form, other / FORMS[form], "--external-weights")
    build(built, form)
    built.rename(moved)
    program, weights = moved / "app", moved / "waves.weights"
    assert_close(numbers(run(program, cwd=other).stdout), expected)

    weights.rename(tmp_path / "elsewhere")
    assert f"belong in a file beside it: cannot open '{weights}'" in run(program, status=1).stderr
    assert_close(numbers(run(program, tmp_path / "elsewhere").stdout), expected)
    assert "weights of another compilation" in run(program, other / weights.name, status=1).stderr
    assert "is not a file of weights" in run(program, program, status=1).stderr
    weights.write_bytes((tmp_path / "elsewhere").read_bytes()[:-1])
    assert "is truncated" in run(program, status=1).stderr


def test_a_link_to_a_library_is_followed_from_a_relative_path(tmp_path):
    (tmp_path / "real").mkdir()
    model, expected = waves(tmp_path)
    (tmp_path / "libwaves.so").symlink_to("real/libwaves.so")
    emit(model, "shared", tmp_path / "libwaves.so", "--external-weights")
    run("gcc", INPUTS / "waves.c", "-I.", "-L.", "-lwaves", "-o", "app", cwd=tmp_path)
    done = run("./app", cwd=tmp_path, env={"LD_LIBRARY_PATH": "."})
    assert_close(numbers(done.stdout), expected)


def test_a_library_with_its_own_weights_takes_no_others(tmp_path):
    emit(waves(tmp_path)[0], "shared", tmp_path / "libwaves.so")
    assert "holds its own weights" in run(build(tmp_path, "shared"), "w", status=1).stderr


SEVERAL = """
#include <cstdio>
#include <ingot/runtime.hpp>
#include <vector>
#include "a.h"
#include "b.h"
#include "c.h"
#include "d.h"

#define RUN(m) { \\
    m##_module *module; m##_context *context; \\
    if (m##_load(nullptr, &module) || m##_context_create(module, nullptr, &context) || \\
        m##_set_x(context, x.data(), 2) || m##_store_y(context, y.data(), y.size()) || \\
        m##_run(context) || !m##_bind_output(context, "unknown", nullptr, 0)) return 1; \\
    for (float each : y) std::printf("%.9g\\n", each); }

int main(int, char **arguments) {
  std::vector<float> x, y(64);
  for (int i = 0; i < 64; ++i) x.push_back(i / 64.0f);
  RUN(a) RUN(b) RUN(c) RUN(d)
  ingot::Context context{ingot::Module(arguments[1])};
  context.bindInput("x", x, {2, 32});
  context.run();
  for (float each : context.result<float>("y")) std::printf("%.9g\\n", each);
}
"""


@pytest.mark.parametrize("compiler", [["g++"], ["clang++-22", "-fuse-ld=lld"]], ids=["gnu", "llvm"])
def test_several_models_and_the_runtime_link_into_one_program(compiler, tmp_path):
    files = {"liba.a": "static", "libb.a": "static", "libc2.so": "shared", "libd.so.1": "shared"}
    expected = []
    for scale, (file, form) in enumerate([*files.items(), ("e.ingot", "module")], 1):
        model, result = waves(tmp_path, scale)
        emit(model, form, tmp_path / file, *["--name", "c"] * (file == "libc2.so"))
        expected.append(result)
    (tmp_path / "main.cpp").write_text(SEVERAL)
    libraries = ["-Wl,--whole-archive", *files, "-Wl,--no-whole-archive", LIB / "libIngotRuntime.a"]
    run(*compiler, "-std=c++17", "main.cpp", f"-I{ROOT / 'include'}", *libraries, cwd=tmp_path)
    environment = os.environ | {"LD_LIBRARY_PATH": "."}
    printed = run("./a.out", "e.ingot", cwd=tmp_path, env=environment).stdout
    assert_close(numbers(printed), np.array(expected))


HOSTILE = [
    *AWKWARD_NAMES,
    "*/ #error broken /*",
    "/* opens",
    "ends in \\",
    "trigraph ??/",
    "\n#include <none>",
    "int",
    "NULL",
    "errno",
    "context",
    "9",
    "_",
    "same.name",
    "same/name",
    "SAME_NAME",
    "same_name_2",
    "%s%n",
]


def test_no_name_can_break_the_header(tmp_path):
    def port(name, size):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [size])

    sizes = ["t", "*/ n", "data", "T", *HOSTILE[-12:]]
    inputs = [port(name, sizes[i % len(sizes)]) for i, name in enumerate(HOSTILE)]
    outputs = [port(f"{name}\t", None) for name in HOSTILE]
    nodes = [helper.make_node("Concat", [name] * 2, [f"{name}\t"], axis=0) for name in HOSTILE]
    model = write_model(helper.make_model(helper.make_graph(nodes, "g", inputs, outputs)), tmp_path)
    model.write_bytes(model.read_bytes().replace(b"latin-1 ??", b"latin-1 \xe9\xff"))
    emit(model, "shared", tmp_path / "libm2.so")
    header = (tmp_path / "m2.h").read_text("ascii")

    setters = re.findall(r"^m2_set_(\w+)\(", header, re.MULTILINE)
    getters = re.findall(r"\*m2_get_(\w+)\(", header)
    assert len(setters) == len(getters) == len(HOSTILE)
    binds = "".join(
        f"if (m2_set_{name}(c, x + {i}, 1) || "
        f"strcmp(M2_NAME_{name.upper()}, m2_module_input(m, M2_INDEX_{name.upper()})->name))"
        " return 2;\n"
        for i, name in enumerate(setters)
    )
    checks = "".join(
        f"if (m2_get_{name}(c, 0)[1] != x[{i}]) return 4;\n" for i, name in enumerate(getters)
    )
    (tmp_path / "main.c").write_text(f"""
        #include <errno.h>
        #include <string.h>
        #include "m2.h"
        #include "m2.h"
        int main(void) {{
          const float x[] = {{{", ".join(map(str, range(len(HOSTILE))))}}};
          m2_module *m;
          m2_context *c;
          if (m2_load(0, &m) || m2_context_create(m, 0, &c)) return 1;
          {binds}
          if (m2_run(c)) return 3;
          {checks}
          return 0;
        }}""")
    strict = [*STRICT, "-Wno-overlength-strings", "-trigraphs"]
    for compiler in (["gcc", "-std=c99"], ["clang++-22", "-xc++", "-Wold-style-cast"]):
        run(*compiler, *strict, "main.c", "-L.", "-lm2", "-Wl,-rpath,$ORIGIN", cwd=tmp_path)
        run(tmp_path / "a.out")


def test_the_header_documents_every_type_and_shape(tmp_path):
    text = """
        func.func @main(%a: !graph.tensor<f16[2, 3]>, %b: !graph.tensor<i1[]>)
            -> (!graph.tensor<f16[2, 3]>, !graph.tensor<i1[]>) {
          return %a, %b : !graph.tensor<f16[2, 3]>, !graph.tensor<i1[]>
        }"""
    emit(write_model(text, tmp_path), "static", tmp_path / "my-model.a")
    header = (tmp_path / "my_model.h").read_text()
    assert re.search(r'input +"\w+": float16\[2, 3\]', header)
    assert re.search(r"#define MY_MODEL_COUNT_\w+ 6\n", header)
    assert "const uint16_t *data)" in header
    run("gcc", "-std=c99", *STRICT, "-fsyntax-only", tmp_path / "my_model.h")
    # Its own header is replaced without complaint.
    call(
        "ingot",
        "compile",
        tmp_path / "model.mlir",
        "--emit",
        "static",
        "-o",
        tmp_path / "my-model.a",
    )
