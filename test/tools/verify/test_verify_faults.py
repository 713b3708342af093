"""With a fault planted in the compiler, `verify` names the op and what broke it."""

import shlex

import numpy as np
import onnx
import pytest

from test.driver.quantize.networks import Network
from test.harness import BIN, call, export, write_model

#: The compiler on shared libraries, whose functions can be replaced.
INGOT = "ingot-dynamic"
#: ptxas would inherit the preloaded library.
SIMULATED = ["--cuda-toolkit", "none", "--simulate"]


@pytest.fixture
def plant(monkeypatch, tmp_path):
    def preload(fault):
        library = BIN.parent / "faults" / f"libfault-{fault}.so"
        assert library.exists()
        # The loader splits its list at spaces, which the build's own path may hold.
        (tmp_path / library.name).symlink_to(library)
        monkeypatch.setenv("LD_PRELOAD", f"./{library.name}")

    monkeypatch.chdir(tmp_path)
    return preload


def gelu(net, x, name):
    gate = net.op("Add", net.op("Erf", net.op("Div", x, np.sqrt(2))), 1.0)
    return net.op("Mul", net.op("Mul", x, gate), 0.5, name=name)


def mixed(shape=("batch", 4, 6, 6)):
    """Every node comes from a line of its own. Each pattern occurs once, deep in the model."""
    net = Network(*shape)
    x = net.op("Tanh", net.op("Add", "x", 0.25))
    x = net.op("Relu", net.conv(x, 4, 16, size=1, name="stem"))
    side = net.op("Sigmoid", x)
    scale, shift = net.random.uniform(0.5, 2, (2, 16, 1, 1))
    x = net.op("Mul", net.conv(x, 16, 16, size=1, name="conv"), scale, name="norm")
    x = net.op("Add", net.op("Add", x, shift), side)
    x = net.op("Reshape", net.op("Transpose", x, perm=[0, 2, 3, 1]), [-1, 16])
    x = gelu(net, net.op("MatMul", x, net.weights(16, 32)), name="act")
    x = net.op("Sub", net.op("MatMul", x, net.weights(32, 8), name="fc"), 0.5, name="centre")
    result = net.op("Softmax", net.op("Relu", x))
    for line, node in enumerate(net.nodes, 100):
        trace = f'File "net.py", line {line}, in forward\n    x = {node.name}(x)'
        node.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=trace)
    return net.finish(result)


def line_of(model, name):
    return 100 + [node.name for node in model.graph.node].index(name)


def reproduce(message, status):
    command = shlex.split(message.split("to reproduce it: ")[1])
    assert command[0] == "ingot"
    return call(INGOT, *command[1:], status=status)


@pytest.mark.parametrize("options", [[], ["--target", "cuda", *SIMULATED]], ids=["cpu", "cuda"])
@pytest.mark.parametrize(
    ("fault", "node", "op", "cause", "steps"),
    [
        ("gelu", "act", "mul", "the pass ingot-recognize-gelu causes it", 5),
        ("bias", "norm", "mul", "the pass ingot-fold-batch-norm causes it", 3),
        ("epilogue", "centre", "sub", "the pass ingot-fuse causes it", 2),
    ],
)
def test_a_fault_in_a_fusion(plant, monkeypatch, tmp_path, options, fault, node, op, cause, steps):
    model = mixed()
    path = write_model(model, tmp_path)
    plant(fault)
    done = call(INGOT, "verify", path, *options, status=1)
    assert done.stdout.startswith("WRONG")
    error, scope, blame, size, _ = done.stderr.splitlines()
    assert error.startswith(f"net.py:{line_of(model, node)}: error: {op} is the first op that")
    assert (scope, blame) == (f"note: in node {node}", f"note: {cause}")
    assert size.startswith(f"note: it takes {steps} of the model's ")

    again = reproduce(done.stderr, status=1).stderr.splitlines()
    assert again[:3] == [error, scope, blame]
    monkeypatch.delenv("LD_PRELOAD")
    assert "The build agrees" in reproduce(done.stderr, status=0).stdout


def test_the_sound_compiler_passes_and_writes_nothing(plant, tmp_path):
    path = write_model(mixed(), tmp_path)
    done = call(INGOT, "verify", path)
    assert done.stdout.startswith("ok ")
    assert (done.stderr, list(tmp_path.iterdir())) == ("", [path])


def test_a_fault_in_a_kernel(plant, tmp_path):
    plant("tile")
    errors = call(INGOT, "verify", write_model(mixed(), tmp_path), status=1).stderr
    assert "conv is the first op that diverges" in errors
    assert "note: in node stem\n" in errors
    assert "every pass is right, and the 'contraction' kernel for cpu causes it" in errors
    assert "it takes 1 of" in errors


def test_a_fault_in_the_memory_plan(plant, tmp_path):
    net = Network(8, 8)
    a, b = net.op("Softmax", "x", axis=0), net.op("Softmax", "x", axis=1)
    both = net.op("Softmax", net.op("Mul", net.op("Add", a, b), "x"), name="joined")
    path = write_model(net.finish(net.op("Softmax", both, axis=0)), tmp_path)
    plant("memory")
    assert "ingot-plan-memory causes it" in call(INGOT, "verify", path, status=1).stderr


