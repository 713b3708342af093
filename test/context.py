"""A context of the C API, for tests that need several calls to share one."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_uint64, c_void_p

import numpy as np

from test.harness import BIN

# These mirror include/ingot/runtime.h.
TYPES = ["bool", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "V2", "f4", "f8"]


class Tensor(ctypes.Structure):
    _fields_ = (
        ("type", c_int32),
        ("rank", c_size_t),
        ("shape", POINTER(c_int64)),
        ("data", c_void_p),
        ("bytes", c_size_t),
    )


class LoadOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("flags", c_uint64),
        ("devices", c_char_p),
        ("cuda_library", c_char_p),
    )


LOAD_SIMULATE = 4


class RunError(Exception):
    pass


class Context:
    def __init__(self, path, simulated=False):
        self.runtime = ctypes.CDLL(str(BIN.parent / "lib/libingot_runtime.so"))
        self.runtime.ingot_error_message.restype = c_char_p
        self.runtime.ingot_result_at.restype = POINTER(Tensor)
        module, self.handle = c_void_p(), c_void_p()
        options = LoadOptions(ctypes.sizeof(LoadOptions), LOAD_SIMULATE * simulated)
        self.check("ingot_module_load_file", bytes(path), byref(options), byref(module))
        self.check("ingot_context_create", module, None, byref(self.handle))
        self.runtime.ingot_module_free(module)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.runtime.ingot_context_free(self.handle)

    def check(self, name, *arguments):
        function = getattr(self.runtime, name)
        function.restype = c_void_p
        if error := function(*arguments):
            message = self.runtime.ingot_error_message(c_void_p(error)).decode()
            self.runtime.ingot_error_free(c_void_p(error))
            raise RunError(message)

    def reset(self):
        self.runtime.ingot_context_reset(self.handle)

    def run(self, **feeds):
        """The outputs, in the model's order."""
        arrays = {name: np.asarray(array, order="C") for name, array in feeds.items()}
        for name, x in arrays.items():
            kind = [np.dtype(code) for code in TYPES].index(x.dtype)
            shape = (c_int64 * x.ndim)(*x.shape), c_size_t(x.ndim)
            data = c_void_p(x.ctypes.data), c_size_t(x.nbytes)
            self.check("ingot_bind_input", self.handle, name.encode(), kind, *shape, *data)
        self.check("ingot_run", self.handle)
        outputs = []
        while result := self.runtime.ingot_result_at(self.handle, c_size_t(len(outputs))):
            y = result.contents
            data = np.frombuffer(ctypes.string_at(y.data, y.bytes), TYPES[y.type])
            outputs.append(data.reshape(y.shape[: y.rank]))
        return outputs
