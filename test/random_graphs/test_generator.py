"""A slice of the random graphs, and proof that their checks can fail."""

import os
import re
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest

from test.harness import ROOT

from . import check, execute, shrink
from .bounds import F32, FLOATS, Tensor, UnfitError
from .builder import Builder
from .execute import BATCH, CUDA, PATHS, REFERENCE, TUNED, ExecutionError, Settings
from .generate import generate
from .graph import RULES, Graph, to_onnx, walk

BATCHES = 12


@pytest.mark.parametrize("first", range(0, BATCHES * BATCH, 3 * BATCH))
def test_a_slice_passes(first, tmp_path):
    """Another run with the same log has nothing left to do."""
    log, seeds = tmp_path / "log", f"{first}..{first + 3 * BATCH - 1}"
    command = [sys.executable, "-m", __package__, seeds, "--log", log]
    for _ in range(2 if first == 0 else 1):
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        assert f"{3 * BATCH} of {3 * BATCH} graphs passed" in done.stdout
        assert len(log.read_text().splitlines()) == 3 * BATCH
    assert int(re.search(r"(\d+)  ONNX Runtime", done.stdout)[1]) > 1.5 * BATCH


def test_the_slice_has_every_cpu_and_both_ways_to_a_gpu():
    settings = [Settings.of(batch * BATCH) for batch in range(BATCHES)]
    assert {own.cpu for own in settings} == {"x86-64", "x86-64-v3", "native"}
    assert {own.toolkit for own in settings} >= {"none", "libdevice"}


def test_the_graphs_reach_every_op_of_the_dialect(tmp_path):
    """The NPU's two ops have random graphs of their own."""
    reference = (ROOT / "docs/reference/graph.md").read_text()
    unseen = set(re.findall(r"^## `graph\.(\w+)`", reference, re.MULTILINE))
    graphs = [generate(seed) for seed in range(600)]
    onnx.save(to_onnx(graphs), tmp_path / "model.onnx")
    settings = Settings("x86-64-v3", 1, "sm_80", "none")
    for path, stage in (TUNED, "imported"), (TUNED, "fused"), (CUDA, "fused"):
        options = [*settings.options(path, graphs, tmp_path), "--emit", stage]
        execute.compile_model(tmp_path / "model.onnx", tmp_path / "text", options)
        unseen -= set(re.findall(r"graph\.(\w+)", (tmp_path / "text").read_text()))
    assert unseen == {"offload", "rescale"}


def test_a_seed_gives_one_model():
    first, second = (to_onnx([generate(seed) for seed in range(BATCH)]) for _ in range(2))
    assert first.SerializeToString() == second.SerializeToString()


def perturbed(array):
    """Each changes one element: by the least step, or by a bit more than the loosest bound."""
    place = np.unravel_index(
        np.argmax(np.nan_to_num(abs(array.astype(float)), posinf=0)), array.shape
    )
    old = array[place]
    if array.dtype not in FLOATS:
        changes = [old ^ array.dtype.type(1)]
    elif np.isfinite(old):
        scaled = array.dtype.type(old * (1.005 if array.dtype.itemsize > 2 else 1.3))
        # Scaling leaves a zero as it is, and a small subnormal too.
        changes = [scaled + (scaled == old), np.nan, np.inf]
    else:
        changes = [0, -old if old == old else np.inf]
    for new in changes:
        changed = array.copy()
        changed[place] = new
        yield changed


@pytest.mark.filterwarnings("ignore:overflow")
def test_one_changed_element_of_any_output_is_noticed():
    for graph in map(generate, range(300)):
        right = [{y.name: y.runs[run].array for y in graph.outputs} for run in (0, 1)]
        assert check.compare(graph, right) is None
        for name, array in right[1].items():
            for changed in perturbed(array) if array.size else [array.reshape(1, 0, 0, 0, 0, 0, 0)]:
                assert name in check.compare(graph, [right[0], right[1] | {name: changed}])


def test_a_step_within_rounding_is_never_drawn():
    x = Tensor.within(F32, np.array([1.0]), 1e-7)
    assert RULES["Less"](x, x.like(2)).array.tolist() == [True]
    for operator, operands in ("Less", [x, x.like(1)]), ("Equal", [x, x.like(1)]), ("Floor", [x]):
        with pytest.raises(UnfitError):
            RULES[operator](*operands)


def chain():
    g = Builder(0)
    g.is_folded = g.has_specials = False
    y = g.fresh(F32, (3, (5, 9)))
    for operator in "Abs", "Sqrt", "Tanh", "Neg", "Exp":
        y = g.op(operator, y)
    return Graph(0, g.nodes, [y], [], frozenset(), names_extents=True)


@pytest.mark.parametrize("faulty", PATHS)
def test_a_planted_fault_is_found_and_shrunk(faulty, tmp_path, monkeypatch):
    """On one path, Tanh is off by a ten-thousandth."""
    run_ingot = execute.run_ingot

    def run(graphs, path, folder):
        results = run_ingot(graphs, path, folder)
        if path == faulty and any(node.operator == "Tanh" for node in walk(graphs[0].nodes)):
            results[1] = {name: y * np.float32(1.0001) for name, y in results[1].items()}
        return results

    monkeypatch.setattr(execute, "run_ingot", run)
    (finding,), _ = check.check([chain()], tmp_path)
    assert finding.path == faulty
    shrink.leave_files(shrink.shrink(finding, tmp_path), tmp_path / "left")
    assert [node.op_type for node in onnx.load(tmp_path / "left/model.onnx").graph.node] == ["Tanh"]
    assert "in run 1 differs" in (tmp_path / "left/finding.txt").read_text()


def test_the_judges_overrule_a_mistake_that_the_bounds_share(tmp_path):
    graph = chain()
    results = execute.run_ingot([graph], REFERENCE, tmp_path)
    assert check.judge(graph, results) == "ONNX Runtime"
    negated = [{name: -y for name, y in own.items()} for own in results]
    assert "both judges say" in check.judge(graph, negated).message


def test_a_refusal_is_traced_to_its_graph(tmp_path):
    good, bad = generate(1), chain()
    bad = replace(bad, nodes=[replace(bad.nodes[0], operator="Bernoulli"), *bad.nodes[1:]])
    (finding,), judges = check.check([good, bad], tmp_path, [REFERENCE])
    assert finding.graphs == [bad]
    assert "Bernoulli" in finding.message
    assert list(judges) == [good.seed]


def test_a_crash_is_only_the_childs():
    with pytest.raises(ExecutionError, match="crashed with status -9"):
        execute.isolated(lambda: os.kill(os.getpid(), signal.SIGKILL))
