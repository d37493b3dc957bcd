"""Adding up steps between two reports, without waiting for the device."""

import time

import torch
from torch import Tensor

from pipeline.training.parallel.team import Team


class Meter:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self.reset()

    def reset(self) -> None:
        self.steps = self.tokens = 0
        self.seconds_waited = 0.0
        self.started = time.perf_counter()
        self._sums = torch.zeros(4, device=self._device)

    def add(self, loss: Tensor, norm: Tensor, tokens: int, seconds_waited: float) -> None:
        self.steps += 1
        self.tokens += tokens
        self.seconds_waited += seconds_waited
        one = torch.ones_like(norm)
        taken = torch.stack([loss, norm, one * tokens, one])
        self._sums += torch.where(norm.isfinite(), taken, 0)

    def read(self, team: Team) -> tuple[dict[str, float], float]:
        """The figures since the last reset, and its length in seconds. Waits for the device."""
        loss, norm, tokens, steps = self._sums.tolist()
        seconds = time.perf_counter() - self.started
        loss = sum(team.gather(loss))
        figures = {
            "loss": loss / tokens if steps else float("nan"),
            "gradient_norm": norm / steps if steps else float("nan"),
            "skipped_steps": self.steps - steps,
            "tokens_per_second": self.tokens / seconds,
            "data_wait_share": self.seconds_waited / seconds,
        }
        return figures, seconds
