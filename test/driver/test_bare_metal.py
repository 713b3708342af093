"""`--emit static`: C for Arm's core driver, which must compute what the module does."""

import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from test.harness import BIN, call

SIMULATOR = BIN.parent / "lib/libingot-npu-simulator.so"
MOCK_DRIVER = Path(__file__).parent / "Inputs/core_driver.c"
STRICT = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]
HOSTILE = '*/ #error "x" ??/\n\\ ${name} %s \u202e é\\'

#: Its inputs and outputs need transposes, with and without reshapes between, or nothing at all.
FLOATS = """
floats (float[1, 3, 10, 12] image, float[12, 30] columns, float[2] unused)
    => (float[1, 8, 10, 12] map, float[1, 240] flat, float[1, 8, 1, 1] pooled)
    <int64[4] sizes = {1, 3, 10, 12}> {
  sums = Conv<pads = [1, 1, 1, 1]>(image, w, b)
  rows = Transpose(columns)
  other = Reshape(rows, sizes)
  skip = Conv<pads = [1, 1, 1, 1]>(other, w, b)
  map = Add(sums, skip)
  small = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(map)
  flat = Flatten(small)
  pooled = GlobalAveragePool(map)
}"""

#: Quantized elsewhere, to unsigned bytes, which the NPU takes as signed ones.
UNSIGNED = """
unsigned (float[1, 3, 10, 12] image, uint8[1, 8, 10, 12] skip)
    => (uint8[1, 8, 10, 12] bytes, float[1, 8, 10, 12] numbers)
    <float step = {0.03125}, float fine = {0.004}, uint8 middle = {121}, int8 none = {0}> {
  q = QuantizeLinear(image, step, middle)
  x = DequantizeLinear(q, step, middle)
  filter = DequantizeLinear(integers, fine, none)
  sums = Conv<pads = [1, 1, 1, 1]>(x, filter, b)
  r = QuantizeLinear(sums, step, middle)
  left = DequantizeLinear(r, step, middle)
  right = DequantizeLinear(skip, fine, middle)
  total = Add(left, right)
  bytes = QuantizeLinear(total, step, middle)
  numbers = DequantizeLinear(r, step, middle)
}"""


class Model:
    def __init__(self, text, folder, name, npu="ethos-u55-128", first_input=None):
        self.folder, self.name = folder, name
        random = np.random.default_rng(0)
        self.onnx = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 19]>{text}')
        graph = self.onnx.graph
        weights = random.normal(0, 0.2, [8, 3, 3, 3]).astype(np.float32)
        known = {"w": weights, "b": weights[:, 0, 0, 0], "integers": (weights * 99).astype(np.int8)}
        used = {operand for node in graph.node for operand in node.input} & known.keys()
        graph.initializer.extend(onnx.numpy_helper.from_array(known[n], n) for n in sorted(used))
        if first_input:
            graph.input[0].name = graph.node[0].input[0] = first_input

        self.feeds = {}
        for value in graph.input:
            shape = [axis.dim_value for axis in value.type.tensor_type.shape.dim]
            # On the grid of 1/64, so that many lie halfway between steps of 1/32.
            floats = (np.round(random.normal(0, 96, shape)) / 64).astype(np.float32)
            is_float = value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT
            self.feeds[value.name] = (
                floats if is_float else random.integers(0, 256, shape, np.uint8)
            )
        onnx.save(self.onnx, folder / f"{name}.onnx")
        self.options = ["--target", "npu", "--npu", npu]
        if "QuantizeLinear" not in text:
            (folder / name).mkdir()
            np.savez(folder / name / "0.npz", **self.feeds)
            self.options += ["--quantize", "int8", "--calibrate", folder / name]
        next(iter(self.feeds.values())).flat[:4] = [np.nan, np.inf, -np.inf, -1e30]

    def compile(self, output, *options, status=0):
        source, target = self.folder / f"{self.name}.onnx", self.folder / output
        return call(
            "ingot", "compile", source, "-o", target, *self.options, *options, status=status
        )

    def results(self):
        self.compile("m.ingot")
        inputs, outputs = self.folder / "in.npz", self.folder / "out.npz"
        np.savez(inputs, **self.feeds)
        module = self.folder / "m.ingot"
        call("ingot-run", "run", module, "--inputs", inputs, "--output", outputs, "--simulate")
        with np.load(outputs) as arrays:
            return list(arrays.values())


