"""The handwritten digits that the demo's model learns from and is tested on.

They are read from scikit-learn, which bundles part of "Optical Recognition of Handwritten Digits"
by E. Alpaydin and C. Kaynak (UCI Machine Learning Repository, 1998; CC BY 4.0).
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits

MODEL = Path(__file__).with_name("digits.onnx")
HELD_OUT = 360


class Digits(NamedTuple):
    #: Count x 1 x 8 x 8, from 0 for paper to 1 for ink.
    images: NDArray[np.float32]
    labels: NDArray[np.int64]


def load() -> tuple[Digits, Digits]:
    """The digits to train on, and those held out."""
    data = load_digits()
    images = (data.images[:, None] / 16).astype(np.float32)
    return (
        Digits(images[:-HELD_OUT], data.target[:-HELD_OUT]),
        Digits(images[-HELD_OUT:], data.target[-HELD_OUT:]),
    )
