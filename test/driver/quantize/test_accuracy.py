"""Each accuracy tool on the fault that it cures, and the error budget."""

import numpy as np
import pytest

from test.driver.quantize.networks import (
    Network,
    Quantized,
    in_float,
    linear,
    normal,
    refusal,
    save,
    sqnr,
)

PLAIN = "rounding=nearest,bias-correction=no,smooth=no,equalize=no"


def gain(model, folder, preset, tool, x):
    """The decibels that a tool adds, on the batch of `x` that it was not calibrated on."""
    without, with_tool = (
        Quantized(model, folder, f"{preset},{PLAIN}{extra}", x[1:]).sqnr(x[0])
        for extra in ("", f",{tool}")
    )
    return with_tool - without


def test_bias_correction_removes_the_error_of_the_mean(tmp_path):
    """Half the taps of this filter read padding, on average, and must not count."""
    n = Network("batch", 16, 3, 3)
    model = n.finish(n.op("GlobalAveragePool", n.conv("x", 16, 8)))
    x = normal(1, 2, 64, 16, 3, 3) + 20
    assert gain(model, tmp_path, "w4", "bias-correction=yes", x) > 20


def test_bias_correction_removes_the_error_of_a_resting_channel(tmp_path):
    """All channels but the first rest between two steps. The weights are exact."""
    x = normal(1, 2, 256, 16) * np.float32([10] + [1e-3] * 15) + np.float32(0.1)
    model = linear(np.float32([[0]] + [[1]] * 15))
    assert gain(model, tmp_path, "int8-exact", "bias-correction=yes", x) > 30


def test_smoothing_tames_an_outlying_channel(tmp_path):
    sizes = np.where(np.arange(64) == 5, 200, 1).astype(np.float32)
    model = linear(normal(0, 64, 32) / sizes[:, None])
    assert gain(model, tmp_path, "int8-exact", "smooth=yes", normal(1, 2, 256, 64) * sizes) > 15


def test_equalisation_lets_one_scale_serve_a_depthwise_filter(tmp_path):
    n = Network("batch", 8, 6, 6)
    sizes = np.geomspace(0.02, 2, 8).reshape(8, 1, 1, 1)
    x = n.op("Conv", "x", n.weights(8, 1, 3, 3) * sizes, group=8)
    x = n.op("Conv", n.op("Clip", x, 0.0, 6.0), n.weights(4, 8, 1, 1) / sizes.reshape(8, 1, 1))
    assert gain(n.finish(x), tmp_path, "snpe", "equalize=yes", normal(1, 2, 32, 8, 6, 6)) > 10


@pytest.mark.parametrize("kind", ["matrix", "filter"])
def test_gptq_makes_use_of_correlated_inputs(kind, tmp_path):
    if kind == "matrix":
        model = linear(normal(0, 160, 16))
        x = normal(1, 3, 400, 12) @ normal(2, 12, 160) + normal(3, 3, 400, 160) / 4
    else:
        n = Network("batch", 8, "height", "width")
        window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 2]}
        model = n.finish(n.op("Conv", "x", n.weights(8, 8, 9, 2), **window))
        # Each channel is constant along the rows, so only the right order of taps helps.
        x = normal(1, 3, 64, 8, 1, 13) + normal(2, 3, 64, 8, 41, 13) / 20
    assert gain(model, tmp_path, "w4", "rounding=gptq", x) > 6


def chain(fragile):
    """Layers of four sizes. A fragile one has an outlier that only takes up its weights' range."""
    n, x = Network("batch", 16), "x"
    widths = [16, 64, 64, 32, 16]
    for i in range(4):
        weights = n.weights(widths[i], widths[i + 1])
        weights[0] = 30 if i in fragile else weights[0]
        x = n.op("Mul", x, np.float32(np.arange(widths[i]) > 0))
        x = n.op("Tanh", n.op("MatMul", x, weights, name=f"layer{i}"))
    return n.finish(x)


ROWS = normal(1, 4, 64, 16)


def test_the_budget_keeps_only_the_fragile_layers(tmp_path):
    scheme = f"int8-exact,{PLAIN}"
    free = Quantized(chain({0, 2}), tmp_path, scheme, ROWS)
    assert set(list(free.section("Worst layers"))[:2]) == {"layer0", "layer2"}
    assert free.sqnr(np.concatenate(ROWS)) < 15
    assert "That error is large" in free.report
    held = Quantized(chain({0, 2}), tmp_path, scheme, ROWS, "--min-sqnr", 30)
    assert held.in_float() == ["layer0", "layer2"]
    assert held.sqnr(np.concatenate(ROWS)) >= 30


def test_the_budget_prefers_the_cheaper_of_two_layers(tmp_path):
    options = [chain({1, 3}), tmp_path, f"int8-exact,{PLAIN}", ROWS]
    [reached] = Quantized(*options).section("SQNR").values()
    assert Quantized(*options, "--min-sqnr", reached - 0.5).in_float() == []
    assert Quantized(*options, "--min-sqnr", reached + 0.3).in_float() == ["layer3"]


