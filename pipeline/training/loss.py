"""Label-smoothed cross-entropy that never holds all of a batch's logits.

Logits are the largest tensor in training. Here a few rows at a time are projected, scored
and differentiated, so they stay in a CPU's cache and out of a GPU's peak memory.
"""

from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from pipeline.device.precision import compute_type

CPU_CHUNK_LOGITS = 1 << 21
GPU_CHUNK_LOGITS = 1 << 27


def smoothed_cross_entropy(
    states: Tensor,
    weight: Tensor,
    bias: Tensor,
    labels: Tensor,
    smoothing: float,
    stands_for: Tensor | None = None,
    fused: bool = False,
    consistency: float = 0.0,
) -> Tensor:
    """Equals `cross_entropy(linear(states, weight, bias), labels, reduction="sum")`, smoothed.

    `stands_for` counts each row of `weight` several times; a label's own row must count once.
    States beyond the last label are filler, and are ignored.
    With `consistency`, rows 2n and 2n + 1 are one token under two dropout masks. The gradient
    then also pulls their predictions together (R-Drop, Liang et al., 2021, to first order).
    """
    counts = torch.ones_like(bias) if stands_for is None else stands_for.to(bias.dtype)
    score = partial(_fused_score() if fused else _score, consistency=consistency)
    loss: Tensor = _ChunkedLoss.apply(
        states, weight, bias, counts, labels, smoothing, score, torch.is_grad_enabled()
    )
    return loss


def _score(
    logits: Tensor, labels: Tensor, spread: Tensor, smoothing: float, consistency: float
) -> tuple[Tensor, Tensor]:
    """The loss without its mean-logit term, and the gradient of the logits."""
    probabilities = logits.softmax(1, dtype=torch.float32)
    log_likelihood = probabilities.gather(1, labels).clamp_min(1e-37).log()
    loss = (smoothing * logits.gather(1, labels).float() - log_likelihood).sum()
    if consistency:
        twins = probabilities.unflatten(0, (-1, 2))
        gap = twins[:, 0] - twins[:, 1]
        twins[:, 0].add_(gap, alpha=consistency)
        twins[:, 1].sub_(gap, alpha=consistency)
    # The gradient is the predicted distribution less the smoothed one.
    on_label = torch.full_like(log_likelihood, smoothing - 1)
    probabilities.sub_(spread).scatter_add_(1, labels, on_label)
    return loss, probabilities


@cache
def _fused_score() -> Any:
    return torch.compile(_score, dynamic=True)


class _ChunkedLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weight: Tensor,
        bias: Tensor,
        counts: Tensor,
        labels: Tensor,
        smoothing: float,
        score: Any,
        wants_gradients: bool,
    ) -> Tensor:
        rows = (CPU_CHUNK_LOGITS if states.is_cpu else GPU_CHUNK_LOGITS) // len(weight)
        rows = 1 << max(1, rows.bit_length() - 1)
        d_states, d_weight, d_bias = (torch.zeros_like(x) for x in (states, weight, bias))
        spread = counts * (smoothing / counts.sum())
        # The mean logit is linear in the states, so it needs no pass over the logits.
        summed = states[: len(labels)].sum(0, dtype=weight.dtype)
        loss = -(spread * ((weight * summed).sum(1) + len(labels) * bias)).sum()
        dtype = compute_type(states.device)
        states, weight, bias = states.to(dtype), weight.to(dtype), (bias + counts.log()).to(dtype)
        for start in range(0, len(states), rows):
            chunk, label = states[start : start + rows], labels[start : start + rows, None]
            logits = torch.addmm(bias, chunk, weight.T)
            chunk_loss, gradient = score(logits[: len(label)], label, spread, smoothing)
            loss += chunk_loss
            if not wants_gradients:
                continue
            d_logits = logits  # their memory is free now
            d_logits[: len(label)], d_logits[len(label) :] = gradient, 0
            d_bias += d_logits.sum(0, dtype=d_bias.dtype)
            d_states[start : start + rows] = d_logits @ weight
            d_weight += d_logits.T @ chunk
        ctx.save_for_backward(d_states, d_weight, d_bias)
        return loss

    @staticmethod
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * d_loss for gradient in ctx.saved_tensors), *[None] * 5
