"""Samples, observers, and the file of ranges."""

import json
import os
import pty
import subprocess

import numpy as np
import pytest

from test.driver.quantize.networks import (
    Network,
    Quantized,
    convnet,
    linear,
    normal,
    refusal,
    save,
)
from test.harness import BIN, Module, call, export, write_model

MODEL = linear(normal(0, 4, 3), batch=2)
SAMPLES = normal(1, 6, 2, 4)


def observe(folder, observer, x):
    model = linear(normal(0, x.shape[-1], 2))
    return Quantized(model, folder, f"int8,smooth=no,{observer}", x).ranges()["ranges"]["x"]


def test_extremes_their_average_and_percentiles(tmp_path):
    x = normal(1, 5, 2000, 10) * np.float32([1, 2, 3, 4, 5])[:, None, None]
    assert observe(tmp_path, "observer=minmax", x) == pytest.approx([x.min(), x.max()])
    extremes = [x.min((1, 2)).mean(), x.max((1, 2)).mean()]
    assert observe(tmp_path, "observer=average", x) == pytest.approx(extremes, rel=1e-5)
    cut = observe(tmp_path, "observer=percentile,percentile=99", x)
    assert cut == pytest.approx(np.percentile(x, [1, 99]), abs=0.02)


def test_mse_finds_the_known_optimum(tmp_path):
    """For a unit normal and 16 levels, the best uniform step is 0.335 (Max, 1960)."""
    low, high = observe(tmp_path, "activation-bits=4,drift=1", normal(1, 1, 20000, 10))
    assert (high - low) / 15 == pytest.approx(0.335, rel=0.05)


def test_mse_leaves_room_past_a_dense_edge(tmp_path):
    x = np.random.default_rng(0).random((1, 2000, 10), np.float32)
    assert observe(tmp_path, "drift=1", x) == pytest.approx([0, 1], abs=0.01)
    assert observe(tmp_path, "observer=mse", x) == pytest.approx([0, 1.3], abs=0.06)


def test_kl_drops_an_outlier_and_keeps_the_rest(tmp_path):
    x = normal(1, 1, 20000, 10)
    x[0, 0, 0] = 30
    low, high = observe(tmp_path, "observer=kl", x)
    assert low < -3.3 and 3.3 < high < 7


def test_kl_keeps_all_of_a_few_values(tmp_path):
    x = normal(1, 1, 30, 10) ** 3
    assert observe(tmp_path, "observer=kl", x) == pytest.approx([x.min(), x.max()], rel=0.01)


@pytest.mark.parametrize("form", ["stacked", "extra axis", "compressed", "fortran", "unnamed"])
def test_one_file_calibrates_as_a_folder_does(form, tmp_path):
    expected = Quantized(MODEL, tmp_path, "int8", SAMPLES).path.read_bytes()
    x, path = np.concatenate(SAMPLES), tmp_path / "数据 1.npz"
    {
        "stacked": lambda: np.savez(path, x=x, labels=np.arange(12)),
        "extra axis": lambda: np.savez(path, x=SAMPLES),
        "compressed": lambda: np.savez_compressed(path, x=x.astype(">f4")),
        "fortran": lambda: np.savez(path, x=np.asfortranarray(x)),
        "unnamed": lambda: np.savez(path, x),
    }[form]()
    assert Quantized(MODEL, tmp_path, "int8", path).path.read_bytes() == expected


def test_rows_short_of_a_batch_are_left_out_with_a_warning(tmp_path):
    np.savez(tmp_path / "odd.npz", x=normal(1, 7, 4))
    report = Quantized(MODEL, tmp_path, "int8", tmp_path / "odd.npz").report
    assert "odd.npz' ends in less than a whole batch" in report and "on 3 samples" in report


