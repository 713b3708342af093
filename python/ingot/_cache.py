"""Compiled models on disk, which any number of processes share.

An entry appears by a rename, so it is whole or absent, and removing it does not disturb a process
that has loaded it. The locks only keep processes from doing the same work at the same time.
"""

import contextlib
import fcntl
import functools
import hashlib
import json
import os
import platform
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import _compiler, _native
from ._errors import InvalidArgumentError, InvalidModuleError, SystemFailureError
from ._model import Model
from ._options import LoadOptions

_DEFAULT_LIMIT = 10 << 30
#: The lines of /proc/cpuinfo that tell one kind of CPU from another, on x86-64 and on AArch64.
_CPU_FIELDS = {
    "vendor_id",
    "cpu family",
    "model",
    "flags",
    "CPU implementer",
    "CPU part",
    "Features",
}


def folder() -> Path:
    if given := os.environ.get("INGOT_CACHE_DIR"):
        return Path(given).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ingot"


def load_or_compile(source: _compiler.Source, flags: Sequence[str], options: LoadOptions) -> Model:
    key, limit = _key(source, flags), _limit()
    entry = folder() / f"{key}.ingot"

    def load() -> Model:
        model = Model(entry, {**options, "verify": True}, name=source.name)
        model._load()
        return model

    # Keys share 256 locks, so that those never need removing.
    with _locked(entry.parent / "locks" / key[:2]):
        with contextlib.suppress(FileNotFoundError, InvalidModuleError):
            os.utime(entry)
            return load()
        _compiler.compile_file(source, entry, flags)
        model = load()
    _trim(entry.parent, limit)
    return model


def _key(source: _compiler.Source, flags: Sequence[str]) -> str:
    # The description holds the hashes of the graph and of the weights. Those leave out the names
    # and the nesting, which an artifact has too, so all of it counts.
    parts = [_compiler.inspect(source), flags, _host_cpu(), _compiler_version()]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


@functools.cache
def _host_cpu() -> list[str]:
    lines = set(Path("/proc/cpuinfo").read_text().splitlines())
    return [platform.machine(), *sorted(x for x in lines if x.split(":")[0].strip() in _CPU_FIELDS)]


@functools.cache
def _compiler_version() -> list[str]:
    """Builds between two releases share a number, so the program counts as well."""
    with _compiler.PROGRAM.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        return [_native.version(), str(file.tell()), digest]


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    try:
        # Entries are native code, so a new folder is its owner's alone.
        path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(exist_ok=True)
        file = path.open("ab")
    except OSError as error:
        raise SystemFailureError(
            f"cannot use Ingot's cache: {error}; set INGOT_CACHE_DIR to a writable folder"
        ) from error
    with file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            # Closing would not do, if another thread has forked meanwhile.
            fcntl.flock(file, fcntl.LOCK_UN)


def _limit() -> int:
    text = os.environ.get("INGOT_CACHE_BYTES") or str(_DEFAULT_LIMIT)
    if not text.isdecimal():
        raise InvalidArgumentError(f"INGOT_CACHE_BYTES is '{text}', but must be a number of bytes")
    return int(text)


def _trim(cache: Path, limit: int) -> None:
    """Removes the entries that were used longest ago, but never the latest."""
    entries = []
    for path in cache.glob("[0-9a-f]" * 64 + ".ingot"):
        with contextlib.suppress(FileNotFoundError):
            status = path.stat()
            entries.append((status.st_mtime_ns, status.st_size, path))
    total = sum(size for _, size, _ in entries)
    for _, size, path in sorted(entries)[:-1]:
        if total <= limit:
            break
        # Under its lock, an entry cannot go between being compiled and being loaded.
        with _locked(cache / "locks" / path.name[:2]):
            path.unlink(missing_ok=True)
        total -= size
