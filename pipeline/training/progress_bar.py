"""Loss, speed and time left, for a person watching."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

log = logging.getLogger(__name__)

SECONDS_TO_KNOW_THE_PACE = 10


class ProgressBar:
    """A live bar on a terminal; in a log or a pipe, a line each minute or twentieth of the run."""

    def __init__(self) -> None:
        columns = BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}")
        self._bar = Progress(*columns, console=Console(stderr=True), transient=True)
        self._task = self._bar.add_task("starting", total=1)
        self._shown = (-1, -1)
        self._first: tuple[float, float] | None = None
        self._has_estimated = False

    def __enter__(self) -> "ProgressBar":
        if self._bar.console.is_terminal:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar.console.is_terminal:
            with suppress(OSError):  # the terminal may be gone
                self._bar.stop()

    def record(self, step: int, metrics: Mapping[str, float]) -> None:
        if "valid_bleu" in metrics:
            bleu, loss = metrics["valid_bleu"], metrics["valid_loss"]
            log.info("step %d  validation BLEU %.2f  loss %.3f", step, bleu, loss)
        if "progress" not in metrics:
            return
        done = metrics["progress"]
        line = (
            f"step {step}  loss {metrics['loss']:.3f}  {metrics['tokens_per_second']:,.0f} tokens/s"
        )
        left = self._seconds_left(done, metrics["seconds"])
        if left is not None:
            line += f"  {timedelta(seconds=round(left))} left"
            self._estimate_once(left, metrics["seconds"])
        self._bar.update(self._task, completed=done, description=line)
        moment = int(done * 20), int(metrics["seconds"] / 60)
        if not self._bar.console.is_terminal and moment != self._shown:
            self._shown = moment
            log.info("%3.0f%%  %s", 100 * min(1, done), line)

    def _seconds_left(self, done: float, now: float) -> float | None:
        """By the pace since the first report, which leaves compiling out."""
        done_at_first, then = self._first = self._first or (done, now)
        if done <= done_at_first:
            return None
        return (now - then) * max(0, 1 - done) / (done - done_at_first)

    def _estimate_once(self, seconds_left: float, now: float) -> None:
        """In a line of its own, which stays on a terminal when the bar has gone."""
        assert self._first
        if self._has_estimated or now - self._first[1] < SECONDS_TO_KNOW_THE_PACE:
            return
        self._has_estimated = True
        minutes = seconds_left / 60
        if minutes >= 120:
            log.info("Training should take about %.1f more hours.", minutes / 60)
        elif minutes >= 1.5:
            log.info("Training should take about %.0f more minutes.", minutes)
        else:
            log.info("Training should take about %.0f more seconds.", seconds_left)
