"""Muon (Jordan et al., 2024): momentum whose update is made orthogonal."""

from collections import defaultdict
from collections.abc import Container, Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pipeline.training.parallel.team import Team

# Three rounds do the work of the usual five, because the first norm is a tighter bound.
_NEWTON_SCHULZ = [(4.0848, -6.8946, 2.9270), (3.7418, -5.5913, 2.3037), (2.8769, -3.1427, 1.2046)]


def orthogonalize(matrices: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """Push the singular values of a stack of matrices towards 1. Overwrites its input."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.div_(matrices.norm(dim=(1, 2), keepdim=True).add_(1e-12)).to(dtype)
    gram = x.mT @ x if tall else x @ x.mT
    bound = gram.norm(dim=(1, 2), keepdim=True).mul_(1.02).add_(1e-12)  # on the largest eigenvalue
    x, gram = x.div_(bound.sqrt()), gram.div_(bound)
    for round_, (a, b, c) in enumerate(_NEWTON_SCHULZ):
        if round_:
            gram = x.mT @ x if tall else x @ x.mT
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        x = torch.baddbmm(x, *((x, factor) if tall else (factor, x)), beta=a)
    return x.float()


class Stack(NamedTuple):
    """The matrices of one shape that this process updates, in a few large kernels."""

    matrices: list[Tensor]
    momentum: Tensor
    places: list[int]  # among all the model's matrices of this shape


class Muon:
    def __init__(
        self,
        matrices: Iterable[Tensor],
        own: Container[Tensor],
        momentum: float,
        weight_decay: float,
        dtype: torch.dtype,
    ) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        self.stacks = list[Stack]()
        for shape, group in by_shape.items():
            places = [place for place, matrix in enumerate(group) if matrix in own]
            state = group[0].new_zeros(len(places), *shape)
            self.stacks.append(Stack([group[place] for place in places], state, places))
        self._momentum, self._weight_decay, self._dtype = momentum, weight_decay, dtype

    @torch.no_grad()
    def step(self, rate: Tensor, finite: Tensor) -> None:
        """`finite` is 1 or 0 on the device. At 0 nothing changes, and the host need not know."""
        rate, freshness = rate * finite, (1 - self._momentum) * finite
        kept = 1 - rate * self._weight_decay
        for matrices, momentum, _ in (stack for stack in self.stacks if stack.matrices):
            gradients = torch.stack([m.grad for m in matrices if m.grad is not None])
            momentum.lerp_(gradients.nan_to_num_(0, 0, 0), freshness)
            updates = orthogonalize(gradients.lerp_(momentum, self._momentum), self._dtype)
            # This scale gives updates the size of AdamW's, so that one rate suits both.
            scale = 0.2 * max(momentum.shape[1:]) ** 0.5
            torch._foreach_mul_(matrices, kept)
            torch._foreach_sub_(matrices, updates.mul_(rate).unbind(), alpha=scale)

    def state_dict(self, team: Team) -> dict[str, Any]:
        """Whole stacks for the leader, so that a team of any size can resume."""
        momenta = []
        for stack in self.stacks:
            shares = team.to_leader((stack.places, stack.momentum.cpu()))
            if team.leads:
                order = torch.tensor([place for places, _ in shares for place in places]).argsort()
                momenta.append(torch.cat([momentum for _, momentum in shares])[order])
        return {"momenta": momenta}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for stack, saved in zip(self.stacks, state["momenta"], strict=True):
            stack.momentum.copy_(saved[stack.places])
