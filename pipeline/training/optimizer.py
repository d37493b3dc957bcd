"""One update: unscale, clip, and step unless the gradients are not finite.

Every decision is a tensor on the device, so an update never waits for the host.
"""

from typing import Any

import torch
from torch import Tensor, nn

from pipeline.model.transformer import Transformer
from pipeline.training.config import TrainingConfig
from pipeline.training.muon import Muon

MUON_RATE_FACTOR = 1.6
FP16_FIRST_SCALE = 2.0**14
FP16_GROWTH_STEPS = 1000


class Optimizer:
    """Muon for the layers' matrices, and fused AdamW for embeddings, norms and biases."""

    def __init__(self, model: Transformer, config: TrainingConfig, precision: str) -> None:
        scale_loss = precision == "fp16"
        self._parameters = list(model.parameters())
        self._clip_norm, self._scale_loss = config.clip_norm, scale_loss
        matrices = [m.weight for m in model.modules() if isinstance(m, nn.Linear)]
        decayed = [model.embedding.weight, *(matrices if config.optimizer == "adamw" else [])]
        self._muon = Muon(
            matrices if config.optimizer == "muon" else [],
            config.momentum,
            config.weight_decay,
            torch.bfloat16 if precision == "bf16" else torch.float32,
        )
        groups: list[dict[str, Any]] = [
            {"params": decayed, "weight_decay": config.weight_decay},
            {"params": [p for p in self._parameters if p.ndim == 1], "weight_decay": 0.0},
        ]
        self._adamw = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
        self.loss_scale = model.output_bias.new_full((), FP16_FIRST_SCALE if scale_loss else 1)
        self.skipped_in_a_row = model.output_bias.new_zeros(())
        self._taken_in_a_row = model.output_bias.new_zeros(())

    def zero_grad(self) -> None:
        for parameter in self._parameters:
            parameter.grad = None

    def step(self, rate: float) -> Tensor:
        """Returns the gradients' norm before clipping, which is not finite for a skipped step."""
        gradients = [p.grad for p in self._parameters if p.grad is not None]
        norm: Tensor = nn.utils.get_total_norm(gradients) / self.loss_scale
        finite = norm.isfinite().float()
        clipping = (self._clip_norm / norm).clamp(max=1) if self._clip_norm else 1
        torch._foreach_mul_(gradients, clipping / self.loss_scale)
        for group in self._adamw.param_groups:
            group["lr"] = rate
        # The fused kernel's switch for skipping a step, as torch's GradScaler sets it.
        self._adamw.found_inf = 1 - finite  # type: ignore[attr-defined]
        self._adamw.step()
        self._muon.step(rate * MUON_RATE_FACTOR, finite)
        self.skipped_in_a_row = (self.skipped_in_a_row + 1) * (1 - finite)
        if self._scale_loss:
            self._taken_in_a_row = (self._taken_in_a_row + 1) * finite
            grown = torch.where(self._taken_in_a_row % FP16_GROWTH_STEPS == 0, 2.0, 1.0)
            self.loss_scale = self.loss_scale * torch.where(finite.bool(), grown, 0.5)
        return norm

    def state_dict(self) -> dict[str, Any]:
        return {
            "adamw": self._adamw.state_dict(),
            "muon": self._muon.state_dict(),
            "loss_scale": self.loss_scale if self._scale_loss else None,
            "taken_in_a_row": self._taken_in_a_row,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._adamw.load_state_dict(state["adamw"])
        self._muon.load_state_dict(state["muon"])
        # A run may resume on another card, in another precision.
        if self._scale_loss and state["loss_scale"] is not None:
            self.loss_scale.copy_(state["loss_scale"])
            self._taken_in_a_row.copy_(state["taken_in_a_row"])