def run(*command, stdin=b""):
    done = subprocess.run([*map(str, command)], input=stdin, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("static")
    pair = [
        Model(FLOATS, folder, "first", "ethos-u55-128", first_input=HOSTILE),
        Model(UNSIGNED, folder, "second", "ethos-u65-256"),
    ]
    pair[0].compile("first.c", "--emit", "static")
    pair[1].compile("second", "--emit", "static")
    return pair


PROGRAM = """
#include "first.h"
#include "second.h"
#include <stdio.h>

#define SET(model, MODEL, i, type) { \\
  static type values[MODEL##_INPUT##i##_COUNT]; \\
  failures += fread(values, sizeof values, 1, stdin) != 1; \\
  model##_set_input##i(scratch, values); }
#define GET(model, MODEL, i, type) { \\
  static type values[MODEL##_OUTPUT##i##_COUNT]; \\
  model##_get_output##i(scratch, values); \\
  fwrite(values, sizeof values, 1, stdout); }

__attribute__((aligned(FIRST_ALIGNMENT)))
static char scratch[FIRST_SCRATCH_BYTES + SECOND_SCRATCH_BYTES],
    fast[SECOND_FAST_SCRATCH_BYTES + 1];

int main(void) {
  int failures = 0, calls = 0;
  struct ethosu_driver *driver = (struct ethosu_driver *)(void *)&calls;
  SET(first, FIRST, 0, float) SET(first, FIRST, 1, float)
  failures += first_invoke(driver, scratch, NULL, &calls) != 0;
  GET(first, FIRST, 0, float) GET(first, FIRST, 1, float) GET(first, FIRST, 2, float)
  SET(second, SECOND, 0, float) SET(second, SECOND, 1, uint8_t)
  failures += second_invoke(driver, scratch, fast, &calls) != 0;
  GET(second, SECOND, 0, uint8_t) GET(second, SECOND, 1, float)
  failures += second_invoke(driver, NULL, fast, &calls) == 0;
  fputs(FIRST_INPUT0_NAME FIRST_INPUT2_NAME, stdout);
  return failures + (calls != 2);
}
"""


def test_two_models_in_one_program_give_their_modules_results(models):
    folder = models[0].folder
    (folder / "main.c").write_text(PROGRAM)
    sources = [folder / name for name in ("main.c", "first.c", "second.c")]
    link = [MOCK_DRIVER, SIMULATOR, f"-Wl,-rpath,{SIMULATOR.parent}", "-o", folder / "main"]
    run("clang-22", "-std=c99", "-O2", *STRICT, *sources, *link)
    feeds = [feed for model in models for name, feed in model.feeds.items() if name != "unused"]
    printed = run(folder / "main", stdin=b"".join(feed.tobytes() for feed in feeds))

    for expected in (result for model in models for result in model.results()):
        assert len(np.unique(expected)) > 2
        actual = np.frombuffer(printed, expected.dtype, expected.size).reshape(expected.shape)
        np.testing.assert_array_equal(actual, expected)
        printed = printed[expected.nbytes :]
    assert printed.decode() == HOSTILE + "unused"


@pytest.mark.parametrize("options", [["-O0"], ["-Os", "-mcpu=cortex-m55"], ["-O2", "-xc++"]])
def test_cross_compiles_for_the_cortex_m55(models, options):
    folder = models[0].folder
    target = ["--target=thumbv8.1m.main-none-eabi", "-ffreestanding", "-fno-exceptions"]
    place = '-DFIRST_WEIGHTS_SECTION=".qspi"'
    run(
        "clang-22",
        *target,
        *options,
        *STRICT,
        place,
        "-c",
        folder / "first.c",
        "-o",
        folder / "first.o",
    )
    symbols = run("llvm-nm-22", folder / "first.o").decode()
    assert re.findall(r" ([A-Z]) (\w+)", symbols) == [
        ("U", "ethosu_invoke_v3"),
        ("T", "first_invoke"),
    ]
    assert not re.search(r" [bd] ", symbols), "it has writable data"
    sections = run("llvm-readelf-22", "--sections", folder / "first.o").decode()
    assert " .qspi " in sections
    assert " .rodata.first_commands " in sections


def test_the_header_documents_the_tensors(models):
    header = (models[0].folder / "second.h").read_text()
    assert "input 0 as float32[1, 3, 10, 12], and the NPU as int8[1, 10, 12, 3]" in header
    assert "#define SECOND_INPUT0_SCALE 0.03125f\n#define SECOND_INPUT0_ZERO_POINT (-7)\n" in header
    assert '#define SECOND_NPU "ethos-u65-256"' in header


@pytest.mark.parametrize(
    ("nodes", "reason"),
    [
        ("c = Conv(x, w, b)  y = Softmax<axis = 1>(c)", "softmax cannot run on npu"),
        ("c = Conv(x, w, b)  y = Identity(c)  z = Identity(x)", "would be copied by the CPU"),
        (
            "s = Constant<value_ints = [12, 25]>()  t = Shape(x)  r = Reshape(x, s)"
            "  u = Transpose(r)  v = Reshape(u, t)  y = Conv(v, w, b)",
            "this transpose would run on the CPU",
        ),
    ],
)
def test_a_model_that_needs_the_cpu_is_refused(nodes, reason, tmp_path):
    outputs = "float[1, 8, 8, 8] y" + ", float[1, 3, 10, 10] z" * ("z" in nodes)
    model = Model(f"m (float[1, 3, 10, 10] x) => ({outputs}) {{ {nodes} }}", tmp_path, "m")
    (tmp_path / "m.h").write_text("earlier")
    message = model.compile("m.c", "--emit", "static", status=1).stderr
    assert reason in message
    assert "--emit static needs the whole model on the NPU" in message
    assert (tmp_path / "m.h").read_text() == "earlier"
    assert not (tmp_path / "m.c").exists()


@pytest.mark.parametrize(
    ("output", "advice"),
    [("m.o", "as in model.c"), ("3d.c", "start with a letter"), ('a"b.c', "have only letters")],
)
def test_the_output_must_name_c_code(models, output, advice):
    assert advice in models[1].compile(output, "--emit", "static", status=2).stderr


def test_other_targets_are_refused(tmp_path):
    done = call("ingot", "compile", "m.onnx", "-o", tmp_path / "m.c", "--emit", "static", status=2)
    assert "--emit static needs --target npu" in done.stderr
