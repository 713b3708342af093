"""If, Loop, Scan and model-local functions compute what ONNX Runtime does."""

import re

import numpy as np
import onnx.parser
import onnxruntime
import pytest

from test.frontends.onnx_cases import agrees, f32, floats, i64
from test.harness import Module, call, write_model

YES, NO = np.array(True), np.array(False)


def parse(text, opset=18):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "my" : 1, "com.microsoft" : 1]>'
    return onnx.parser.parse_model(header + text)


def run_reference(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


# The branches differ in an extent, read outer names, have initializers, and nest.
BRANCHES = """
g (bool c, bool[1] d, float[n] x) => (float[?] y, float[?] z, float[?] w) {
  y, z = If <
    then_branch = t () => (float[?] a, float[?] same) <float[2] k = {7, 8}> {
      a = Concat <axis = 0> (x, k)
      same = Identity(x)
    },
    else_branch = e () => (float[?] b, float[?] negated) {
      negated = Neg(x)
      b = If <then_branch = et () => (float[?] p) { p = Abs(negated) },
              else_branch = ee () => (float[?] q) { q = Mul(negated, x) }> (d)
    }> (c)
  w = Add(y, y)
}"""

# It ends by its count or by its condition, and one carried value grows.
LOOP = """
g (int64 m, bool c, float[n] x, float most) => (float[?] sum, float[?] all, float[?,?] sums) {
  sum, all, sums = Loop <body = b (int64 i, bool on, float[?] s, float[?] a) =>
                                  (bool next, float[?] s2, float[?] a2, float[3] item) {
    f = Cast <to = 1> (i)
    step = Mul(x, f)
    s2 = Add(s, step)
    a2 = Concat <axis = 0> (a, s2)
    item = Identity(s)
    next = Less(f, most)
  }> (m, c, x, x)
}"""

# The inner count is the outer counter, so the stack's extent is known only in the body.
NESTED = """
g (float[n,2] x) => (float[2] y, float[?,2] rows, int64[?] counts) <float[2] zero = {0, 0}> {
  shape = Shape <end = 1> (x)
  n = Squeeze(shape)
  y, rows, counts = Loop <body = outer (int64 i, bool on, float[2] s) =>
                                       (bool on2, float[2] s2, float[2] row, int64 count) {
    on2 = Identity(on)
    s2, seen = Loop <body = inner (int64 j, bool go, float[2] t) =>
                                  (bool go2, float[2] t2, int64 k) {
      go2 = Identity(go)
      picked = Gather(x, j)
      t2 = Add(t, picked)
      k = Identity(j)
    }> (i, "", s)
    row = Gather(x, i)
    count = Size(seen)
  }> (n, "", zero)
}"""

WHILE = """
g (float x) => (float y, float[?] path) <bool yes = {1}, float two = {2}, float end = {100}> {
  y, path = Loop <body = b (int64 i, bool on, float v) => (bool next, float v2, float item) {
    v2 = Mul(v, two)
    item = Identity(v)
    next = Less(v2, end)
  }> ("", yes, x)
}"""

# Each round takes `width + i*growth` elements.
WINDOWS = """
g (int64 m, float[6] x, int64[1] width, int64[1] growth) => (float[?,?] y) {
  y = Loop <body = b (int64 i, bool on) => (bool on2, float[?] part) <int64[1] zero = {0}> {
    on2 = Identity(on)
    start = Unsqueeze(i, zero)
    more = Mul(start, growth)
    length = Add(width, more)
    end = Add(start, length)
    part = Slice(x, start, end)
  }> (m, "")
}"""

SCAN = """
g (float[2] s, float[n,2] x, float[2,n] w) => (float[2] y, float[?,?] a, float[?,?] b) {
  y, a, b = Scan <num_scan_inputs = 2, scan_input_axes = [0, -1], scan_input_directions = [0, 1],
                  scan_output_axes = [-1, 0], scan_output_directions = [0, 1],
                  body = b (float[2] t, float[2] p, float[2] q) =>
                           (float[2] t2, float[2] u, float[2] v) {
    u = Mul(t, q)
    t2 = Add(u, p)
    v = Sub(t2, s)
  }> (s, x, w)
}"""

BATCHED_SCAN = """
g (int64[2] lengths, float[2,3] s, float[2,4,3] x) => (float[2,3] y, float[2,4,3] z) {
  y, z = Scan <num_scan_inputs = 1, directions = [1],
               body = b (float[3] t, float[3] p) => (float[3] t2, float[3] u) {
    t2 = Add(t, p)
    u = Mul(t2, p)
  }> (lengths, s, x)
}"""

# Attributes by reference, through two calls and into a branch; defaults; omitted inputs.
FUNCTIONS = """
g (float[2,3] x, bool c) => (float[2,3] given, float[2,3] usual, float[2,3] a, float[2,3] b)
    <float low = {-0.1}> {
  given = my.Outer <slope = 0.5> (x, c)
  usual = my.Outer(x, c)
  a = my.Floor(x, low)
  b = my.Floor(x)
}
<domain: "my", opset_import: ["" : 18, "my" : 1]>
Outer <slope: float = 0.25> (x, c) => (y) {
  t = my.Leaky <rate: float = @slope> (x)
  y = If <then_branch = yes () => (float[2,3] p) { p = Elu <alpha: float = @slope> (t) },
          else_branch = no () => (float[2,3] q) { q = my.Leaky(t) }> (c)
}
<domain: "my", opset_import: ["" : 18]>
Leaky <rate> (x) => (y) { y = LeakyRelu <alpha: float = @rate> (x) }
<domain: "my", opset_import: ["" : 18]>
Floor (x, least) => (y) { y = Clip(x, least) }
"""

SKIP_NORMS = """
g (float[1,2,4] x, float[4] g) => (float[1,2,4] a, float[1,2,4] b, float[1,2,4] c, float[1,2,4] d) {
  a, "", "", b = com.microsoft.SkipLayerNormalization(x, x, g, g, g)
  c, "", "", d = com.microsoft.SkipSimplifiedLayerNormalization(a, b, g)
}"""

X = floats(3)
MODELS = {
    "branches": (
        parse(BRANCHES),
        [{"c": c, "d": d[None], "x": X} for c, d in [(YES, NO), (NO, YES), (NO, NO)]]
        + [{"c": NO, "d": NO[None], "x": floats(0)}],
    ),
    "loop": (
        parse(LOOP),
        [
            {"m": i64(m), "c": c, "x": X, "most": f32(most)}
            for m, c, most in [(4, YES, 9), (2**63 - 1, YES, 2), (0, YES, 9), (4, NO, 9)]
        ],
    ),
    "nested": (parse(NESTED), [{"x": floats(n, 2)} for n in (5, 1, 0)]),
    "while": (parse(WHILE), [{"x": f32(x)} for x in (3, 200)]),
    "windows": (
        parse(WINDOWS),
        [{"m": i64(m), "x": floats(6), "width": i64([2]), "growth": i64([0])} for m in (0, 3)],
    ),
    "scan": (
        parse(SCAN),
        [{"s": floats(2), "x": floats(n, 2), "w": floats(2, n)} for n in (1, 5)],
    ),
    "batched scan": (
        parse(BATCHED_SCAN, opset=8),
        [{"lengths": i64([4, 2]), "s": floats(2, 3), "x": floats(2, 4, 3)}],
    ),
    "functions": (parse(FUNCTIONS), [{"x": floats(2, 3), "c": c} for c in (YES, NO)]),
    "skip norms": (parse(SKIP_NORMS), [{"x": floats(1, 2, 4), "g": floats(4)}]),
}


def assert_outputs(actual, expected):
    for (name, result), reference in zip(actual.items(), expected, strict=True):
        assert agrees(result, reference), f"{name}:\n{result!r}\nshould be\n{reference!r}"


@pytest.mark.parametrize("options", [[], ["-O0"]], ids=["optimised", "O0"])
@pytest.mark.parametrize("name", MODELS)
def test_with_run_time_inputs(name, options, tmp_path):
    model, runs = MODELS[name]
    module = Module(model, tmp_path, *options)
    for feeds in runs:
        assert_outputs(module.run(feeds), run_reference(model, feeds))


@pytest.mark.parametrize("name", MODELS)
def test_with_constants(name, tmp_path):
    model, runs = MODELS[name]
    frozen = onnx.ModelProto()
    frozen.CopyFrom(model)
    frozen.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in runs[0].items())
    assert_outputs(Module(frozen, tmp_path).run({}), run_reference(model, runs[0]))


