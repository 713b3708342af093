"""Turns a PyTorch module into one graph, with `torch.export`, or says which line prevents that."""

import contextlib
import inspect
import os
import re
import sysconfig
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch._dynamo import OptimizedModule
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.nn.parallel import DataParallel, DistributedDataParallel
from torch.utils import _pytree as pytree

from . import _observers, _tensors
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

#: Capturing changes classes and modules for a while.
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
        elif isinstance(module, torch.jit.ScriptModule):
            raise CaptureError(
                "TorchScript cannot be captured; pass the module that it was made from"
            )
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
def _borrowed(root: torch.nn.Module) -> Iterator[None]:
    """Takes `torch.compile` off the modules for a while, which PyTorch 2.9 does not do by itself.

    Export also leaves copies of their lists and dicts in them, which other objects do not share.
    """
    attributes = [(module, dict(vars(module))) for module in root.modules()]
    try:
        for module, _ in attributes:
            vars(module).pop("_compiled_call_impl", None)
            if isinstance(module, OptimizedModule):
                vars(module)["forward"] = module._orig_mod.__call__
        yield
    finally:
        for module, before in attributes:
            for name, value in before.items():
                # The copy has the contents from before, and forward may have changed the original.
                copy = vars(module).get(name, value)
                if copy is not value and type(copy) is type(value) is list:
                    value[:] = copy
                elif copy is not value and type(copy) is type(value) is dict:
                    value.clear()
                    value.update(copy)
            vars(module).update(before)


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
    with (
        _capturing,
        _one_replica(),
        _observers.frozen(module),
        _observers.shape_rules(),
        _borrowed(module),
        torch.no_grad(),
        no_autocast(),
    ):
        try:
            program = torch.export.export(
                module, args, kwargs, dynamic_shapes=dynamic_shapes, strict=False
            )
        except Exception as error:
            raise CaptureError(_explain(error, name)) from error
    _hide_own_frames(program.graph)
    return program


def _hide_own_frames(graph: torch.fx.Graph) -> None:
    """The compiler's messages would take a line of this package for the user's."""
    own = re.compile(rf' *File "{re.escape(str(Path(__file__).parent))}/.*\n?(?:    .*\n?)*')
    for node in graph.nodes:
        if node.stack_trace:
            node.stack_trace = own.sub("", node.stack_trace)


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
    # The branches of torch.cond are not run but read, and then the error tells where it stopped.
    frames = traceback.extract_tb(error.__traceback__) + (getattr(error, "real_stack", None) or [])
    frame = next((each for each in reversed(frames) if not is_library(each.filename)), None)
    where = f"{frame.filename}:{frame.lineno}" if frame else name
    line = f"\n    {frame.line}" if frame and frame.line else ""
    reason = f"{type(error).__name__}: {error}".strip()
    if isinstance(error, GuardOnDataDependentSymNode) or "Data-dependent branching" in reason:
        return f"{where}: error: this line branches on a tensor's data{line}\n{_REWRITES}"
    if "to be a constant (1)" in reason:
        line += "\nA dynamic size must be at least 2 in the example. The model still takes 1."
    return f"{where}: error: PyTorch cannot capture this as a graph{line}\n{reason}"
