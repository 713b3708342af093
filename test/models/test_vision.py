"""Classifiers and detectors match ONNX Runtime, each with one module for all its sizes."""

import numpy as np
from timm.data import ImageNetInfo

from benchmarks.models import TOLERANCE, relative_error

from .zoo import photographs, sample, samples_of, searches


@samples_of("mobilenetv3", "efficientnet_b0", "convnext", "vit", "swin")
def test_classifier(run_both, name, size):
    _, expected = run_both(name, sample(name, size))
    # Agreement would prove little if the logits hardly depended on the image.
    for other in expected[1:]:
        assert relative_error(other, expected[0]) > 1000 * TOLERANCE


def test_vit_names_what_it_sees(run_both):
    logits, _ = run_both("vit", photographs(2, 224, 224))
    cat, coffee = map(ImageNetInfo().index_to_description, logits.argmax(axis=1).tolist())
    assert "cat" in cat.split()
    assert coffee == "espresso"


@samples_of("yolox")
def test_yolox(run_both, name, size):
    actual, expected = run_both(name, sample(name, size))
    # Centres in pixels would hide any error in the sizes and the scores.
    for columns in np.s_[2:4], np.s_[4:]:
        assert relative_error(actual[..., columns], expected[..., columns]) <= TOLERANCE
    assert 0 < (expected[..., 4] > 0.5).mean() < 0.5


@samples_of("yolov8n")
def test_yolov8_selects_the_same_boxes(run_both, name, size):
    """A row holds a box's corners, score and class. Rows of zeros follow the last box."""
    actual, expected = run_both(name, sample(name, size))
    assert relative_error(actual[..., 4], expected[..., 4]) <= TOLERANCE
    np.testing.assert_array_equal(actual[..., 5], expected[..., 5])
    counts = np.count_nonzero(expected[..., 4], axis=1)
    print(f"[{counts.tolist()} boxes]", end=" ")
    assert all(10 < count < expected.shape[1] for count in counts)


def test_yolov8_selects_no_box(run, output_file):
    process = run("yolov8n", searches(2, 256, 192, confidence=1))
    assert process.returncode == 0, process.stderr
    with np.load(output_file) as outputs:
        np.testing.assert_array_equal(
            outputs["detections"], np.zeros((2, 300, 6), "f"), strict=True
        )
