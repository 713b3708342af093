"""Loads a model into each engine, under the same terms.

An engine is bound once to the caller's input and output arrays, and returns a function that makes
one whole call from the one to the other. That is each engine's fastest way to be called: none
allocates or converts a result while it is timed. Each is imported only in its own worker process.
"""

import ctypes
from collections.abc import Callable
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from .models import ROOT, Tensors

Call = Callable[[], object]
Loader = Callable[[Path, int, Tensors, Tensors], Call]

INGOT_RUNTIME = ROOT / "build" / "lib" / "libingot_runtime.so"

# What follows mirrors include/ingot/runtime.h.
_TYPES = {"int64": 4, "float32": 11}
_PARAMETERS: dict[str, list[Any]] = {
    "ingot_module_load_file": [c_char_p, c_void_p, POINTER(c_void_p)],
    "ingot_context_create": [c_void_p, c_void_p, POINTER(c_void_p)],
    "ingot_bind_input": [c_void_p, c_char_p, c_int32, c_void_p, c_size_t, c_void_p, c_size_t],
    "ingot_bind_output": [c_void_p, c_char_p, c_void_p, c_size_t],
    "ingot_run": [c_void_p],
}


class _ContextOptions(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("threads", c_size_t))


def _open_runtime() -> ctypes.CDLL:
    """The runtime library, with its errors raised as exceptions."""
    runtime = ctypes.CDLL(str(INGOT_RUNTIME))
    runtime.ingot_error_message.argtypes = [c_void_p]
    runtime.ingot_error_message.restype = c_char_p

    def check(error: int | None, *_: object) -> None:
        if error:
            raise RuntimeError(runtime.ingot_error_message(error).decode())

    for name, parameters in _PARAMETERS.items():
        function = getattr(runtime, name)
        function.argtypes, function.restype, function.errcheck = parameters, c_void_p, check
    return runtime


def load_ingot(path: Path, threads: int, inputs: Tensors, outputs: Tensors) -> Call:
    """The module and its context live as long as the worker process does."""
    runtime = _open_runtime()
    module, context = c_void_p(), c_void_p()
    options = _ContextOptions(ctypes.sizeof(_ContextOptions), threads)
    runtime.ingot_module_load_file(bytes(path), None, byref(module))
    runtime.ingot_context_create(module, byref(options), byref(context))
    for name, array in inputs.items():
        element, shape = _TYPES[array.dtype.name], (c_int64 * array.ndim)(*array.shape)
        runtime.ingot_bind_input(
            context, name.encode(), element, shape, array.ndim, array.ctypes.data, array.nbytes
        )
    for name, array in outputs.items():
        runtime.ingot_bind_output(context, name.encode(), array.ctypes.data, array.nbytes)
    return lambda: runtime.ingot_run(context)


def load_onnxruntime(path: Path, threads: int, inputs: Tensors, outputs: Tensors) -> Call:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = onnxruntime.ExecutionMode.ORT_SEQUENTIAL
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for name, array in outputs.items():
        binding.bind_output(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
    return lambda: session.run_with_iobinding(binding)


def load_openvino(path: Path, threads: int, inputs: Tensors, outputs: Tensors) -> Call:
    import openvino

    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        # Left alone, OpenVINO computes in bf16 or f16 wherever the CPU has them.
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
    }
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    for name, array in (inputs | outputs).items():
        request.set_tensor(name, openvino.Tensor(array, shared_memory=True))
    return lambda: request.infer(share_outputs=True)


LOADERS: dict[str, Loader] = {
    "ingot": load_ingot,
    "onnxruntime": load_onnxruntime,
    "openvino": load_openvino,
}
PEERS = [name for name in LOADERS if name != "ingot"]
