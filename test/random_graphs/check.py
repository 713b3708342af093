"""Compares the paths with each other, and `-O0` with the bounds and with an outside judge."""

from dataclasses import dataclass

import numpy as np

from . import execute
from .bounds import F64, FLOATS, same
from .execute import PATHS, REFERENCE, ExecutionError
from .graph import RUNS

JUDGES = {"ONNX Runtime": execute.run_onnx_runtime, "reference": execute.run_reference_evaluator}
#: Why a graph had no outside judge.
NOT_RUN, DISPUTED = "none could run it", "those that ran were out of bounds"


@dataclass(frozen=True)
class Finding:
    #: One graph, unless the fault shows only when several are compiled together.
    graphs: list
    path: str
    message: str


def difference(actual, expected, dtype, bound):
    """How `actual` fails to match, if it does. NaNs and infinities must be in the same places."""
    if (actual.dtype, actual.shape) != (dtype, expected.shape):
        return f"is {actual.dtype}{[*actual.shape]}, not {dtype}{[*expected.shape]}"
    if dtype in FLOATS:
        with np.errstate(invalid="ignore"):
            actual, expected = actual.astype(F64), expected.astype(F64)
            matches = same(actual, expected) | (abs(actual - expected) <= bound)
    else:
        # A bool that holds another byte than 0 or 1 is wrong too.
        matches = actual.view(f"u{dtype.itemsize}") == expected.view(f"u{dtype.itemsize}")
    if matches.all():
        return None
    places = np.argwhere(~matches).tolist()
    examples = (
        f"{at} is {actual[*at]}, not {expected[*at]} ± {bound[*at]:.2g}" for at in places[:3]
    )
    return f"differs in {len(places)} of {expected.size} elements: {'; '.join(examples)}"


def compare(graph, actual, expected=None, equal=()):
    """Against the bounds, or against other results. Two right ones lie up to two bounds apart."""
    for run in RUNS:
        for y in graph.outputs:
            tensor = y.runs[run]
            if expected:
                against = expected[run][y.name], y.dtype, 2 * tensor.bound * (y not in equal)
            else:
                against = tensor.value, y.dtype, tensor.bound
            if how := difference(actual[run][y.name], *against):
                return f"'{y.name}' in run {run} {how}"
    return None


def run_all(graphs, path, folder, findings):
    """The results of each graph that runs. A model that fails is halved until the cause shows."""
    try:
        return dict.fromkeys((g.seed for g in graphs), execute.run_ingot(graphs, path, folder))
    except ExecutionError as error:
        known, results = len(findings), {}
        if len(graphs) > 1:
            for half in graphs[: len(graphs) // 2], graphs[len(graphs) // 2 :]:
                results |= run_all(half, path, folder, findings)
        if len(findings) == known:
            findings.append(Finding(graphs, path, str(error).strip()))
        return results


def judge(graph, results):
    """The name of the first judge that agrees with `-O0`, or why there is none, or a finding."""
    dissent = []
    for name, run in JUDGES.items():
        try:
            verdict = run(graph)
        except Exception:
            continue
        if not compare(graph, results, verdict):
            return name
        dissent.append(verdict)
    if len(dissent) == len(JUDGES) and graph.is_specified and not compare(graph, *dissent):
        return Finding(
            [graph], REFERENCE, f"both judges say: {compare(graph, results, dissent[0])}"
        )
    return DISPUTED if dissent else NOT_RUN


def judge_all(graphs, results):
    execute.warm_up()
    try:
        verdicts = execute.isolated(lambda: [judge(g, results[g.seed]) for g in graphs])
    except ExecutionError:
        if len(graphs) == 1:
            return [NOT_RUN]
        verdicts = [judge_all([graph], results)[0] for graph in graphs]
    return verdicts


def check(graphs, folder, paths=PATHS):
    """The findings, and for each graph on which `-O0` is within bounds, who judged it."""
    findings, judges = [], {}
    reference = run_all(graphs, REFERENCE, folder, findings)
    for graph in graphs:
        if graph.seed in reference and (how := compare(graph, reference[graph.seed])):
            findings.append(Finding([graph], REFERENCE, how))
            del reference[graph.seed]
    right = [graph for graph in graphs if graph.seed in reference]

    for path in paths if right else []:
        if path == REFERENCE:
            for graph, verdict in zip(right, judge_all(right, reference), strict=True):
                if isinstance(verdict, Finding):
                    findings.append(Finding([graph], path, verdict.message))
                else:
                    judges[graph.seed] = verdict
            continue
        results = run_all(right, path, folder, findings)
        for graph in right:
            own, equal = results.get(graph.seed), graph.reproducible()
            how = own and (compare(graph, own, reference[graph.seed], equal) or compare(graph, own))
            if how:
                findings.append(Finding([graph], path, how))
    return findings, judges
