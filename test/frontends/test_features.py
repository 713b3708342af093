"""N-grams, tree ensembles and the other operators of classical machine learning."""

import numpy as np
import pytest
from onnx import numpy_helper

from test.frontends.onnx_cases import Dynamic, Graph, check, f32, floats, i64, op
from test.harness import call, write_model

NAN = np.nan
TOKENS = np.random.default_rng(0).integers(-1, 4, (3, 40))
GRAMS = {
    "pool_int64s": [3, -1, 0, 1, 1, 0, 2, 2, 0, 1, 2, 3, 3, 9],
    "ngram_counts": [0, 2, 8],
    "ngram_indexes": [6, 0, 1, 2, 3, 4, 5],
    "mode": "TF",
    "min_gram_length": 1,
    "max_gram_length": 3,
    "max_skip_count": 2,
}
# Node 0 asks whether feature 0 is in {0, 2}; nodes 1 and 2 compare feature 1 with 0.5.
TREES = {
    "n_targets": 3,
    "tree_roots": [0, 2],
    "nodes_modes": np.uint8([6, 0, 3]),
    "nodes_featureids": [0, 1, 1],
    "nodes_splits": f32([NAN, 0.5, 0.5]),
    "membership_values": f32([0, 2, NAN]),
    "nodes_truenodeids": [1, 0, 3],
    "nodes_trueleafs": [0, 1, 1],
    "nodes_falsenodeids": [2, 1, 4],
    "nodes_falseleafs": [1, 1, 1],
    "nodes_missing_value_tracks_true": [0, 0, 1],
    "leaf_targetids": [0, 0, 1, 0, 1],
    "leaf_weights": f32([1, 2, 4, 8, 16]),
}
SAMPLES = f32([[0, 0.5], [2, 0.6], [1, 0], [NAN, NAN], [2, NAN]])


def ml(name, *inputs, **attributes):
    return op(f"ai.onnx.ml.{name}", *inputs, **attributes)


def grams(x=TOKENS, **changes):
    return op("TfIdfVectorizer", x, **GRAMS | changes)


def trees(x=SAMPLES, **changes):
    attributes = {
        name: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        for name, value in (TREES | changes).items()
    }
    return ml("TreeEnsemble", x, **attributes)


def cases():
    yield grams(Dynamic(TOKENS, ["rows", "length"]))
    yield grams(np.int32(TOKENS[0]), min_gram_length=2, max_gram_length=2, max_skip_count=99)
    for mode in ["IDF", "TFIDF"]:
        yield grams(mode=mode, weights=[0.5, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0])
    yield ml("ArrayFeatureExtractor", floats(2, 3, 4), i64([[3], [0]]))
    yield ml("ArrayFeatureExtractor", floats(4), i64([1, 1]))
    yield ml("Binarizer", floats(2, 3), threshold=0.25)
    yield ml("Scaler", TOKENS[:, :2], offset=[0.5, 1.0], scale=[2.0, 3.0])
    sums = f32([[1, 16, 0], [10, 0, 0], [0, 20, 0], [8, 4, 0], [10, 0, 0]])
    yield trees(Dynamic(SAMPLES, ["samples", 2])).gives(sums)
    yield trees(aggregate_function=0, post_transform=2).gives(1 / (1 + np.exp(-sums / 2)))
    yield trees(SAMPLES[:3], aggregate_function=2).gives([[1, 16, 0], [2, 0, 0], [0, 4, 0]])


@pytest.mark.parametrize("constant_data", [False, True], ids=["inputs", "constants"])
def test_features(constant_data, tmp_path):
    check(list(cases()), 21, tmp_path, constant_data, [])


REFUSALS = [
    (grams(floats(3)), "needs a vector or a matrix of integers"),
    (grams(min_gram_length=4), "cannot count n-grams of 4 to 3 tokens"),
    (grams(pool_int64s=None, pool_strings=["a"]), "strings are not supported"),
    (grams(ngram_indexes=[-1] * 7), "must be places in the output"),
    (grams(mode="IDF", weights=[1.0]), "must have one length"),
    (grams(ngram_counts=[0, 99]), "must rise from 0"),
    (grams(ngram_counts=[0, 3]), "must hold whole n-grams"),
    (grams(pool_int64s=[1] * 14), "holds an n-gram twice"),
    (trees(nodes_trueleafs=[0, 0, 1]), "the nodes form a cycle"),
    (trees(nodes_truenodeids=[4, 0, 3]), "leads to node 4, which does not exist"),
    (trees(tree_roots=[3]), "'tree_roots' must be 1 integers from 0 to 2"),
    (trees(nodes_modes=np.uint8([6, 6, 0])), "with a 6 for each of the 1 sets"),
    (trees(leaf_weights=np.ones(5)), "'leaf_weights' must hold at least one f32"),
    (trees(floats(2, 1)), "a node reads feature 1"),
    (trees(aggregate_function=4), "'aggregate_function' must be from 0 to 3"),
    (trees(post_transform=4), "'post_transform' is 4"),
]


def test_refusals(tmp_path):
    model = write_model(Graph([case for case, _ in REFUSALS], 21).model, tmp_path)
    report = call("ingot", "compile", model, "-o", tmp_path / "out", status=1).stderr
    errors = [line for line in report.splitlines() if "error: " in line]
    for error, (_, message) in zip(errors, REFUSALS, strict=True):
        assert message in error
