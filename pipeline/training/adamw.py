"""AdamW on torch's fused kernel. `torch.optim` would first import the compiler, for a second."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

_CONSTANTS: dict[str, Any] = {"beta1": 0.9, "beta2": 0.98, "eps": 1e-8}
_CONSTANTS |= {"amsgrad": False, "maximize": False}
# There, older releases of torch take a step that they are told to skip (pytorch#186360).
IGNORE_FOUND_INF = {"mps"}


class AdamW:
    def __init__(self, decays: Sequence[tuple[Sequence[Tensor], float]]) -> None:
        """Takes groups of parameters, each with its weight decay."""
        self._groups = [(group, [*map(_fresh_state, group)], decay) for group, decay in decays]
        self.state = [state for _, states, _ in self._groups for state in states]

    @torch.no_grad()
    def step(self, rate: Tensor, finite: Tensor) -> None:
        if finite.device.type in IGNORE_FOUND_INF and not finite.item():
            return
        skip = 1 - finite
        for parameters, states, decay in self._groups:
            gradients: list[Any] = [parameter.grad for parameter in parameters]
            steps, means, squares = ([state[name] for state in states] for name in states[0])
            torch._foreach_add_(steps, 1)
            tensors = list(parameters), gradients, means, squares, list[Tensor](), steps
            torch._fused_adamw_(*tensors, lr=rate, weight_decay=decay, found_inf=skip, **_CONSTANTS)
            torch._foreach_sub_(steps, [skip] * len(steps))

    def state_dict(self) -> dict[str, Any]:
        return {"state": dict(enumerate(self.state))}

    def load_state_dict(self, saved: Mapping[str, Any]) -> None:
        for index, state in enumerate(self.state):
            for name, tensor in state.items():
                tensor.copy_(saved["state"][index][name])


def _fresh_state(parameter: Tensor) -> dict[str, Tensor]:
    moments = {name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")}
    return {"step": parameter.new_zeros(())} | moments
