"""Real architectures are proved to keep their samples apart, from ONNX and from .pt2."""

import numpy as np
import pytest

import ingot
from benchmarks.models import TOLERANCE, relative_error, run_with_exporters

from .conftest import ALL_MODELS
from .zoo import narrow_inputs, sentences


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("narrow")
    run_with_exporters("test.models.narrow", folder)
    return folder


def check(path, inputs, folder, **options):
    ingot.compile(path, **options).save(module := folder / "m.ingot")
    one, two = (ingot.load(module, devices=d)(*inputs.values()) for d in ("cpu", "cpu,cpu"))
    pairs = [(two, one)] if isinstance(one, np.ndarray) else zip(two, one, strict=True)
    assert max(relative_error(*pair) for pair in pairs) <= TOLERANCE


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("suffix", [".onnx", ".pt2"])
@pytest.mark.parametrize("name", ["resnet", "bert", "gpt2"])
def test_two_replicas_match_one(folder, tmp_path, name, suffix, optimize):
    check(folder / (name + suffix), narrow_inputs(name, 5), tmp_path, optimize=optimize)


@pytest.mark.parametrize("options", [{}, {"quantize": "dynamic"}], ids=["f32", "dynamic"])
def test_minilm(tmp_path, options):
    check(ALL_MODELS["minilm"].path(), sentences(3, 16), tmp_path, **options)