def test_a_budget_that_no_layer_fits_leaves_all_in_float(tmp_path):
    module = Quantized(chain({}), tmp_path, "int8", ROWS, "--min-sqnr", 90)
    assert "Quantized 0 of 4" in module.report and module.sqnr(ROWS[0]) > 90
    options = ["--quantize", "int8", "--calibrate", save(tmp_path, ROWS), "--precision", "bf16"]
    assert "is out of reach" in refusal(chain({}), tmp_path, *options, "--min-sqnr", 90)


def test_layers_are_pinned_by_pattern(tmp_path):
    pins = ["--keep-float", "*[02]"]
    module = Quantized(chain({0, 2}), tmp_path, f"int8-exact,{PLAIN}", ROWS, *pins)
    assert module.in_float() == ["layer0", "layer2"] and module.sqnr(ROWS[0]) > 30


def head():
    """Boxes in pixels and scores in 0..1, in one output. The scores' layer is fragile."""
    n = Network("batch", 16)
    boxes = n.op("MatMul", "x", n.weights(16, 4) * 200, name="boxes")
    weights = n.weights(16, 2)
    weights[0] = 30
    x = n.op("Mul", "x", np.float32(np.arange(16) > 0))
    scores = n.op("Sigmoid", n.op("MatMul", x, weights, name="scores"))
    return n, n.op("Concat", boxes, scores, axis=1, name="found")


def test_each_part_of_an_output_meets_the_budget(tmp_path):
    n, found = head()
    model, x = n.finish(found), np.concatenate(ROWS)
    free = Quantized(model, tmp_path, f"int8-exact,{PLAIN}", ROWS)
    parts = free.section("SQNR")
    assert free.sqnr(x) > 35 > 28 > parts["found[:, 4:6]"] and parts["found[:, 0:4]"] > 35
    held = Quantized(model, tmp_path, f"int8-exact,{PLAIN}", ROWS, "--min-sqnr", 33)
    assert held.in_float() == ["scores"]


@pytest.mark.parametrize("scheme", ["snpe", "ethos-u"])
def test_scores_do_not_take_the_scale_of_boxes(scheme, tmp_path):
    n, found = head()
    model = n.finish(n.op("Transpose", found, name="turned"))
    module = Quantized(model, tmp_path, scheme, ROWS)
    measured = sqnr(module.run({"x": ROWS[0]})["turned"][4:], in_float(model, ROWS[0])[0][4:])
    assert measured > 15
    assert module.section("SQNR")["turned (part 2)"] == pytest.approx(measured, abs=1.5)


def test_classes_and_selections_are_judged_by_the_floats_before_them(tmp_path):
    n = Network("batch", 16)
    logits = n.op("MatMul", "x", n.weights(16, 5), name="logits")
    chosen = n.op("Compress", logits, n.op("Greater", n.op("Reshape", logits, [-1]), 1.0))
    module = Quantized(n.finish(n.op("ArgMax", logits, axis=1), chosen), tmp_path, "int8", ROWS)
    parts = module.section("SQNR")
    assert "logits" in parts and min(parts.values()) > 30


def test_names_stay_text(tmp_path):
    n = Network("batch", 16)
    name = 'a"[\x1b[2J'
    model = n.finish(n.op("MatMul", n.op("MatMul", "x", np.eye(16), name=name), n.weights(16, 2)))
    module = Quantized(model, tmp_path, "int8", ROWS, "--keep-float", 'a"[\\x1b[2J')
    assert "\x1b" not in module.report and module.in_float() == ['a"[\\x1b[2J']
    assert 'a"[\\x1b[2J' in module.ranges()["ranges"]


def test_a_model_with_no_layer_is_refused(tmp_path):
    n = Network(2)
    assert "nothing to quantize" in refusal(
        n.finish(n.op("Neg", "x")), tmp_path, "--quantize", "w8"
    )


def test_products_whose_weights_cannot_be_quantized_are_listed(tmp_path):
    n = Network("batch", 4, 4)
    x = n.op("MatMul", n.weights(4, 4), n.op("MatMul", "x", n.weights(4, 4)), name="left")
    x = n.op("MatMul", x, n.weights(2, 4, 4), name="stack")
    model = n.finish(n.op("MatMul", x, np.diag([1, 1, 1, np.inf]), name="broken"))
    report = Quantized(model, tmp_path, "w8", None).report
    assert "Quantized 1 of 4 layers" in report
    assert "left: its weights are the first operand" in report
    assert "stack: its weights are a batch of matrices" in report
    assert "broken: a weight is infinite or NaN" in report


def test_a_mask_does_not_hide_the_loss_of_the_other_logits(tmp_path):
    n = Network("batch", 16)
    logits = n.op("MatMul", "x", n.weights(16, 4))
    model = n.finish(n.op("Add", logits, np.array([-1e9, 0, 0, 0]), name="y"))
    assert Quantized(model, tmp_path, "snpe", ROWS).section("SQNR")["y"] < 6
    assert Quantized(model, tmp_path, "int8", ROWS).section("SQNR")["y"] > 25


def test_fixed_point_sums_do_not_wrap_around(tmp_path):
    x = np.ones((1, 1, 70000), np.float32)
    model = linear(np.ones((70000, 2)) * [1, -1])
    assert Quantized(model, tmp_path, "ethos-u,observer=minmax", x).sqnr(x[0]) > 40
