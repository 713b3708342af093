"""Scores a model's outputs over the evaluation set against those of the float model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..models import Tensors

Array = NDArray[Any]
#: One array for each sample.
Outputs = Sequence[Array]
Scores = dict[str, float]

#: The score that a detection needs, and the overlap above which it suppresses others of its class.
CONFIDENCE, SUPPRESSION = 0.25, 0.45
#: Two detections of one class are the same if they overlap by this much.
SAME_BOX = 0.5
#: Any noise at all takes half of the scores that sit on the threshold below it. So a detection is
#: kept if its twin scores within this margin of the threshold. The strict count has no margin.
MARGIN = 0.05


def sqnr(actual: Outputs, expected: Outputs) -> float:
    """In decibels, over all samples together."""
    signal = np.concatenate(expected).astype(np.float64)
    noise = np.concatenate(actual) - signal
    with np.errstate(divide="ignore"):
        return float(10 * np.log10(np.square(signal).sum() / np.square(noise).sum()))


def classification(actual: Outputs, expected: Outputs) -> Scores:
    ours, theirs = (np.concatenate(logits).argmax(axis=-1) for logits in (actual, expected))
    return {"sqnr": sqnr(actual, expected), "top1": float(np.mean(ours == theirs))}


def unmasked_tokens(inputs: Tensors, output: Array) -> list[Array]:
    """Parts a padded batch into its sentences."""
    return [row[mask == 1] for row, mask in zip(output, inputs["attention_mask"], strict=True)]


def _embeddings(sentences: Outputs) -> Array:
    means = np.array([tokens.mean(axis=0, dtype=np.float64) for tokens in sentences])
    return np.asarray(means / np.linalg.norm(means, axis=1, keepdims=True))


def _nearest_neighbours(embeddings: Array) -> Array:
    similarity = embeddings @ embeddings.T
    np.fill_diagonal(similarity, -np.inf)
    return np.asarray(similarity.argmax(axis=1))


def embedding(actual: Outputs, expected: Outputs) -> Scores:
    """A sentence's top-1 is its nearest neighbour among the others."""
    ours, theirs = _embeddings(actual), _embeddings(expected)
    cosines = (ours * theirs).sum(axis=1)
    return {
        "sqnr": sqnr(actual, expected),
        "top1": float(np.mean(_nearest_neighbours(ours) == _nearest_neighbours(theirs))),
        "least_cosine": float(cosines.min()),
        "mean_cosine": float(cosines.mean()),
    }


def predictions(inputs: Tensors, output: Array) -> list[Array]:
    """For each token but the first, its negative log-likelihood and the likeliest token there."""
    logits, following = output[0, :-1], inputs["input_ids"][0, 1:]
    shifted = logits - logits.max(axis=1, keepdims=True)
    losses = np.log(np.exp(shifted).sum(axis=1)) - shifted[np.arange(len(following)), following]
    return [np.stack([losses, logits.argmax(axis=1)], axis=1)]


def language(actual: Outputs, expected: Outputs) -> Scores:
    ours, theirs = np.concatenate(actual), np.concatenate(expected)
    return {
        "perplexity": float(np.exp(ours[:, 0].mean())),
        "perplexity_change": float(np.expm1(ours[:, 0].mean() - theirs[:, 0].mean())),
        "top1": float(np.mean(ours[:, 1] == theirs[:, 1])),
    }


def _overlaps(detection: Array, others: Array) -> Array:
    """Intersection over union, or 0 between classes."""
    low, high = np.maximum(detection[:2], others[:, :2]), np.minimum(detection[2:4], others[:, 2:4])
    shared = (high - low).clip(0).prod(axis=1)
    areas = (detection[2:4] - detection[:2]).prod() + (others[:, 2:4] - others[:, :2]).prod(axis=1)
    return np.asarray(shared / np.maximum(areas - shared, 1e-9) * (others[:, 5] == detection[5]))


def detections(output: Array, confidence: float) -> Array:
    """Non-maximum suppression. A row holds a box's corners, score and class; the best is first."""
    centres, sizes, scores = np.split(output[0].T, [2, 4], axis=1)
    corners = centres - sizes / 2, centres + sizes / 2
    rows = np.column_stack([*corners, scores.max(axis=1), scores.argmax(axis=1)])
    rows = rows[rows[:, 4] >= confidence]
    rows, kept = rows[np.argsort(-rows[:, 4], kind="stable")], []
    while len(rows):
        kept.append(rows[0])
        rows = rows[1:][_overlaps(rows[0], rows[1:]) <= SUPPRESSION]
    return np.reshape(kept, (-1, 6))


def _found(wanted: Outputs, offered: Outputs, margin: float) -> list[bool]:
    """Whether each detection in `wanted` has a twin of its own in `offered`."""
    found = []
    for first, second in zip(wanted, offered, strict=True):
        free = detections(second, CONFIDENCE - margin)
        for detection in detections(first, CONFIDENCE):
            overlaps = _overlaps(detection, free)
            found.append(bool(overlaps.max(initial=0) >= SAME_BOX))
            if found[-1]:
                free = np.delete(free, overlaps.argmax(), axis=0)
    return found


def detection(actual: Outputs, expected: Outputs) -> Scores:
    """What is kept and what is invented are both shares of the float model's detections."""
    kept, genuine = _found(expected, actual, MARGIN), _found(actual, expected, MARGIN)
    return {
        "detections": len(genuine),
        "kept": float(np.mean(kept)),
        "strictly_kept": float(np.mean(_found(expected, actual, 0))),
        "invented": genuine.count(False) / len(kept),
        "sqnr": sqnr(actual, expected),
        "score_sqnr": sqnr([x[:, 4:] for x in actual], [x[:, 4:] for x in expected]),
    }
