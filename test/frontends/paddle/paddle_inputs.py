"""Unpacks the archives in Inputs/. The environment that holds Paddle imports this too."""

import tarfile
from pathlib import Path


def unpack_paddle_models(form, folder, prefix=""):
    with tarfile.open(Path(__file__).with_name("Inputs") / f"{form}.tar.xz") as archive:
        # Debian 12's Python is older than the filters, and later ones warn without one.
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder, [member for member in archive if member.name.startswith(prefix)])
