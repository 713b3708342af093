"""Weights from a seed, for architectures whose pretrained ones are not at hand."""

import torch
from torch import nn


def seed_weights(model: nn.Module, images: torch.Tensor | None, shift: float = 0) -> nn.Module:
    """Makes a freshly initialised model behave like a trained one. Gradients must be off.

    Initial biases are 0, gains 1 and layer scales 1e-6, under which a dropped operand would go
    unseen. And without the statistics of `images` in its batch norms, a deep network forgets its
    input. `shift` moves what they give towards the straight part of the activation, without which
    the sharpest edge in any image outweighs everything else.
    """
    for name, parameter in model.named_parameters():
        if name.endswith(("gamma", "relative_position_bias_table")):
            parameter.uniform_(0.1, 0.6)
        elif parameter.ndim == 1:
            parameter.add_(torch.randn_like(parameter), alpha=0.1)
        elif not parameter.any():
            parameter.normal_(std=0.05)
    model.eval()
    if images is None:
        return model
    for norm in model.modules():
        if isinstance(norm, nn.BatchNorm2d):
            # A gain below 1 keeps the network from amplifying rounding errors layer by layer.
            if norm.affine:
                norm.weight.mul_(0.5)
                norm.bias.add_(shift)
            norm.momentum = 1.0
            norm.train()
    model(images)
    return model.eval()
