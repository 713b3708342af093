"""Pretrained models keep their answers under --precision, against ONNX Runtime in f32."""

import numpy as np
import pytest

from benchmarks.models import TOLERANCE, photograph, relative_error, run_reference
from benchmarks.runtime import Context

from .zoo import ZOO, gpt2_cache, gpt2_step, gpt2_tokens, sample, sentences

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


def test_mobilenet(run_both):
    inputs = sample("mobilenetv3", (3, 161, 199))
    run_both("mobilenetv3", inputs, "--precision", "f16", tolerance=1e-2)


def test_gpt2_returns_its_cache(run_both):
    run_both("gpt2", sample("gpt2", (2, 3, 5)), "--precision", "f16", tolerance=5e-3)


def test_gpt2_keeps_a_narrow_cache(compiled):
    ids = gpt2_tokens("Monday, Tuesday, Wednesday, Thursday, Friday")
    expected = run_reference(ZOO["gpt2"].path(), gpt2_step(ids, 0) | gpt2_cache(1, 0))["logits"]
    options = "--precision", "f16", "--state", "present.*=past_key_values.*"
    steps = []
    with Context(compiled("gpt2", *options).module, threads=2) as context:
        for start, end in [(0, 5), (5, 6), (6, None)]:
            context.bind(gpt2_step(ids[:, start:end], start), {})
            context.run()
            steps.append(context.result("logits"))
    assert relative_error(np.concatenate(steps, 1), expected) <= 5e-3
