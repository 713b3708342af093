"""Exports the models, checks every engine's outputs, and times the engines in turn.

Prints Markdown. The measurements are:
  peers      speed against other engines       startup    loading and memory, against ONNX Runtime
  roofline   where each model loses time       decoding   a language model in w4
  threads    time against their number         batches    time against the batch
  int8       speed on QDQ files                dynamic    MiniLM's dynamic against static shapes
  formats    ONNX against .pt2                 frontends  ResNet-18 from all four
  scaling    compile time against the graph's size
  launch     an executable, from the start of its process to its first result

For a quick reading: --measure peers --models resnet18 --peers onnxruntime --threads 1 --rounds 10
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from . import frontends, quantized, report, roofline
from .chain import Chain
from .compiler import Compilation, compile_model
from .decoding import measure_decoding
from .engines import PEERS
from .launch import measure_launch
from .models import MODELS, TOLERANCE, run_reference
from .peers import measure_peers, measure_startup
from .suite import SUITE, texts
from .timing import interleave, watching_load
from .worker import EngineError, Worker


class HelpFormatter(argparse.ArgumentDefaultsHelpFormatter, argparse.RawDescriptionHelpFormatter):
    pass


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        formatter_class=HelpFormatter,
    )
    add = parser.add_argument
    add("--measure", nargs="+", choices=MEASUREMENTS, default=list(MEASUREMENTS), help="what to do")
    add(
        "--models",
        nargs="+",
        choices=SUITE,
        default=list(SUITE),
        help="to time, where there is a choice",
    )
    classifiers = list(quantized.CLASSIFIERS)
    add("--int8-models", nargs="+", choices=classifiers, default=classifiers, help="QDQ files")
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="engines to compare with")
    add("--threads", nargs="+", type=positive, default=[1, 2], help="thread counts")
    add("--rounds", type=positive, default=30, help="turns that each engine takes")
    add("--calls", type=positive, default=3, help="timed calls in a turn")
    add("--chart", type=Path, help="an SVG file for the speeds against the peers")
    add("--kernels", type=positive, default=12, help="rows of each roofline table")
    add("--nodes", nargs="+", type=positive, default=[2000, 20000], help="sizes for scaling")
    add("--compiles", type=positive, default=3, help="repeats of scaling and startup")
    return parser.parse_args()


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


def measure_roofline(options: argparse.Namespace, folder: Path) -> None:
    gauge = roofline.Gauge(folder)
    for name in options.models:
        module = compile_model(SUITE[name].path(), folder / f"{name}.ingot").module
        with watching_load():
            kernels, limits = roofline.profile(module, SUITE[name].inputs(), options.rounds, gauge)
        print(f"{roofline.table(name, kernels, limits, options.kernels)}\n", flush=True)


def measure_threads(options: argparse.Namespace, folder: Path) -> None:
    print(report.heading(["Model", "Threads"], ["Ingot ms", "Speed over the first"]))
    for name in options.models:
        model = SUITE[name]
        module = compile_model(model.path(), folder / f"{name}.ingot").module
        call = model.inputs(), run_reference(model.path(), model.inputs())
        with watching_load(), ExitStack() as stack:
            workers = [
                stack.enter_context(Worker("ingot", module, n, *call)) for n in options.threads
            ]
            timings = interleave(workers, options.rounds, options.calls)
        for threads, timing in zip(options.threads, timings, strict=True):
            speed = report.ratio(timings[0].seconds, timing.seconds)
            print(
                report.row([name, threads, f"{np.median(timing.seconds) * 1e3:.2f}", speed]),
                flush=True,
            )


def measure_batches(options: argparse.Namespace, folder: Path) -> None:
    """One module serves every batch."""
    source = MODELS["minilm"].path()
    module = compile_model(source, folder / "batches.ingot").module
    batches = {batch: texts(batch) for batch in (1, 2, 5, 10)}
    print(report.heading(["Batch", "Threads"], ["MiniLM ms a sample", "Over that of batch 1"]))
    for threads in options.threads:
        with watching_load(), ExitStack() as stack:
            workers = [
                stack.enter_context(Worker("ingot", module, threads, x, run_reference(source, x)))
                for x in batches.values()
            ]
            timings = interleave(workers, options.rounds, options.calls)
        for batch, timing in zip(batches, timings, strict=True):
            each = timing.seconds / batch
            figures = f"{np.median(each) * 1e3:.1f}", report.ratio(each, timings[0].seconds)
            print(report.row([batch, threads, *figures]), flush=True)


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
            share = narrow.module_bytes / model.weight_bytes()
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
    "startup": measure_startup,
    "launch": measure_launch,
    "roofline": measure_roofline,
    "decoding": measure_decoding,
    "threads": measure_threads,
    "batches": measure_batches,
    "int8": measure_int8,
    "dynamic": measure_dynamic,
    "formats": measure_formats,
    "frontends": measure_frontends,
    "scaling": measure_scaling,
}


def benchmark(options: argparse.Namespace, folder: Path) -> None:
    peers = options.peers if "peers" in options.measure else []
    peers = {*peers, "onnxruntime"} if "int8" in options.measure else peers
    print(report.machine(sorted(PEERS[peer] for peer in peers)))
    for name in options.measure:
        print()
        MEASUREMENTS[name](options, folder)


if __name__ == "__main__":
    try:
        with tempfile.TemporaryDirectory(prefix="ingot-bench-") as scratch:
            benchmark(parse_options(), Path(scratch))
    except (EngineError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
