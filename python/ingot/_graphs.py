"""Reads a graph that `torch.compile` hands over, and gives it the form that `torch.export` takes.

Such a graph is a function of everything that the code read: tensors, weights, sizes, and floats
wrapped in tensors. Each node records its result as a tensor without data.
"""

import collections
import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Interpreter, Node
from torch.utils import _pytree as pytree

from ._fused import COMPOSITIONS

_GET_DATA = torch._C._autograd._get_data_attr  # type: ignore[attr-defined, unused-ignore]
_SET_GRAD_ENABLED = torch._C._set_grad_enabled


def example(node: Node) -> Any:
    return node.meta.get("example_value")


class Graph:
    """Its arguments are referred to by position."""

    def __init__(self, module: GraphModule, examples: Sequence[object]) -> None:
        self.module = module
        self.arguments: list[Node] = list(module.graph.find_nodes(op="placeholder"))
        self._output: Node = module.graph.find_nodes(op="output")[0]
        nodes = dict(enumerate(self.arguments))
        tensors = {
            i: x for i, node in nodes.items() if isinstance(x := example(node), torch.Tensor)
        }

        self.written = {
            i for i, x in tensors.items() if x._version or _is_written_as_data(nodes[i])
        }
        self.floats = {i for i in tensors if _is_wrapped_number(nodes[i])}
        self.parameters = {i for i in tensors if isinstance(examples[i], torch.nn.Parameter)}
        buffers = {i for i in tensors if hasattr(examples[i], "_dynamo_static_input_type")}
        self.dynamic_axes = {
            i: [axis for axis, size in enumerate(x.shape) if isinstance(size, torch.SymInt)]
            for i, x in tensors.items()
        }
        #: What belongs to the module rather than to a call, and so can be compiled in.
        self.constants = {
            i for i in self.parameters | buffers | self.floats if not self.dynamic_axes[i]
        } - self.written

        places = {
            str(tensors[i].shape[axis]): (i, axis)
            for i, axes in self.dynamic_axes.items()
            for axis in axes
        }
        numbers = {i: str(example(nodes[i])) for i in nodes.keys() - tensors.keys()}
        #: For each number that is a tensor's size, that tensor and the axis.
        self.sizes = {i: places[symbol] for i, symbol in numbers.items() if symbol in places}
        #: What a call gives, apart from the constants.
        self.inputs = {i for i in nodes if i in tensors or nodes[i].users} - self.sizes.keys()

        #: The values that Ingot is to compute, from which `finish` makes the results.
        self.computed: list[Node] = []
        self._views: dict[Node, Node | None] = {}
        self._find_views()

    def finish(self, arguments: Sequence[object], computed: Sequence[object]) -> Any:
        """The graph's results. As in eager PyTorch, some are views of arguments or of others."""
        values = dict(zip([*self.arguments, *self.computed], [*arguments, *computed], strict=True))
        for node, same in self._views.items():
            if same is not None:
                values[node] = values[same]
                continue
            args, kwargs = torch.fx.map_arg((node.args, node.kwargs), values.__getitem__)
            if isinstance(node.target, str):
                values[node] = getattr(args[0], node.target)(*args[1:], **kwargs)
            else:
                values[node] = node.target(*args, **kwargs)
        return torch.fx.map_arg(self._output.args[0], values.__getitem__)

    def _find_views(self) -> None:
        """Ingot's outputs have memory of their own, and code after the graph may write to one and
        read another. So the views that lead to results with shared memory are left to PyTorch."""
        results = self._output.all_input_nodes
        counts = collections.Counter(memory for node in results for memory in _memories(node))
        shared = {memory for memory, count in counts.items() if count > 1}
        shared.update(*map(_memories, self.arguments))

        needed = set(results)
        views: list[tuple[Node, Node | None]] = []
        for node in reversed(self.module.graph.nodes):
            if node.target is _SET_GRAD_ENABLED:
                views.append((node, None))  # Code after the graph sees this too.
            if node not in needed or node.op == "placeholder":
                continue
            operands = node.all_input_nodes
            memory = _memories(node) & shared
            base = next((x for x in operands if _memories(x) & memory), None)
            if base is None or any(x.op == "get_attr" for x in operands):
                self.computed.insert(0, node)
            elif example(base) is example(node):  # An op in place, which must not be repeated.
                views.append((node, base))
                needed.add(base)
            else:
                views.append((node, None))
                needed.update(operands)
        self._views = dict(reversed(views))


class Closed(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """A graph as a module that holds `constants`, and takes the arguments at `positions`."""

    def __init__(
        self, graph: Graph, constants: Mapping[int, torch.Tensor], positions: Sequence[int]
    ) -> None:
        super().__init__()
        self._graph = graph
        self._positions = positions
        self._names = {i: f"constant_{i}" for i in constants}
        for i, tensor in constants.items():
            self.register_buffer(self._names[i], tensor.detach())
        self._floats = {
            graph.arguments[i]: constants[i].item() for i in graph.floats & {*constants}
        }
        self._autocast = {
            device: torch.get_autocast_dtype(device)
            for device in ("cpu", "cuda")
            if torch.is_autocast_enabled(device)
        }

    def forward(self, *inputs: Any) -> tuple[Any, ...]:
        graph = self._graph
        values = dict(zip(self._positions, inputs, strict=True))
        values |= {i: getattr(self, name) for i, name in self._names.items()}
        values |= {i: values[tensor].shape[axis] for i, (tensor, axis) in graph.sizes.items()}
        tracer = _Tracer(graph.module, self._floats)
        with contextlib.ExitStack() as scopes:
            # This keeps the user's own source lines, for the compiler's messages.
            scopes.enter_context(torch.fx.traceback.preserve_node_meta())
            for device, dtype in self._autocast.items():
                scopes.enter_context(torch.autocast(device, dtype))
            tracer.run(*map(values.get, range(len(graph.arguments))))
        return tuple(tracer.env[node] for node in graph.computed)


class _Tracer(Interpreter):  # type: ignore[misc, unused-ignore]
    def __init__(self, module: GraphModule, floats: Mapping[Node, object]) -> None:
        super().__init__(module, garbage_collect_values=False)
        self._floats = floats

    def run_node(self, n: Node) -> Any:
        if n.target is _SET_GRAD_ENABLED:
            return None
        if n.target is _GET_DATA:
            return self.env[n.all_input_nodes[0]].detach()
        if n.target == "item" and n.all_input_nodes[0] in self._floats:
            return self._floats[n.all_input_nodes[0]]
        return super().run_node(n)

    def call_function(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return COMPOSITIONS.get(target, target)(*args, **kwargs)


def _is_written_as_data(node: Node) -> bool:
    """A write through `.data` leaves the tensor's version as it was."""
    views = [node]
    for view in views:
        if view.target is _GET_DATA and example(view)._version:
            return True
        views += [user for user in view.users if _memories(user) & _memories(node)]
    return False


def _is_wrapped_number(node: Node) -> bool:
    return bool(getattr(node.meta.get("grapharg"), "pass_arg_as_tensor", False))


def _memories(node: Node) -> set[int]:
    leaves = pytree.tree_leaves(example(node))
    dense = [x for x in leaves if isinstance(x, torch.Tensor) and x.layout == torch.strided]
    return {x.untyped_storage()._cdata for x in dense}
