"""Prefect for a flow that runs from a command line."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker

from flows import FlowError, StageCrashedError
from flows.lock import SCRATCH
from flows.server import prefect_server

NOISE = ("Finished in state", "Beginning flow run", "Crash detected", "Error: ", "View at")


@contextmanager
def local_prefect(project: Path) -> Iterator[None]:
    """Import the flow first: that sets up Prefect's logging, which is changed here."""
    with prefect_server(project / SCRATCH / "prefect.log"):
        (console := logging.StreamHandler()).addFilter(_is_worth_printing)
        logging.getLogger().handlers = [console]
        try:
            yield
        finally:  # before the temporary server stops, or Prefect would retry at exit
            APILogWorker.drain_all(timeout=5)
            EventsWorker.drain_all(timeout=5)


def _is_worth_printing(record: logging.LogRecord) -> bool:
    """Keeps the stages' lines, and leaves Prefect's account of states to its own UI."""
    explained = record.exc_info and isinstance(record.exc_info[1], FlowError | StageCrashedError)
    return not explained and not record.getMessage().startswith(NOISE)
