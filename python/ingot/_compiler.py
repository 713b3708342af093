"""Runs the compiler, as a child process because other packages load an LLVM of their own."""

import json
import os
import re
import signal
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from . import _arrays, _native, _samples, _terminal
from ._errors import CompileError, CompileWarning, InvalidArgumentError, SystemFailureError
from ._options import CompileOptions

PROGRAM = Path(_native.__file__).parent / "bin" / "ingot"
_WRONG_COMMAND_LINE = 2
#: Each of these options is one flag and its value.
_PLAIN = (
    "target triple cuda_arch cuda_toolkit npu npu_sram vela precision "
    "quantize min_sqnr ranges save_ranges weights_key"
)
#: These change the inputs, or a model may not even import without them.
_IMPORTING = ("shape", "dim", "freeze", "state", "weights", "weights_key", "partial_weights")
_DIAGNOSTIC = re.compile(r"note: |(.*: )?warning: ")


@dataclass(frozen=True)
class Source:
    """A model's file, and what messages call it, since a temporary path tells the user nothing."""

    path: Path
    name: str


def compile_file(
    source: Source, output: Path, flags: Sequence[str], samples: Path | None = None
) -> str:
    """Prints the compiler's report, and gives it. `samples` is the folder of `spool`."""
    _, messages = _call("compile", source, "-o", str(output), *flags, samples=samples)
    lines = messages.splitlines()
    if diagnostics := [line for line in lines if _DIAGNOSTIC.match(line)]:
        warnings.warn("\n".join(diagnostics), CompileWarning, stacklevel=3)
    report = "\n".join(line for line in lines if not _DIAGNOSTIC.match(line))
    if report:
        print(report, file=sys.stderr)
    return report


def spool(source: Source, items: object, options: CompileOptions, folder: Path) -> Path:
    """Writes the items of `calibrate` into a new `folder`, and gives the path for the flag."""
    own = {k: v for k, v in options.items() if k in _IMPORTING}
    if own:
        source, model = Source(folder.with_suffix(".ingot"), source.name), source
        _call("compile", model, "-o", str(source.path), "-O0", *to_flags(own, folder.parent))
    return _samples.spool(items, inspect(source), folder)


def inspect(source: Source) -> Any:
    return json.loads(_call("inspect", source, "--json")[0])


def to_flags(options: Mapping[str, Any], folder: Path) -> list[str]:
    """Writes the metadata, and the arrays that are to be frozen, into `folder`."""
    return [word for flag in _flags(options, folder) for word in flag]


def _flags(options: Mapping[str, Any], folder: Path) -> Iterator[tuple[str, ...]]:
    for name in _PLAIN.split():
        if name in options:
            yield f"--{name.replace('_', '-')}", str(options[name])
    for name in ("calibrate", "weights", "report", "profile"):
        if name in options:
            yield f"--{name}", os.fspath(options[name])
    if "cpu" in options:
        cpus = options["cpu"]
        yield "--cpu", cpus if isinstance(cpus, str) else ",".join(cpus)
    if options.get("partial_weights"):
        yield ("--partial-weights",)
    globs = options.get("keep_float", ())
    for glob in [globs] if isinstance(globs, str) else globs:
        yield "--keep-float", glob
    if options.get("strict"):
        yield ("--strict",)
    if options.get("fixed_point"):
        yield ("--fixed-point",)
    if not options.get("winograd", True):
        yield ("--no-winograd",)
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
    for glob, device in items("place"):
        yield "--place", f"{glob}={device}"
    for output, name in items("state"):
        yield "--state", f"{output}={name}"
    for index, (key, text) in enumerate(items("metadata")):
        if "=" in key or not isinstance(text, str):
            raise TypeError(f"metadata {key!r} must be a string, under a key without '='")
        path = folder / f"metadata-{index}.txt"
        # The compiler takes one byte order mark from a file, and one CR from each line's end.
        path.write_text(text.replace("\r\n", "\r\r\n"), encoding="utf-8-sig", newline="")
        yield (f"--metadata={key}=@{path}",)
    for index, (name, value) in enumerate(items("freeze")):
        path = folder / f"frozen-{index}.npy"
        np.save(path, _arrays.to_numpy(value), allow_pickle=False)
        yield "--freeze", f"{name}={path}"


def _call(
    command: str, source: Source, *arguments: str, samples: Path | None = None
) -> tuple[str, str]:
    """What it printed on each stream."""
    # An absolute path cannot be taken for an option.
    path = str(source.path.absolute())
    line = [str(PROGRAM), command, path, *arguments]
    try:
        done = _terminal.run(line, shows_progress=command == "compile")
    except OSError as error:
        raise SystemFailureError(f"cannot start Ingot's compiler: {error}") from error
    message = os.fsdecode(done.stderr).replace(path, source.name).strip()
    if samples:
        message = _samples.name_items(message, samples)
    if done.returncode == _WRONG_COMMAND_LINE:
        raise InvalidArgumentError(message)
    if done.returncode < 0:
        reason = signal.strsignal(-done.returncode)
        raise CompileError(f"{source.name}: the compiler was ended: {reason}\n{message}".strip())
    if done.returncode:
        raise CompileError(message)
    return done.stdout.decode(errors="replace"), message