def test_a_fault_before_quantization(plant, tmp_path):
    path = write_model(mixed(), tmp_path)
    plant("bias")
    done = call(INGOT, "verify", path, "--quantize", "w8", status=1)
    assert "The float model, from which the quantized one is made, is wrong" in done.stdout
    assert "note: in node norm\nnote: the pass ingot-fold-batch-norm causes it" in done.stderr
    reproduce(done.stderr, status=1)


def test_a_fault_in_a_quantized_model(plant, tmp_path):
    net = Network("batch", 16)
    x = net.op("Relu", net.op("MatMul", "x", net.weights(16, 16)))
    x = net.op("MatMul", x, net.weights(16, 16), name="float")
    x = net.op("MatMul", net.op("Sub", x, 0.5, name="centre"), net.weights(16, 4))
    np.savez("data.npz", x=net.random.normal(size=(64, 16)).astype(np.float32))
    options = ["--quantize", "int8", "--calibrate", "data.npz", "--keep-float", "float"]
    plant("epilogue")
    done = call(INGOT, "verify", write_model(net.finish(x), tmp_path), *options, status=1)
    assert "the pass ingot-fuse causes it" in done.stderr
    assert "float model" not in done.stdout
    reproduce(done.stderr, status=1)


def test_a_small_fault_behind_drift(plant, tmp_path):
    """The fault is a small part of one quantization step."""
    net = Network("batch", 64)
    x = "x"
    for _ in range(3):
        x = net.op("LayerNormalization", net.op("MatMul", x, net.weights(64, 64)), np.ones(64))
    x = net.op("MatMul", net.op("MatMul", x, net.weights(64, 64)), net.weights(64, 8))
    np.savez("data.npz", x=net.random.normal(size=(64, 64)).astype(np.float32))
    np.savez("in.npz", x=net.random.normal(size=(4096, 64)).astype(np.float32))
    model = net.finish(x)
    options = ["--quantize", "int8", "--calibrate", "data.npz"]
    quantized = onnx.load(export(model, tmp_path, *options))
    net.nodes, net.constants = list(quantized.graph.node), list(quantized.graph.initializer)
    path = write_model(net.finish(gelu(net, quantized.graph.output[0].name, "act")), tmp_path)
    assert "drift apart" in call(INGOT, "verify", path, "--inputs", "in.npz").stdout
    plant("gelu")
    errors = call(INGOT, "verify", path, "--inputs", "in.npz", status=1).stderr
    assert "note: in node act\nnote: the pass ingot-recognize-gelu causes it" in errors


def test_sizes_that_depend_on_data_and_are_no_plain_symbols(plant, tmp_path):
    net = Network("n", 4)
    rows = net.op("Compress", "x", net.op("Greater", net.op("Gather", "x", 0, axis=1), 0.0), axis=0)
    both = net.op("Tanh", net.op("Concat", rows, "x", axis=0))
    np.savez("in.npz", x=net.random.normal(size=(9, 4)).astype(np.float32))
    path = write_model(net.finish(net.op("Exp", gelu(net, both, name="act"))), tmp_path)
    plant("gelu")
    errors = call(INGOT, "verify", path, "--inputs", "in.npz", status=1).stderr
    assert "note: in node act\n" in errors
    assert "it takes 5 of" in errors
    assert "ingot-recognize-gelu" in reproduce(errors, status=1).stderr


def test_a_fault_that_only_the_second_call_shows(plant, tmp_path):
    net = Network(64)
    late = gelu(net, "past", name="act")
    model = net.finish(net.op("Add", late, 0.0), net.op("Mul", "x", 3.0, name="present"))
    model.graph.input.append(model.graph.input[0])
    model.graph.input[1].name = "past"
    plant("gelu")
    path = write_model(model, tmp_path)
    errors = call(INGOT, "verify", path, "--state", "present=past", status=1).stderr
    assert "mul is the first op that diverges" in errors
    assert "note: in node act\nnote: the pass ingot-recognize-gelu" in errors


def test_the_reproducer_keeps_the_pins_that_it_needs(plant, tmp_path):
    path = write_model(mixed(), tmp_path)
    pins = ["--place", "stem=cuda:1", "--place", "[fc][ce]*=cuda:0", *SIMULATED]
    plant("epilogue")
    errors = call(INGOT, "verify", path, *pins, "--reproducer", "it's 小.mlir", status=1).stderr
    assert "--place '[fc][ce]*=cuda:0'" in errors
    assert "stem=" not in errors
    assert "ingot-fuse" in reproduce(errors, status=1).stderr


def test_expected_values_lead_to_the_pass_too(plant, tmp_path):
    path = write_model(mixed(), tmp_path)
    np.savez("in.npz", x=np.random.default_rng(0).normal(size=(2, 4, 6, 6)).astype(np.float32))
    call(INGOT, "compile", path, "-o", "sound.ingot")
    call(INGOT, "run", "sound.ingot", "--inputs", "in.npz", "--output", "out.npz")
    plant("bias")
    done = call(INGOT, "verify", path, "--inputs", "in.npz", "--expected", "out.npz", status=1)
    assert "the pass ingot-fold-batch-norm causes it" in done.stderr
