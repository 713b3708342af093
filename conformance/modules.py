"""Keeps the modules that tests compile, as ccache keeps objects, until the compiler is built again.

Only compiling is spared: every module is still run and judged. INGOT_TEST_CACHE=0 turns this off.
"""

import functools
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

#: These choose the CUDA toolkit, or change the compiler's code.
_VARIABLES = "CUDA_HOME", "CUDA_PATH", "PATH", "LD_PRELOAD", "LD_LIBRARY_PATH"
_LARGEST_KEPT = 4 << 20


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _stamp(path: Path) -> tuple[str, int, int]:
    return str(path), path.stat().st_size, path.stat().st_mtime_ns


@functools.cache
def _folder(programs: Path) -> Path:
    """That of this compiler on this CPU. Those of others are removed."""
    build = programs.parent
    packages = Path(__file__).parent.parent.glob(".venv/installed-requirements.txt")
    files = [programs / "ingot", *sorted(build.glob("lib/lib[Ii]ngot*.so")), *packages]
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = sorted({line for line in lines if line.startswith(("model", "flags", "Features"))})
    folder = build / "test-modules" / _digest([*map(_stamp, files)], cpu)
    folder.mkdir(parents=True, exist_ok=True)
    for other in set(folder.parent.iterdir()) - {folder}:
        shutil.rmtree(other, ignore_errors=True)
    return folder


def compile_once(
    programs: Path,
    sources: Sequence[Path],
    options: Sequence[str],
    output: Path,
    compile_afresh: Callable[[], str],
) -> str:
    """Gives what the compiler printed. `sources` must be all the files that it reads.

    A compilation that fails raises, and one that prints anything is not kept.
    """
    if os.environ.get("INGOT_TEST_CACHE") == "0":
        return compile_afresh()
    contents = [(path.name, hashlib.sha256(path.read_bytes()).digest()) for path in sources]
    entry = _folder(programs) / _digest(contents, options, [*map(os.environ.get, _VARIABLES)])
    if entry.exists():
        # A module that is loaded must be replaced, and not written to.
        output.unlink(missing_ok=True)
        shutil.copyfile(entry, output)
        return ""
    printed = compile_afresh()
    if not printed and output.stat().st_size <= _LARGEST_KEPT:
        with tempfile.NamedTemporaryFile(dir=entry.parent, delete=False) as unfinished:
            unfinished.write(output.read_bytes())
        Path(unfinished.name).rename(entry)
    return printed
