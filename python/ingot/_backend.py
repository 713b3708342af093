"""The back end of `torch.compile(module, backend="ingot")`."""

import contextlib
import inspect
import tempfile
import traceback
import warnings
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch.utils.weak import WeakIdRef

from . import _cache, _capture, _compiler, _native, _options, _tensors
from ._errors import FragmentWarning, InvalidArgumentError
from ._graphs import Closed, Graph, example
from ._model import Model

#: These name inputs, outputs and parameters, which here are PyTorch's to choose.
_NAMING = ("shape", "dim", "freeze", "state", "weights", "weights_key", "partial_weights")
#: These belong to one whole model. They are also files and data, which the cache does not see.
_CALIBRATING = ("calibrate", "min_sqnr", "ranges", "save_ranges")
#: There may be many graphs, none of which the caller sees, and those in the cache are not compiled.
_REPORTING = ("report", "profile", "metadata")
_OPTIONS = [
    *(x for x in _options.Options.__annotations__ if x not in _NAMING + _REPORTING),
    "check_weights",
]
_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def backend(
    module: torch.fx.GraphModule,
    examples: Sequence[object],
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """Every `mode` gives the same code. Compiling waits for a call, which has the real weights."""
    _options.check_names(options or {}, _OPTIONS)
    for name in _CALIBRATING:
        if (options or {}).get(name) is not None:
            raise InvalidArgumentError(
                f"torch.compile cannot take '{name}', since PyTorch chooses each graph and its "
                "inputs; use ingot.compile, or a scheme that needs no data, such as 'dynamic'"
            )
    _warn_of_fragment(module)
    return _Compiled(Graph(module, examples), dict(options or {}))


def _warn_of_fragment(module: torch.fx.GraphModule) -> None:
    reason = getattr(module, "compile_subgraph_reason", None)
    if reason is not None and reason.graph_break:
        place = reason.user_stack[-1]
        cause = f"a graph ends here: {reason.reason.splitlines()[0]}"
    elif place := _uncompiled_caller():
        cause = "this line runs in Python, and calls a graph"
    else:
        return
    warnings.warn_explicit(
        f"torch.compile has cut the model into fragments, and Ingot compiles each alone; {cause}. "
        "torch.compile(fullgraph=True) says why, and ingot.compile gives one graph or an error.",
        FragmentWarning,
        place.filename,
        place.lineno or 0,
    )


def _uncompiled_caller() -> traceback.FrameSummary | None:
    """The user's code between `torch.compile`'s entry and this graph, which PyTorch gave up on."""
    caller = None
    for frame, line in traceback.walk_stack(inspect.currentframe()):
        code = frame.f_code
        if not _capture.is_library(code.co_filename):
            caller = caller or traceback.FrameSummary(code.co_filename, line, code.co_name)
        elif code.co_name == "compile_wrapper":
            return caller
    return None


def _version(tensor: torch.Tensor) -> object:
    """None if it has no counter. A new tensor may have the address and the count of a dead one."""
    if tensor.is_inference():
        return None
    return WeakIdRef(tensor), tensor.data_ptr(), tensor._version


@dataclass
class _Instance:
    """What was compiled for one set of parameters. Modules of one class share their graph."""

    parameters: list[weakref.ref[torch.Tensor]]
    #: A summary of each value that is compiled in.
    constants: dict[int, object]
    #: More than one only if export fixed a size or a number that torch.compile had left open.
    models: list[Model] = field(default_factory=list)


class _Compiled:
    def __init__(self, graph: Graph, options: dict[str, Any]) -> None:
        self._graph = graph
        self._checks_weights = bool(options.pop("check_weights", True))
        self._options = options
        self._instances: dict[tuple[int, ...], _Instance] = {}

    def __call__(self, *arguments: Any) -> Any:
        graph = self._graph
        computed = self._run(arguments) if graph.computed or graph.written else []
        self._refuse_backward(arguments, computed)
        return graph.finish(arguments, computed)

    def _run(self, arguments: Sequence[Any]) -> list[Any]:
        instance = self._instance(arguments)
        positions = sorted(self._graph.inputs - instance.constants.keys())
        inputs = [arguments[i] for i in positions]
        with torch.no_grad():
            for model in instance.models:
                with contextlib.suppress(InvalidArgumentError):
                    return self._as_tensors(model(*inputs))
            model = self._compile(arguments, instance.constants, positions)
            results = self._as_tensors(model(*inputs))
            instance.models.append(model)
            return results

    def _instance(self, arguments: Sequence[Any]) -> _Instance:
        graph = self._graph
        parameters = [arguments[i] for i in graph.parameters]
        key = tuple(map(id, parameters))
        earlier = self._instances.get(key)
        now = self._summarize(arguments, earlier.constants if earlier else graph.constants)
        if earlier and now == earlier.constants:
            return earlier
        if earlier:
            changed = {i for i in now if now[i] != earlier.constants[i]}
            # A buffer or a float that changes by itself will do so again, and becomes an input.
            if not changed & graph.parameters:
                now = {i: now[i] for i in now.keys() - changed}
        instance = _Instance([weakref.ref(parameter) for parameter in parameters], now)
        # Other threads may be reading the table, so it is replaced.
        self._instances = {
            other: kept
            for other, kept in self._instances.items()
            if all(parameter() is not None for parameter in kept.parameters)
        } | {key: instance}
        return instance

    def _summarize(self, arguments: Sequence[Any], positions: Collection[int]) -> dict[int, object]:
        """A write through `.data` or NumPy leaves no trace but in the values, so those are read."""
        summaries: dict[int, object] = {}
        sums = {}
        for i in positions:
            tensor = arguments[i]
            version = _version(tensor)
            if version and not self._checks_weights and i not in self._graph.floats:
                summaries[i] = version
            elif tensor.is_cpu:
                summaries[i] = _native.checksum(torch.utils.dlpack.to_dlpack(tensor.detach()))
            else:
                sums[i] = version, tensor.detach().view(_INTEGERS[tensor.element_size()]).sum()
        return summaries | {i: (version, total.item()) for i, (version, total) in sums.items()}

    def _compile(
        self, arguments: Sequence[Any], constants: Collection[int], positions: Sequence[int]
    ) -> Model:
        graph, auto = self._graph, torch.export.Dim.AUTO
        closed = Closed(graph, {i: arguments[i] for i in sorted(constants)}, positions)
        inputs = tuple(arguments[i] for i in positions)
        shapes = tuple(
            dict.fromkeys(graph.dynamic_axes[i], auto) if i in graph.dynamic_axes else auto
            for i in positions
        )
        gpus = {x.device for x in arguments if isinstance(x, torch.Tensor) and x.is_cuda}
        defaults = {"target": "cuda", "devices": min(map(str, gpus))} if gpus else {}
        compiling, loading = _options.split(defaults | self._options)
        with tempfile.TemporaryDirectory(prefix="ingot-") as name:
            folder = Path(name)
            source = _capture.write(closed, inputs, {}, (shapes,) if inputs else None, folder)
            source = _compiler.Source(source.path, "torch.compile")
            return _cache.load_or_compile(source, _compiler.to_flags(compiling, folder), loading)

    def _as_tensors(self, results: Sequence[Any]) -> list[Any]:
        """A call without tensors gives NumPy's arrays, and one with a GPU's gives all there."""
        converted = list(results)
        for index, node in enumerate(self._graph.computed):
            if isinstance(expected := example(node), torch.Tensor):
                if not isinstance(result := results[index], torch.Tensor):
                    result = _tensors.from_numpy(result, result.dtype.name)
                converted[index] = result.to(expected.device)
        return converted

    def _refuse_backward(self, arguments: Sequence[Any], computed: Sequence[Any]) -> None:
        """Covers just what would have had a gradient in eager PyTorch."""

        def is_derived(node: torch.fx.Node) -> bool:
            return getattr(example(node), "requires_grad", False) and not example(node).is_leaf

        graph = self._graph
        results = [x for x, node in zip(computed, graph.computed, strict=True) if is_derived(node)]
        written = [arguments[i] for i in graph.written if is_derived(graph.arguments[i])]
        if not results and not written:
            return
        copies = [tensor.detach().clone() for tensor in written]
        with torch.enable_grad():
            sources = [x for x in arguments if isinstance(x, torch.Tensor)]
            _tensors.refuse_backward(results + copies, sources)
            for tensor, copy in zip(written, copies, strict=True):
                tensor.copy_(copy)
