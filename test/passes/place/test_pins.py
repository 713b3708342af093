"""Models that are split over several simulated devices give the CPU's results."""

import json
import os
import re

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import ingot
from test.context import Context
from test.harness import TOOLKIT, Module, call, write_model
from test.passes.place.graphs import RandomGraph
from test.targets.npu.agreement import differences, run_on_cpu
from test.targets.npu.networks import Network

DEVICES = ["cpu", "cuda:0", "cuda:1"]
WITH_TOOLKIT = ["--cuda-toolkit", TOOLKIT]
WITHOUT_TOOLKIT = ["--cuda-toolkit", "none"]


def pinning(pins):
    return [word for pin in pins.items() for word in ("--place", "=".join(pin))]


def shares(path):
    return json.loads(call("ingot", "inspect", path, "--json").stdout)["placement"]


def compile_to(path, model, *options, status=0):
    source = write_model(model, path.parent)
    return call("ingot", "compile", source, "-o", path, *options, status=status).stderr


def products_by_device(path):
    """The names of the nodes that each device's products stem from, in fused IR with locations."""
    text = path.read_text()
    aliases = dict(re.findall(r"^(#loc\d*) = (.*)", text, re.MULTILINE))
    names = json.loads(re.search(r"graph.device_names = (\[.*?\])", text)[1])

    def node_of(alias):
        named = re.match(r'loc\("(\w+)"', aliases[alias])
        return named[1] if named else node_of(re.search(r"#loc\d*", aliases[alias])[0])

    for fusion in re.findall(r"graph\.fusion.*?graph\.yield.*?\n *\}[^\n]*", text, re.DOTALL):
        device = re.search(r"graph.device = (\d+)", fusion)
        for alias in re.findall(r"graph\.(?:conv|matmul) .* loc\((#loc\d*)\)", fusion):
            yield node_of(alias), names[int(device[1]) if device else 0]


@pytest.mark.parametrize("seed", range(int(os.environ.get("INGOT_TEST_SEEDS", "24"))))
def test_random_pins_verify_and_match_the_cpu(seed, tmp_path):
    graph = RandomGraph(seed)
    chosen = graph.random.choice(graph.names, 1 + len(graph.names) // 3, replace=False)
    pins = {str(name): graph.pick(DEVICES) for name in chosen} | {graph.names[0]: "cuda:1"}
    state = ["--state", "present=past"] * (seed % 3 == 0)
    options = ["--target", graph.pick(["cpu", "cuda"]), *WITH_TOOLKIT, *pinning(pins), *state]
    options += graph.pick([[], [], ["--strict"], ["-O0"]])
    compile_to(tmp_path / "cpu.ingot", graph.model, "-O0", *state)
    compile_to(tmp_path / "split.ingot", graph.model, *options)
    with Context(tmp_path / "cpu.ingot") as cpu, Context(tmp_path / "split.ingot", True) as split:
        for flag in (True, False, True):
            feeds = graph.feeds(flag)
            for actual, expected in zip(split.run(**feeds), cpu.run(**feeds), strict=True):
                np.testing.assert_allclose(
                    actual, expected, atol=2e-5 * max(1, abs(expected).max())
                )

    fused = tmp_path / "fused.mlir"
    compile_to(fused, graph.model, *options, "--emit", "fused", "--print-locations")
    for node, device in products_by_device(fused):
        assert device == pins.get(node, device), node


def chain(*layers):
    """Each layer is a name, an op and its attributes. Convolutions keep the image's shape."""
    random = np.random.default_rng(0)
    nodes, weights, last = [], [], "x"
    for name, kind in layers:
        inputs, attributes = [last], {}
        if kind == "Conv":
            filters = random.uniform(-0.1, 0.1, (32, 32, 3, 3)).astype(np.float32)
            weights.append(numpy_helper.from_array(filters, f"{name}.weight"))
            inputs, attributes = [last, weights[-1].name], {"pads": [1] * 4}
        nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        last = name
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, IMAGE.shape) for n in ("x", last))
    graph = helper.make_graph(nodes, "chain", [x], [y], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)


IMAGE = np.random.default_rng(1).uniform(-1, 1, (1, 32, 48, 48)).astype(np.float32)
TWO_CONVS = chain(("first", "Conv"), ("relu", "Relu"), ("second", "Conv"))


def launches(path):
    """The device of each launch and each transfer's destination in a plan."""
    steps = re.findall(r"plan\.(launch|transfer) .*?(?: on (\d))?$", path.read_text(), re.MULTILINE)
    return [("to " if kind == "transfer" else "") + DEVICES[int(on or 0)] for kind, on in steps]


@pytest.mark.parametrize(
    ("middle", "expected"),
    [("Relu", ["cpu"]), ("Conv", ["cpu", "to cuda:0", "cuda:0", "to cpu", "cpu"])],
)
def test_only_heavy_work_leaves_the_cpu_between_its_own_ops(middle, expected, tmp_path):
    model = chain(("before", "Sin"), ("middle", middle), ("after", "Sin"))
    plan = tmp_path / "plan.mlir"
    compile_to(plan, model, "--target", "cuda", *WITHOUT_TOOLKIT, "--emit", "plan")
    assert launches(plan) == expected


