"""`ingot.compile`: from a PyTorch module or a model's file to a `Model`."""

import os
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

from . import _compiler, _options
from ._model import Model


def compile(
    module_or_path: object,
    example_inputs: object = None,
    dynamic_shapes: Any = None,
    *,
    example_kwargs: Mapping[str, object] | None = None,
    **options: Unpack[_options.Options],
) -> Model:
    """Compiles a `torch.nn.Module`, a `torch.export.ExportedProgram`, or the file at a path.

    `example_inputs` are the arguments of one call: a tuple of them, a dict by name, or a single
    one. `example_kwargs` adds keyword arguments to a tuple. A module is captured with these, and
    takes only their shapes, but for the sizes in `dynamic_shapes`, which is `torch.export`'s.
    A program or a file needs no example, and is tried on one that is given.

    With `quantize`, `calibrate` is any iterable of real inputs, each in the form of
    `example_inputs`. It is read once, and never held in memory as a whole.

    The result is loaded when it is first used, so one for another machine can still be saved.
    """
    compiling, loading = _options.split(options)
    args, kwargs = _as_call(example_inputs, example_kwargs or {})
    torch = sys.modules.get("torch")
    is_module = torch is not None and isinstance(module_or_path, torch.nn.Module)
    if dynamic_shapes is not None and not is_module:
        raise TypeError(
            "dynamic_shapes is for capturing a module, and this model has its shapes already; "
            "fix or bound them with dim= or shape="
        )
    if "calibrate" in compiling and "quantize" not in compiling:
        raise TypeError("calibrate is for a quantized model; add quantize='int8'")
    is_iterable = not isinstance(compiling.get("calibrate", ""), str | os.PathLike)

    with tempfile.TemporaryDirectory(prefix="ingot-") as name:
        folder = Path(name)
        items = compiling.pop("calibrate") if is_iterable else None
        flags = _compiler.to_flags(compiling, folder)
        if isinstance(module_or_path, str | os.PathLike):
            source = _compiler.Source(Path(module_or_path), os.fspath(module_or_path))
        elif is_module or (torch and isinstance(module_or_path, torch.export.ExportedProgram)):
            from . import _capture

            source = _capture.write(module_or_path, args, kwargs, dynamic_shapes, folder)
        else:
            raise TypeError(
                "the model must be a torch.nn.Module, a torch.export.ExportedProgram or a path, "
                f"but is of type {type(module_or_path).__qualname__}"
            )
        samples = folder / "samples" if is_iterable else None
        if samples:
            flags += ["--calibrate", str(_compiler.spool(source, items, compiling, samples))]
        report = _compiler.compile_file(source, folder / "model.ingot", flags, samples)
        model = Model(folder / "model.ingot", loading, name=source.name)
        model.report = report
    if not is_module and (args or kwargs):
        model._try_on(args, kwargs)
    return model


def _as_call(
    inputs: object, kwargs: Mapping[str, object]
) -> tuple[tuple[object, ...], dict[str, object]]:
    if isinstance(inputs, Mapping):
        return (), dict(**inputs, **kwargs)
    if isinstance(inputs, tuple | list):
        return tuple(inputs), dict(kwargs)
    return () if inputs is None else (inputs,), dict(kwargs)