def test_every_bad_file_is_named(tmp_path):
    folder = save(tmp_path, SAMPLES)
    np.savez(folder / "nan.npz", x=np.where(np.eye(6, 4, -4), np.nan, 1).astype(np.float32))
    np.savez(folder / "shape.npz", x=normal(0, 2, 5))
    np.savez(folder / "type.npz", x=np.ones((2, 4)))
    np.savez(folder / "empty.npz", x=normal(0, 0, 4))
    np.savez(folder / "names.npz", a=SAMPLES[0], b=SAMPLES[1])
    (folder / "blank.npz").touch()
    (folder / "cut.npz").write_bytes((folder / "000.npz").read_bytes()[:-30])
    (folder / "._000.npz").write_text("a file of macOS")
    message = refusal(MODEL, tmp_path, "--quantize", "int8", "--calibrate", folder)
    for expected in [
        f"sample 2 of '{folder}/nan.npz': 'x' holds a NaN",
        "shape.npz': 'x' is float32[2, 5], but the model takes float32[2, 4]",
        "type.npz': 'x' is float64[2, 4], but the model takes float32[2, 4]",
        "empty.npz': 'x' is empty",
        "names.npz': it has no array for the input 'x'",
        "blank.npz'",
        "cut.npz'",
    ]:
        assert expected in message
    assert message.count("error:") == 7


def test_no_data_is_refused(tmp_path):
    (tmp_path / "none").mkdir()
    np.save(tmp_path / "x.npy", SAMPLES)
    for name, expected in (
        ("none", "none' holds no .npz file"),
        ("absent", "absent'"),
        ("x.npy", "save it with numpy.savez"),
    ):
        options = ["--quantize", "int8", "--calibrate", tmp_path / name]
        assert expected in refusal(MODEL, tmp_path, *options)


def test_a_sample_that_overflows_inside_the_model_is_named(tmp_path):
    n = Network(2, 4)
    x = n.op("Exp", n.op("MatMul", "x", np.eye(4)), name="grown")
    model = n.finish(n.op("MatMul", x, n.weights(4, 2), name="last"))
    folder = save(tmp_path, SAMPLES * np.float32([1, 1, 1e3, 1, 1, 1])[:, None, None])
    message = refusal(model, tmp_path, "--quantize", "int8", "--calibrate", folder)
    assert "002.npz', 'grown' holds an infinity or a NaN" in message
    assert Quantized(model, tmp_path, "int8", folder, "--keep-float", "last").in_float() == ["last"]


def test_memory_does_not_grow_with_the_samples(tmp_path):
    n = Network("batch", 1024, 256)
    model = write_model(n.finish(n.op("MatMul", "x", n.weights(256, 2))), tmp_path)

    def peak_megabytes(count):
        np.savez(tmp_path / "x.npz", x=np.broadcast_to(normal(1, 1024, 256), (count, 1024, 256)))
        options = ["--quantize", "int8", "--calibrate", tmp_path / "x.npz"]
        command = [BIN / "ingot", "compile", model, "-o", tmp_path / "m.ingot", *options]
        done = subprocess.run(["time", "-f", "%M", *command], check=True, capture_output=True)
        return int(done.stderr.split()[-1]) / 1024

    assert peak_megabytes(128) < peak_megabytes(4) + 24


def test_progress_shows_on_a_terminal(tmp_path):
    """Reading fails the test if the compiler ends before it has shown a count."""
    np.savez(tmp_path / "x.npz", x=normal(1, 20000, 3, 12, 12))
    options = ["--quantize", "int8", "--calibrate", tmp_path / "x.npz"]
    command = [BIN / "ingot", "compile", write_model(convnet(), tmp_path), "-o", os.devnull]
    reader, writer = pty.openpty()
    with subprocess.Popen([*command, *options], stderr=writer, env={"TERM": "xterm"}) as compiler:
        os.close(writer)
        shown = b""
        while b"/20000" not in shown:
            shown += os.read(reader, 256)
        compiler.kill()
    os.close(reader)


