"""Writes the items of `calibrate` to files, one at a time, for the compiler to read repeatedly."""

import json
import re
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from . import _arrays
from ._errors import InvalidArgumentError, SystemFailureError
from ._structure import Structure, TensorInfo

_STACK = "stack.npz"


def spool(items: object, description: Mapping[str, Any], folder: Path) -> Path:
    """Gives the path for `--calibrate`. `description` is that of `ingot inspect --json`."""
    inputs = [TensorInfo(x["name"], x["dtype"], tuple(x["shape"])) for x in description["inputs"]]
    tree = description.get("structure")
    structure = Structure(json.dumps(tree) if tree else None, inputs, [])

    def write(item: object, path: Path, what: str) -> None:
        try:
            arrays = list(map(_to_numpy, structure.flatten_sample(item)))
        except (InvalidArgumentError, BufferError, RuntimeError, TypeError) as error:
            raise InvalidArgumentError(f"cannot calibrate on {what}: {error}") from None
        try:
            # numpy.savez takes the names as keywords, among which are its own.
            with zipfile.ZipFile(path, "w") as archive:
                for info, array in zip(inputs, arrays, strict=True):
                    with archive.open(f"{info.name}.npy", "w", force_zip64=True) as file:
                        np.save(file, array, allow_pickle=False)
        except OSError as error:
            raise SystemFailureError(
                f"cannot keep {what} in {folder}: {error.strerror}; set TMPDIR to a larger disk"
            ) from error

    folder.mkdir()
    # Iterating these would give rows without the batch axis, or keys.
    if isinstance(items, Mapping) or hasattr(items, "__dlpack__"):
        write(items, folder / _STACK, "calibrate")
        return folder / _STACK
    if not isinstance(items, Iterable) and not hasattr(items, "__getitem__"):
        raise TypeError(f"'calibrate' must be an iterable of inputs or a path, but is {items!r}")
    position = None
    for position, item in enumerate(items):  # type: ignore[arg-type, var-annotated]
        write(item, folder / f"{position:09}.npz", f"item {position} of calibrate")
    if position is None:
        raise InvalidArgumentError("calibrate has no items; if it is a generator, is it used up?")
    return folder


def name_items(message: str, folder: Path) -> str:
    """Puts what the user knows in the place of the files' names."""

    def name(match: re.Match[str]) -> str:
        return f"item {int(match[1])} of calibrate" if match[1] else "calibrate"

    return re.sub(rf"'{re.escape(str(folder))}(?:/(\d+)\.npz|/{_STACK})?'", name, message)


def _to_numpy(value: Any) -> Any:
    is_known = _arrays.is_tensor(value) or hasattr(value, "__array__")
    return _arrays.to_numpy(value) if is_known else np.from_dlpack(value)
