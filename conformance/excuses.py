"""The cases whose expected values no correct implementation can be held to.

Such a case is still run, and held to what can be known about its result. It never counts as passed.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .cases import Tensors


@dataclass(frozen=True)
class Excuse:
    reason: str
    #: The absolute error allowed, as a share of the largest expected value. None where only shapes
    #: and types can be compared.
    noise: float | None
    #: Given the inputs and the expected outputs, the outputs that the specification demands.
    corrected: Callable[[Tensors, Tensors], Tensors] = lambda _, expected: expected


def _saturated_product(inputs: Tensors, expected: Tensors) -> Tensors:
    """QLinearMatMul's expected output, with the elements that overflow saturated."""
    wide = {name: array.astype(np.float64) for name, array in inputs.items()}
    a, b = ((wide[x] - wide[f"{x}_zero_point"]) * wide[f"{x}_scale"] for x in "ab")
    exact = np.rint(a @ b / wide["y_scale"] + wide["y_zero_point"]).astype(np.int64)
    saturated = exact.clip(-128, 127).astype(np.int8)
    return {"y": np.where(saturated == exact, expected["y"], saturated)}


RANDOM = Excuse("The expected values are one draw from NumPy's random generator.", noise=None)
NOISE = Excuse(
    "Where the exact result is 0, rounding noise of 1.9e-7 is expected. "
    "Held to a further 1e-8 of the largest value.",
    noise=1e-8,
)
WRAPPED = Excuse(
    "The expected values wrap around in int8, where the specification saturates. "
    "Held exactly to the saturated values.",
    noise=0,
    corrected=_saturated_product,
)

_NAMES = {
    RANDOM: [
        *(f"bernoulli{a}{b}" for a in ("", "_double", "_seed") for b in ("", "_expanded")),
        *(f"training_dropout{a}{b}" for a in ("", "_default") for b in ("", "_mask")),
    ],
    NOISE: ["dft_inverse", "dft_inverse_opset19"],
    WRAPPED: [f"qlinearmatmul_{rank}D_int8_float{bits}" for rank in (2, 3) for bits in (16, 32)],
}
EXCUSES = {name: excuse for excuse, names in _NAMES.items() for name in names}
