"""Loads a model into each engine, under the same terms.

An engine is bound once to the caller's input and output arrays, and returns a function that makes
one whole call from the one to the other. That is each engine's fastest way to be called: none
allocates or converts a result while it is timed. Each is imported only in its own worker process.
"""

from collections.abc import Callable
from pathlib import Path

from .models import Tensors
from .runtime import Context

Call = Callable[[], object]
Loader = Callable[[Path, int, Tensors, Tensors], Call]


def load_ingot(path: Path, threads: int, inputs: Tensors, outputs: Tensors) -> Call:
    """The context lives as long as the worker process does."""
    context = Context(path, threads)
    context.bind(inputs, outputs)
    return context.run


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
