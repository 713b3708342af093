"""What the NPU cannot run, or Vela cannot compile, runs on the CPU and gives the same bits."""

import json
import re
import sys

import numpy as np
import pytest

from test.harness import ROOT, Module, call, write_model

from .agreement import differences, run_on_cpu, run_on_npu, run_tosa
from .networks import Network, evaluate

NPU = ["--target", "npu"]


def sandwich(middle, dtype=np.int8):
    net = Network(seed=1, dtype=dtype)
    x = net.conv(net.input(1, 8, 12, 12), 16, (3, 3), pads=[1] * 4)
    net.output("y", net.conv(middle(net, x), 12, (3, 3)))
    return net


def with_softmax():
    return sandwich(lambda net, x: net.layer("Softmax", x, axis=1))


def with_pool():
    return sandwich(lambda net, x: net.move("MaxPool", x, kernel_shape=[2, 2]))


def inspect(module):
    return json.loads(call("ingot", "inspect", module.path, "--json").stdout)


def launches(net, folder, *options):
    """The device of each launch, with those of the CPU in a row as one."""
    source = write_model(net.model(), folder)
    plan = call("ingot", "compile", source, *NPU, *options, "--emit", "plan", "-o", "-").stdout
    devices = ["npu" if name == "npu" else "cpu" for name in re.findall(r"launch @([a-z]+)", plan)]
    return re.sub("(cpu )+", "cpu ", " ".join(devices))


def fake_vela(folder, mischief):
    """Vela behind a script. `mischief` sees the `tosa` file, and may change the output `arrays`."""
    script = folder / "vela"
    script.write_text(f"""#!{sys.executable}
import pathlib, sys
import numpy as np
from ethosu.vela.vela import main
status = main()
source = pathlib.Path(sys.argv[1])
tosa, output = source.read_bytes(), source.with_name("region_vela.npz")
arrays = dict(np.load(output, allow_pickle=True))
{mischief}
np.savez(output, **arrays)
sys.exit(status)
""")
    script.chmod(0o755)
    return ["--vela", script]


def test_unsupported_op_in_the_middle(tmp_path):
    net = with_softmax()
    expected = run_on_cpu(net.model(), net.feeds, tmp_path)
    assert differences(expected, evaluate(net.model(), net.feeds)).get("y", 0) <= 2
    module = Module(net.model(), tmp_path, *NPU)
    warning = "softmax cannot run on npu, and falls back to the CPU: the NPU has no such operator"
    assert re.findall("warning: (.*)", module.warnings) == [warning]
    assert launches(net, tmp_path, "--vela", "none") == "npu cpu npu"
    assert differences(module.run(net.feeds), expected) == {}
    assert inspect(module)["placement"] == {"cpu": 0, "npu": 1}


def test_strict_names_the_op_and_the_limit(tmp_path):
    net = sandwich(lambda net, x: net.move("MaxPool", x, kernel_shape=[2, 2], dilations=[3, 3]))
    source, output = write_model(net.model(), tmp_path), tmp_path / "model.ingot"
    refusal = call("ingot", "compile", source, *NPU, "--strict", "-o", output, status=1).stderr
    assert "max_pool cannot run on npu, and --strict allows no fallback" in refusal
    assert "it has a dilation of 3, and the limit for pools is 1\nnote: in node MaxPool" in refusal
    assert not output.exists()


def test_each_region_has_a_tosa_file(tmp_path):
    net = with_softmax()
    source = write_model(net.model(), tmp_path)
    options = [*NPU, "--vela", "none", "--emit", "tosa", "-o"]
    call("ingot", "compile", source, *options, tmp_path / "m.tosa")
    (first,) = run_tosa(tmp_path / "m.tosa", [net.feeds["x0"]])
    (second,) = run_tosa(tmp_path / "m.1.tosa", [first.reshape(1, 12, 12, 16)])
    assert second.size == 10 * 10 * 12
    refusal = call("ingot", "compile", source, *options, "-", status=1).stderr
    assert "the model has 2 regions, and each needs a file" in refusal


