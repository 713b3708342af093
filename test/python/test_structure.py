"""Nested arguments and results, and inputs that a model writes to."""

import collections
import dataclasses

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import ingot
from test.python import samples

Detection = collections.namedtuple("Detection", ["boxes", "count"])


@dataclasses.dataclass
class Prediction:
    logits: torch.Tensor


torch.export.register_dataclass(Prediction, serialized_type_name=f"{__name__}.Prediction")


def compile_function(function, *args, **options):
    module = torch.nn.Module()
    module.forward = function
    return ingot.compile(module, args, **options)


X = torch.tensor([1.0, -2.0])


def test_a_result_keeps_its_nesting_and_its_numbers():
    def forward(x):
        return x + 1, {"n": 3, "boxes": [x * 2], 7: (True, 0.5, "text")}, None, x.shape[0]

    model = compile_function(forward, X, dynamic_shapes=({0: torch.export.Dim("n")},))
    assert repr(model(X.repeat(2))) == repr(forward(X.repeat(2)))
    assert type(model(X.numpy())[1]["boxes"][0]) is np.ndarray


def test_classes_come_back_if_they_are_imported(tmp_path):
    model = compile_function(lambda x: [Detection(-x, 2), Prediction(x * 2)], X)
    assert repr(model(X)) == repr([Detection(-X, 2), Prediction(X * 2)])
    assert [type(item) for item in model(X)] == [Detection, Prediction]

    model.save(tmp_path / "m.ingot")
    script = """
        import sys, numpy, ingot
        detection, prediction = ingot.load(sys.argv[1])(numpy.float32([1, 2]))
        print(detection.boxes, detection.count, prediction["logits"], "torch" in sys.modules)
    """
    assert samples.run(script, tmp_path / "m.ingot") == "[-1. -2.] 2 [2. 4.] False"


@pytest.fixture(scope="module")
def nested():
    def forward(pair, named, scale, *, shift):
        return (pair[0] - pair[1] + named["a"] * named["b"].logits) * scale + shift

    examples = (X, X), {"a": X, "b": Prediction(X)}, 2
    return compile_function(forward, *examples, example_kwargs={"shift": X})


NAMED = {"b": Prediction(X * 3), "a": X + 1}


def test_nested_arguments(nested):
    expected = (X * 5 - X + (X + 1) * X * 3) * 2 - X
    assert_close(nested([X * 5, X], NAMED, 2, shift=-X), expected)
    assert_close(nested(named=NAMED, pair=(X * 5, X), shift=-X), expected)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (((X,), NAMED, 2), "'pair' is a tuple of 1, but the model takes a tuple or a list of 2"),
        (((X, None), NAMED, 2), r"'pair\[1\]' is None, but the model takes an array"),
        (((X, X), NAMED | {"c": X}, 2), "a dict of 'b', 'a', 'c', but .* a dict of 'a', 'b'"),
        (((X, X), NAMED, 3), "'scale' is 3, but the model was compiled for 2"),
        (((X, X), NAMED, 2.0), r"'scale' is 2\.0, but the model was compiled for 2"),
        (((X, X), NAMED, 2, X), r"the model takes \(pair, named, scale, \*, shift\)"),
    ],
)
def test_arguments_of_another_form(nested, args, message):
    with pytest.raises(ingot.InvalidArgumentError, match=message):
        nested(*args, shift=X)


@pytest.mark.parametrize(("value", "other"), [(2.0, 2), (-0.0, 0.0), (-np.inf, np.inf), (True, 1)])
def test_only_the_very_value_that_was_compiled_in(value, other):
    model = compile_function(lambda x, factor: x * factor, X, value)
    assert_close(model(X, value), X * value)
    with pytest.raises(ingot.InvalidArgumentError, match=f"compiled for {value}"):
        model(X, other)


def test_a_dynamic_number():
    model = compile_function(
        lambda x, n: x * n, X, 4, dynamic_shapes=(None, torch.export.Dim.DYNAMIC)
    )
    assert model(X, 7).tolist() == [7, -14]


def test_a_frozen_argument_is_left_out():
    model = compile_function(lambda x, y: x - y, X, X, freeze={"y": torch.ones(2)})
    assert model(X).tolist() == [0, -3]
    with pytest.raises(ingot.InvalidArgumentError, match="compiled for None"):
        model(X, X)


def test_writes_reach_the_callers_input():
    def forward(x, y):
        x.add_(1)
        return x * y

    model = compile_function(forward, X.clone(), X.clone())
    for whole in torch.zeros(4), np.zeros(4, np.float32):
        assert model(whole[::2], X.numpy()).tolist() == [1, -2]
        assert whole.tolist() == [1, 0, 1, 0]
        with pytest.raises(ingot.InvalidArgumentError, match="shares its memory with 'y'"):
            model(whole[:2], whole[1:3])
    with pytest.raises(ingot.InvalidArgumentError, match="writable"):
        model(np.frombuffer(bytes(8), np.float32), X)
