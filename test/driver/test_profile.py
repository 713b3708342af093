"""`run --profile`: whose time it is, how much work that was, and the trace's format."""

import itertools
import json
import subprocess

import numpy as np
import pytest

from test.driver import named_models as models
from test.driver.named_models import parse, profile, random
from test.harness import Module, call, write_model


def rows_of(trace):
    return {row["name"]: row for row in trace["otherData"]["rows"]}


def tracks_of(trace):
    """The names of the spans on each track."""
    events = trace["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    spans = [event for event in events if event["ph"] == "X"]
    return {name: [e["name"] for e in spans if e["tid"] == tid] for tid, name in names.items()}


@pytest.fixture(scope="module")
def perceptron(tmp_path_factory):
    return Module(models.perceptron(), tmp_path_factory.mktemp("perceptron"))


def test_a_shared_kernel_is_timed_under_each_of_its_layers(perceptron):
    trace, done = profile(perceptron, {"x": random(5, 64)})
    rows = rows_of(trace)
    assert [row["layers"] for row in rows.values()] == [["fc1", "act1"], ["fc2", "act2"], ["head"]]
    assert rows["fc1"]["kernel"] == rows["fc2"]["kernel"] != rows["head (net.out)"]["kernel"]
    assert rows["head (net.out)"]["source"] == "net.py:42"
    assert b"someone" not in perceptron.path.read_bytes()
    assert trace["otherData"]["timed_calls"] >= 3

    lines = done.stdout.splitlines()
    assert lines[0].startswith("y: float32[5, 16]")
    assert " ".join(lines[-4].split()) == "ms share calls GFLOP/s GB/s device kernel layer"
    table = [line.split(maxsplit=7) for line in lines[-3:]]
    shown = {"fc1": "fc1 +1", "fc2": "fc2 +1", "head (net.out)": "head (net.out), net.py:42"}
    slowest_first = sorted(rows, key=lambda name: -rows[name]["seconds"])
    assert [cells[7] for cells in table] == [shown[name] for name in slowest_first]
    assert sum(float(cells[1].rstrip("%")) for cells in table) == pytest.approx(100, abs=0.2)
    assert {(cells[2], cells[5]) for cells in table} == {("1", "cpu")}


@pytest.mark.parametrize("batch", [0, 3, 70])
def test_work_is_counted_for_the_sizes_of_the_run(perceptron, batch):
    trace, _ = profile(perceptron, {"x": random(batch, 64)})
    row = rows_of(trace)["fc2"]
    assert trace["otherData"]["dims"] == {"batch": batch}
    assert (row["calls"], row["multiply_adds"]) == (1, batch * 64 * 64)
    assert row["bytes"] == row["weight_bytes"] + 2 * batch * 64 * 4
    assert row["weight_bytes"] == 64 * 64 * 4


def test_counts_only_what_a_lookup_reads_and_sizes_that_data_decides(tmp_path):
    model = parse(
        """net (int64[n] ids) => (float[m, 32] y) {
            kept = NonZero(ids)
            flat = Constant<value = int64[1] {-1}>()
            rows = Reshape(kept, flat)
            [lookup] e = Gather(table, rows)
            [project] y = MatMul(e, w)
        }""",
        table=(1000, 32),
        w=(32, 32),
    )
    rows = rows_of(profile(Module(model, tmp_path), {"ids": np.int64([1, 0, 1, 0, 1])})[0])
    assert rows["project"]["multiply_adds"] == 3 * 32 * 32
    assert rows["lookup"]["weight_bytes"] == 3 * 32 * 4


def test_counts_a_strided_convolution_of_a_dynamic_size(tmp_path):
    text = """net (float[1, 16, h, 9] x) => (float[1, 16, ?, 4] y) {
        [conv] y = Conv<strides = [2, 2]>(x, w)
    }"""
    trace, _ = profile(Module(parse(text, w=(16, 16, 3, 3)), tmp_path), {"x": random(1, 16, 12, 9)})
    assert sum(row["multiply_adds"] for row in trace["otherData"]["rows"]) == 5 * 4 * 16 * 16 * 9


def test_rewrites_keep_every_name(tmp_path):
    model = parse(
        """net (float[1, 8, 4, 4] x) => (float[1, 8, 16] y) {
            [conv] a = Conv(x, w)
            [norm] b = BatchNormalization(a, scale, shift, mean, variance)
            shape = Constant<value = int64[3] {1, 8, 16}>()
            t = Reshape(b, shape)
            [query] q = MatMul(t, wq)
            [key] k = MatMul(t, wk)
            [value] v = MatMul(t, wv)
            [turn] kt = Transpose<perm = [0, 2, 1]>(k)
            [scores] s = MatMul(q, kt)
            [softmax] p = Softmax(s)
            [mix] y = MatMul(p, v)
        }""",
        w=(8, 8, 1, 1),
        **dict.fromkeys(["scale", "shift", "mean", "variance"], (8,)),
        **dict.fromkeys(["wq", "wk", "wv"], (16, 16)),
    )
    rows = profile(Module(model, tmp_path), {"x": random(1, 8, 4, 4)})[0]["otherData"]["rows"]
    conv, projections, attention = (row["layers"] for row in rows if row["multiply_adds"])
    assert conv[:2] == ["conv", "norm"]
    assert projections[0] == "query" and {"key", "value"} <= set(projections)
    assert attention[0] == "mix" and {"scores", "softmax"} <= set(attention)


def test_quantizing_keeps_every_name(tmp_path):
    model = parse(
        """net (float[1, 16, 4, 4] x) => (float[1, 16, 4, 4] y) {
            [conv0] h = Conv<pads = [1, 1, 1, 1]>(x, w0)
            [conv1] a = Conv<pads = [1, 1, 1, 1]>(h, w1)
            [skip] b = Add(a, h)
            [relu] c = Relu(b)
            [conv2] y = Conv<pads = [1, 1, 1, 1]>(c, w2)
        }""",
        **dict.fromkeys(["w0", "w1", "w2"], (16, 16, 3, 3)),
    )
    feeds = {"x": random(1, 16, 4, 4)}
    options = ["--quantize", "int8", "--calibrate", models.save_samples(tmp_path, **feeds)]
    rows = profile(Module(model, tmp_path, *options), feeds)[0]["otherData"]["rows"]
    products = [set(row["layers"]) for row in rows if row["multiply_adds"]]
    assert products == [{"conv0"}, {"conv1", "skip", "relu"}, {"conv2"}]


def test_a_loop_adds_up_its_rounds(tmp_path):
    trace, _ = profile(Module(models.loop(), tmp_path), {"n": np.int64(7), "x": random(4, 32)})
    rows = rows_of(trace)
    assert (rows["before"]["calls"], rows["inside"]["calls"]) == (1, 7)
    assert rows["inside"]["multiply_adds"] == 7 * rows["before"]["multiply_adds"] == 7 * 4 * 32 * 32
    assert tracks_of(trace)["cpu"].count("inside") == 7


def test_the_trace_keeps_the_rules_of_its_format(perceptron):
    """Times are microseconds, and the spans of one track may not overlap."""
    trace, _ = profile(perceptron, {"x": random(64, 64)}, "--devices", "cpu,cpu")
    assert next(iter(trace)) == "traceEvents"
    for event in trace["traceEvents"]:
        assert event["ph"] in "MX" and type(event["pid"]) is type(event["tid"]) is int
    whole, *steps = (event for event in trace["traceEvents"] if event["ph"] == "X")
    assert whole["dur"] == pytest.approx(1e6 * trace["otherData"]["seconds"])
    for _, track in itertools.groupby(steps, lambda event: event["tid"]):
        ends = [round(time, 3) for e in track for time in (e["ts"], e["ts"] + e["dur"])]
        assert [0, *ends, whole["dur"]] == sorted([0, *ends, whole["dur"]])


def test_replicas_have_a_track_each(perceptron):
    trace, done = profile(perceptron, {"x": random(5, 64)}, "--devices", "cpu,cpu")
    layers = ["fc1", "fc2", "head (net.out)"]
    assert tracks_of(trace) == {
        "whole call": ["call"],
        "replica 0: cpu": layers,
        "replica 1: cpu": layers,
    }
    assert (rows_of(trace)["fc1"]["calls"], rows_of(trace)["fc1"]["multiply_adds"]) == (
        2,
        5 * 64 * 64,
    )
    assert "each row adds up 2 replicas" in done.stderr


def test_the_limits_are_in_amounts_for_a_second(perceptron):
    """The ranges hold on any machine, however busy, and no other unit is in them."""
    limits = profile(perceptron, {"x": random(512, 64)}, "--threads", 1)[0]["otherData"]["limits"]
    assert 1e7 < limits["multiply_adds"] < 1e13
    assert [entry["footprint"] for entry in limits["bandwidths"]] == [1 << 16, 1 << 17, 1 << 18]
    assert all(1e7 < entry["bytes"] < 1e13 for entry in limits["bandwidths"])


def test_a_gpu_shows_its_transfers_and_that_it_is_simulated(tmp_path):
    module = Module(models.waves(), tmp_path, *models.CUDA_WITH_FALLBACKS, "--place", "second=cuda")
    feeds = {"x": random(32, 256)}
    trace, done = profile(module, feeds, "-o", tmp_path / "profiled.npz")
    rows = rows_of(trace)
    assert (rows["sine1"]["device"], rows["second"]["device"]) == ("cpu", "cuda:0")
    for copy in "copy cpu to cuda:0 after sine1", "copy cuda:0 to cpu after second":
        assert (rows[copy]["bytes"], rows[copy]["simulated"]) == (32 * 256 * 4, True)
    assert "second" in tracks_of(trace)["cuda:0 (simulated)"]
    assert "cuda:0 was simulated: its times say nothing of real hardware" in done.stderr
    (line,) = (line for line in done.stdout.splitlines() if line.endswith("  second"))
    assert line.split()[2:4] == ["1", "cuda:0"], "it has no rates"
    np.testing.assert_array_equal(np.load(tmp_path / "profiled.npz")["y"], module.run(feeds)["y"])


def test_a_region_of_the_npu_names_its_layers(tmp_path):
    feeds = {"x": random(1, 8, 16, 16)}
    quantize = ["--quantize", "int8", "--calibrate", models.save_samples(tmp_path, **feeds)]
    trace, done = profile(
        Module(models.convolutions(), tmp_path, "--target", "npu", *quantize), feeds
    )
    (region,) = (row for row in trace["otherData"]["rows"] if row["device"] == "npu:0")
    assert region["name"] == "conv1" and "conv2" in region["layers"]
    assert region["multiply_adds"] == 2 * 16 * 16 * 16 * 8 * 9
    assert "npu:0 was simulated" in done.stderr


def test_an_executable_profiles_itself_and_prints_names_as_text(tmp_path):
    program, trace = tmp_path / "model", tmp_path / "trace.json"
    call(
        "ingot",
        "compile",
        models.write_awkward(tmp_path / "m.onnx"),
        "--emit",
        "exe",
        "-o",
        program,
    )
    inputs = models.save_samples(tmp_path, v0=random(2, 32))
    printed = subprocess.check_output([program, "--inputs", inputs, "--profile", trace], text=True)
    assert list(rows_of(json.loads(trace.read_text()))) == models.SHOWN_NAMES
    assert all(f"  {name}\n" in printed for name in models.SHOWN_NAMES)


def test_refuses_to_replace_what_it_needs_and_keeps_an_earlier_trace(tmp_path):
    module = Module(write_model(models.perceptron(), tmp_path), tmp_path)
    inputs, trace = models.save_samples(tmp_path, x=random(2, 63)), tmp_path / "trace.json"

    def refusal(*options):
        return call("ingot", "run", module.path, "--inputs", inputs, *options, status=1).stderr

    for needed in module.path, inputs:
        assert f"--profile would replace '{needed}'" in refusal("--profile", needed)
    assert "--profile would replace" in refusal("--profile", trace, "-o", trace)
    assert "No such file" in refusal("--profile", tmp_path / "absent" / "trace.json")
    trace.write_text("earlier")
    assert "63" in refusal("--profile", trace)
    assert trace.read_text() == "earlier"
