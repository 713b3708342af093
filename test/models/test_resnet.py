"""Pretrained ResNets classify real photographs as ONNX Runtime does."""

import numpy as np
import pytest
from timm.data import ImageNetInfo

from benchmarks.models import MODELS, TOLERANCE, photograph, relative_error, run_reference
from test.deploy import deploying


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


def test_an_executable_for_aarch64_sees_the_same_cat(compiled, tmp_path, output_file):
    program = compiled("resnet18", "--emit", "exe", *deploying.AARCH64).module
    np.savez(tmp_path / "inputs.npz", **photograph("chelsea"))
    files = ["--inputs", tmp_path / "inputs.npz", "--output", output_file]
    deploying.run(*deploying.QEMU_AARCH64, program, *files)
    actual = np.load(output_file)["logits"]
    expected = run_reference(MODELS["resnet18"].path(), photograph("chelsea"))["logits"]
    label = ImageNetInfo().index_to_description(top_five(actual)[0])
    print(f"[{label}; relative L2 error {relative_error(actual, expected):.1e}]", end=" ")
    assert relative_error(actual, expected) <= TOLERANCE
    assert "cat" in label.split()


def test_compiles_within_twice_the_weights_plus_300_mb(compiled):
    peak = compiled("resnet50").peak_bytes
    limit = 2 * MODELS["resnet50"].weight_bytes() + 300e6
    print(f"[peak {peak / 1e6:.0f} MB, limit {limit / 1e6:.0f} MB]", end=" ")
    assert peak <= limit
