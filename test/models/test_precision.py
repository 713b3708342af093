"""Pretrained models keep their answers under --precision, against ONNX Runtime in f32."""

import numpy as np
import pytest

from benchmarks.models import TOLERANCE, photograph, relative_error

from .zoo import sentences

#: The relative L2 error allowed. bf16 has three bits fewer than f16. A NaN is an infinite error.
PRECISIONS = pytest.mark.parametrize(("precision", "tolerance"), [("f16", 5e-3), ("bf16", 4e-2)])


@PRECISIONS
def test_bert_with_padding(run_both, precision, tolerance):
    """The mask adds f32's most negative number, which neither narrow type holds."""
    inputs = sentences(3, 37)
    assert not inputs["attention_mask"].all()
    actual, expected = run_both("bert", inputs, "--precision", precision, tolerance=tolerance)
    assert relative_error(actual, expected) > TOLERANCE, "the model still runs in f32"


@pytest.mark.parametrize("precision", ["f16", "bf16"])
def test_bert_with_a_row_that_is_all_padding(run, output_file, precision):
    inputs = sentences(2, 16)
    inputs["attention_mask"][1] = 0
    process = run("bert", inputs, "--precision", precision)
    assert process.returncode == 0, process.stderr
    with np.load(output_file) as outputs:
        assert all(np.isfinite(array).all() for array in outputs.values())


@PRECISIONS
def test_resnet(run_both, precision, tolerance):
    inputs = photograph("coffee")
    actual, expected = run_both("resnet18", inputs, "--precision", precision, tolerance=tolerance)
    assert actual.argmax() == expected.argmax()
    assert relative_error(actual, expected) > TOLERANCE / 10, "the model still runs in f32"
