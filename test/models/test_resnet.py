"""Pretrained ResNets classify real photographs as ONNX Runtime does."""

import numpy as np
import pytest
from timm.data import ImageNetInfo

from benchmarks.models import MODELS, photograph


def top_five(logits):
    return np.argsort(-logits[0])[:5].tolist()


@pytest.mark.parametrize("model", ["resnet18", "resnet50"])
@pytest.mark.parametrize(("photo", "subject"), [("chelsea", "cat"), ("coffee", "espresso")])
def test_classifies_photograph(run_both, model, photo, subject):
    actual, expected = run_both(model, photograph(photo))
    assert top_five(actual) == top_five(expected)
    label = ImageNetInfo().index_to_description(top_five(actual)[0])
    print(f"[{label}]", end=" ")
    assert subject in label.split()


def test_compiles_within_twice_the_weights_plus_300_mb(compiled):
    peak = compiled("resnet50").peak_bytes
    limit = 2 * MODELS["resnet50"].weight_bytes() + 300e6
    print(f"[peak {peak / 1e6:.0f} MB, limit {limit / 1e6:.0f} MB]", end=" ")
    assert peak <= limit
