"""Exports the models, checks every engine's outputs, and times the engines in turn.

Prints Markdown. The measurements are `peers` (speed against other engines), `int8` (the same on QDQ
files), `dynamic` (MiniLM with dynamic shapes against its static build), `formats` (ONNX against
.pt2), `frontends` (ResNet-18 from all four) and `scaling` (compile time against the graph's size).
For a quick reading: --measure peers --models resnet18 --peers onnxruntime --threads 1 --rounds 10
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from . import frontends, quantized, report
from .chain import Chain
from .compiler import Compilation, compile_model
from .engines import PEERS
from .models import MODELS, TOLERANCE, run_reference
from .worker import EngineError, Worker

#: The cores that other work may take before it distorts even the ratios: an engine whose threads
#: wait for each other loses far more than its share.
QUIET_LOAD = 0.2


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--measure", nargs="+", choices=MEASUREMENTS, default=list(MEASUREMENTS), help="what to do")
    add(
        "--models",
        nargs="+",
        choices=MODELS,
        default=list(MODELS),
        help="models to time with peers",
    )
    classifiers = list(quantized.CLASSIFIERS)
    add("--int8-models", nargs="+", choices=classifiers, default=classifiers, help="QDQ files")
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="engines to compare with")
    add("--threads", nargs="+", type=positive, default=[1, 2], help="thread counts")
    add("--rounds", type=positive, default=30, help="turns that each engine takes")
    add("--calls", type=positive, default=3, help="timed calls in a turn")
    add("--nodes", nargs="+", type=positive, default=[2000, 20000], help="sizes for scaling")
    add("--compiles", type=positive, default=3, help="times that scaling compiles each size")
    return parser.parse_args()


def interleave(workers: Sequence[Worker], rounds: int, calls: int) -> list[report.Timing]:
    """Many short turns spread a noisy machine's slow spells evenly over the engines."""
    seconds: dict[Worker, list[list[float]]] = {worker: [] for worker in workers}
    shuffler = random.Random(0)
    for _ in range(rounds):
        # In a fixed order, an engine would always inherit the same one's clocks and caches.
        for worker in shuffler.sample(workers, len(workers)):
            seconds[worker].append(worker.take_turn(calls))
    return [report.Timing(np.array(seconds[worker]), worker.error) for worker in workers]


def foreign_cpu_seconds() -> float:
    """A clock that runs while other programs, or other virtual machines, use this machine."""
    ticks = Path("/proc/stat").read_text().split()[1:9]
    user, nice, system, _idle, _waiting, _irq, _soft_irq, stolen = map(int, ticks)
    ours = os.times()
    own = ours.user + ours.system + ours.children_user + ours.children_system
    return (user + nice + system + stolen) / os.sysconf("SC_CLK_TCK") - own


@contextmanager
def watching_load() -> Iterator[None]:
    start, foreign_start = time.monotonic(), foreign_cpu_seconds()
    yield
    load = (foreign_cpu_seconds() - foreign_start) / (time.monotonic() - start)
    if load > QUIET_LOAD:
        print(f"warning: other work took {load:.1f} cores during those rows", file=sys.stderr)


def time_engines(
    name: str, files: Sequence[tuple[str, Path]], threads: int, options: argparse.Namespace
) -> list[report.Timing]:
    """`files` pairs each engine with the form of the model that it loads."""
    inputs = MODELS[name].inputs()
    expected = run_reference(MODELS[name].path(), inputs)
    with ExitStack() as stack:
        workers = [
            stack.enter_context(Worker(engine, file, threads, inputs, expected))
            for engine, file in files
        ]
        return interleave(workers, options.rounds, options.calls)


def measure_peers(options: argparse.Namespace, folder: Path) -> None:
    compilations = {
        name: compile_model(MODELS[name].path(), folder / f"{name}.ingot")
        for name in options.models
    }
    print(report.conditions(options.rounds, options.calls), end="\n\n")
    print(report.compilation_heading())
    for name, compilation in compilations.items():
        print(report.compilation_row(name, compilation, MODELS[name].weight_bytes()))
    print(f"\n{report.timing_heading()}", flush=True)
    for name, compilation in compilations.items():
        files = {"ingot": compilation.module} | dict.fromkeys(options.peers, MODELS[name].path())
        for threads in options.threads:
            with watching_load():
                timings = time_engines(name, list(files.items()), threads, options)
                by_engine = dict(zip(files, timings, strict=True))
                print(report.timing_rows(name, threads, by_engine), flush=True)


