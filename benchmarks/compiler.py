"""Runs `ingot compile`, and measures what that costs."""

import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from .models import BUILD, ROOT

INGOT = BUILD / "bin" / "ingot"


@dataclass(frozen=True)
class Compilation:
    module: Path
    module_bytes: int
    seconds: float
    peak_bytes: int


def compile_model(model: Path, module: Path, *options: str) -> Compilation:
    # Linux counts a parent's memory into the peak of the child that it starts, so the compiler's
    # parent is GNU time, which is tiny, and not this process, which may hold PyTorch.
    with tempfile.NamedTemporaryFile("r") as peak_kib:
        measure = ["time", "--format=%M", f"--output={peak_kib.name}"]
        start = time.perf_counter()
        subprocess.run([*measure, INGOT, "compile", model, "-o", module, *options], check=True)
        seconds = time.perf_counter() - start
        return Compilation(module, module.stat().st_size, seconds, int(peak_kib.read()) * 1024)


def version() -> str:
    """The commit that the compiler in this checkout was built from."""
    git = ["git", "describe", "--always", "--dirty"]
    return subprocess.run(git, cwd=ROOT, capture_output=True, text=True).stdout.strip() or "unknown"
