"""Exports each architecture as one graph, compiles it, and compares every result with PyTorch's."""

import argparse
import contextlib
import multiprocessing
import os
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import torch
from torch.utils import _pytree as pytree

from ..models import CACHE, ROOT, TOLERANCE, relative_error
from .catalog import CATALOG

BIN = Path(os.environ.get("INGOT_BUILD", ROOT / "build")) / "bin"
#: The share that must compile and match. None may be wrong.
REQUIRED_SHARE = 0.95


def arrays_in(tree: object) -> list[np.ndarray]:
    """Every tensor and number, which are what has an entry in Ingot's files."""
    leaves = pytree.tree_leaves(tree)
    return [np.asarray(x) for x in leaves if isinstance(x, torch.Tensor | int | float)]


def export(name: str, folder: Path, decompose: bool) -> None:
    torch.manual_seed(0)
    example = CATALOG[name]()
    expected = arrays_in(example.model(*example.args, **example.kwargs))
    program = torch.export.export(example.model, example.args, example.kwargs)
    torch.export.save(program.run_decompositions() if decompose else program, folder / "model.pt2")
    names = program.graph_signature.user_inputs
    inputs = zip(names, arrays_in((example.args, example.kwargs)), strict=True)
    np.savez(folder / "inputs.npz", allow_pickle=False, **{str(n): x for n, x in inputs})
    # Written last, so that it shows an export to be complete.
    np.savez(folder / "expected.npz", *expected)


def judge(folder: Path) -> tuple[str, str]:
    with tempfile.TemporaryDirectory() as scratch:
        module, results = Path(scratch, "model.ingot"), Path(scratch, "results.npz")
        commands: list[list[str | Path]] = [
            ["compile", folder / "model.pt2", "-o", module],
            ["run", module, "--inputs", folder / "inputs.npz", "--output", results],
        ]
        for command in commands:
            done = subprocess.run([BIN / "ingot", *command], capture_output=True, text=True)
            if done.returncode != 0:
                outcome = "refused" if done.returncode == 1 else "crashed"
                return outcome, "\n    ".join(done.stderr.splitlines()[:4])
        actual, expected = (list(np.load(f).values()) for f in (results, folder / "expected.npz"))
    forms = [[(x.dtype, x.shape) for x in arrays] for arrays in (actual, expected)]
    if forms[0] != forms[1]:
        return "wrong", f"the results are {forms[0]}, not {forms[1]}"
    # A NaN or a constant on PyTorch's side would prove nothing, and fails too.
    error = float(np.max(list(map(relative_error, actual, expected))))
    return "matches" if error <= TOLERANCE else "wrong", f"{error:.1e}"


def examine(task: tuple[str, bool]) -> tuple[str, str]:
    name, decompose = task
    folder = CACHE / "sweep" / torch.__version__ / ("decomposed" if decompose else "plain") / name
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "expected.npz").exists():
        try:
            with contextlib.redirect_stdout(None), contextlib.redirect_stderr(None):
                export(name, folder, decompose)
        except Exception as error:  # Whatever the model's own package or torch.export raises.
            return "unexported", f"{type(error).__name__}: {str(error).strip()[:200]}"
    return judge(folder)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="globs, such as 'timm/*'")
    parser.add_argument("--decomposed", action="store_true", help="export in Core ATen")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    names = [name for name in CATALOG if any(fnmatchcase(name, p) for p in options.patterns)]
    if not names:
        parser.error("no architecture matches")

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    counts: Counter[str] = Counter()
    with multiprocessing.get_context("fork").Pool(options.jobs) as pool:
        results = pool.imap(examine, [(name, options.decomposed) for name in names])
        for name, (outcome, detail) in zip(names, results, strict=True):
            counts[outcome] += 1
            print(f"{name:50} {outcome:10} {detail}", flush=True)
    share = counts["matches"] / len(names)
    tally = ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common())
    print(f"{len(names)} architectures: {tally}; {share:.1%} match")
    return 0 if share >= REQUIRED_SHARE and not counts["wrong"] + counts["crashed"] else 1


if __name__ == "__main__":
    sys.exit(main())
