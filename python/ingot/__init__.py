"""Compiles a trained model ahead of time, and runs it with no framework.

model = ingot.compile(module, (x,))
model.save("model.ingot")
scores = ingot.load("model.ingot")(x)
"""

from . import _native
from ._compile import compile
from ._errors import (
    BackwardError,
    CaptureError,
    CompileError,
    CompileWarning,
    Error,
    FragmentWarning,
    InvalidArgumentError,
    InvalidModuleError,
    OutOfMemoryError,
    RunError,
    SystemFailureError,
    UnsupportedError,
)
from ._model import Context, Device, Model, load
from ._options import CompileOptions, LoadOptions
from ._structure import Outputs, TensorInfo

__version__ = _native.version()

__all__ = [
    "BackwardError",
    "CaptureError",
    "CompileError",
    "CompileOptions",
    "CompileWarning",
    "Context",
    "Device",
    "Error",
    "FragmentWarning",
    "InvalidArgumentError",
    "InvalidModuleError",
    "LoadOptions",
    "Model",
    "OutOfMemoryError",
    "Outputs",
    "RunError",
    "SystemFailureError",
    "TensorInfo",
    "UnsupportedError",
    "compile",
    "load",
]

# Tracebacks and reprs then show the names that programs use.
for _name in __all__:
    globals()[_name].__module__ = __name__
