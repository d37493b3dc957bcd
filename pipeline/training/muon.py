"""Muon (Jordan et al., 2024): momentum whose update is made orthogonal."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

# Three rounds do the work of the usual five, because the first norm is a tighter bound.
_NEWTON_SCHULZ = [(4.0848, -6.8946, 2.9270), (3.7418, -5.5913, 2.3037), (2.8769, -3.1427, 1.2046)]


def orthogonalize(matrices: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """Push the singular values of a stack of matrices towards 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = (x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(dtype)
    gram = x @ x.mT
    bound = 1.02 * gram.norm(dim=(1, 2), keepdim=True) + 1e-12  # on the largest eigenvalue
    x, gram = x / bound.sqrt(), gram / bound
    for round_, (a, b, c) in enumerate(_NEWTON_SCHULZ):
        gram = x @ x.mT if round_ else gram
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return (x.mT if tall else x).float()


class Muon:
    """Matrices of one shape are updated as one stack, in a few large kernels."""

    def __init__(
        self, matrices: Iterable[Tensor], momentum: float, weight_decay: float, dtype: torch.dtype
    ) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        self._groups: list[list[Tensor]] = list(by_shape.values())
        self._momenta = [group[0].new_zeros(len(group), *group[0].shape) for group in self._groups]
        self._momentum, self._weight_decay, self._dtype = momentum, weight_decay, dtype

    @torch.no_grad()
    def step(self, rate: float, finite: Tensor) -> None:
        """`finite` is 1 or 0 on the device. At 0 nothing changes, and the host need not know."""
        for group, momentum in zip(self._groups, self._momenta, strict=True):
            gradients = torch.stack([m.grad for m in group if m.grad is not None]).nan_to_num_(
                0, 0, 0
            )
            momentum.lerp_(gradients, (1 - self._momentum) * finite)
            updates = orthogonalize(gradients.lerp_(momentum, self._momentum), self._dtype)
            # This scale gives updates the size of AdamW's, so that one rate suits both.
            scale = 0.2 * max(momentum.shape[1:]) ** 0.5
            torch._foreach_mul_(group, 1 - rate * self._weight_decay * finite)
            torch._foreach_sub_(group, (updates * (rate * scale * finite)).unbind())

    def state_dict(self) -> dict[str, Any]:
        return {"momenta": self._momenta}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for momentum, saved in zip(self._momenta, state["momenta"], strict=True):
            momentum.copy_(saved)
