"""Arrays on the first GPU, as an application that already works there would own them."""

import ctypes
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..runtime import LIBRARY


class Device:
    """Uses the primary context, as the runtime and PyTorch do. The process's end frees it all."""

    def __init__(self, simulate: bool) -> None:
        simulator = LIBRARY.with_name("libingot-cuda-simulator.so")
        self._driver = ctypes.CDLL(str(simulator) if simulate else "libcuda.so.1")
        self._handle, context = c_int(), c_void_p()
        self._call("cuInit", 0)
        self._call("cuDeviceGet", byref(self._handle), 0)
        self._call("cuDevicePrimaryCtxRetain", byref(context), self._handle)
        self._call("cuCtxSetCurrent", context)

    def _call(self, name: str, *arguments: object) -> None:
        if result := getattr(self._driver, name)(*arguments):
            text = ctypes.c_char_p()
            self._driver.cuGetErrorName(result, byref(text))
            raise RuntimeError(f"{name} failed: {text.value.decode() if text.value else result}")

    def describe(self) -> str:
        name, version = ctypes.create_string_buffer(256), c_int()
        self._call("cuDeviceGetName", name, len(name), self._handle)
        self._call("cuDriverGetVersion", byref(version))
        major, minor = divmod(version.value // 10, 100)
        return f"{name.value.decode()}, with a driver for CUDA {major}.{minor}"

    def allocate(self, size: int) -> int:
        address = c_uint64()
        self._call("cuMemAlloc_v2", byref(address), c_size_t(max(size, 1)))
        return address.value

    def write(self, address: int, array: NDArray[Any]) -> None:
        if array.size:
            source = c_void_p(array.ctypes.data), c_size_t(array.nbytes)
            self._call("cuMemcpyHtoD_v2", c_uint64(address), *source)

    def read(self, address: int, like: NDArray[Any]) -> NDArray[Any]:
        array = np.empty_like(like)
        source = c_uint64(address), c_size_t(array.nbytes)
        self._call("cuMemcpyDtoH_v2", c_void_p(array.ctypes.data), *source)
        return array
