"""The learning rate: warm up, hold, then fall to zero at the end of the budget."""

from dataclasses import dataclass

from pipeline.training.config import TrainingConfig

DECAY_SHARE = 0.7


@dataclass
class Schedule:
    config: TrainingConfig
    # An early stop still lets the rate fall to zero, over these steps: much of the gain is there.
    cooldown: tuple[int, int] | None = None

    def progress(self, step: int, seconds: float) -> float:
        """The share of the budget, in steps or in time, that `step` finished steps have used."""
        last_step = self.cooldown[1] if self.cooldown else self.config.max_steps
        return max(step / last_step, self._share_of_time(seconds))

    def rate(self, step: int, seconds: float) -> float:
        warming = min(1, (step + 1) / (self.config.warmup_steps + 1))
        used = max(step / self.config.max_steps, self._share_of_time(seconds))
        decaying = min(1, max(0, 1 - used) / DECAY_SHARE)
        if self.cooldown:
            first, last = self.cooldown
            decaying *= (last - step) / (last - first)
        return self.config.learning_rate * min(warming, decaying)

    def stop_early(self, step: int) -> None:
        if not self.cooldown:
            self.cooldown = step, min(self.config.max_steps, step + max(1, step // 10))

    def _share_of_time(self, seconds: float) -> float:
        return seconds / (60 * self.config.max_minutes) if self.config.max_minutes else 0
