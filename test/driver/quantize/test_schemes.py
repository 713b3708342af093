"""Every preset on a small network, and the corners of weights and activations."""

import numpy as np
import pytest

from test.driver.quantize.networks import Network, Quantized, convnet, in_float, linear, normal
from test.harness import CUDA, Module

IMAGES = normal(1, 4, 8, 3, 12, 12)
#: The least SQNR in dB; each lies a few below what the scheme's bits allow.
PRESETS = {
    "int8": 26,
    "w8a16": 36,
    "dynamic": 26,
    "w8": 36,
    "w4": 18,
    "tensorrt": 26,
    "openvino": 26,
    "snpe": 24,
    "vitis": 20,
}


@pytest.mark.parametrize(("scheme", "least"), PRESETS.items())
def test_the_reported_error_is_that_of_the_module(scheme, least, tmp_path):
    module = Quantized(convnet(), tmp_path, scheme, IMAGES)
    measured = module.sqnr(np.concatenate(IMAGES))
    assert measured > least
    assert module.section("SQNR")["head"] == pytest.approx(measured, abs=0.06)


def test_a_calibrated_model_gives_the_same_bits_on_every_path(tmp_path):
    n = Network(2, 3, 9, 9)
    x = n.op("MaxPool", n.op("Relu", n.conv("x", 3, 16)), kernel_shape=[2, 2])
    x = n.op("Relu", n.op("Add", x, n.conv(n.conv(x, 16, 16, groups=16), 16, 16)))
    model, images = n.finish(n.conv(x, 16, 5, size=1)), normal(1, 3, 2, 3, 9, 9)
    [tuned] = Quantized(model, tmp_path, "int8-exact", images).run({"x": images[0]}).values()
    options = ["--quantize", "int8-exact", "--ranges", tmp_path / "found.json"]
    for path in (["-O0"], ["--cpu", "x86-64-v3"], CUDA):
        [other] = Module(model, tmp_path, *options, *path).run({"x": images[0]}).values()
        np.testing.assert_array_equal(other, tuned)


def test_int8_has_the_bits_that_the_cpu_is_fast_at(tmp_path):
    weights = normal(0, 16, 8)
    x = np.eye(16, dtype=np.float32)
    for scheme, cpu, levels in (("int8", "x86-64-v3", 63), ("int8-exact", "x86-64-v3", 127)):
        scheme += ",smooth=no,bias-correction=no,observer=minmax,rounding=nearest"
        module = Quantized(linear(weights), tmp_path, scheme, x[None], "--cpu", cpu)
        step = np.abs(weights).max(0) / levels
        expected = np.round(weights / step) * step
        np.testing.assert_allclose(module.run({"x": x})["y"], expected, rtol=1e-5)


def test_powers_of_two_leave_binary_fractions_exact(tmp_path):
    weights = np.array([[0.5, -1.25], [0.375, 1.5]])
    x = np.array([[[1, 2.5], [-3, 0.25]]], np.float32)
    module = Quantized(linear(weights), tmp_path, "vitis,coverage=products", x)
    np.testing.assert_array_equal(module.run({"x": x[0]})["y"], x[0] @ weights)


@pytest.mark.parametrize(
    "scheme", ["int8", "snpe,observer=kl", "vitis", "ethos-u", "dynamic", "w4"]
)
@pytest.mark.parametrize("level", [0, 3])
def test_constant_tensors_and_empty_channels_get_valid_scales(scheme, level, tmp_path):
    n = Network("batch", 8)
    weights = np.tile([0, 1e-8, 0.125], (8, 1))
    x = n.op("Relu", n.op("Gemm", "x", weights, [5, 4.5, 0]))
    model = n.finish(n.op("MatMul", x, [[1.0, 0], [1, 0], [1, 0]], name="y"))
    x = np.full((1, 2, 8), level, np.float32)
    y = Quantized(model, tmp_path, scheme, x).run({"x": x[0]})["y"]
    np.testing.assert_allclose(y, [[9.5 + level, 0]] * 2, atol=0.15)


def test_a_dynamic_row_does_not_depend_on_the_others(tmp_path):
    module = Quantized(linear(normal(0, 16, 4)), tmp_path, "dynamic", None)
    x = normal(1, 3, 16) * np.float32([[1], [1000], [0]])
    y = module.run({"x": x})["y"]
    np.testing.assert_array_equal(y[:1], module.run({"x": x[:1]})["y"])
    np.testing.assert_array_equal(y[2], 0)


def test_half_precision_models_and_tables_shrink(tmp_path):
    n = Network("batch")
    table, weights = (normal(i, *shape) for i, shape in enumerate([(1024, 256), (256, 256)]))
    rows = n.op("Gather", n.op("Cast", table, to=10), n.op("Cast", "x", to=7))
    model = n.finish(n.op("Cast", n.op("MatMul", rows, n.op("Cast", weights, to=10)), to=1))
    module = Quantized(model, tmp_path, "w8", None)
    assert module.sqnr(np.float32([0, 7, 1023])) > 36
    assert module.path.stat().st_size < 0.3 * (table.nbytes + weights.nbytes)


def test_shared_weights_are_stored_once(tmp_path):
    n = Network("batch", 256)
    weights, x = n.constant(n.weights(256, 256)), "x"
    for _ in range(4):
        x = n.op("Tanh", n.op("MatMul", x, weights))
    module = Quantized(n.finish(x), tmp_path, "int8", normal(1, 1, 32, 256))
    assert module.sqnr(normal(2, 8, 256)) > 24
    assert module.path.stat().st_size < 2 * 256 * 256


def test_a_layer_in_a_branch_is_reported_as_float(tmp_path):
    n, inner = Network(2, 4), Network()
    inner.op("MatMul", "outer", inner.weights(4, 4), name="nested")
    branch = inner.finish("nested").graph
    del branch.input[:]
    other = Network()
    other.op("Neg", "outer", name="negated")
    otherwise = other.finish("negated").graph
    del otherwise.input[:]
    n.constant(0)
    x = n.op("MatMul", "x", n.weights(4, 4), name="outer")
    positive = n.op("Greater", n.op("ReduceMax", n.op("Abs", "x"), keepdims=0), 0.0)
    model = n.finish(n.op("If", positive, then_branch=branch, else_branch=otherwise))
    del model.graph.initializer[0]
    x = normal(1, 8, 2, 4)
    module = Quantized(model, tmp_path, "int8", x)
    assert "nested: it lies in a branch or a loop" in module.report
    [actual] = module.run({"x": x[0]}).values()
    np.testing.assert_allclose(actual, in_float(model, x[0])[0], atol=0.1)
    assert "Quantized 2 of 2" in Quantized(model, tmp_path, "w8", None).report
