"""Scaled dot-product attention, by the fastest way for the device."""

import torch
from torch import Tensor
from torch.nn import functional as F


def attend(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None, causal: bool = False
) -> Tensor:
    """[sentences, heads, length, head width] each, to [sentences, length, width]."""
    if query.is_cpu and query.requires_grad:
        # In float32: bf16 kernels are built anew for each shape, and these shapes keep changing.
        with torch.autocast("cpu", enabled=False):
            query, key, value = (
                x.to(torch.float32, memory_format=torch.contiguous_format)
                for x in (query, key, value)
            )
            context = _by_matrix_products(query, key, value, mask, causal)
    else:
        context = F.scaled_dot_product_attention(query, key, value, mask, is_causal=causal)
    return context.transpose(1, 2).flatten(2)


def _by_matrix_products(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, causal: bool
) -> Tensor:
    """For training on a CPU, where the fused kernel gains nothing from a second thread."""
    scores = query @ key.mT
    if mask is None:
        hidden = scores.new_full(scores.shape[-2:], -torch.inf if causal else 0).triu_(1)
    else:
        hidden = scores.new_zeros(mask.shape).masked_fill_(~mask, -torch.inf)
    return torch.add(hidden, scores, alpha=query.shape[-1] ** -0.5).softmax(-1) @ value
