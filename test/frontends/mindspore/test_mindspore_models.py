"""Models that MindSpore exported give its results. framework/make_inputs.py wrote the records."""

import json
import re

import numpy as np
import pytest

import ingot
from test.frontends.mindspore.mindspore_records import INPUTS, Record, relative_error
from test.harness import CUDA, Module, call

OPERATORS = """arithmetic functions logic activations reductions shapes sources indexing one_hot
               layers windows resampling""".split()  # noqa: SIM905
BOTH_RELEASES = [*OPERATORS, "branches", "loop", "lenet", "resnet"]
PROGRAMS = ["jumps", "nested_loops", "calls", "growth", "in_place", "in_place_in_loop", "recurrent"]
NETWORKS = ["modules", "dynamic_resnet", "mobilenet", "bert", "yolox_head", "assignment"]


def emit(stage, name, folder, *options):
    path = Record.load(name).write(folder)
    return call("ingot", "compile", path, "--emit", stage, "-o", "-", *options).stdout


@pytest.mark.parametrize(
    "name",
    [*BOTH_RELEASES, *PROGRAMS, *NETWORKS, "variants", "dynamic_sources", "dynamic_indexing"],
)
def test_results(name, tmp_path):
    Record.load(name).check(tmp_path)


@pytest.mark.parametrize("name", BOTH_RELEASES)
def test_results_with_arguments_in_attributes(name, tmp_path):
    Record.load(f"classic_{name}").check(tmp_path)


@pytest.mark.parametrize("name", ["assignment", "one_hot", "jumps"])
def test_results_on_simulated_cuda(name, tmp_path):
    Record.load(name).check(tmp_path, *CUDA)


def test_the_assignment_needs_its_one_hot():
    """Some predictions are contested, and one label is the padding, -1."""
    ((feeds, (_, _, is_contested)),) = Record.load("assignment").calls
    assert is_contested.any()
    assert -1 in feeds["labels"]


def test_a_loop_carries_only_what_changes(tmp_path):
    """The weight and the limit stay outside."""
    (types,) = re.findall(r"graph\.while .* -> \((.*)\)", emit("imported", "loop", tmp_path))
    assert sorted(re.findall(r"\w+\[.*?\]", types)) == ["f32[2, 3]", "si64[]"]


def test_attention_and_gelu_are_recognised(tmp_path):
    text = emit("graph", "bert", tmp_path)
    assert [text.count(f"graph.{op} ") for op in ("attention", "gelu", "layer_norm")] == [1, 1, 3]


def test_nested_arguments_and_results_keep_their_structure(tmp_path):
    model = ingot.load(Module(Record.load("nested").write(tmp_path), tmp_path).path)
    x, y = np.ones((2, 3), np.float32), np.full((2, 3), 4, np.float32)
    total, (product, numbers, nothing) = model(x, pair=(x, y))
    assert (total.tolist(), product.tolist()) == ((x + x).tolist(), y.tolist())
    assert (numbers, nothing) == ([2, 1.5], None)


def test_a_written_parameter_is_state(tmp_path):
    record = Record.load("accumulator")
    context = ingot.load(Module(record.write(tmp_path), tmp_path).path).context()
    for feeds, (expected,) in record.calls:
        assert relative_error(context(**feeds), expected) < 1e-6


def test_a_written_input_is_another_output(tmp_path):
    record = Record.load("written_input")
    ((feeds, (expected,)),) = record.calls
    outputs = Module(record.write(tmp_path), tmp_path).run(feeds)
    assert outputs["output"].tolist() == expected.tolist()
    assert outputs["x.updated"].tolist() == (feeds["x"] + 1).tolist()


def test_an_exception_fails_the_run_or_the_compilation(tmp_path):
    record = Record.load("checked")
    record.check(tmp_path)
    message = "the model raises ValueError: at most four rows"
    path = record.write(tmp_path)
    assert message in Module(path, tmp_path).refuse({"x": np.ones((5, 3), np.float32)})
    assert message in call("ingot", "compile", path, "--dim=x:0=5", "-o", "-", status=1).stderr


def test_weights_from_a_checkpoint(tmp_path):
    record = Record.load("checkpoint")
    (tmp_path / "other.ckpt").write_bytes(record.calls[0][0].pop("file").tobytes())
    record.check(tmp_path, "--weights", tmp_path / "other.ckpt")
    with pytest.raises(AssertionError, match="output 0: error"):
        record.check(tmp_path)


def placement(module):
    return json.loads(call("ingot", "inspect", module.path, "--json").stdout)["placement"]


def test_a_quantized_model_runs_on_the_simulated_npu(tmp_path):
    record, samples = Record.load("resnet"), tmp_path / "samples.npz"
    ((feeds, (expected,)),) = record.calls
    np.savez(samples, **feeds)
    options = ["--quantize", "int8", "--calibrate", samples, "--target", "npu"]
    module = Module(record.write(tmp_path), tmp_path, *options)
    assert placement(module)["npu"] == 1
    assert relative_error(module.run(feeds)["output"], expected) < 0.05


@pytest.mark.parametrize("glob", ["blocks.1", "*/1-Residual/*"])
def test_pins_match_cells_and_scope_paths(glob, tmp_path):
    """The block has two convolutions of 4 by 4 channels on 4 by 4 cells."""
    path = Record.load("resnet").write(tmp_path)
    module = Module(path, tmp_path, *CUDA, "--place", f"{glob}=cpu")
    assert 0.05 < placement(module)["cpu"] < 0.1


def test_records_name_no_folder():
    for path in INPUTS.iterdir():
        assert not re.search(rb"/(tmp|home|usr|work)/|\.py\b", Record.load(path.stem).model), path
