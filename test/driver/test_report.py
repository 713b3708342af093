"""`compile --report`: the data in the page, and what is refused. test_report_page.py shows it."""

import itertools
import json
import re

import pytest

from test.driver import named_models as models
from test.driver.named_models import profile, random
from test.harness import Module, call, write_model


def report(model, folder, *options):
    page = folder / "report.html"
    module = Module(model, folder, "--report", page, *options)
    text = re.search(r'<script id="data"[^>]*>(.*?)</script>', page.read_text(), re.S)[1]
    return module, json.loads(text)


def names(data, origins):
    return [data["origins"][origin]["node"] for origin in origins]


def graph_of(data):
    """What each step reads, by names."""
    titles = [step["title"] or names(data, step["layers"])[0] for step in data["steps"]]
    return [
        (titles[i], [titles[j] for j in step["inputs"]]) for i, step in enumerate(data["steps"])
    ]


@pytest.mark.parametrize("options", [[], ["--precision", "f16"], ["--quantize", "w8"]])
def test_a_report_leaves_the_module_as_it_is(tmp_path, options):
    plain = Module(models.perceptron(), tmp_path, *options).path.read_bytes()
    assert report(models.perceptron(), tmp_path, *options)[0].path.read_bytes() == plain


def test_steps_that_share_a_kernel_keep_their_own_layers(tmp_path):
    _, data = report(models.perceptron(), tmp_path, "--dim", "batch=3..9")
    chain = ["x", "fc1", "fc2", "head", "y"]
    assert graph_of(data) == [("x", []), *((b, [a]) for a, b in itertools.pairwise(chain))]
    _, first, second, _, _ = data["steps"]
    assert first["kernel"] == second["kernel"]
    ops = [op["name"] for op in data["kernels"][second["kernel"]]["ops"]]
    origins = dict(zip(ops, second["opOrigins"], strict=True))
    assert (names(data, origins["matmul"]), names(data, origins["tanh"])) == (["fc2"], ["act2"])
    assert data["sizes"] == [["batch", 3]] and second["multiplyAdds"] == 3 * 64 * 64
    assert "someone" not in json.dumps(data) and str(tmp_path) not in json.dumps(data)


def test_every_op_that_falls_back_is_listed(tmp_path):
    module, data = report(models.waves(), tmp_path, *models.CUDA_WITH_FALLBACKS)
    (sines,) = (warning for warning in data["warnings"] if warning["text"].startswith("sin"))
    assert sines["isFallback"] and "it needs libdevice" in sines["text"]
    assert names(data, sines["origins"]) == ["sine1", "sine2"]
    assert sines["text"] in module.warnings


def test_explains_promotions_and_leaves_out_the_models_own_casts(tmp_path):
    text = """module attributes {graph.promotion = "pytorch"} {
      func.func @main(%i: !graph.tensor<si32[4]>, %x: !graph.tensor<f64[4]>)
          -> !graph.tensor<f32[4]> {
        %own = graph.cast %x : (f64[4]) -> f32[4]
        %y = graph.add %i, %own : (si32[4], f32[4]) -> f32[4] loc("mixed")
        return %y : !graph.tensor<f32[4]>
      }
    }"""
    _, data = report(text, tmp_path)
    (cast,) = data["casts"]
    assert (cast["from"], cast["to"], cast["cause"]) == ("si32[4]", "f32", "promotion")
    assert cast["why"] == "add of si32 and f32 computes in f32, by the promotion rules of pytorch"
    assert names(data, [cast["origin"]]) == ["mixed"]


def test_explains_the_casts_of_a_lower_precision(tmp_path):
    _, data = report(models.perceptron(), tmp_path, "--precision", "bf16")
    found = [
        (*names(data, [c["origin"]]), c["to"], c["isOfConstant"], c["why"]) for c in data["casts"]
    ]
    assert len(found) == 3 * 3
    assert set(found) >= {
        ("fc2", "bf16", True, "matmul reads its operands as bf16"),
        ("fc2", "bf16", False, "matmul reads its operands as bf16"),
        ("act2", "f32", False, "tanh computes in f32, between a narrow load and a narrow store"),
        ("head", "f32", False, "results and carried values keep the model's own type"),
    }


def test_has_each_layers_error_as_the_terminal_prints_it(tmp_path):
    samples = models.save_samples(tmp_path, x=random(8, 64))
    options = ["--quantize", "int8", "--calibrate", samples, "--keep-float", "head"]
    module, data = report(models.perceptron(), tmp_path, *options)
    *quantized, head = data["quantization"]["layers"]
    assert [layer["name"] for layer in quantized] == ["fc1", "fc2"]
    for layer in quantized:
        assert f"{layer['decibels']:.1f} dB  {layer['name']}\n" in module.warnings
    assert head["whyFloat"] == "--keep-float"


