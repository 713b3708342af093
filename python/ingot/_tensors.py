"""PyTorch's tensors as inputs and outputs. Only a call that holds one imports this."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
import torch
from numpy.typing import NDArray

from . import _arrays
from ._errors import BackwardError, InvalidArgumentError


def to_dlpack(tensor: torch.Tensor, name: str) -> object:
    """It is a copy only if the tensor is not dense."""
    try:
        # Subclasses that wrap other tensors have no memory, and say so here.
        tensor.untyped_storage().data_ptr()
        return torch.utils.dlpack.to_dlpack(tensor.detach().resolve_neg().contiguous())
    except (BufferError, RuntimeError) as error:
        raise InvalidArgumentError(
            f"input '{name}' is not a dense tensor with data: {error}"
        ) from error


def from_numpy(array: NDArray[Any], type_name: str) -> torch.Tensor:
    """Shares the memory. A bfloat16 may be given as its bits."""
    if type_name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16).detach()
    return torch.from_numpy(array.view(type_name))


def to_numpy(tensor: torch.Tensor) -> NDArray[Any]:
    array: NDArray[Any]
    if tensor.dtype == torch.bfloat16:
        array = tensor.detach().view(torch.int16).numpy(force=True).view(_arrays.dtype("bfloat16"))
    else:
        array = tensor.numpy(force=True)
    return array


def placement(
    tensors: Sequence[torch.Tensor],
) -> tuple[Callable[[str, list[int]], torch.Tensor] | None, int]:
    """If any input lies on a GPU, what allocates outputs there, and the stream to work in."""
    devices = {tensor.device for tensor in tensors if tensor.is_cuda}
    if not devices:
        return None, 0
    device, *others = sorted(devices, key=str)
    for other in others:
        torch.cuda.current_stream(other).synchronize()

    def allocate(type_name: str, shape: list[int]) -> torch.Tensor:
        return torch.empty(shape, dtype=getattr(torch, type_name), device=device)

    return allocate, torch.cuda.current_stream(device).cuda_stream


class _NoBackward(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    @staticmethod
    def forward(ctx: Any, results: list[torch.Tensor], *sources: torch.Tensor) -> Any:
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> NoReturn:
        raise BackwardError(
            "a backward pass reached a model that Ingot compiled, and Ingot does inference only; "
            "train the original module, or call this one under torch.no_grad() if nothing before "
            "it needs a gradient"
        )


def refuse_backward(results: list[torch.Tensor], sources: Sequence[torch.Tensor]) -> None:
    """Has a backward pass through `results` raise, instead of leaving `sources` no gradients."""
    if needing := [source for source in sources if source.requires_grad]:
        _NoBackward.apply([result for result in results if result.is_floating_point()], *needing)