def test_saved_ranges_give_the_same_outputs_and_can_be_edited(tmp_path):
    x = SAMPLES * np.float32([1, 50, 1, 1]) + 1
    first = Quantized(MODEL, tmp_path, "int8,rounding=nearest", x)
    expected, ranges = first.run({"x": x[0]})["y"], first.ranges()
    assert ranges["smoothing"] and ranges["means"]
    path = tmp_path / "edited.json"

    def run():
        path.write_text(json.dumps(ranges, indent=1), encoding="utf-8-sig", newline="\r\n")
        return Module(MODEL, tmp_path, "--quantize", "int8", "--ranges", path).run({"x": x[0]})["y"]

    np.testing.assert_array_equal(run(), expected)
    ranges = {"ingot_ranges": 1, "ranges": {"x": [0, 1]}}
    np.testing.assert_allclose(run(), np.clip(x[0], 0, 1) @ normal(0, 4, 3), atol=0.04)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('"ranges": {"x": [1, -1]}', "'x' under 'ranges' must be [least, greatest], but is [1,-1]"),
        ('"ranges": {"x": [0, 1e99]}', "holds 1e+99, which is no finite f32"),
        ('"ranges": {"x": [0, "1"]}', 'holds "1"'),
        ('"ranges": {"x": [0, 1], "x": [0, 2]}', "'x' is there twice"),
        ('"ranges": {"x": [0, 1],}', "line 1, column"),
        ('"ranges": {"x": [0, 1]}, "mean": {}', "unknown key, 'mean'"),
        ('"ranges": {"x": [0, 1]}, "means": {"x": [1]}', "1 numbers for the 4 channels of 'x'"),
        ('"ranges": {"x": [0, 1]}, "smoothing": {"x": [1, 1, 0, 1]}', "must hold factors above"),
        ('"ranges": {"x": [0, 1]}, "equalized": true', "was calibrated with equalize=yes"),
        ('"ranges": {"z": [0, 1]}', "there is no range for 'x'"),
    ],
)
def test_mistakes_in_the_ranges_are_named(body, expected, tmp_path):
    path = tmp_path / "ranges.json"
    path.write_text(f'{{"ingot_ranges": 1, {body}}}')
    assert expected in refusal(MODEL, tmp_path, "--quantize", "int8", "--ranges", path)


def test_ranges_of_other_weights_are_used_with_a_warning(tmp_path):
    Quantized(MODEL, tmp_path, "int8", SAMPLES)
    options = ["--quantize", "int8", "--ranges", tmp_path / "found.json"]
    assert "other weights" not in Module(MODEL, tmp_path, *options).warnings
    assert "other weights" in Module(linear(normal(9, 4, 3), 2), tmp_path, *options).warnings


def test_ranges_of_another_coverage_are_refused_where_they_matter(tmp_path):
    Quantized(MODEL, tmp_path, "int8", SAMPLES)
    ranges = ["--ranges", tmp_path / "found.json"]
    message = refusal(MODEL, tmp_path, "--quantize", "ethos-u", *ranges)
    assert "was calibrated with coverage=products" in message


def test_an_input_that_the_samples_leave_at_zero_gets_a_warning(tmp_path):
    warning = "'x' was empty or all zeros on every sample"
    assert warning in Quantized(MODEL, tmp_path, "int8", SAMPLES * 0).report
    assert warning not in Quantized(MODEL, tmp_path, "dynamic", SAMPLES * 0).report


def test_a_state_of_fixed_size_is_carried_from_sample_to_sample(tmp_path):
    n = Network(2, 4)
    memory = n.op("MatMul", "h", np.eye(4) / 2, name="memory")
    total = n.op("Add", n.op("MatMul", "x", np.eye(4)), memory, name="next")
    model = n.finish(n.op("Neg", total, name="y"), total)
    model.graph.input.append(model.graph.input[0])
    model.graph.input[1].name = "h"
    module = Quantized(
        model, tmp_path, "int8,smooth=no,observer=minmax", SAMPLES, "--state", "next=h"
    )
    states = [np.zeros((2, 4))]
    for x in SAMPLES[:-1]:
        states.append(x + states[-1] / 2)
    assert module.ranges()["ranges"]["h"] == pytest.approx([np.min(states), np.max(states)])
    assert 40 < module.section("Worst layers")["memory"] < 60


def test_the_output_cannot_replace_the_saved_ranges(tmp_path):
    options = ["--quantize", "int8", "--calibrate", save(tmp_path, SAMPLES), "--save-ranges"]
    paths = [tmp_path / "samples/../out", "-o", tmp_path / "out"]
    done = call("ingot", "compile", write_model(MODEL, tmp_path), *options, *paths, status=2)
    assert "--save-ranges would replace" in done.stderr


def test_a_budget_is_not_ignored_for_a_model_that_is_already_quantized(tmp_path):
    options = ["--quantize", "int8", "--calibrate", save(tmp_path, SAMPLES)]
    message = refusal(export(MODEL, tmp_path, *options), tmp_path, *options, "--min-sqnr", 60)
    assert "already quantized" in message and "cannot apply" in message
