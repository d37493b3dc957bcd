"""Running the flow from a command line."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from flows.environment import switch_telemetry_off
from flows.errors import FlowError, StageCrashedError
from flows.lock import SCRATCH


class _Terse(logging.Filter):
    """Keeps the stages' lines, and leaves Prefect's account of states to its own UI."""

    def filter(self, record: logging.LogRecord) -> bool:
        message = record.getMessage()
        explained = record.exc_info and isinstance(
            record.exc_info[1], FlowError | StageCrashedError
        )
        noise = ("Finished in state", "Beginning flow run", "Crash detected", "Error: ", "View at")
        return not explained and not message.startswith(noise)


def run_here(
    project: Path, stage: str | None, device: str | None, profile: bool
) -> list[dict[str, Any]]:
    switch_telemetry_off()
    from flows.training_flow import run_pipeline

    with _local_prefect(project):
        return run_pipeline(str(project), stage, device, profile, sys.stderr.isatty())


def sweep_here(project: Path, grid: dict[str, list[str]]) -> list[dict[str, Any]]:
    switch_telemetry_off()
    from flows.sweep_flow import run_sweep

    with _local_prefect(project):
        return run_sweep(str(project), grid)


@contextmanager
def _local_prefect(project: Path) -> Iterator[None]:
    """Import the flow first: that sets up Prefect's logging, which is changed here."""
    from flows.server import prefect_server

    with prefect_server(project / SCRATCH / "prefect.log"):
        _print_tersely()
        try:
            yield
        finally:
            _flush_to_server()


def _print_tersely() -> None:
    console = logging.StreamHandler()
    console.addFilter(_Terse())
    logging.getLogger().handlers = [console]


def _flush_to_server() -> None:
    """Before the temporary server stops, or Prefect would retry at exit."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=5)
    EventsWorker.drain_all(timeout=5)