def test_layer_that_vela_refuses_runs_on_the_cpu(tmp_path):
    net = with_pool()
    expected = run_on_cpu(net.model(), net.feeds, tmp_path)
    # Only the first convolution reads 8 channels.
    vela = fake_vela(tmp_path, "if arrays['input_shape'][0][-1] == 8: sys.exit('Error: no room')")
    module = Module(net.model(), tmp_path, *NPU, *vela)
    warning = "conv cannot run on npu, and falls back to the CPU: Vela refuses it: Error: no room"
    assert re.findall("warning: (.*)", module.warnings) == [warning]
    assert differences(module.run(net.feeds), expected) == {}
    first, second = 12 * 12 * 16 * 72, 9 * 9 * 12 * 144
    assert inspect(module)["placement"]["npu"] == pytest.approx(second / (first + second), 1e-3)


def test_region_that_vela_compiles_wrongly_is_split(tmp_path):
    net = sandwich(lambda net, x: x)
    expected = run_on_cpu(net.model(), net.feeds, tmp_path)
    # The input is said to lie elsewhere, but only if both layers are in the region.
    vela = fake_vela(tmp_path, "if tosa.count(b'conv2d') == 2: arrays['input_offset'] ^= 16")
    module = Module(net.model(), tmp_path, *NPU, *vela)
    assert module.warnings == ""
    assert "2 programs" in call("ingot", "inspect", module.path).stdout
    assert differences(module.run(net.feeds), expected) == {}


def test_missing_simulator_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_NPU_SIMULATOR", str(tmp_path / "missing.so"))
    source = write_model(with_pool().model(), tmp_path)
    refusal = call("ingot", "compile", source, *NPU, "-o", tmp_path / "m.ingot", status=1).stderr
    assert "cannot load the simulator" in refusal


def test_unsigned_model(tmp_path):
    net = sandwich(lambda net, x: net.layer("Add", x, net.silu(x)), np.uint8)
    actual = run_on_npu(net.model(), net.feeds, tmp_path, "ethos-u55-64")
    assert actual["y"].dtype == np.uint8
    assert differences(actual, evaluate(net.model(), net.feeds)).get("y", 0) <= 1


def test_float_model_is_quantized_for_the_npu(tmp_path):
    source, samples = ROOT / "examples/digits.onnx", tmp_path / "samples.npz"
    (port,) = json.loads(call("ingot", "inspect", source, "--json").stdout)["inputs"]
    images = np.random.default_rng(0).random((16, *port["shape"][1:]), np.float32)
    np.savez(samples, **{port["name"]: images})
    options = ["--calibrate", samples, "--dim", f"{port['name']}:0=1"]
    feeds = {port["name"]: images[:1]}
    expected = Module(source, tmp_path, "--quantize", "ethos-u", *options).run(feeds)
    module = Module(source, tmp_path, *NPU, "--quantize", "int8", *options)
    np.testing.assert_equal(module.run(feeds), expected)
    assert inspect(module)["placement"]["npu"] == 1


def test_sram_is_limited(tmp_path):
    source = write_model(sandwich(lambda net, x: x).model(), tmp_path)
    options = [*NPU, "--npu", "ethos-u55-128", "--npu-sram", "1K", "--strict"]
    refusal = call("ingot", "compile", source, *options, "-o", tmp_path / "m", status=1).stderr
    assert re.search(r"it needs \d+ bytes of SRAM, and --npu-sram allows 1024", refusal)


def test_u85_compiles(tmp_path):
    module = Module(with_pool().model(), tmp_path, *NPU, "--npu", "ethos-u85-256", "--strict")
    assert inspect(module)["placement"]["npu"] == 1
    assert "npu  ethos-u85-256" in call("ingot", "inspect", module.path).stdout
