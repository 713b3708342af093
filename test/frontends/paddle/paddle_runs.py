"""Checks a compiled model against the runs that paddle_export.py stored beside its files."""

import numpy as np

from test.harness import Module

TOLERANCE = 1e-4


def stored_runs(folder):
    """The inputs by name and the outputs in order, for each run."""
    runs = {}
    with np.load(folder / "runs.npz") as arrays:
        for key, array in arrays.items():
            run, role, name = key.split("/", 2)
            runs.setdefault(run, {"in": {}, "out": {}})[role][name] = array
    return [(run["in"], list(run["out"].values())) for run in runs.values()]


def distance(actual, expected):
    """The relative L2 error. Types, shapes, integers and what is not finite must be exact."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return np.inf
    is_exact = ~np.isfinite(expected) | (expected.dtype.kind != "f")
    if not np.array_equal(actual[is_exact], expected[is_exact], equal_nan=True):
        return np.inf
    ours, theirs = (x[~is_exact].astype(np.float64) for x in (actual, expected))
    return np.linalg.norm(ours - theirs) / max(np.linalg.norm(theirs), 1e-30)


def check_runs(module, runs, tolerance=TOLERANCE):
    """Gives the largest error."""
    errors = []
    for inputs, expected in runs:
        pairs = list(zip(module.run(inputs).values(), expected, strict=True))
        errors += [distance(*pair) for pair in pairs]
        wrong = {i: pair for i, pair in enumerate(pairs) if not distance(*pair) <= tolerance}
        assert not wrong, f"outputs {list(wrong)} differ: {wrong}"
    return max(errors)


def check(folder, scratch, *options):
    return check_runs(Module(folder, scratch, *options), stored_runs(folder))
