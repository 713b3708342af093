"""A compiled model, and the contexts in which it runs."""

import mmap
import operator
import os
import pickle
import secrets
import tempfile
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, SupportsIndex, Unpack

import numpy as np

from . import _arrays, _native
from ._errors import InvalidArgumentError, InvalidModuleError, UnsupportedError
from ._options import LoadOptions, StrPath, check_names, split
from ._structure import Structure, TensorInfo

#: How the runtime's messages spell the option `per_replica`.
_PER_REPLICA = "--per-replica (INGOT_LOAD_PER_REPLICA in C)"


class Device(NamedTuple):
    """A device that a model is loaded on, such as "cpu" or "cuda:1"."""

    name: str
    simulated: bool


@dataclass(frozen=True)
class _Loaded:
    module: _native.Module
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    structure: Structure


def load(path: StrPath, **options: Unpack[LoadOptions]) -> "Model":
    """Loads a compiled model. It holds native code, so load only what you trust."""
    check_names(options, LoadOptions.__annotations__)
    model = Model(Path(path), split(options)[1], name=os.fspath(path))
    model._load()
    return model


class Model:
    """What `ingot.compile` and `ingot.load` give. Any number of threads may call it at once.

    A call takes the arguments of the original model, and returns its result in new arrays: tensors
    if any input is PyTorch's, and otherwise NumPy's. Each call starts from the initial state.

    A pickle of it holds the whole module and its options, and is loaded when it is first used.
    """

    def __init__(self, path: Path, options: LoadOptions, *, name: str) -> None:
        if operator.index(options.get("threads", 0)) < 0:
            raise InvalidArgumentError(f"cannot use {options['threads']} threads")
        #: What the compiler printed, such as the error of quantizing. Empty after `ingot.load`.
        self.report = ""
        self._name = name
        self._options = options
        # With this, the file may be replaced or removed, and the model still be loaded and saved.
        self._file = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        weakref.finalize(self, os.close, self._file).atexit = False
        self._loaded: _Loaded | None = None
        # Popping and appending are atomic, so there is no lock that a fork could find held.
        self._idle: list[Context] = []

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            context = self._idle.pop()
        except IndexError:
            context = self.context()
        try:
            return context(*args, **kwargs)
        finally:
            context.reset()
            self._idle.append(context)

    def context(self) -> "Context":
        """Something to call like the model, that keeps its state from one call to the next."""
        return Context(self._load(), self._options)

    def save(self, path: StrPath) -> None:
        """Writes a `.ingot` file. If that fails, an earlier file stays as it was."""
        target = Path(path).resolve()
        # Writing in place would change the weights under whoever has loaded the earlier file.
        temporary = target.with_name(f".ingot-{secrets.token_hex(8)}")
        try:
            with temporary.open("xb") as file:
                while chunk := os.pread(self._file, 1 << 24, file.tell()):
                    file.write(chunk)
            temporary.replace(target)
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        finally:
            temporary.unlink(missing_ok=True)

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return self._load().inputs

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return self._load().outputs

    @property
    def devices(self) -> tuple[Device, ...]:
        return tuple(Device(*device) for device in self._load().module.devices())

    @property
    def replicas(self) -> int:
        return self._load().module.replicas()

    @property
    def fingerprint(self) -> str:
        return self._load().module.fingerprint()

    @property
    def metadata(self) -> dict[str, str]:
        """The first value under each key."""
        return dict(reversed(self._load().module.metadata()))

    def __repr__(self) -> str:
        return f"<ingot.Model of {self._name}>"

    def __reduce_ex__(self, protocol: SupportsIndex, /) -> Any:
        mapped = mmap.mmap(self._file, 0, access=mmap.ACCESS_READ)
        # A buffer goes to the pickle, or to Ray's object store, with no copy on the way.
        module = pickle.PickleBuffer(mapped) if operator.index(protocol) >= 5 else mapped[:]
        return _unpickle, (module, self._options, self._name), {"report": self.report}

    def __copy__(self) -> "Model":
        """The module never changes, so copies share its memory."""
        copy = Model(_path_of(self._file), self._options, name=self._name)
        copy.report, copy._loaded = self.report, self._loaded
        return copy

    def __deepcopy__(self, memo: object) -> "Model":
        return self.__copy__()

    def _try_on(self, args: Sequence[object], kwargs: Mapping[str, object]) -> None:
        """Raises what a call would, unless the model is for another machine."""
        try:
            context = self.context()
        except UnsupportedError:
            return
        context._run(context._loaded.structure.flatten(args, kwargs))

    def _load(self) -> _Loaded:
        if self._loaded is None:
            module = self._load_module()
            inputs = tuple(TensorInfo(*info) for info in module.inputs())
            outputs = tuple(TensorInfo(*info) for info in module.outputs())
            structure = Structure(module.structure(), inputs, outputs)
            self._loaded = _Loaded(module, inputs, outputs, structure)
        return self._loaded

    def _load_module(self) -> _native.Module:
        options, path = self._options, str(_path_of(self._file))
        devices, library = options.get("devices"), options.get("cuda_library")
        try:
            return _native.Module(
                path.encode(),
                verify=bool(options.get("verify")),
                simulate=bool(options.get("simulate")),
                per_replica=bool(options.get("per_replica")),
                devices=devices
                if devices is None or isinstance(devices, str)
                else ",".join(devices),
                cuda_library=None if library is None else os.fspath(library),
            )
        except (InvalidArgumentError, InvalidModuleError, UnsupportedError, OSError) as error:
            message = str(error).replace(path, self._name).replace("--simulate", "simulate=True")
            message = message.replace(_PER_REPLICA, "per_replica=True")
            raise type(error)(f"{self._name}: {message}") from None


