"""Ingot's C API through ctypes. This mirrors the part of include/ingot/runtime.h that it uses."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .models import BUILD, Tensors

LIBRARY = BUILD / "lib" / "libingot_runtime.so"

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
#: In the order of `ingot_type`.
_TYPES = ["bool", *_INTEGERS, "float16", "bfloat16", "float32", "float64"]
_LOAD_SIMULATE = 4
_CONTEXT_PROFILE = 2


class _LoadOptions(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("flags", c_uint64))


class _ContextOptions(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("threads", c_size_t), ("flags", c_uint64))


class Step(ctypes.Structure):
    _fields_ = (
        *((name, c_int64) for name in ("device", "source_device", "kernel", "site")),
        *((name, c_int64) for name in ("start_ns", "end_ns")),
        *((name, ctypes.c_double) for name in ("multiply_adds", "bytes", "weight_bytes")),
    )


class _Site(ctypes.Structure):
    _fields_ = (("kernel", c_char_p), ("operands", c_char_p))


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("type", c_int32),
        ("rank", c_size_t),
        ("shape", POINTER(c_int64)),
        ("data", c_void_p),
        ("bytes", c_size_t),
    )


_BIND_INPUT = [c_void_p, c_char_p, c_int32, c_void_p, c_size_t, c_void_p, c_size_t]
_BIND_OUTPUT = [c_void_p, c_char_p, c_void_p, c_size_t]
#: The parameters of the functions that return an error.
_FALLIBLE: dict[str, list[Any]] = {
    "ingot_module_load_file": [c_char_p, c_void_p, POINTER(c_void_p)],
    "ingot_context_create": [c_void_p, c_void_p, POINTER(c_void_p)],
    "ingot_bind_input": _BIND_INPUT,
    "ingot_bind_device_input": _BIND_INPUT,
    "ingot_bind_output": _BIND_OUTPUT,
    "ingot_bind_device_output": _BIND_OUTPUT,
    "ingot_run": [c_void_p],
}
#: The parameters and the result of the others.
_INFALLIBLE: dict[str, tuple[list[Any], Any]] = {
    "ingot_error_message": ([c_void_p], c_char_p),
    "ingot_error_free": ([c_void_p], None),
    "ingot_module_free": ([c_void_p], None),
    "ingot_context_free": ([c_void_p], None),
    "ingot_context_reset": ([c_void_p], None),
    "ingot_module_site": ([c_void_p, c_size_t], POINTER(_Site)),
    "ingot_profile_step": ([c_void_p, c_size_t, c_size_t], POINTER(Step)),
    "ingot_result": ([c_void_p, c_char_p], POINTER(_Tensor)),
}


def _open_runtime() -> ctypes.CDLL:
    """The runtime library, with its errors raised as exceptions."""
    runtime = ctypes.CDLL(str(LIBRARY))

    def check(error: int | None, *_: object) -> None:
        if error:
            message = runtime.ingot_error_message(error).decode()
            runtime.ingot_error_free(error)
            raise RuntimeError(message)

    for name, parameters in _FALLIBLE.items():
        function = getattr(runtime, name)
        function.argtypes, function.restype, function.errcheck = parameters, c_void_p, check
    for name, signature in _INFALLIBLE.items():
        function = getattr(runtime, name)
        function.argtypes, function.restype = signature
    return runtime


class Context:
    """A loaded module with one context."""

    def __init__(
        self, path: Path, threads: int, simulate: bool = False, profile: bool = False
    ) -> None:
        self._runtime = _open_runtime()
        self._handle = c_void_p()
        #: The runtime holds pointers into these.
        self._inputs: Tensors = {}
        self._outputs: Tensors = {}
        module = c_void_p()
        options = _ContextOptions(
            ctypes.sizeof(_ContextOptions), threads, _CONTEXT_PROFILE * profile
        )
        #: With `profile`: the kernel of each site, and its operands.
        self.sites: list[tuple[str, str]] = []
        loading = _LoadOptions(ctypes.sizeof(_LoadOptions), _LOAD_SIMULATE * simulate)
        self._runtime.ingot_module_load_file(bytes(path), byref(loading), byref(module))
        try:
            self._runtime.ingot_context_create(module, byref(options), byref(self._handle))
            while profile and (site := self._runtime.ingot_module_site(module, len(self.sites))):
                self.sites.append((site.contents.kernel.decode(), site.contents.operands.decode()))
        finally:
            self._runtime.ingot_module_free(module)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._runtime.ingot_context_free(self._handle)

    def bind(self, inputs: Tensors, outputs: Tensors) -> None:
        """The arrays must be dense and row-major."""
        self._inputs |= inputs
        self._outputs |= outputs
        for name, array in inputs.items():
            self._runtime.ingot_bind_input(*self._input(name, array, array.ctypes.data))
        for name, array in outputs.items():
            memory = array.ctypes.data, array.nbytes
            self._runtime.ingot_bind_output(self._handle, name.encode(), *memory)

    def bind_device(self, inputs: Tensors, outputs: Tensors, addresses: dict[str, int]) -> None:
        """Binds the device memory at `addresses`. The arrays give only its types and shapes."""
        for name, array in inputs.items():
            self._runtime.ingot_bind_device_input(*self._input(name, array, addresses[name]))
        for name, array in outputs.items():
            memory = addresses[name], array.nbytes
            self._runtime.ingot_bind_device_output(self._handle, name.encode(), *memory)

    def _input(self, name: str, array: NDArray[Any], address: int) -> tuple[object, ...]:
        element, shape = _TYPES.index(array.dtype.name), (c_int64 * array.ndim)(*array.shape)
        return self._handle, name.encode(), element, shape, array.ndim, address, array.nbytes

    def run(self) -> None:
        self._runtime.ingot_run(self._handle)

    def steps(self) -> list[Step]:
        """Those of the last run of a profiling context, valid until the next."""
        steps: list[Step] = []
        while step := self._runtime.ingot_profile_step(self._handle, 0, len(steps)):
            steps.append(step.contents)
        return steps

    def has_result(self, name: str) -> bool:
        return bool(self._runtime.ingot_result(self._handle, name.encode()))

    def result(self, name: str) -> NDArray[Any]:
        """An output of the last run, copied."""
        tensor = self._runtime.ingot_result(self._handle, name.encode()).contents
        data = ctypes.string_at(tensor.data, tensor.bytes)
        return np.frombuffer(data, _TYPES[tensor.type]).reshape(tensor.shape[: tensor.rank])

    def reset(self) -> None:
        self._runtime.ingot_context_reset(self._handle)
