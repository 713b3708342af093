"""Takes a call's nested arguments apart into inputs, and puts outputs together as its result.

The artifact describes both as trees of JSON, whose leaves name the signature's tensors:

    {"tuple": [{"tensor": "0"}, {"dict": [["n", {"number": "1.n"}]]}, {"value": null}]}
"""

import collections
import dataclasses
import functools
import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn, Self, TypeAlias

import numpy as np

from . import _arrays
from ._errors import InvalidArgumentError

Node: TypeAlias = dict[str, Any]


class TensorInfo(NamedTuple):
    """An input or an output. A size that is known only at run time is text, such as "2*seq"."""

    name: str
    dtype: str
    shape: tuple[int | str, ...]


class Outputs(tuple[Any, ...]):
    """The outputs of a model that has several and no nesting, by position or by name."""

    names: Sequence[str]

    def __new__(cls, arrays: Sequence[object], names: Sequence[str] = ()) -> Self:
        self = super().__new__(cls, arrays)
        self.names = names
        return self

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self.names:
            raise KeyError(f"the model has no output '{key}'; it has {_quoted(self.names)}")
        return self[self.names.index(key)]


class Structure:
    """`text` is None for a model that has only a list of inputs and a list of outputs."""

    def __init__(
        self, text: str | None, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]
    ) -> None:
        self._inputs = {info.name: info for info in inputs}
        self._outputs = tuple(info.name for info in outputs)
        flat = {"parameters": list(self._inputs), "args": [{"tensor": n} for n in self._inputs]}
        tree: dict[str, Any] = json.loads(text) if text else flat
        names = tree.get("parameters", [])
        self._positional = [
            names[index] if index < len(names) else f"#{index}"
            for index in range(len(tree["args"]))
        ]
        self._arguments: dict[str, Node] = dict(zip(self._positional, tree["args"], strict=True))
        self._arguments.update(tree.get("kwargs", []))
        self._result: Node | None = tree.get("result")
        #: The indices of each input that the model writes to, and of the output that holds that.
        self.mutations = [
            (list(self._inputs).index(before), self._outputs.index(after))
            for before, after in tree.get("mutates", [])
            if before in self._inputs and after in self._outputs
        ]

    def flatten(self, args: Sequence[object], kwargs: Mapping[str, object]) -> list[Any]:
        """The inputs, in the signature's order."""
        given = dict(zip(self._positional, args, strict=False))
        if len(args) > len(given):
            self._refuse_call(f"there are {len(args)} positional arguments")
        for name, value in kwargs.items():
            if name in given:
                self._refuse_call(f"argument '{name}' is given twice")
            if name not in self._arguments:
                self._refuse_call(f"there is no argument '{name}'")
            given[name] = value

        found: dict[str, object] = {}
        for name, node in self._arguments.items():
            if name in given:
                self._take(node, given[name], name, found)
            elif any(leaf in self._inputs for leaf in _leaves(node)):
                self._refuse_call(f"argument '{name}' is missing")
        return [found[name] for name in self._inputs]

    def flatten_sample(self, item: object) -> list[Any]:
        """The same for an item of a data set, which may go on with labels that no call takes."""
        if isinstance(item, Mapping):
            return self.flatten((), {k: v for k, v in item.items() if k in self._arguments})
        args = item if isinstance(item, tuple | list) else (item,)
        # Arguments that were captured as keywords may come in their order too.
        return self.flatten((), dict(zip(self._arguments, args, strict=False)))

    def unflatten(self, outputs: Sequence[Any]) -> Any:
        if self._result is not None:
            return _build(self._result, dict(zip(self._outputs, outputs, strict=True)))
        return outputs[0] if len(outputs) == 1 else Outputs(outputs, self._outputs)

    def _refuse_call(self, reason: str) -> NoReturn:
        keywords = list(self._arguments)[len(self._positional) :]
        takes = ", ".join([*self._positional, *(["*", *keywords] if keywords else [])])
        raise InvalidArgumentError(f"{reason}: the model takes ({takes})")

    def _take(self, node: Node, value: Any, path: str, found: dict[str, object]) -> None:
        def refuse(expected: str) -> NoReturn:
            raise InvalidArgumentError(f"'{path}' is {_describe(value)}, but {expected}")

        match node:
            case {"tensor": name} | {"number": name}:
                if name in self._inputs:
                    found[name] = _as_array(value, self._inputs[name], refuse)
                elif value is not None:
                    refuse("the model was compiled to freeze it or to keep it as state; pass None")
            case {"value": baked}:
                if node.get("class") == "builtins.float":
                    baked = float(baked)
                if not _is_same(value, baked):
                    refuse(f"the model was compiled for {baked!r}; compile it again to change that")
            case {"tuple": nodes} | {"list": nodes}:
                if not isinstance(value, tuple | list) or len(value) != len(nodes):
                    refuse(f"the model takes a tuple or a list of {len(nodes)}")
                for index, (child, item) in enumerate(zip(nodes, value, strict=True)):
                    self._take(child, item, f"{path}[{index}]", found)
            case {"dict": pairs}:
                keys, items = [key for key, _ in pairs], value
                if "class" in node and dataclasses.is_dataclass(value):
                    items = {key: getattr(value, key) for key in keys if hasattr(value, key)}
                if not isinstance(items, Mapping) or items.keys() != set(keys):
                    refuse(f"the model takes a dict of {_quoted(keys)}")
                for key, child in pairs:
                    self._take(child, items[key], f"{path}[{key!r}]", found)


