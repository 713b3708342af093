"""What the packer leaves for the runner: a folder for each case, and an index of them."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from ..models import ROOT, Tensors, relative_error

CASES = ROOT / "cases"
SECTIONS = ["kernels", "features", "networks", "gemms", "models"]

#: How a module is called: with arrays on the host, with arrays on the device, or by `ingot-run`.
Route = Literal["host", "device", "command"]

#: A prime, so that neither a row nor a column of a tile falls into one bucket.
_BUCKETS = 8191


def digest(array: NDArray[Any]) -> NDArray[np.float64]:
    """A small array as it is, and a large one as sums of its elements with random signs.

    Every element counts, and the L2 distance between two digests estimates that between the arrays.
    """
    values = array.astype(np.float64)
    if values.size <= 2 * _BUCKETS:
        return values
    values = np.pad(values.ravel(), (0, -values.size % _BUCKETS)).reshape(-1, _BUCKETS)
    # Unlike a Generator's, this stream is the same in every release of NumPy.
    is_negated = np.random.RandomState(0).randint(2, size=values.shape, dtype=bool)
    return np.asarray(np.where(is_negated, -values, values).sum(axis=0))


class MismatchError(Exception):
    """A run did not give the stored result."""


@dataclass(frozen=True)
class Step:
    """One call: the type and shape of each output, or the message with which it must fail."""

    outputs: dict[str, tuple[str, list[int]]]
    fault: str = ""


@dataclass(frozen=True)
class Case:
    name: str
    section: str
    #: The calls of one context, in order.
    steps: list[Step]
    #: The relative L2 error that a float output may have. Others must be exact.
    tolerance: float
    route: Route
    #: The PyTorch program that it is timed beside, if it is timed.
    peer: str
    #: The least that its speed should be, as a share of the peer's.
    target: float
    #: A GEMM's arithmetic operations.
    operations: int

    @classmethod
    def read(cls, name: str) -> Self:
        fields = json.loads((CASES / name / "case.json").read_text())
        return cls(**fields | {"steps": [Step(**step) for step in fields["steps"]]})

    def write(self, folder: Path, inputs: list[Tensors], outputs: list[Tensors]) -> None:
        (folder / "case.json").write_text(json.dumps(asdict(self)))
        for index, (given, results) in enumerate(zip(inputs, outputs, strict=True)):
            digests = {name: digest(array) for name, array in results.items()}
            np.savez(folder / f"inputs{index}.npz", allow_pickle=False, **given)
            np.savez(folder / f"expected{index}.npz", allow_pickle=False, **digests)

    @property
    def module(self) -> Path:
        return CASES / self.name / "model.ingot"

    def input_file(self, step: int) -> Path:
        return CASES / self.name / f"inputs{step}.npz"

    def inputs(self, step: int) -> Tensors:
        return read_arrays(self.input_file(step))

    def compare(self, step: int, outputs: Tensors) -> float:
        """The largest error of any output, if all are within the tolerance."""
        stored = read_arrays(CASES / self.name / f"expected{step}.npz")
        largest = 0.0
        for name, (dtype, shape) in self.steps[step].outputs.items():
            array, expected = outputs[name], stored[name]
            if (array.dtype.name, list(array.shape)) != (dtype, shape):
                raise MismatchError(
                    f"'{name}' is {array.dtype}{list(array.shape)}, but must be {dtype}{shape}"
                )
            actual, allowed = digest(array), self.tolerance if array.dtype.kind == "f" else 0
            error = relative_error(actual, expected)
            if error > allowed:
                raise MismatchError(
                    f"'{name}' has an error of {error:.1e}, and {allowed:.0e} is allowed; "
                    + _locate(array, actual, expected)
                )
            largest = max(largest, error)
        return largest


def read_arrays(path: Path) -> Tensors:
    with np.load(path) as arrays:
        return dict(arrays)


def _locate(array: NDArray[Any], actual: NDArray[Any], expected: NDArray[Any]) -> str:
    """Says where the error lies, since the machine may be gone before anyone can look."""
    if len(spoilt := np.argwhere(~np.isfinite(array))):
        return f"{len(spoilt)} of {array.size} values are not finite, from {spoilt[0].tolist()}"
    distance = np.abs(actual - expected)
    worst = tuple(map(int, np.unravel_index(distance.argmax(), distance.shape)))
    far = np.count_nonzero(distance > 0.1 * math.sqrt(np.square(expected).mean()))
    what = "values" if actual.shape == array.shape else "sums of values"
    return (
        f"{far} of {actual.size} {what} are far off, and {list(worst)} is {actual[worst]:.6g} "
        f"for {expected[worst]:.6g}"
    )
