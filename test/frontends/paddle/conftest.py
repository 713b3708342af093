"""Unpacks the models that paddle_export.py has made."""

import shutil
import tarfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Holds FORMAT/MODEL."""
    root = tmp_path_factory.mktemp("paddle")
    for name in "pir", "legacy":
        with tarfile.open(Path(__file__).with_name("Inputs") / f"{name}.tar.xz") as archive:
            archive.extractall(root / name, filter="data")
    return root


@pytest.fixture(params=["pir", "legacy"])
def models(saved, request):
    return saved / request.param


@pytest.fixture
def classifier(models, tmp_path):
    """A copy that a test may damage."""
    return Path(shutil.copytree(models / "classifier", tmp_path / "classifier"))
