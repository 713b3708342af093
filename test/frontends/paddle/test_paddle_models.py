"""Small models in both of Paddle's formats compute what Paddle did."""

import json
import re

import numpy as np
import pytest
from paddle_runs import check, check_runs, stored_runs

import ingot
from test.harness import CUDA, Module, call

FAMILIES = [
    "activations", "arithmetic", "integers", "reductions", "layouts", "indexing",
    "advanced_indexing", "assignments", "products", "convolutions", "pools", "resampling",
    "detection", "deformed", "norms", "recurrent", "dynamic", "branches", "loops", "temporaries",
    "classifier", "ernie",
]  # fmt: skip


def inspect(path):
    return json.loads(call("ingot", "inspect", path, "--json").stdout)


def emit(path, stage, *options):
    return call("ingot", "compile", path, "--emit", stage, "-o", "-", *options).stdout


@pytest.mark.parametrize("name", FAMILIES)
def test_matches_paddle(models, name, tmp_path):
    check(models / name, tmp_path)


def test_operators_of_paddle_1(saved, tmp_path):
    check(saved / "legacy/first_generation", tmp_path)


def test_python_compiles_a_folder(models):
    inputs, (expected,) = stored_runs(models / "classifier")[1]
    actual = ingot.compile(models / "classifier")(**inputs)
    np.testing.assert_allclose(actual, expected, rtol=1e-4)


def test_extents_that_must_be_equal_share_a_symbol(models):
    shapes = [entry["shape"] for entry in inspect(models / "ernie")["inputs"]]
    assert shapes == [["batch", "input_ids_1"]] * 2
    # Only the batch ties these two together.
    shapes = [entry["shape"] for entry in inspect(models / "dynamic")["inputs"]]
    assert shapes == [["batch", 2, "x_2", "x_3"], ["batch", 3]]


def test_fixing_one_input_fixes_the_other(models, tmp_path):
    module = Module(models / "ernie", tmp_path, "--shape", "input_ids=2x5")
    assert [entry["shape"] for entry in inspect(module.path)["inputs"]] == [[2, 5]] * 2
    check_runs(module, stored_runs(models / "ernie")[:1])


def test_shapes_may_still_ask_for_a_broadcast(models):
    text = emit(models / "ernie", "imported", "--shape=input_ids=2x5", "--shape=token_type_ids=1x5")
    assert "si64[1, 5]" in text


def test_frozen_input_and_bounded_batch(models, tmp_path):
    inputs, outputs = stored_runs(models / "loops")[0]
    np.save(tmp_path / "n.npy", inputs.pop("n"))
    module = Module(models / "loops", tmp_path, "--freeze", f"n={tmp_path}/n.npy")
    check_runs(module, [(inputs, outputs)])
    module = Module(models / "classifier", tmp_path, "--dim", "batch=1..2")
    assert "batch" in module.refuse({"image": np.zeros((3, 3, 16, 16), np.float32)})


def test_attention_and_norms_are_recognised(models):
    text = emit(models / "ernie", "graph")
    assert (text.count("graph.attention"), text.count("graph.layer_norm")) == (1, 3)


def test_both_formats_reach_the_same_kernels(saved):
    pir, legacy = (
        re.findall(r"plan\.launch @([a-z_]+)_\d+", emit(saved / name / "classifier", "plan"))
        for name in ("pir", "legacy")
    )
    assert pir == legacy
    assert len(pir) < 18


def test_place_names_a_layer(saved, tmp_path):
    toolkit = CUDA[-2:]
    module = Module(saved / "pir/classifier", tmp_path, "--place", "Sequential.*=cuda:0", *toolkit)
    module.simulated = True
    placement = inspect(module.path)["placement"]
    # The stem has 6,912 of an image's 17,172 multiply-adds.
    assert placement["cuda"] == pytest.approx(6912 / 17172)
    check_runs(module, stored_runs(saved / "pir/classifier"))


@pytest.mark.parametrize(("name", "options"), [("plain", []), ("parallel", []), ("parallel", CUDA)])
def test_weights_from_a_checkpoint(models, classifier, name, options, tmp_path):
    if name == "parallel":
        (classifier / "model.pdiparams").unlink()
    checkpoint = models / "checkpoints" / f"{name}.pdparams"
    module = Module(classifier, tmp_path, "--weights", checkpoint, *options)
    check_runs(module, stored_runs(models / "checkpoints"))


def test_quantized_on_the_simulated_npu(saved, tmp_path):
    model = saved / "pir/classifier"
    images = np.random.default_rng(0).standard_normal((32, 3, 16, 16), np.float32)
    np.savez(tmp_path / "samples.npz", image=images)
    options = ["--dim", "batch=1", "--calibrate", tmp_path / "samples.npz"]
    run = stored_runs(model)[0]
    on_cpu = Module(model, tmp_path, *options, "--quantize", "ethos-u").run(run[0])
    module = Module(model, tmp_path, *options, "--quantize", "int8", "--target", "npu", "--strict")
    assert inspect(module.path)["placement"]["npu"] == 1
    np.testing.assert_equal(module.run(run[0]), on_cpu)
    check_runs(module, [run], tolerance=0.05)
