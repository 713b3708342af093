"""Takes one case through `ingot compile` and `ingot-run`, and judges what comes out."""

import enum
import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from .cases import Case, Tensors
from .excuses import EXCUSES
from .modules import compile_once

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(os.environ.get("INGOT_BUILD", ROOT / "build")).resolve() / "bin"

#: The tolerances of ONNX's own test runner. Integers and bools must be equal.
RELATIVE, RELATIVE_BF16, ABSOLUTE = 1e-3, 2**-6, 1e-7
TIMEOUT_SECONDS = 300


class Outcome(enum.Enum):
    PASSED = "passed"
    FROZEN = "frozen"
    EXCUSED = "excused"
    REFUSED = "refused"
    WRONG = "wrong"
    CRASHED = "crashed"

    @property
    def passes(self) -> bool:
        return self in (Outcome.PASSED, Outcome.FROZEN)

    @property
    def is_fault(self) -> bool:
        return self in (Outcome.WRONG, Outcome.CRASHED)


@dataclass(frozen=True)
class Result:
    case: Case
    outcome: Outcome
    detail: str = ""


class CaseError(Exception):
    """Ends a case early."""

    def __init__(self, outcome: Outcome, detail: str) -> None:
        super().__init__(detail)
        self.outcome, self.detail = outcome, detail


def _call(folder: Path, program: str, *arguments: str) -> str:
    """Gives its warnings."""
    try:
        done = subprocess.run(
            [BIN / program, *arguments],
            cwd=folder,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise CaseError(Outcome.CRASHED, f"{program} ran past {TIMEOUT_SECONDS} s") from None
    message = done.stderr.strip()
    if done.returncode == 1 and message:
        raise CaseError(Outcome.REFUSED, message)
    if done.returncode != 0:
        raise CaseError(Outcome.CRASHED, f"{program} ended with {done.returncode}\n{message}")
    return message


def _save(folder: Path, option: str, tensors: Tensors) -> list[str]:
    """Writes each tensor to a file, and gives the arguments that name it with `option`."""
    arguments = []
    for index, (name, array) in enumerate(tensors.items()):
        file = f"{option}{index}.npy"
        np.save(folder / file, array)
        arguments += [f"--{option}", f"{name}={file}"]
    return arguments


def _compile(case: Case, inputs: Tensors, folder: Path, options: list[str]) -> Tensors:
    """Gives the inputs that were frozen: those that the compiler asks for and the case allows."""
    frozen: Tensors = {}
    while True:
        arguments = ["model.onnx", "-o", "output", *options, *_save(folder, "freeze", frozen)]
        try:
            sources = [folder / "model.onnx", *sorted(folder.glob("freeze*.npy"))]
            afresh = partial(_call, folder, "ingot", "compile", *arguments)
            compile_once(BIN, sources, arguments, folder / "output", afresh)
            return frozen
        except CaseError as error:
            advised = set(re.findall(r"--freeze '?(\w+)", error.detail))
            allowed = (advised & case.freezable) - frozen.keys()
            if error.outcome != Outcome.REFUSED or not allowed:
                raise
            frozen |= {name: inputs[name] for name in sorted(allowed)}


def _run(inputs: Tensors, folder: Path, options: Sequence[str]) -> Tensors:
    arguments = [*_save(folder, "input", inputs), "--output", "out.npz", "--threads", "1"]
    _call(folder, "ingot-run", "run", "output", *arguments, *options)
    with np.load(folder / "out.npz") as arrays:
        # NumPy's files have no name for bf16, and call it two raw bytes.
        return {
            name: array.view(ml_dtypes.bfloat16) if array.dtype == "V2" else array
            for name, array in arrays.items()
        }


def _run_export(inputs: Tensors, folder: Path) -> Tensors:
    """The output of `--emit onnx` must be valid, even where ONNX Runtime has no kernel for it."""
    path = folder / "output"
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        onnx.checker.check_model(path, full_check=True)
        session = onnxruntime.InferenceSession(path, options)
        if any("bfloat16" in port.type for port in session.get_inputs() + session.get_outputs()):
            raise CaseError(Outcome.REFUSED, "ONNX Runtime exchanges no bf16 with NumPy")
        names = [output.name for output in session.get_outputs()]
        return dict(zip(names, session.run(None, inputs), strict=True))
    except CaseError:
        raise
    except Exception as error:
        outcome = Outcome.REFUSED if "NOT_IMPLEMENTED" in str(error) else Outcome.WRONG
        raise CaseError(outcome, str(error)) from None


def difference(actual: NDArray[Any], expected: NDArray[Any], noise: float | None = 0) -> str | None:
    """How `actual` fails to match, if it does. `noise` is as in an Excuse."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"is {actual.dtype}{[*actual.shape]}, not {expected.dtype}{[*expected.shape]}"
    if noise is None:
        return None
    if expected.dtype.kind in "biu":
        matches = actual == expected
    else:
        relative = RELATIVE_BF16 if expected.dtype == ml_dtypes.bfloat16 else RELATIVE
        wide = expected.astype(np.float64)
        absolute = ABSOLUTE + noise * np.abs(wide[np.isfinite(wide)]).max(initial=0)
        matches = np.isclose(actual.astype(np.float64), wide, relative, absolute, equal_nan=True)
    if matches.all():
        return None
    places = np.argwhere(~matches).tolist()
    examples = (f"{at} is {actual[*at]!s}, not {expected[*at]!s}" for at in places[:3])
    return f"differs in {len(places)} of {expected.size} elements: {'; '.join(examples)}"


def _compare(actual: Tensors, expected: Tensors, noise: float | None) -> None:
    if list(actual) != list(expected):
        raise CaseError(Outcome.WRONG, f"the outputs are {list(actual)}, not {list(expected)}")
    for name in expected:
        if how := difference(actual[name], expected[name], noise):
            raise CaseError(Outcome.WRONG, f"'{name}' {how}")


def run_case(case: Case, options: list[str], run_options: Sequence[str] = ()) -> Result:
    """`options` go to `ingot compile`, and `run_options` to `ingot-run`.

    With `--emit onnx`, ONNX Runtime runs the result instead.
    """
    excuse = EXCUSES.get(case.name)
    frozen: Tensors = {}
    with tempfile.TemporaryDirectory(prefix="ingot-conformance-") as scratch:
        folder = Path(scratch)
        # Under this name, messages hold no path of the machine.
        (folder / "model.onnx").symlink_to(case.model)
        try:
            for inputs, expected in case.data_sets():
                frozen = _compile(case, inputs, folder, options)
                given = {name: inputs[name] for name in inputs if name not in frozen}
                is_export = "onnx" in options
                actual = (
                    _run_export(given, folder) if is_export else _run(given, folder, run_options)
                )
                if excuse:
                    _compare(actual, excuse.corrected(inputs, expected), excuse.noise)
                else:
                    _compare(actual, expected, noise=0)
        except CaseError as error:
            return Result(case, error.outcome, error.detail)
    if excuse:
        return Result(case, Outcome.EXCUSED, excuse.reason)
    return Result(case, Outcome.FROZEN if frozen else Outcome.PASSED, ", ".join(frozen))