def measure_int8(options: argparse.Namespace, folder: Path) -> None:
    print(report.int8_conditions(quantized.weight_bits()), end="\n\n")
    print(report.int8_heading(), flush=True)
    speeds: dict[int, list[float]] = {threads: [] for threads in options.threads}
    for name in options.int8_models:
        model = quantized.CLASSIFIERS[name]
        qdq, inputs = quantized.qdq_path(model), model.inputs()
        expected = run_reference(model.path(), inputs)
        tolerance = quantized.tolerance(model, expected)
        narrow = compile_model(qdq, folder / f"{name}-int8.ingot")
        wide = compile_model(model.path(), folder / f"{name}.ingot")
        engines = [
            ("ingot", narrow.module, tolerance),
            ("onnxruntime", qdq, tolerance),
            ("ingot", wide.module, TOLERANCE),
        ]
        for threads in options.threads:
            with watching_load(), ExitStack() as stack:
                workers = [
                    stack.enter_context(Worker(engine, file, threads, inputs, expected, limit))
                    for engine, file, limit in engines
                ]
                ours, peer, f32 = interleave(workers, options.rounds, options.calls)
            share = narrow.module_bytes / wide.module_bytes
            print(report.int8_row(name, threads, ours, peer, f32, share), flush=True)
            speeds[threads].append(float(np.median(report.ratios(peer.seconds, ours.seconds))))
    print()
    for threads, ratios in speeds.items():
        mean = statistics.geometric_mean(ratios)
        print(f"Geometric mean against ONNX Runtime on {threads} thread(s): **{mean:.2f}x**")


def measure_dynamic(options: argparse.Namespace, folder: Path) -> None:
    """Both the batch and the length are dynamic, as they are in the published file."""
    model = MODELS["minilm"]
    fixed = []
    for name, array in model.inputs().items():
        fixed += ["--shape", f"{name}={'x'.join(map(str, array.shape))}"]
    files = [
        ("ingot", compile_model(model.path(), folder / "static.ingot", *fixed).module),
        ("ingot", compile_model(model.path(), folder / "dynamic.ingot").module),
    ]
    label = f"{model.name}, {model.inputs()['input_ids'].size} tokens"
    print(report.pair_heading("Static", "Dynamic"), flush=True)
    for threads in options.threads:
        with watching_load():
            static, dynamic = time_engines(model.name, files, threads, options)
            print(report.pair_row(label, threads, static, dynamic), flush=True)


def measure_formats(options: argparse.Namespace, folder: Path) -> None:
    print(report.pair_heading("ONNX", ".pt2"), flush=True)
    for name in ["resnet18", "resnet50"]:
        sources = [MODELS[name].path(suffix) for suffix in (".onnx", ".pt2")]
        files = [("ingot", compile_model(s, folder / f"{s.name}.ingot").module) for s in sources]
        for threads in options.threads:
            with watching_load():
                timings = time_engines(name, files, threads, options)
                print(report.pair_row(name, threads, *timings), flush=True)


def measure_frontends(options: argparse.Namespace, folder: Path) -> None:
    sources = frontends.resnet18()
    calls = {name: frontends.reference_call(source, folder) for name, source in sources.items()}
    modules = {
        name: compile_model(s, folder / f"{name}.ingot").module for name, s in sources.items()
    }
    print(report.pair_heading("ONNX", "Frontend"), flush=True)
    for threads in options.threads:
        with watching_load(), ExitStack() as stack:
            workers = [
                stack.enter_context(Worker("ingot", modules[name], threads, *calls[name]))
                for name in sources
            ]
            onnx, *others = interleave(workers, options.rounds, options.calls)
        for name, timing in zip(list(sources)[1:], others, strict=True):
            print(report.pair_row(f"resnet18, {name}", threads, onnx, timing), flush=True)


def measure_scaling(options: argparse.Namespace, folder: Path) -> None:
    chains = {}
    for nodes in sorted(options.nodes):
        chain = Chain(nodes, folder)
        chains[chain.nodes] = chain
    compilations: dict[int, list[Compilation]] = {nodes: [] for nodes in chains}
    with watching_load():
        for _ in range(options.compiles):
            for nodes, chain in chains.items():
                compilations[nodes].append(compile_model(chain.path, folder / f"{nodes}.ingot"))
        print(report.scaling_table(compilations), flush=True)
    for nodes, chain in chains.items():
        chain.check(compilations[nodes][-1].module)


MEASUREMENTS = {
    "peers": measure_peers,
    "int8": measure_int8,
    "dynamic": measure_dynamic,
    "formats": measure_formats,
    "frontends": measure_frontends,
    "scaling": measure_scaling,
}


def benchmark(options: argparse.Namespace, folder: Path) -> None:
    peers = options.peers if "peers" in options.measure else []
    print(report.machine(sorted({*peers, "onnxruntime"} if "int8" in options.measure else peers)))
    for name in options.measure:
        print()
        MEASUREMENTS[name](options, folder)


if __name__ == "__main__":
    try:
        with tempfile.TemporaryDirectory(prefix="ingot-bench-") as scratch:
            benchmark(parse_options(), Path(scratch))
    except (EngineError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