def test_a_missing_transfer_fails_the_verifier(tmp_path):
    fused = tmp_path / "fused.mlir"
    options = ["--target", "cuda", "--place", "second=cuda:1"]
    compile_to(fused, TWO_CONVS, *options, "--emit", "fused")
    call("ingot-opt", fused)
    text = fused.read_text()
    (transfer,) = re.finditer(r"(%\d+) = graph.transfer (%\d+) to 2.*", text)
    fused.write_text(re.sub(rf"{transfer[1]}\b", transfer[2], text.replace(transfer[0], "")))
    refusal = call("ingot-opt", fused, status=1).stderr
    assert re.search(r"needs operand \d on cuda:1, but it is a value on cuda:0", refusal)


def test_logical_devices_are_bound_at_load(tmp_path):
    source = write_model(TWO_CONVS, tmp_path)
    expected = ingot.compile(source)(IMAGE)
    ingot.compile(source, target="cuda", place={"second": "cuda:1"}).save(tmp_path / "m.ingot")
    assert shares(tmp_path / "m.ingot") == {"cpu": 0, "cuda:0": 0.5, "cuda:1": 0.5}
    for devices in ("cuda:1,cuda:0", "cuda:1,cuda:1"):
        model = ingot.load(tmp_path / "m.ingot", devices=devices, simulate=True)
        np.testing.assert_allclose(model(IMAGE), expected, atol=1e-5)


def test_the_pins_in_printed_text_decide_nothing(tmp_path):
    text = tmp_path / "graph.mlir"
    compile_to(text, TWO_CONVS, "--place", "second=cuda:1", "--emit", "graph", "--print-locations")
    assert compile_to(tmp_path / "m.ingot", text, "--place", "first=cuda") == ""
    assert shares(tmp_path / "m.ingot") == {"cpu": 0.5, "cuda": 0.5}


def test_with_the_cpu_preferred_only_pinned_products_move(tmp_path):
    assert compile_to(tmp_path / "m.ingot", TWO_CONVS, "--place", "first=cuda") == ""
    assert shares(tmp_path / "m.ingot") == {"cpu": 0.5, "cuda": 0.5}


@pytest.mark.parametrize("pin", ["first", "=cpu", "first=gpu", "first=cuda:64", "first=cuda:-1"])
def test_a_malformed_pin_is_a_wrong_command_line(pin, tmp_path):
    refusal = compile_to(tmp_path / "m", TWO_CONVS, "--place", pin, status=2)
    assert "one of cpu, npu and cuda:0 to cuda:63" in refusal


@pytest.mark.parametrize(
    ("device", "expected"),
    [("cuda:1", {"cpu": 0.5, "cuda:0": 0, "cuda:1": 0.5}), ("npu", {"cpu": 0.5, "npu": 0.5})],
)
def test_pins_last_through_calibration(device, expected, tmp_path):
    source = write_model(TWO_CONVS, tmp_path)
    options = {"quantize": "ethos-u" if device == "npu" else "int8", "calibrate": [IMAGE]}
    model = ingot.compile(source, place={"second": device}, simulate=True, **options)
    model.save(tmp_path / "m.ingot")
    assert shares(tmp_path / "m.ingot") == expected
    np.testing.assert_allclose(model(IMAGE), ingot.compile(source, **options)(IMAGE), atol=1e-5)


def test_a_pinned_op_that_takes_over_a_scale_keeps_its_pin(tmp_path):
    model = chain(("first", "Conv"), ("gate", "Mul"), ("relu", "Relu"), ("second", "Conv"))
    np.savez(samples := tmp_path / "samples.npz", x=IMAGE)
    options = ["--target", "cuda", *WITH_TOOLKIT, "--strict", "--emit", "plan"]
    model.graph.initializer.append(numpy_helper.from_array(np.float32([0.5]), "half"))
    model.graph.node[1].input.append("half")
    options += ["--quantize", "int8", "--calibrate", samples, "--place", "gate=cuda:1"]
    compile_to(plan := tmp_path / "plan.mlir", model, *options)
    assert "cuda:1" in launches(plan)


def quantized_layers():
    """Gives a model of three convolutions and a softmax, its inputs, and those nodes' names."""
    net = Network(seed=1)
    x = net.conv(net.input(1, 8, 12, 12), 8, (3, 3), pads=[1] * 4)
    x = net.layer("Softmax", net.conv(x, 8, (3, 3), pads=[1] * 4), axis=1)
    net.output("y", net.conv(x, 8, (3, 3), pads=[1] * 4))
    names = [node.name for node in net.nodes if node.op_type in ("Conv", "Softmax")]
    return net.model(), net.feeds, names


@pytest.mark.parametrize("target", ["cpu", "cuda", "npu"])
def test_one_model_on_the_npu_a_gpu_and_the_cpu(target, tmp_path):
    model, feeds, (first, second, softmax, third) = quantized_layers()
    expected = run_on_cpu(model, feeds, tmp_path)
    pins = {first: "npu", second: "cuda:0", softmax: "cpu", third: "cpu"}
    module = Module(model, tmp_path, "--target", target, "--strict", *pinning(pins))
    module.simulated = True
    assert module.warnings == ""
    assert differences(module.run(feeds), expected) == {}
    assert shares(module.path) == pytest.approx({"cpu": 1 / 3, "cuda": 1 / 3, "npu": 1 / 3}, 1e-3)


def test_a_pin_that_the_npu_cannot_honour(tmp_path):
    model, _, (_, _, softmax, _) = quantized_layers()
    refusal = compile_to(tmp_path / "m", model, "--place", f"{softmax}=npu", status=1)
    assert "softmax is pinned to npu, which cannot run it: the NPU has no such operator" in refusal
    assert f"in node {softmax}" in refusal
    assert not (tmp_path / "m").exists()