def _path_of(descriptor: int) -> Path:
    return Path(f"/proc/self/fd/{descriptor}")


def _unpickle(module: Any, options: LoadOptions, name: str) -> Model:
    """Pickles name this function. A file with no name needs no cleanup."""
    with tempfile.TemporaryFile(prefix="ingot-") as file:
        file.write(module)
        file.flush()
        return Model(_path_of(file.fileno()), options, name=name)


def _convert(convert: Callable[[Any, str], Any], output: Any, type_name: str) -> Any:
    """Converts NumPy's arrays, of which an output that is per replica has a list."""
    if isinstance(output, list):
        return [_convert(convert, part, type_name) for part in output]
    return convert(output, type_name) if isinstance(output, np.ndarray) else output


class Context:
    """One sequence of calls to a model, such as the decoding of one text. One thread at a time."""

    def __init__(self, loaded: _Loaded, options: LoadOptions) -> None:
        self._loaded = loaded
        self._native = _native.Context(
            loaded.module, options.get("threads", 0), bool(options.get("graphs", True))
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        structure = self._loaded.structure
        inputs = structure.flatten(args, kwargs)
        for index, _ in structure.mutations:
            self._check_writable(inputs, index)
        outputs = self._run(inputs)
        for before, after in structure.mutations:
            if isinstance(outputs[after], list):
                raise InvalidArgumentError(
                    f"the model writes to input '{self._loaded.inputs[before].name}' what mixes "
                    "samples, so it has no one value with per_replica; use one device without it"
                )
        for before, after in structure.mutations:
            if _arrays.is_tensor(inputs[before]):
                inputs[before].copy_(outputs[after])
            else:
                inputs[before][...] = _arrays.to_numpy(outputs[after])
        return structure.unflatten(outputs)

    def reset(self) -> None:
        """Returns to the initial state: empty caches, and buffers as they were compiled."""
        self._native.reset()

    def _run(self, inputs: Sequence[Any]) -> list[Any]:
        types = [info.dtype for info in self._loaded.outputs]
        tensors = [value for value in inputs if _arrays.is_tensor(value)]
        if not tensors:
            arrays = self._native.run([_arrays.to_dlpack(value) for value in inputs], None, 0)
            return [
                _convert(_arrays.from_output, *each) for each in zip(arrays, types, strict=True)
            ]

        from . import _tensors

        capsules = [
            _tensors.to_dlpack(x, info.name) if _arrays.is_tensor(x) else _arrays.to_dlpack(x)
            for x, info in zip(inputs, self._loaded.inputs, strict=True)
        ]
        allocate, stream = _tensors.placement(tensors)
        outputs = self._native.run(capsules, allocate, stream)
        outputs = [
            _convert(_tensors.from_numpy, *each) for each in zip(outputs, types, strict=True)
        ]
        parts = [x for each in outputs for x in (each if isinstance(each, list) else [each])]
        _tensors.refuse_backward(parts, tensors)
        return outputs

    def _check_writable(self, inputs: Sequence[Any], index: int) -> None:
        value, names = inputs[index], [info.name for info in self._loaded.inputs]
        what = f"the model writes to input '{names[index]}'"
        if not (
            value.flags.writeable if isinstance(value, np.ndarray) else _arrays.is_tensor(value)
        ):
            raise InvalidArgumentError(f"{what}, so pass a tensor or a writable NumPy array")
        # The model was compiled to read the other input as if the write did not reach it.
        written = _arrays.byte_range(value)
        for other, read in enumerate(map(_arrays.byte_range, inputs)):
            if other != index and max(written.start, read.start) < min(written.stop, read.stop):
                raise InvalidArgumentError(
                    f"{what}, which shares its memory with '{names[other]}'; pass a copy"
                )