def test_scan_of_no_steps(tmp_path):
    feeds = {"s": floats(2), "x": floats(0, 2), "w": floats(2, 0)}
    outputs = Module(parse(SCAN), tmp_path).run(feeds)
    assert_outputs(outputs, [floats(2), floats(2, 0), floats(0, 2)])


def test_scan_output_cannot_change_its_shape(tmp_path):
    feeds = {"m": i64(2), "x": floats(6), "width": i64([2]), "growth": i64([1])}
    assert "one shape in all rounds" in Module(parse(WINDOWS), tmp_path).refuse(feeds)


def test_overloads_and_opsets_are_the_functions_own(tmp_path):
    model = parse("""
        g (float[2,3,4] x) => (float old, float new) { old = my.Soft:old(x)  new = my.Soft(x) }
        <domain: "my", overload: "old", opset_import: ["" : 11]>
        Soft (x) => (y) { y = Softmax(x) }
        <domain: "my", opset_import: ["" : 13]>
        Soft (x) => (y) { y = Softmax(x) }""")
    x = np.zeros((2, 3, 4), np.float32)
    assert_outputs(Module(model, tmp_path).run({"x": x}), [x + 1 / 12, x + 1 / 4])


def test_graph_passed_to_a_function_sees_the_callers_names(tmp_path):
    model = parse("""
        g (bool c, float x, float z) => (float y) {
          y = my.Maybe <action = a () => (float r) { r = Neg(x) }> (c, z)
        }
        <domain: "my", opset_import: ["" : 18]>
        Maybe <action> (c, x) => (y) {
          y = If <then_branch: graph = @action, else_branch = e () => (float r) { r = Neg(x) }> (c)
        }""")
    module = Module(model, tmp_path)
    assert [module.run({"c": c, "x": f32(1), "z": f32(2)})["y"] for c in (YES, NO)] == [-1, -2]


