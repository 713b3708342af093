"""Runs the compiler, as a child process because other packages load an LLVM of their own."""

import json
import os
import signal
import subprocess
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from . import _arrays, _native
from ._errors import CompileError, CompileWarning, InvalidArgumentError, SystemFailureError
from ._options import CompileOptions

PROGRAM = Path(_native.__file__).parent / "bin" / "ingot"
_WRONG_COMMAND_LINE = 2


@dataclass(frozen=True)
class Source:
    """A model's file, and what messages call it, since a temporary path tells the user nothing."""

    path: Path
    name: str


def compile_file(source: Source, output: Path, flags: Sequence[str]) -> None:
    _call("compile", source, "-o", str(output), *flags)


def inspect(source: Source) -> Any:
    return json.loads(_call("inspect", source, "--json"))


def to_flags(options: CompileOptions, folder: Path) -> list[str]:
    """Writes the arrays that are to be frozen into `folder`."""
    return [word for flag in _flags(options, folder) for word in flag]


def _flags(options: Mapping[str, Any], folder: Path) -> Iterator[tuple[str, ...]]:
    for name in ("target", "cpu", "cuda_arch", "cuda_toolkit", "precision"):
        if name in options:
            yield f"--{name.replace('_', '-')}", str(options[name])
    if options.get("strict"):
        yield ("--strict",)
    if not options.get("optimize", True):
        yield ("-O0",)

    def items(option: str) -> Iterator[tuple[str, Any]]:
        if not isinstance(given := options.get(option, {}), Mapping):
            raise TypeError(f"'{option}' must be a dict by name, but is {given!r}")
        return iter(given.items())

    for name, sizes in items("shape"):
        yield "--shape", f"{name}={'x'.join(map(str, sizes))}"
    for name, size in items("dim"):
        bounds = size if isinstance(size, tuple | list) else [size]
        yield "--dim", f"{name}={'..'.join(map(str, bounds))}"
    for output, name in items("state"):
        yield "--state", f"{output}={name}"
    for index, (name, value) in enumerate(items("freeze")):
        path = folder / f"frozen-{index}.npy"
        np.save(path, _arrays.to_numpy(value), allow_pickle=False)
        yield "--freeze", f"{name}={path}"


def _call(command: str, source: Source, *arguments: str) -> str:
    # An absolute path cannot be taken for an option.
    path = str(source.path.absolute())
    try:
        done = subprocess.run(
            [PROGRAM, command, path, *arguments], stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError as error:
        raise SystemFailureError(f"cannot start Ingot's compiler: {error}") from error
    message = os.fsdecode(done.stderr).replace(path, source.name).strip()
    if done.returncode == _WRONG_COMMAND_LINE:
        raise InvalidArgumentError(message)
    if done.returncode < 0:
        reason = signal.strsignal(-done.returncode)
        raise CompileError(f"{source.name}: the compiler was ended: {reason}\n{message}".strip())
    if done.returncode:
        raise CompileError(message)
    if message and command == "compile":
        warnings.warn(message, CompileWarning, stacklevel=4)
    return done.stdout.decode(errors="replace")
