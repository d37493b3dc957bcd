"""How the trainer reports. The log, the progress bar and MLflow's journal each listen."""

import logging
from collections.abc import Mapping
from typing import Protocol

log = logging.getLogger(__name__)

Metrics = Mapping[str, float]


class Reporter(Protocol):
    def record(self, step: int, metrics: Metrics) -> None: ...


class LogReporter:
    """Every figure, for training.log."""

    def record(self, step: int, metrics: Metrics) -> None:
        log.debug("step=%d %s", step, " ".join(f"{k}={v:.5g}" for k, v in metrics.items()))
