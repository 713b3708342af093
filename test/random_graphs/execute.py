"""Runs graphs: on Ingot's three paths, and on the two outside judges."""

import functools
import multiprocessing
import random
import subprocess
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import helper
from onnx.reference import ReferenceEvaluator

from test.harness import BIN, TOOLKIT

from .bounds import BF16
from .graph import RUNS, to_onnx

sys.path.insert(0, str(BIN.resolve().parent / "python"))
import ingot

#: Graphs are compiled this many to a model, which shares the cost of starting and linking.
BATCH = 20
PATHS = REFERENCE, TUNED, CUDA = "-O0", "tuned", "cuda"
TIMEOUT_SECONDS = 600


class ExecutionError(Exception):
    """A refusal or a crash."""


@dataclass(frozen=True)
class Settings:
    cpu: str
    threads: int
    architecture: str
    #: "none", "libdevice" or "whole". The simulator runs PTX, so ptxas can only refuse.
    toolkit: str

    @staticmethod
    def of(seed):
        draw = random.Random(seed // BATCH)
        return Settings(
            cpu=draw.choice(["x86-64", "x86-64-v3", "native"]),
            threads=draw.choice([1, 2, 3]),
            architecture=draw.choice(["sm_80", "sm_86", "sm_90"]),
            toolkit=draw.choices(["none", "libdevice", "whole"], [3, 16, 1])[0],
        )

    def options(self, path, graphs, folder):
        options = ["--cpu", self.cpu]
        for graph in graphs:
            for after, before in graph.states:
                options += ["--state", f"{after.name}={before.name}"]
        if path != CUDA:
            return options + ["-O0"] * (path == REFERENCE)
        options += ["--target", "cuda", "--cuda-arch", self.architecture, "--cuda-toolkit"]
        if self.toolkit == "none":
            # What needs libdevice then falls back, between transfers.
            return [*options, "none"]
        if self.toolkit == "whole":
            return [*options, str(TOOLKIT), "--strict"]
        part = folder / "toolkit"
        if not part.exists():
            part.mkdir()
            (part / "nvvm").symlink_to(TOOLKIT / "nvvm")
        return [*options, str(part), "--strict"]


def isolated(function):
    """Calls `function` in a child process, so that a crash in native code is only its own."""
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)

    def serve():
        try:
            writer.send(function())
        except Exception as error:
            writer.send(ExecutionError(f"{type(error).__name__}: {error}"))

    child = context.Process(target=serve)
    child.start()
    writer.close()
    try:
        result = reader.recv() if reader.poll(TIMEOUT_SECONDS) else ExecutionError("it hangs")
    except EOFError:
        child.join()
        result = ExecutionError(f"it crashed with status {child.exitcode}")
    child.kill()
    child.join()
    if isinstance(result, ExecutionError):
        raise result
    return result


def feeds(graphs, run, *kinds):
    return {x.name: x.runs[run].array for graph in graphs for x in graph.leaves("input", *kinds)}


def compile_model(model, output, options):
    command = [BIN / "ingot", "compile", model, "-o", output, *options]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise ExecutionError("the compiler hangs") from None
    if done.returncode != 0:
        raise ExecutionError(f"the compiler ended with {done.returncode}: {done.stderr[-2000:]}")


def run_ingot(graphs, path, folder: Path):
    """For each run, the outputs by name."""
    settings, model, module = Settings.of(graphs[0].seed), folder / "model.onnx", folder / "m.ingot"
    model.write_bytes(to_onnx(graphs).SerializeToString())
    compile_model(model, module, settings.options(path, graphs, folder))

    def both_runs(context, names):
        context.reset()
        results = [context(**feeds(graphs, run)) for run in RUNS]
        return [dict(zip(names, [r] if len(names) == 1 else r, strict=True)) for r in results]

    def call():
        loaded = ingot.load(module, threads=settings.threads, simulate=path == CUDA)
        names, context = [output.name for output in loaded.outputs], loaded.context()
        results = both_runs(context, names)
        # Neither what earlier runs left in memory nor the number of threads may change a bit.
        others = [context] * (path != REFERENCE)
        if path == TUNED:
            others.append(ingot.load(module, threads=settings.threads % 3 + 1).context())
        for other in others:
            for first, again in zip(results, both_runs(other, names), strict=True):
                if changed := [y for y in names if first[y].tobytes() != again[y].tobytes()]:
                    raise ExecutionError(f"'{changed[0]}' changes when it is computed again")
        return results

    return isolated(call)


def _session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


@functools.cache
def warm_up():
    """Each child would otherwise fill the tables of operators for itself."""
    value = helper.make_tensor_value_info("x", 1, [])
    model = to_onnx([])
    model.graph.input.append(value)
    model.graph.output.append(value)
    _session(model)
    ReferenceEvaluator(helper.make_node("Relu", ["x"], ["y"]))


def run_onnx_runtime(graph):
    model = to_onnx([graph])
    if any(x.dtype == BF16 for x in graph.leaves("input", "state") + graph.results):
        raise ExecutionError("it exchanges no bf16 with NumPy")
    return _run(_session(model), graph)


def run_reference_evaluator(graph):
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        return _run(ReferenceEvaluator(to_onnx([graph])), graph)


def _run(session, graph):
    names = [y.name for y in graph.outputs]
    results = [session.run(names, feeds([graph], run, "state")) for run in RUNS]
    return [dict(zip(names, map(np.asarray, arrays), strict=True)) for arrays in results]
