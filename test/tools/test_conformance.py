"""The conformance command must itself notice what is wrong."""

import dataclasses

import ml_dtypes
import numpy as np
import pytest

from conformance import baseline, page, runner
from conformance.cases import load_case, load_cases
from conformance.excuses import EXCUSES
from conformance.runner import Outcome, Result, difference, run_case


@pytest.mark.parametrize(
    ("actual", "expected", "matches"),
    [
        (np.float32([1.0009, np.nan, np.inf]), np.float32([1, np.nan, np.inf]), True),
        (np.float32(1.0011), np.float32(1), False),
        (np.float32([2e-7]), np.float32([0]), False),
        (np.float32([np.nan]), np.float32([1]), False),
        (np.float32([-np.inf]), np.float32([np.inf]), False),
        (np.float64([1]), np.float32([1]), False),
        (np.float32([1]), np.float32(1), False),
        (np.int64([2**60 + 1]), np.int64([2**60]), False),
        (np.array([1.01], ml_dtypes.bfloat16), np.array([1], ml_dtypes.bfloat16), True),
        (np.array([1.03], ml_dtypes.bfloat16), np.array([1], ml_dtypes.bfloat16), False),
    ],
)
def test_tolerances(actual, expected, matches):
    assert (difference(np.asarray(actual), np.asarray(expected)) is None) == matches


def test_an_excuse_covers_only_its_cause():
    expected = np.float32([1000, 1e-5])
    assert not difference(np.float32([1000, 0]), expected, noise=1e-6)
    assert difference(np.float32([1000, 1]), expected, noise=1e-6)
    assert not difference(np.float32([0, 0]), expected, noise=None)
    assert difference(np.float32([0]), expected, noise=None)


def test_every_excuse_names_a_case():
    assert EXCUSES.keys() <= {case.name for case in load_cases()}


@pytest.mark.parametrize(
    ("name", "freezable"),
    [
        ("slice", {"axes"}),
        ("reshape_one_dim", set()),
        ("top_k", set()),
        ("reduce_l1_keep_dims_example_expanded", {"axes"}),
    ],
)
def test_only_axes_may_be_frozen(name, freezable):
    assert load_case(name).freezable == freezable


def test_advice_to_freeze_is_taken_only_where_the_case_allows():
    case = load_case("unsqueeze_axis_0")
    assert run_case(case, []).outcome == Outcome.FROZEN
    assert run_case(dataclasses.replace(case, freezable=frozenset()), []).outcome == Outcome.REFUSED


def test_another_operators_result_is_wrong(monkeypatch):
    case, data_sets = load_case("add"), load_case("sub").data_sets()
    renamed = [(inputs, {"sum": expected["z"]}) for inputs, expected in data_sets]
    monkeypatch.setattr(type(case), "data_sets", lambda _: renamed)
    result = run_case(case, [])
    assert result.outcome == Outcome.WRONG
    assert "differs in 60 of 60" in result.detail


@pytest.mark.parametrize(
    ("script", "outcome"),
    [
        ("echo no >&2; exit 1", Outcome.REFUSED),
        ("exit 1", Outcome.CRASHED),
        ("echo no >&2; exit 2", Outcome.CRASHED),
        ("echo no >&2; kill $$", Outcome.CRASHED),
    ],
)
def test_a_refusal_is_status_1_with_a_message(script, outcome, tmp_path, monkeypatch):
    compiler = tmp_path / "ingot"
    compiler.write_text(f"#!/bin/sh\n{script}\n")
    compiler.chmod(0o755)
    monkeypatch.setattr(runner, "BIN", tmp_path)
    assert run_case(load_case("add"), []).outcome == outcome


def test_any_change_in_what_passes_is_a_complaint():
    results = [Result(load_case("add"), Outcome.PASSED), Result(load_case("sub"), Outcome.EXCUSED)]
    assert not baseline.complaints(results, {"sub"})
    assert baseline.complaints(results, set()) == ["these no longer pass: sub"]
    assert "now pass" in baseline.complaints(results, {"add", "sub"})[0]


def test_the_page_counts_frozen_cases_apart_and_excused_ones_not_at_all():
    text = page.render(
        [
            Result(load_case("slice"), Outcome.FROZEN),
            Result(load_case("slice_neg"), Outcome.REFUSED, "model.onnx: error: Slice: too odd"),
            Result(load_case("bernoulli"), Outcome.EXCUSED, "Random."),
            Result(load_case("add"), Outcome.PASSED),
        ]
    )
    assert "**2 (50.0%)**" in text
    assert "| Slice | 1 of 2 (1 frozen) | 1: too odd |" in text
    assert "| Random. | bernoulli |" in text
