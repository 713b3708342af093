"""Makes a failing graph smaller, and leaves its files."""

import shlex
from dataclasses import replace

import numpy as np
import onnx

from . import execute
from .check import check
from .graph import RUNS, Value, to_onnx


def _cut(graph, value):
    """`value` becomes an input. Its data lie within its bounds, so all later bounds still hold."""
    leaf = Value(value.name, value.runs, "input")

    def swap(values):
        return [leaf if x is value else x for x in values]

    nodes = [replace(n, inputs=swap(n.inputs)) for n in graph.nodes if value not in n.outputs]
    return replace(graph, nodes=nodes).giving(graph.outputs)


def _smaller(graph):
    """Graphs with fewer nodes or outputs, the smallest first."""
    kept = {after for after, _ in graph.states}
    values = [y for node in graph.nodes for y in node.outputs if y not in kept]
    candidates = [graph.giving([y]) for y in values]
    captured = {x for node in graph.nodes for x in node.reads()[len(node.inputs) :]}
    for node in graph.nodes:
        value, *others = node.outputs
        # Shapes and axes have to stay what they were computed from.
        is_data = value.dtype != np.int64 or value.rank > 1
        if is_data and not others and value not in {*captured, *graph.results}:
            candidates.append(_cut(graph, value))

    def size(own):
        return len(own.nodes), len(own.outputs)

    return sorted((own for own in candidates if size(own) < size(graph)), key=size)


def shrink(finding, folder):
    if len(finding.graphs) > 1:
        return finding
    for candidate in _smaller(finding.graphs[0]):
        for found in check([candidate], folder, [finding.path])[0]:
            if found.path == finding.path:
                return shrink(found, folder)
    return finding


def leave_files(finding, folder):
    """The model, as a file and as text, each run's inputs and right outputs, and the commands."""
    folder.mkdir(parents=True, exist_ok=True)
    graphs, model = finding.graphs, to_onnx(finding.graphs)
    onnx.save(model, folder / "model.onnx")
    for constant in model.graph.initializer:
        if np.prod(constant.dims) > 16:
            constant.ClearField("raw_data")
    (folder / "model.txt").write_text(onnx.printer.to_text(model))
    settings = execute.Settings.of(graphs[0].seed)
    options = settings.options(finding.path, graphs, folder.resolve())
    commands = [shlex.join(["ingot", "compile", "model.onnx", "-o", "model.ingot", *options])]
    for run in RUNS:
        np.savez(folder / f"inputs{run}.npz", **execute.feeds(graphs, run))
        expected = {y.name: y.runs[run].array for graph in graphs for y in graph.outputs}
        np.savez(folder / f"expected{run}.npz", **expected)
        commands.append(
            f"ingot run model.ingot --inputs inputs{run}.npz --threads {settings.threads}"
            + " --simulate" * (finding.path == execute.CUDA)
        )
    (folder / "finding.txt").write_text("\n".join([finding.message, "", *commands, ""]))
