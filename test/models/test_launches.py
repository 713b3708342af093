"""Real models take few kernels, and under --precision they pass narrow values between them."""

import re

import pytest

from benchmarks.models import MODELS
from test.harness import call

from .zoo import ZOO

PRECISIONS = pytest.mark.parametrize("precision", ["f32", "f16"])


def emit(stage, name, *options):
    path = (MODELS | ZOO)[name].path()
    return call("ingot", "compile", path, "--emit", stage, "-o", "-", *options).stdout


def launches(name, *options):
    """The kind of each kernel that one call launches, in order."""
    return re.findall(r"plan\.launch @([a-z_]+)_\d+", emit("plan", name, *options))


@PRECISIONS
def test_resnet50(precision):
    assert 53 < len(launches("resnet50", "--precision", precision)) <= 60


@PRECISIONS
@pytest.mark.parametrize(("name", "layers"), [("minilm", 6), ("bert", 12)])
def test_an_encoder_layer_is_seven_kernels(name, layers, precision):
    kinds = launches(name, "--precision", precision)
    starts = [i for i, kind in enumerate(kinds) if kind == "attention"]
    assert starts == list(range(starts[0], starts[0] + 7 * layers, 7))


@pytest.mark.parametrize("name", ["resnet50", "mobilenetv3"])
def test_images_stay_narrow(name):
    """Only results with one value for each channel, such as gates and logits, are stored in f32."""
    wide = re.findall(r"graph\.yield .* : f32\[(.*)\]", emit("fused", name, "--precision", "f16"))
    assert wide
    assert all(re.fullmatch(r"\w+, (1, 1, )?\d+", shape) for shape in wide)
