"""Freezes the observers of quantization-aware training, which `eval()` leaves on.

The classes go by their names, since torch.ao and torchao each have their own, and neither needs to
be imported.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from ._errors import CaptureError

#: The buffers that say whether a quantizer follows the data that it sees.
_OBSERVING = ("observer_enabled", "static_enabled")
_QUANTIZING = "fake_quant_enabled"
_SYMMETRIC = (torch.per_tensor_symmetric, torch.per_channel_symmetric)
_PER_CHANNEL = (torch.per_channel_affine, torch.per_channel_symmetric)
_WITHOUT_SHAPE_RULES = (
    "fake_quantize_per_tensor_affine_cachemask",
    "fake_quantize_per_channel_affine_cachemask",
    "_fake_quantize_per_tensor_affine_cachemask_tensor_qparams",
    "_fake_quantize_learnable_per_tensor_affine",
    "_fake_quantize_learnable_per_channel_affine",
)


@contextlib.contextmanager
def frozen(root: torch.nn.Module) -> Iterator[None]:
    """Has each quantizer keep the scale that it has now, and then leaves it as it was."""
    changes = [
        (module, dict(vars(module)), attributes)
        for name, module in root.named_modules()
        if (attributes := _when_frozen(module, name or type(module).__name__))
    ]
    try:
        for module, _, attributes in changes:
            vars(module).update(attributes)
        yield
    finally:
        for module, before, _ in changes:
            vars(module).clear()
            vars(module).update(before)


@contextlib.contextmanager
def shape_rules() -> Iterator[None]:
    """PyTorch has none for fake quantization, and so cannot capture it with a dynamic size."""

    def plain(x: torch.Tensor, *_: object) -> torch.Tensor:
        return torch.empty_like(x)

    def masked(x: torch.Tensor, *_: object) -> tuple[torch.Tensor, torch.Tensor]:
        return plain(x), torch.empty_like(x, dtype=torch.bool)

    with torch.library._scoped_library("aten", "IMPL") as library:
        for name in _WITHOUT_SHAPE_RULES:
            if not torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}", "Meta"):
                library.impl(name, masked if "cachemask" in name else plain, "Meta")
        yield


def _when_frozen(module: Any, name: str) -> dict[str, object]:
    classes = type(module).__mro__
    own = [kind for kind in classes if kind.__module__.startswith(("torch.ao.", "torchao."))]
    if any(kind.__name__ == "ObserverBase" for kind in own):
        return {"forward": lambda x: x} if _defines_forward(classes) in own else {}
    if module._buffers.get(_QUANTIZING) is None:
        return {}

    observing = [switch for switch in _OBSERVING if switch in module._buffers]
    is_quantizing = bool(module._buffers[_QUANTIZING])
    if is_quantizing and any(module._buffers[switch] for switch in observing):
        _require_data(module, name)
    kind = _defines_forward(classes)
    if any(each.__name__ == "FusedMovingAvgObsFakeQuantize" for each in own):
        off = {switch: torch.zeros_like(module._buffers[switch]) for switch in observing}
        return {"_buffers": module._buffers | off}
    if kind in own and kind.__name__ == "_LearnableFakeQuantize":
        return {"forward": _learned(module) if is_quantizing else lambda x: x}
    # The others branch on their switches, which a capture can follow only if they are no tensors.
    switches = {switch: np.array([0]) for switch in observing}
    switches[_QUANTIZING] = np.array([int(is_quantizing)])
    others = {key: value for key, value in module._buffers.items() if key not in switches}
    return {"_buffers": others, **switches}


def _defines_forward(classes: tuple[type, ...]) -> type:
    return next(kind for kind in classes if "forward" in vars(kind))


def _require_data(module: Any, name: str) -> None:
    """Until then its scale is 1, which would ruin the model without a sign."""
    least = getattr(getattr(module, "activation_post_process", None), "min_val", None)
    is_unseen = isinstance(least, torch.Tensor) and bool(least.isinf().all())
    if is_unseen and bool((module.scale == 1).all()):
        raise CaptureError(
            f"the quantizer '{name}' has seen no data, so it has no scale; train or calibrate the "
            "model first"
        )


def _learned(module: Any) -> Any:
    """Its own forward corrects its parameters in place, which would make them state."""
    scale, zero = module.scale.detach().clamp(min=module.eps.item()), module.zero_point.detach()
    if module.qscheme in _SYMMETRIC:
        zero = torch.zeros_like(zero)
    limits = module.quant_min, module.quant_max
    if module.qscheme in _PER_CHANNEL:
        per_channel = torch._fake_quantize_learnable_per_channel_affine
        return lambda x: per_channel(x, scale, zero, module.ch_axis, *limits)
    return lambda x: torch._fake_quantize_learnable_per_tensor_affine(x, scale, zero, *limits)
