"""Loss, speed and time left, for a person watching."""

import logging
from contextlib import suppress

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from pipeline.training.reporters import Metrics

log = logging.getLogger(__name__)


class ProgressBar:
    """A live bar on a terminal; in a log or a pipe, a line each minute or twentieth of the run."""

    def __init__(self) -> None:
        columns = BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}")
        self._bar = Progress(*columns, console=Console(stderr=True), transient=True)
        self._task = self._bar.add_task("starting", total=1)
        self._shown = (-1, -1)

    def __enter__(self) -> "ProgressBar":
        if self._bar.console.is_terminal:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar.console.is_terminal:
            with suppress(OSError):  # the terminal may be gone
                self._bar.stop()

    def record(self, step: int, metrics: Metrics) -> None:
        if "valid_bleu" in metrics:
            bleu, loss = metrics["valid_bleu"], metrics["valid_loss"]
            log.info("step %d  validation BLEU %.2f  loss %.3f", step, bleu, loss)
        if "progress" not in metrics:
            return
        done = metrics["progress"]
        minutes, seconds = divmod(round(metrics["seconds"] * max(0, 1 - done) / done), 60)
        line = (
            f"step {step}  loss {metrics['loss']:.3f}  {metrics['tokens_per_second']:,.0f} tokens/s"
            f"  {minutes // 60}:{minutes % 60:02}:{seconds:02} left"
        )
        self._bar.update(self._task, completed=done, description=line)
        moment = int(done * 20), int(metrics["seconds"] / 60)
        if not self._bar.console.is_terminal and moment != self._shown:
            self._shown = moment
            log.info("%3.0f%%  %s", 100 * min(1, done), line)
