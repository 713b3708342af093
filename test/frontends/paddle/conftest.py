"""Unpacks the models that paddle_export.py has made."""

import shutil
from pathlib import Path

import pytest

from test.frontends.paddle.paddle_inputs import unpack_paddle_models


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Holds FORMAT/MODEL."""
    root = tmp_path_factory.mktemp("paddle")
    for name in "pir", "legacy":
        unpack_paddle_models(name, root / name)
    return root


@pytest.fixture(params=["pir", "legacy"])
def models(saved, request):
    return saved / request.param


@pytest.fixture
def classifier(models, tmp_path):
    """A copy that a test may damage."""
    return Path(shutil.copytree(models / "classifier", tmp_path / "classifier"))