def test_buffers_that_are_drawn_alive_together_lie_apart(tmp_path):
    _, data = report(models.convolutions(), tmp_path, "-O0")
    (arena,) = data["arenas"]
    assert sum(buffer["bytes"] for buffer in arena["buffers"]) > arena["bytes"], "some are reused"
    assert max(buffer["offset"] + buffer["bytes"] for buffer in arena["buffers"]) == arena["bytes"]
    for a, b in itertools.combinations(arena["buffers"], 2):
        if b["first"] <= a["last"]:
            assert (
                a["offset"] + a["bytes"] <= b["offset"] or b["offset"] + b["bytes"] <= a["offset"]
            )
    for buffer in arena["buffers"]:
        readers = [i for i, step in enumerate(data["steps"]) if buffer["first"] in step["inputs"]]
        assert buffer["last"] == max(readers)


def test_a_loop_holds_its_steps(tmp_path):
    _, data = report(models.loop(), tmp_path)
    steps = dict(zip((title for title, _ in graph_of(data)), data["steps"], strict=True))
    assert data["steps"][steps["inside"]["within"]["step"]] is steps["while"]
    assert "within" not in steps["before"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It holds a trace of the perceptron."""
    folder = tmp_path_factory.mktemp("profiled")
    profile(Module(models.perceptron(), folder), {"x": random(5, 64)})
    return folder


class TestProfile:
    @staticmethod
    def refusal(model, trace, folder, *options):
        """Neither output may change."""
        outputs = [folder / "model.ingot", folder / "report.html"]
        for output in outputs:
            output.write_text("earlier")
        arguments = ["-o", outputs[0], "--report", outputs[1], "--profile", trace, *options]
        done = call("ingot", "compile", write_model(model, folder), *arguments, status=1)
        assert [output.read_text() for output in outputs] == ["earlier"] * 2
        return done.stderr

    @pytest.mark.parametrize("form", ["module", "exe"])
    def test_gives_the_times_and_the_sizes(self, folder, tmp_path, form):
        trace = folder / "trace.json"
        _, data = report(models.perceptron(), tmp_path, "--profile", trace, "--emit", form)
        rows = json.loads(trace.read_text())["otherData"]["rows"]
        launches = [step for step in data["steps"] if step["kind"] == "kernel"]
        assert data["sizes"] == [["batch", 5]]
        for row, shown, step in zip(rows, data["profile"]["rows"], launches, strict=True):
            assert (shown["site"], shown["seconds"]) == (step["site"], row["seconds"])
            assert (step["multiplyAdds"], step["bytes"]) == (row["multiply_adds"], row["bytes"])

    @pytest.mark.parametrize(
        ("model", "options", "message"),
        [
            (models.waves, [], "is of another model; compile without --profile"),
            (models.perceptron, ["-O0"], "other options (kernels tuned there, reference here)"),
            (models.perceptron, ["--precision", "f16"], "(precision none there, f16 here)"),
            (models.perceptron, ["--dim", "batch=5"], "other options (such as --target, --shape"),
        ],
    )
    def test_of_other_code_is_refused(self, folder, tmp_path, model, options, message):
        assert message in self.refusal(model(), folder / "trace.json", tmp_path, *options)

    @pytest.mark.parametrize(
        ("old", "new", "message"),
        [
            ('"otherData"', '"other"', "is not a profile that 'ingot run --profile' wrote"),
            ("}}\n", "", "is not a profile that 'ingot run --profile' wrote"),
            ('"calls":1', '"calls":"one"', "'calls' is not a number"),
            ('"calls":1', '"calls":-1', "'calls' is not a finite amount"),
            ('"site":2', '"site":3', "is damaged: it times site 3, but the module has 3"),
            ('"ingot_profile":1', '"ingot_profile":2', "needs a newer Ingot"),
            ('"code_hash"', '"other"', "is of a module that an earlier Ingot compiled"),
        ],
    )
    def test_that_is_damaged_is_refused(self, folder, tmp_path, old, new, message):
        trace = tmp_path / "trace.json"
        trace.write_text((folder / "trace.json").read_text().replace(old, new))
        assert message in self.refusal(models.perceptron(), trace, tmp_path)


def test_wrong_options_are_refused(tmp_path):
    model, module = write_model(models.perceptron(), tmp_path), tmp_path / "model.ingot"
    page = tmp_path / "report.html"

    def refusal(*options, status=2):
        return call("ingot", "compile", model, "-o", module, *options, status=status).stderr

    assert "--profile needs --report" in refusal("--profile", "trace.json")
    assert "--report needs --emit module, exe, shared or static" in refusal(
        "--report", page, "--emit", "plan"
    )
    for needed in model, module:
        assert f"--report would replace '{needed}'" in refusal("--report", needed)
    assert "the output would replace" in refusal("--report", page, "--profile", module)
    assert "No such file" in refusal("--report", tmp_path / "absent" / "report.html", status=1)
    assert "No such file" in refusal("--report", page, "--profile", tmp_path / "absent", status=1)
    assert list(tmp_path.iterdir()) == [model]