def _as_array(value: object, info: TensorInfo, refuse: Callable[[str], NoReturn]) -> object:
    if isinstance(value, np.ndarray) and hasattr(value, "mask"):
        refuse("the model would not see its mask; pass its filled values")
    if hasattr(value, "__dlpack__") or isinstance(value, np.generic):
        return value
    if not isinstance(value, int | float) or info.shape:
        refuse(f"the model takes an array, {info.dtype}[{', '.join(map(str, info.shape))}]")
    dtype = _arrays.dtype(info.dtype)
    if "float" in info.dtype:
        return np.array(value, dtype)
    low, high = (0, 1) if info.dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if isinstance(value, float) or not low <= value <= high:
        refuse(f"the model takes {info.dtype}")
    return np.array(value, dtype)


def _is_same(value: object, baked: object) -> bool:
    """1, 1.0 and True are equal, but give results of different types."""
    if isinstance(value, np.generic):
        value = value.item()
    return type(value) is type(baked) and repr(value) == repr(baked)


def _leaves(node: Node) -> Iterator[str]:
    match node:
        case {"tensor": name} | {"number": name}:
            yield name
        case {"tuple": nodes} | {"list": nodes}:
            for child in nodes:
                yield from _leaves(child)
        case {"dict": pairs}:
            for _, child in pairs:
                yield from _leaves(child)


def _build(node: Node, outputs: Mapping[str, Any]) -> object:
    """An output that became state is not in the signature, and gives None."""
    match node:
        case {"tensor": name}:
            return outputs.get(name)
        case {"number": name}:
            number = outputs.get(name)
            if isinstance(number, list):
                return [of_replica.item() for of_replica in number]
            return None if number is None else number.item()
        case {"list": nodes}:
            return [_build(child, outputs) for child in nodes]
        case {"tuple": nodes}:
            items = tuple(_build(child, outputs) for child in nodes)
            kind = _find_class(node)
            if kind is not None and issubclass(kind, tuple):
                return getattr(kind, "_make", kind)(items)
            if "fields" in node:
                return _named_tuple(node.get("class", "Result"), tuple(node["fields"]))(*items)
            return items
        case {"dict": pairs}:
            fields = {key: _build(child, outputs) for key, child in pairs}
            kind = _find_class(node)
            if isinstance(kind, type) and dataclasses.is_dataclass(kind):
                return kind(**fields)
            return collections.OrderedDict(fields) if kind is collections.OrderedDict else fields
    return node["value"]


def _find_class(node: Node) -> Any:
    """Imports nothing, since a result's class must not bring its framework in."""
    parts = node.get("class", "").split(".")
    for length in range(len(parts) - 1, 0, -1):
        found: object = sys.modules.get(".".join(parts[:length]))
        for part in parts[length:]:
            found = getattr(found, "__dict__", {}).get(part)
        if isinstance(found, type):
            return found
    return None


@functools.cache
def _named_tuple(name: str, fields: tuple[str, ...]) -> type:
    name = name.rpartition(".")[2]
    return collections.namedtuple(name if name.isidentifier() else "Result", fields, rename=True)


def _quoted(names: Sequence[object]) -> str:
    return ", ".join(map(repr, names))


def _describe(value: object) -> str:
    if value is None or isinstance(value, int | float | str):
        return repr(value)
    if isinstance(value, Mapping):
        return f"a dict of {_quoted(list(value))}"
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of {len(value)}"
    return f"of type {type(value).__name__}"
