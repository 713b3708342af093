"""Turns a PyTorch module into one graph, with `torch.export`, or says which line prevents that."""

import contextlib
import inspect
import os
import sysconfig
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch._dynamo import OptimizedModule
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.nn.parallel import DataParallel, DistributedDataParallel
from torch.utils import _pytree as pytree

from . import _tensors
from ._compiler import Source
from ._errors import CaptureError

_OLDEST_TORCH = (2, 9)
_REPLICATORS = (DataParallel, DistributedDataParallel)

_REWRITES = """\
Ingot compiles the whole model as one graph, so Python cannot decide anything by a tensor's value.
  - To choose between values, use torch.where(condition, a, b).
  - To choose between computations, use torch.cond(condition, if_true, if_false, operands).
  - To loop until a condition holds, use torch.while_loop(condition, body, carried).
  - If the condition always holds, state it before this line with torch._check(condition).
  - To get a size, pass it yourself, as in F.one_hot(x, num_classes).
  - Or compile the model up to this line, and keep the rest in Python."""

#: `torch.export` and `_one_replica` both change classes for a while.
_capturing = threading.RLock()
os.register_at_fork(after_in_child=_capturing._at_fork_reinit)  # type: ignore[attr-defined]


def write(
    model: Any, args: tuple[Any, ...], kwargs: dict[str, Any], dynamic_shapes: Any, folder: Path
) -> Source:
    """Saves a module's graph, or an exported program, as an archive in `folder`."""
    if torch.__version__ < _OLDEST_TORCH:  # type: ignore[operator, unused-ignore]
        raise CaptureError(f"Ingot needs PyTorch 2.9 or later, and this is {torch.__version__}")
    if isinstance(model, torch.nn.Module):
        model = _unwrap(model)
        program = _export(model, args, kwargs, dynamic_shapes)
    else:
        program = model
    source = Source(folder / "model.pt2", type(model).__name__)
    _name_tuples(program.call_spec.in_spec)
    _name_tuples(program.call_spec.out_spec)
    try:
        torch.export.save(program, source.path)
    except Exception as error:
        raise CaptureError(f"{source.name}: error: cannot save the graph: {error}") from error
    return source


def is_library(filename: str) -> bool:
    """Whether it is a file of Python itself, of PyTorch or of Ingot, or is generated."""
    folders = [Path(torch.__file__).parent, Path(__file__).parent]
    path = Path(filename)
    is_standard = path.is_relative_to(sysconfig.get_path("stdlib")) and not (
        {"site-packages", "dist-packages"} & set(path.parts)
    )
    return filename.startswith("<") or is_standard or any(map(path.is_relative_to, folders))


def _unwrap(module: torch.nn.Module) -> torch.nn.Module:
    """Takes off the outer wrappers that add nothing, since they hide the names of the arguments."""
    while not (module._forward_hooks or module._forward_pre_hooks):
        if isinstance(module, OptimizedModule):
            module = module._orig_mod
        elif any(type(module).forward is kind.forward for kind in _REPLICATORS):
            module = module.get_submodule("module")
        else:
            break
    return module


@contextlib.contextmanager
def _one_replica() -> Iterator[None]:
    """Has the parallel wrappers just call their module, on this thread.

    Changing the classes reaches every wrapper however it is held, and leaves the user's objects as
    they are.
    """
    thread = threading.current_thread()
    originals: dict[Any, Any] = {kind: kind.forward for kind in _REPLICATORS}

    def replacing(original: Any) -> Any:
        def forward(self: Any, *inputs: Any, **kwargs: Any) -> Any:
            if threading.current_thread() is thread:
                return self.module(*inputs, **kwargs)
            return original(self, *inputs, **kwargs)

        return forward

    try:
        for kind, original in originals.items():
            kind.forward = replacing(original)
        yield
    finally:
        for kind, original in originals.items():
            kind.forward = original


@contextlib.contextmanager
def _uncompiled(root: torch.nn.Module) -> Iterator[None]:
    """Has what `torch.compile` wraps run as it was written. Later releases of PyTorch do that by
    themselves during an export, but 2.9 does not."""
    with contextlib.ExitStack() as patches:
        for module in root.modules():
            if isinstance(module, OptimizedModule):
                patches.enter_context(patch.dict(vars(module), forward=module._orig_mod.__call__))
            if vars(module).get("_compiled_call_impl"):
                patches.enter_context(patch.dict(vars(module), _compiled_call_impl=None))
        yield


def _export(
    module: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], dynamic_shapes: Any
) -> torch.export.ExportedProgram:
    name = type(module).__name__
    try:
        # What is positional in the graph can be passed either way, and in forward's own order.
        call = inspect.signature(module.forward).bind(*args, **kwargs)
    except TypeError as error:
        raise CaptureError(f"the example inputs do not fit {name}.forward: {error}") from None
    args, kwargs = _distinct_tensors((call.args, call.kwargs))
    # A graph holds the autocast regions inside the model, but not the casts of one around it.
    no_autocast = torch._C._DisableAutocast
    with _capturing, _one_replica(), _uncompiled(module), torch.no_grad(), no_autocast():
        try:
            return torch.export.export(
                module, args, kwargs, dynamic_shapes=dynamic_shapes, strict=False
            )
        except Exception as error:
            raise CaptureError(_explain(error, name)) from error


def _distinct_tensors(examples: Any) -> Any:
    """A tensor that is the example of two inputs would make the graph read one for both."""
    seen: set[int] = set()

    def convert(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return _tensors.from_numpy(value.copy(), value.dtype.name)
        if not isinstance(value, torch.Tensor):
            return value
        memory = id(value) if value.layout != torch.strided else value.untyped_storage()._cdata
        if memory in seen:
            return value.detach().clone()
        seen.add(memory)
        return value

    return pytree.tree_map(convert, examples)


def _name_tuples(spec: Any) -> None:
    """PyTorch captures a namedtuple of any class, but saves only those that it has a name for."""
    pending = [spec]
    while pending:
        node = pending.pop()
        kind = node.context
        if pytree.is_namedtuple_class(kind) and kind not in pytree.SUPPORTED_SERIALIZED_TYPES:
            name = f"{kind.__module__}.{kind.__qualname__}"
            pytree._register_namedtuple(kind, serialized_type_name=name)
        pending += node.children() if hasattr(node, "children") else node.children_specs


def _explain(error: Exception, name: str) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    frame = next((each for each in reversed(frames) if not is_library(each.filename)), None)
    where = f"{frame.filename}:{frame.lineno}" if frame else name
    line = f"\n    {frame.line}" if frame and frame.line else ""
    if isinstance(error, GuardOnDataDependentSymNode):
        return f"{where}: error: this line branches on a tensor's data{line}\n{_REWRITES}"
    reason = f"{type(error).__name__}: {error}".strip()
    return f"{where}: error: PyTorch cannot capture this as a graph{line}\n{reason}"
