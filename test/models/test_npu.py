"""Whole models agree to the bit as CPU code, in TOSA's reference model and on a simulated NPU."""

import functools
import json
import re

import numpy as np
import onnx
import pytest
from timm.data import ImageNetInfo

from benchmarks.models import photograph, relative_error, run_reference
from test.harness import Module, call
from test.targets.npu.agreement import run_tosa

from .conftest import ALL_MODELS
from .zoo import PHOTOGRAPHS, photographs, scenes

NAMES = ["resnet18", "mobilenetv2", "yolov8n_backbone"]
NPUS = ["ethos-u55-128", "ethos-u65-256"]


def images(name):
    if name == "yolov8n_backbone":
        return scenes(len(PHOTOGRAPHS), 320, 320, white=1)["image"]
    return photographs(len(PHOTOGRAPHS), 224, 224)["image"]


class Subject:
    """A float model, calibrated once. Every later compilation reads the ranges back."""

    def __init__(self, name, folder):
        self.source, self.folder = ALL_MODELS[name].path(), folder
        self.feeds = {"image": images(name)[:1]}
        samples, ranges = folder / "samples.npz", folder / "ranges.json"
        # The first photograph takes no part in the calibration.
        np.savez(samples, image=images(name)[1:])
        shape = ["--shape", "image=" + "x".join(map(str, self.feeds["image"].shape))]
        calibration = ["--calibrate", samples, "--save-ranges", ranges]
        self.options = [*shape, "--ranges", ranges]
        cpu = Module(self.source, folder, *shape, *calibration, "--quantize", "ethos-u")
        self.on_cpu = cpu.run(self.feeds)

    def npu_options(self):
        return [*self.options, "--quantize", "int8", "--target", "npu", "--strict"]

    def compile(self, npu):
        return Module(self.source, self.folder, *self.npu_options(), "--npu", npu)

    def emit(self, form):
        path = self.folder / f"emitted.{form}"
        options = [*self.npu_options(), "--vela", "none", "--emit", form, "-o", path]
        call("ingot", "compile", self.source, *options)
        return path


@pytest.fixture(scope="module")
def subjects(tmp_path_factory):
    return functools.cache(lambda name: Subject(name, tmp_path_factory.mktemp(name)))


@pytest.mark.parametrize("npu", NPUS)
@pytest.mark.parametrize("name", NAMES)
def test_command_stream_agrees(subjects, name, npu):
    subject = subjects(name)
    module = subject.compile(npu)
    np.testing.assert_equal(module.run(subject.feeds), subject.on_cpu)
    placement = json.loads(call("ingot", "inspect", module.path, "--json").stdout)["placement"]
    assert placement["npu"] >= 0.95
    memory = re.search("1 program: (.*)", call("ingot", "inspect", module.path).stdout)[1]
    print(f"[{placement['npu']:.0%} on the NPU; {memory}]", end=" ")


@pytest.mark.parametrize("name", NAMES)
def test_reference_model_agrees(subjects, name):
    """The exported model gives the scales with which the host converts inputs and outputs."""
    subject = subjects(name)
    graph = onnx.load(subject.emit("onnx")).graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    makers = {node.output[0]: node for node in graph.node}

    def grid(node):
        while not node.op_type.lower().endswith("quantizelinear"):
            node = makers[node.input[0]]
        return constants[node.input[1]], constants[node.input[2]].astype(np.float32)

    scale, zero = grid(next(node for node in graph.node if "image" in node.input))
    steps = np.clip(np.rint(subject.feeds["image"] / scale) + zero, -128, 127).astype(np.int8)
    results = run_tosa(subject.emit("tosa"), [np.ascontiguousarray(np.moveaxis(steps, 1, -1))])
    for result, (output, expected) in zip(results, subject.on_cpu.items(), strict=True):
        scale, zero = grid(makers[output])
        np.testing.assert_array_equal((result - zero) * scale, np.moveaxis(expected, 1, -1).ravel())


@pytest.mark.parametrize("name", NAMES)
def test_is_near_the_float_model(subjects, name):
    """Otherwise the three could agree on nonsense."""
    subject = subjects(name)
    expected = run_reference(subject.source, subject.feeds)
    error = max(relative_error(subject.on_cpu[key], values) for key, values in expected.items())
    print(f"[relative L2 error {error:.2f}]", end=" ")
    assert error < 0.3


def test_resnet_classifies_photographs(subjects):
    subject = subjects("resnet18")
    module = subject.compile("ethos-u65-256")
    for photo, word in ("chelsea", "cat"), ("coffee", "espresso"):
        feeds = photograph(photo)
        best = int(module.run(feeds)["logits"].argmax())
        assert best == run_reference(subject.source, feeds)["logits"].argmax()
        assert word in ImageNetInfo().index_to_description(best).split()


def test_u85_compiles(subjects):
    module = subjects("mobilenetv2").compile("ethos-u85-256")
    assert (
        json.loads(call("ingot", "inspect", module.path, "--json").stdout)["placement"]["npu"] == 1
    )
