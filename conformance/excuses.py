"""The cases whose expected values no correct implementation can be held to.

Such a case is still run, and held to what can be known about its result. It never counts as passed.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Excuse:
    reason: str
    #: The absolute error allowed, as a share of the largest expected value. None where only shapes
    #: and types can be compared.
    noise: float | None


RANDOM = Excuse("The expected values are one draw from NumPy's random generator.", noise=None)

EXCUSES: dict[str, Excuse] = dict.fromkeys(
    [
        "bernoulli",
        "bernoulli_double",
        "bernoulli_double_expanded",
        "bernoulli_expanded",
        "bernoulli_seed",
        "bernoulli_seed_expanded",
        "training_dropout",
        "training_dropout_default",
        "training_dropout_default_mask",
        "training_dropout_mask",
    ],
    RANDOM,
)
