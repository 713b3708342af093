"""Arrays of NumPy, and of any framework that has DLPack."""

import importlib
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native

_DLPACK_CPU = 1


def is_tensor(value: object) -> bool:
    """Whether it is PyTorch's. If nobody has imported torch, it cannot be."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        importlib.import_module("ml_dtypes")  # It teaches NumPy the name.
    return np.dtype(name)


def to_numpy(value: Any) -> NDArray[Any]:
    if is_tensor(value):
        from . import _tensors

        return _tensors.to_numpy(value)
    return np.asarray(value)


def to_dlpack(value: Any) -> object:
    """What the extension reads. It is a copy only if `value` is not dense, or is byte-swapped."""
    if not isinstance(value, np.ndarray | np.generic):
        try:
            if value.__dlpack_device__()[0] != _DLPACK_CPU:
                return value
            value = np.from_dlpack(value)
        except (AttributeError, BufferError, RuntimeError):
            # NumPy refuses bfloat16, which the extension takes. That one explains any other cause.
            return value
    array = np.asarray(value, order="C")
    if not array.dtype.isnative:
        return array.astype(array.dtype.newbyteorder("="))
    if array.dtype.type.__name__ == "bfloat16":
        return _native.as_bfloat16(array.view(np.uint16))
    return array


def from_output(array: NDArray[Any], type_name: str) -> NDArray[Any]:
    """A bfloat16 comes as its bits, and a 64-bit integer under another of C's names for it."""
    return array.view(dtype(type_name))


def byte_range(value: Any) -> range:
    """The addresses from an array's first byte to its last. Empty if they are not known."""
    if isinstance(value, np.ndarray):
        return range(*np.lib.array_utils.byte_bounds(value)) if value.size else range(0)
    if not is_tensor(value) or value.numel() == 0:
        return range(0)
    last = sum((size - 1) * step for size, step in zip(value.shape, value.stride(), strict=True))
    return range(value.data_ptr(), value.data_ptr() + (last + 1) * value.element_size())