def fingerprint(model, folder, *options):
    path = write_model(model, folder)
    ir = call("ingot", "compile", path, "--emit", "imported", "-o", "-", *options).stdout
    return re.search(r'graph.fingerprint = "(\w+)"', ir)[1]


def test_fingerprint_covers_what_is_not_imported_too(tmp_path):
    text = """
        g (float[n] x) => (float y) <int64 one = {1}> {
          n = Size(x)
          c = Equal(n, one)
          y = If <then_branch = t () => (float a) <float k = {7}> { a = Add(x, k) },
                  else_branch = e () => (float b) { b = my.F(x) }> (c)
        }
        <domain: "my", opset_import: ["" : 18]>
        F <rate: float = 0.5> (x) => (y) { y = Elu <alpha: float = @rate> (x) }"""
    original = fingerprint(parse(text), tmp_path)
    for size in (1, 2):
        assert fingerprint(parse(text), tmp_path, "--dim", f"n={size}") == original
    for old, new, size in [
        ("{7}", "{8}", 2),
        ("Add", "Mul", 2),
        ("Elu", "Celu", 1),
        (".5", ".6", 1),
    ]:
        assert (
            fingerprint(parse(text.replace(old, new)), tmp_path, "--dim", f"n={size}") != original
        )


@pytest.mark.parametrize(
    ("levels", "calls", "message"),
    [(100, 1, "nested more than 64 deep"), (8, 8, "more than 1000000 nodes")],
)
def test_functions_cannot_expand_without_bound(levels, calls, message, tmp_path):
    header = '<domain: "my", opset_import: ["my" : 1]>'
    text = f"g (float x) => (float y) {{ y = my.F0(x) }} {header} F{levels} (x) => (x) {{}}"
    for level in range(levels):
        body = " ".join(f"v{i + 1} = my.F{level + 1}(v{i})" for i in range(calls))
        text += f"{header} F{level} (v0) => (v{calls}) {{ {body} }}"
    path = write_model(parse(text), tmp_path)
    errors = call("ingot", "compile", path, "-o", tmp_path / "out", status=1).stderr
    assert errors.count("error:") == errors.count(message) == 1
