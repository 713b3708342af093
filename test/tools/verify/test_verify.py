"""What `verify` says of a sound compiler: tolerances, expected values, and refusals."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest

from test.driver.quantize.networks import Network, convnet, normal
from test.harness import CUDA, call, write_model


@pytest.fixture(autouse=True)
def scratch(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def verify(tmp_path):
    def run(model, *options, status=0, **inputs):
        if inputs:
            np.savez("in.npz", **inputs)
            options = [*options, "--inputs", "in.npz"]
        return call("ingot", "verify", write_model(model, tmp_path), *options, status=status)

    return run


def two_layers():
    net = Network("batch", 16)
    x = net.op("Relu", net.op("MatMul", "x", net.weights(16, 32), name="fc1"), name="relu")
    return net.finish(net.op("MatMul", x, net.weights(32, 4), name="y"))


def peer(model, x, *names):
    probe = onnx.ModelProto.FromString(model.SerializeToString())
    probe.graph.ClearField("output")
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = onnxruntime.InferenceSession(probe.SerializeToString())
    return dict(zip(names, session.run(names, {"x": x}), strict=True))


@pytest.mark.parametrize(
    ("options", "decibels"),
    [
        ([], 90),
        (["-O0"], 90),
        (["--devices", "cpu,cpu"], 90),
        (["--precision", "f16"], 36),
        (["--precision", "bf16"], 20),
        ([*CUDA, "--simulate"], 90),
        ([*CUDA, "--simulate", "--precision", "tf32"], 36),
    ],
)
def test_every_target_and_precision(verify, options, decibels):
    done = verify(convnet(), *options)
    assert f"reference path to an SQNR of {decibels} dB, on random inputs" in done.stdout
    assert ("simulated" in done.stdout) == ("--simulate" in options)


@pytest.mark.parametrize("target", [["cpu"], [*CUDA[1:], "--simulate"], ["npu", "--simulate"]])
def test_quantized_on_every_target(verify, target):
    model = convnet(batch=1)
    shape = [extent.dim_value for extent in model.graph.input[0].type.tensor_type.shape.dim]
    np.savez("data.npz", x=normal(0, 8, *shape[1:]))
    done = verify(model, "--quantize", "int8", "--calibrate", "data.npz", "--target", *target)
    assert 25 < float(re.search(r"against the float model: (\S+) dB", done.stdout)[1]) < 60
    assert "to an SQNR of 90 dB, on sample 0 of 'data.npz'" in done.stdout


def test_ties_in_a_quantized_model_are_no_fault(verify):
    net = Network("batch", 64)
    x = "x"
    for _ in range(3):
        x = net.op("LayerNormalization", net.op("MatMul", x, net.weights(64, 64)), np.ones(64))
    model = net.finish(net.op("MatMul", x, net.weights(64, 8)))
    np.savez("data.npz", x=normal(0, 64, 64))
    done = verify(model, "--quantize", "int8", "--calibrate", "data.npz", x=normal(0, 8192, 64))
    assert "Each stretch from one quantize to the next was compared" in done.stdout
    assert "to an SQNR of 90 dB" in done.stdout


def test_an_overflow_names_the_layer_and_the_precision(verify):
    net = Network(4, 16)
    x = net.op("Mul", net.op("MatMul", "x", net.weights(16, 16)), 1e6, name="grow")
    model = net.finish(net.op("Tanh", net.op("MatMul", x, net.weights(16, 4) / 1e3, name="fc")))
    errors = verify(model, "--precision", "f16", status=1).stderr
    assert "matmul is the first op that diverges" in errors
    assert "note: in node fc\nnote: the pass ingot-lower-precision causes it" in errors
    verify(model, "--precision", "bf16", "--atol", "2")


def cancelling():
    """Sums that are nearly zero, and so consist of rounding."""
    net = Network(32, 512)
    x = net.op("ReduceSum", net.op("Concat", "x", net.op("Neg", "x"), axis=1), [1], name="sum")
    return net.finish(x)


def test_rounding_that_the_reference_path_has_too_is_accepted(verify):
    done = verify(cancelling(), x=normal(0, 32, 512))
    assert float(re.search(r"(\S+) dB, largest", done.stdout)[1]) < 20
    verify(cancelling(), "--rtol", "1e-3", status=1, x=normal(0, 32, 512))
    verify(cancelling(), "--rtol", "1e-3", "--atol", "1e-3", x=normal(0, 32, 512))


def test_a_threshold_is_said_to_amplify(verify):
    net = Network(32, 512)
    total = net.op("ReduceSum", net.op("Concat", "x", net.op("Neg", "x"), axis=1), [1])
    model = net.finish(net.op("Greater", total, 0.0, name="sign"))
    errors = verify(model, status=1, x=normal(0, 32, 512)).stderr
    assert "note: in node sign\n" in errors
    assert "it amplifies their rounding" in errors


def test_an_output_of_nans_is_remarked_on(verify):
    done = verify(two_layers(), x=np.full((1, 16), np.nan, np.float32))
    assert "warning: 'y' has no finite value on the given inputs" in done.stderr


@pytest.mark.parametrize("name", ["y", "arr_0"])
def test_expected_outputs(verify, name):
    x = normal(0, 3, 16)
    np.savez("out.npz", **{name: peer(two_layers(), x, "y")["y"].astype(np.float64)})
    done = verify(two_layers(), "--expected", "out.npz", x=x)
    assert "agrees with the expected values to an SQNR of 90 dB, on the given" in done.stdout


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda y: y * 1.0001, "its SQNR is 80.0 dB"),
        (lambda y: np.where(y == y[700, 2], y + 0.002, y), "1 of 4000 elements differ; element [7"),
        (lambda y: np.where(y == y[1, 3], np.nan, y), "but should be nan"),
        (lambda y: y[:2], "its shape is [1000, 4], but should be [2, 4]"),
    ],
)
def test_wrong_expectations(verify, change, complaint):
    x = normal(0, 1000, 16)
    np.savez("out.npz", y=change(peer(two_layers(), x, "y")["y"]))
    done = verify(two_layers(), "--expected", "out.npz", status=1, x=x)
    assert done.stdout.startswith("WRONG  y: float32[1000, 4], ")
    assert complaint in done.stdout
    assert "the reference path misses the expected outputs too, so no pass causes it" in done.stderr


def test_expected_values_of_nodes_find_the_first_that_diverges(verify):
    x = normal(0, 3, 16)
    values = peer(two_layers(), x, "fc1", "relu", "y")
    np.savez("out.npz", **values)
    verify(two_layers(), "--expected", "out.npz", x=x)
    np.savez("out.npz", y=values["y"] + 1, relu=np.abs(values["fc1"]), fc1=values["fc1"])
    errors = verify(two_layers(), "--expected", "out.npz", status=1, x=x).stderr
    assert "max is the first op that diverges" in errors
    assert "note: in node relu\n" in errors


def test_quantization_that_misses_the_expected_outputs(verify):
    x = normal(0, 3, 16)
    np.savez("out.npz", **peer(two_layers(), x, "y"))
    np.savez("data.npz", x=normal(0, 64, 16))
    options = ["--quantize", "int8", "--calibrate", "data.npz"]
    verify(two_layers(), *options, "--expected", "out.npz", x=x)
    np.savez("data.npz", x=normal(0, 64, 16) / 20)
    errors = verify(two_layers(), *options, "--expected", "out.npz", status=1, x=x).stderr
    assert "error: the float model gives the expected outputs, so the pass ingot-insert-q" in errors
    assert re.search(r"note: in node (fc1|y)\nnote: '\1' loses the most", errors)
    assert re.search(
        r"warning: quantizing leaves \d\.\d dB", verify(two_layers(), *options, x=x).stderr
    )


def test_data_that_does_not_fit(verify):
    x = normal(0, 3, 16)
    np.savez("out.npz", logits=x)
    errors = verify(two_layers(), "--expected", "out.npz", status=1, x=x).stderr
    assert (
        "array 'logits', but no output, node or module has that name; the outputs are 'y'" in errors
    )
    assert "input 'x'" in verify(two_layers(), "--expected", "out.npz", status=1).stderr
    assert "input 'x'" in verify(two_layers(), status=1, x=normal(0, 3, 15)).stderr

    net = Network(4)
    model = net.finish(net.op("Gather", np.ones(2), net.op("Cast", "x", to=onnx.TensorProto.INT64)))
    errors = verify(model, status=1, x=np.float32([0, 1, 5, 0])).stderr
    assert "the reference path cannot run on the given inputs: " in errors
    assert "index 5 is out of range" in errors


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--tolerance", "60", "--rtol", "1"], "--tolerance cannot go with --rtol"),
        (["--tolerance", "0"], "expected decibels above 0"),
        (["--atol=-1"], "not negative"),
        (["--per-replica"], "nothing to be compared with"),
        (["--reproducer", "out.txt"], "ends in .mlir"),
        (["--reproducer", "in.mlir"], "the reproducer would replace 'in.npz'"),
        (["--target", "npu", "--vela", "none"], "--vela cannot be none"),
    ],
)
def test_wrong_command_lines(verify, options, message):
    assert message in verify(two_layers(), *options, status=2, x=normal(0, 1, 16)).stderr
