"""Loads a model into each engine, under the same terms.

An engine is bound once to the caller's input and output arrays, and returns a function that makes
one whole call from the one to the other. That is each engine's fastest way to be called: none
converts a result while it is timed. PyTorch and IREE cannot be bound, so their functions return the
results instead. Each engine is imported only in its own worker process.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .models import CACHE, Model, Tensors, cached
from .runtime import Context

#: Gives a list if it has not written to the caller's arrays.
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


def load_torch(path: Path, threads: int, inputs: Tensors, _: Tensors) -> Call:
    """The first call compiles the model, or finds it in Inductor's cache."""
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(CACHE.parent / "inductor")
    os.environ["TORCHINDUCTOR_FREEZING"] = "1"
    import torch
    from torch.utils._pytree import tree_leaves

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    module = torch.export.load(path).module(check_guards=False)
    model = torch.compile(module, dynamic=False, fullgraph=True)
    tensors = list(map(torch.from_numpy, inputs.values()))
    return lambda: tree_leaves(model(*tensors))


_IREE_FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-data-tiling",
    "--iree-llvmcpu-stack-allocation-limit=131072",
    "--iree-llvmcpu-fail-on-large-vector=false",
]
#: Either makes convolutions five times as fast. The first that compiles is taken.
_IREE_CONVOLUTIONS = [
    "--iree-preprocessing-pass-pipeline="
    "builtin.module(util.func(iree-preprocessing-convert-conv-to-channels-last))",
    "--iree-global-opt-use-im2col-for-convs=true",
    "--iree-global-opt-use-im2col-for-convs=false",
]


def _compile_iree(source: Path, path: Path) -> None:
    """At its default level of optimisation, since the higher ones gave slower code."""
    tools = Path(sys.executable).parent
    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder) / "model.mlir"
        subprocess.run([tools / "iree-import-onnx", source, "-o", text], check=True)
        for flag in _IREE_CONVOLUTIONS:
            command: list[str | Path] = [
                tools / "iree-compile",
                text,
                *_IREE_FLAGS,
                flag,
                "-o",
                path,
            ]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode == 0:
                return
    raise RuntimeError(f"IREE cannot compile {source.name}: {done.stderr[:500]}")


def load_iree(path: Path, threads: int, inputs: Tensors, outputs: Tensors) -> Call:
    import iree.runtime

    iree.runtime.flags.parse_flags(f"--task_topology_group_count={threads}")
    driver = "local-sync" if threads == 1 else "local-task"
    module = iree.runtime.load_vm_flatbuffer_file(str(path), driver=driver)
    device = iree.runtime.get_device(driver)
    arrays = [iree.runtime.asdevicearray(device, array) for array in inputs.values()]
    function = module["main_graph"]
    return lambda: [function(*arrays)] if len(outputs) == 1 else list(function(*arrays))


def prepare(peer: str, model: Model) -> Path:
    """The form of `model` that `peer` loads."""
    if peer == "iree":
        return cached(f"{model.name}.vmfb", partial(_compile_iree, model.path()))
    return model.path(".pt2" if peer == "torch" else ".onnx")


LOADERS: dict[str, Loader] = {
    "ingot": load_ingot,
    "onnxruntime": load_onnxruntime,
    "openvino": load_openvino,
    "torch": load_torch,
    "iree": load_iree,
}
#: With the package of each.
PEERS = {name: name for name in LOADERS if name != "ingot"} | {"iree": "iree-base-runtime"}
