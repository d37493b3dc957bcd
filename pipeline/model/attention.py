"""Scaled dot-product attention, by the fastest way for the layout and the device."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline.model.packing import Layout, Packed, Unpadded
from pipeline.model.unpadded_attention import attend_on_cpu


def attend(
    query: Tensor, key_value: Tensor, asking: Layout, asked: Layout, heads: int, causal: bool
) -> Tensor:
    """Each sentence's queries, [tokens, width], over its keys and values, [tokens, 2 * width]."""
    if isinstance(asking, Unpadded) and isinstance(asked, Unpadded):
        if query.is_cpu:
            layout = asking.offsets, asked.offsets, asked.longest, heads, causal
            return attend_on_cpu(query, key_value, *layout)
        return _flash(query, key_value, asking, asked, heads, causal)
    assert isinstance(asking, Packed) and isinstance(asked, Packed)
    # Causal attention hides the padding on the right by itself.
    mask = None if causal else asked.key_mask()
    keys = split_heads(asked.pad(key_value), heads)
    return asking.unpad(attend_in_grid(asking.pad(query), keys, mask, causal))


def split_heads(grid: Tensor, heads: int) -> Tensor:
    """[sentences, length, 2 * width] to [2, sentences, heads, length, head width]."""
    return torch.unflatten(grid, 2, (2, heads, -1)).permute(2, 0, 3, 1, 4)


def attend_in_grid(
    query: Tensor, key_value: Tensor, mask: Tensor | None, causal: bool = False
) -> Tensor:
    """The queries and the result are [sentences, length, width]; `split_heads` makes the rest."""
    key, value = key_value.unbind()
    query = torch.unflatten(query, 2, (key.shape[1], -1)).transpose(1, 2)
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


def _flash(
    query: Tensor, key_value: Tensor, asking: Unpadded, asked: Unpadded, heads: int, causal: bool
) -> Tensor:
    from torch.nn.attention.varlen import varlen_attn  # brings the compiler, which takes seconds

    key, value = torch.unflatten(key_value, 1, (2, heads, -1)).unbind(1)
    context = varlen_attn(
        torch.unflatten(query, 1, (heads, -1)),
        key,
        value,
        cu_seq_q=asking.offsets,
        cu_seq_k=asked.offsets,
        max_q=asking.longest,
        max_k=asked.longest,
        window_size=(-1, 0 if causal else -1),
    )
    assert isinstance(context, Tensor)
    return context.flatten(1)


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
