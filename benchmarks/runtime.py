"""Ingot's C API through ctypes. This mirrors the part of include/ingot/runtime.h that it uses."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .models import ROOT, Tensors

LIBRARY = ROOT / "build" / "lib" / "libingot_runtime.so"

_TYPES = {"int64": 4, "float32": 11}


class _ContextOptions(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("threads", c_size_t))


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("type", c_int32),
        ("rank", c_size_t),
        ("shape", POINTER(c_int64)),
        ("data", c_void_p),
        ("bytes", c_size_t),
    )


#: The parameters of the functions that return an error.
_FALLIBLE: dict[str, list[Any]] = {
    "ingot_module_load_file": [c_char_p, c_void_p, POINTER(c_void_p)],
    "ingot_context_create": [c_void_p, c_void_p, POINTER(c_void_p)],
    "ingot_bind_input": [c_void_p, c_char_p, c_int32, c_void_p, c_size_t, c_void_p, c_size_t],
    "ingot_bind_output": [c_void_p, c_char_p, c_void_p, c_size_t],
    "ingot_run": [c_void_p],
}
#: The parameters and the result of the others.
_INFALLIBLE: dict[str, tuple[list[Any], Any]] = {
    "ingot_error_message": ([c_void_p], c_char_p),
    "ingot_error_free": ([c_void_p], None),
    "ingot_module_free": ([c_void_p], None),
    "ingot_context_free": ([c_void_p], None),
    "ingot_context_reset": ([c_void_p], None),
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

    def __init__(self, path: Path, threads: int) -> None:
        self._runtime = _open_runtime()
        self._handle = c_void_p()
        #: The runtime holds pointers into these.
        self._inputs: Tensors = {}
        self._outputs: Tensors = {}
        module = c_void_p()
        options = _ContextOptions(ctypes.sizeof(_ContextOptions), threads)
        self._runtime.ingot_module_load_file(bytes(path), None, byref(module))
        try:
            self._runtime.ingot_context_create(module, byref(options), byref(self._handle))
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
            element, shape = _TYPES[array.dtype.name], (c_int64 * array.ndim)(*array.shape)
            memory = array.ctypes.data, array.nbytes
            self._runtime.ingot_bind_input(
                self._handle, name.encode(), element, shape, array.ndim, *memory
            )
        for name, array in outputs.items():
            memory = array.ctypes.data, array.nbytes
            self._runtime.ingot_bind_output(self._handle, name.encode(), *memory)

    def run(self) -> None:
        self._runtime.ingot_run(self._handle)

    def result(self, name: str) -> NDArray[Any]:
        """An output of the last run, copied."""
        tensor = self._runtime.ingot_result(self._handle, name.encode()).contents
        [dtype] = (dtype for dtype, code in _TYPES.items() if code == tensor.type)
        data = ctypes.string_at(tensor.data, tensor.bytes)
        return np.frombuffer(data, dtype).reshape(tensor.shape[: tensor.rank])

    def reset(self) -> None:
        self._runtime.ingot_context_reset(self._handle)
