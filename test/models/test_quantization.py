"""Quantized models keep their accuracy, as benchmarks/accuracy measures it."""

import functools

import numpy as np
import pytest

from benchmarks.accuracy import lines, metrics, peer
from benchmarks.accuracy.subjects import SUBJECTS

INGOT = lines.Ingot()


def shown(row):
    figures = ", ".join(f"{name} {value:.4g}" for name, value in row.scores.items())
    print(f"[{row.engine}: {figures}]", end=" ")
    return row.scores


@functools.cache
def integers(name, bits):
    return shown(INGOT.integers(SUBJECTS[name], bits))


@pytest.mark.parametrize("metric", ["sqnr", "top1"])
@pytest.mark.parametrize(
    ("name", "bits"),
    [("resnet18", 8), ("resnet18", 7), ("resnet50", 8), ("mobilenetv3_text", 8), ("minilm", 8)],
)
def test_is_as_accurate_as_onnx_runtime_at_its_best(name, bits, metric):
    assert integers(name, bits)[metric] >= shown(lines.peer_best(SUBJECTS[name], bits))[metric]


def test_every_embedding_keeps_its_direction():
    assert integers("minilm", 8)["least_cosine"] >= 0.99


@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_module_is_small(name):
    assert integers(name, 8)["size"] <= 0.3


def test_detector_keeps_its_detections():
    scores = shown(INGOT.defaults(SUBJECTS["detector"]))
    assert scores["kept"] >= 0.95
    # A flood of boxes would keep them all too.
    assert scores["invented"] <= 0.1


def test_detector_is_one_that_a_shared_scale_ruins():
    """Otherwise keeping its detections would prove little."""
    detector = SUBJECTS["detector"]
    assert shown(lines.float_model(detector))["detections"] > 2 * len(detector.expected)
    assert shown(lines.peer_at(detector, peer.DEFAULT))["kept"] < 0.9


def test_learned_rounding_halves_the_disagreement():
    nearest = 1 - shown(INGOT.nearest_w4(SUBJECTS["resnet18"]))["top1"]
    learned = 1 - shown(INGOT.learned_w4(SUBJECTS["resnet18"]))["top1"]
    assert nearest > 0, "the model still runs in f32"
    assert learned <= nearest / 2


def test_distilgpt2_keeps_its_perplexity():
    scores = shown(INGOT.w8(SUBJECTS["distilgpt2"]))
    assert abs(scores["perplexity_change"]) <= 0.02
    assert scores["size"] < 0.5, "the weights are still in f32"


def scene(*boxes):
    """A head's output. A box is its centre, its size, and a score for each of two classes."""
    return [np.array(boxes, np.float32).T[None]]


@pytest.mark.parametrize(
    ("box", "kept", "strictly_kept", "invented"),
    [
        pytest.param((52, 50, 20, 20, 0.3, 0), 1, 1, 0, id="nudged"),
        pytest.param((50, 50, 20, 20, 0.21, 0), 1, 0, 0, id="within-the-margin"),
        pytest.param((50, 50, 20, 20, 0.19, 0), 0, 0, 0, id="faded"),
        pytest.param((60, 50, 20, 20, 0.3, 0), 0, 0, 1, id="moved"),
        pytest.param((50, 50, 20, 20, 0, 0.3), 0, 0, 1, id="other-class"),
    ],
)
def test_how_detections_are_matched(box, kept, strictly_kept, invented):
    # The second box is suppressed.
    expected = scene((50, 50, 20, 20, 0.3, 0), (51, 50, 20, 20, 0.26, 0))
    scores = metrics.detection(scene(box, (0, 0, 1, 1, 0, 0)), expected)
    counts = scores["kept"], scores["strictly_kept"], scores["invented"]
    assert counts == (kept, strictly_kept, invented)
