"""Exports models with the installed MindSpore, and compares Ingot's results with its own."""

import itertools
import re

import mindspore as ms
import numpy as np
import pytest

from benchmarks.export_mindspore import ResNet, seeded
from test.frontends.mindspore.framework import cases, networks
from test.frontends.mindspore.framework.cases import floats, record
from test.frontends.mindspore.framework.make_inputs import network
from test.frontends.mindspore.mindspore_records import Record
from test.harness import CUDA, call

IMAGES = [[floats(2, 3, 64, 64)], [floats(1, 3, 96, 32)]]
MODELS = {
    "lenet": (networks.LeNet, [[floats(n, 1, 32, 32)] for n in (2, 5)], {"image": (0,)}),
    "resnet18": (ResNet, IMAGES[:1], {}),
    "mobilenetv2": (networks.MobileNetV2, IMAGES, {"image": (0, 2, 3)}),
    "bert": (
        networks.Bert,
        [cases.bert_inputs(2, 16, 1000), cases.bert_inputs(3, 41, 1000)],
        dict.fromkeys(("ids", "kinds", "mask"), (0, 1)),
    ),
    "yolox": (networks.Yolox, IMAGES[:1], {"image": (0,)}),
}


@pytest.mark.parametrize("name", MODELS)
def test_models(name, tmp_path):
    kind, calls, dynamic = MODELS[name]
    print(f"{name}: error {record(network(kind), calls, dynamic).check(tmp_path):.1e}")


@pytest.mark.parametrize("options", [[], CUDA], ids=["cpu", "cuda"])
def test_label_assignment(options, tmp_path):
    calls = [cases.assignment_inputs(2, 6, 84, 8), cases.assignment_inputs(1, 4, 84, 8)]
    dynamic = {"boxes": (0,), "logits": (0,), "truth": (0, 1), "labels": (0, 1)}
    error = record(networks.LabelAssignment, calls, dynamic).check(tmp_path, *options)
    print(f"label assignment: error {error:.1e}")


@pytest.mark.parametrize("group", cases.EXPRESSIONS)
def test_operators_with_a_dynamic_batch(group, tmp_path):
    cases.record_expressions(cases.EXPRESSIONS[group], dynamic=True).check(tmp_path)


@pytest.mark.parametrize("operator", ["*", "+", "/"])
def test_promotion(operator, tmp_path):
    """Each pair of types, with the second as a tensor, with rank 0, and as a Python number."""
    kinds = ["int8", "uint8", "int16", "int32", "int64", "float16", "float32", "float64"]
    tensors = [f"(p * 3 + 1).astype(ms.{kind})" for kind in kinds]
    others = [*tensors, *(f"{tensor}[0, 0, 0]" for tensor in tensors), "3", "2.5"]
    lines = [f"{a} {operator} {b}" for a, b in itertools.product(tensors, others)]
    cases.record_expressions(lines).check(tmp_path)


def test_weights_from_a_checkpoint(tmp_path):
    other = seeded(networks.MobileNetV2(), seed=1)
    ms.save_checkpoint(other, str(tmp_path / "other.ckpt"))
    feeds = {"image": IMAGES[0][0]}
    model = cases.export(network(networks.MobileNetV2)(), ms.Tensor(feeds["image"]))
    whole = Record(model, [(feeds, cases.leaves(cases.run(other, feeds)))], ["logits"])
    print(f"--weights: error {whole.check(tmp_path, '--weights', tmp_path / 'other.ckpt'):.1e}")


def test_resnet18_is_one_kernel_a_layer(tmp_path):
    """Twenty convolutions, two pools and the classifier, after the input's change of layout."""
    path, image = tmp_path / "model.mindir", ms.Tensor(np.zeros((1, 3, 224, 224), np.float32))
    path.write_bytes(cases.export(network(ResNet)(), image))
    plan = call("ingot", "compile", path, "--emit", "plan", "-o", "-").stdout
    assert len(re.findall(r"plan\.launch ", plan)) == 24
