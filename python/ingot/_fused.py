"""The fused transformer kernels of PyTorch, in ordinary operators.

`nn.MultiheadAttention` and `nn.TransformerEncoderLayer` avoid them during an export, but
`torch.compile` has put them into its graph before that. The parameters are those of ATen's schemas.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

#: The `mask_type` of a mask of [batch, keys]. The others broadcast as they are.
_PADDING_MASK = 1


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim: int,
    num_head: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    proj_weight: Tensor,
    proj_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor | None]:
    q, k, v = (
        functional.linear(*operands).unflatten(-1, (num_head, -1)).transpose(1, 2)
        for operands in zip(
            (query, key, value), qkv_weight.chunk(3), qkv_bias.chunk(3), strict=True
        )
    )
    scores = q @ k.transpose(-1, -2) / math.sqrt(embed_dim // num_head)
    if mask is not None:
        hidden = mask[:, None, None] if mask_type == _PADDING_MASK else mask
        scores = scores.masked_fill(hidden.bool(), -math.inf)
    weights = scores.softmax(-1)
    result = functional.linear((weights @ v).transpose(1, 2).flatten(2), proj_weight, proj_bias)
    if not need_weights:
        return result, None
    return result, weights.mean(1) if average_attn_weights else weights


def _encoder_layer(
    src: Tensor,
    embed_dim: int,
    num_heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    proj_weight: Tensor,
    proj_bias: Tensor,
    use_gelu: bool,
    norm_first: bool,
    eps: float,
    norm_weight_1: Tensor,
    norm_bias_1: Tensor,
    norm_weight_2: Tensor,
    norm_bias_2: Tensor,
    ffn_weight_1: Tensor,
    ffn_bias_1: Tensor,
    ffn_weight_2: Tensor,
    ffn_bias_2: Tensor,
    mask: Tensor | None = None,
    mask_type: int | None = None,
) -> Tensor:
    def attend(x: Tensor) -> Tensor:
        layer = embed_dim, num_heads, qkv_weight, qkv_bias, proj_weight, proj_bias
        return _attention(x, x, x, *layer, mask, need_weights=False, mask_type=mask_type)[0]

    def feed_forward(x: Tensor) -> Tensor:
        activate = functional.gelu if use_gelu else functional.relu
        hidden = activate(functional.linear(x, ffn_weight_1, ffn_bias_1))
        return functional.linear(hidden, ffn_weight_2, ffn_bias_2)

    def residual(x: Tensor, block: Callable[[Tensor], Tensor], *affine: Tensor) -> Tensor:
        if norm_first:
            return x + block(torch.layer_norm(x, [embed_dim], *affine, eps))
        return torch.layer_norm(x + block(x), [embed_dim], *affine, eps)

    attended = residual(src, attend, norm_weight_1, norm_bias_1)
    return residual(attended, feed_forward, norm_weight_2, norm_bias_2)


COMPOSITIONS: dict[object, Callable[..., Any]] = {
    torch._native_multi_head_attention: _attention,
    torch._transformer_encoder_layer_fwd: _encoder_layer,
}
