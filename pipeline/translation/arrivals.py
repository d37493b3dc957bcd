"""Batching a live stream without making anyone wait."""

import queue
import threading
from collections.abc import Iterable, Iterator

from pipeline.translation.translator import CHUNK_CHARACTERS, CHUNK_TEXTS

# A file or a fast pipe refills within this; a person does not notice it.
PAUSE_SECONDS = 0.02
READ_AHEAD = 64


def batches_as_they_arrive(lines: Iterable[str]) -> Iterator[list[str]]:
    """Full batches while lines keep coming, and whatever is there as soon as they pause."""
    arrived: queue.Queue[str | BaseException] = queue.Queue(READ_AHEAD)

    def read() -> None:
        try:
            for line in lines:
                arrived.put(line)
            arrived.put(EOFError())
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    batch: list[str] = []
    characters = 0
    while True:
        try:
            item = arrived.get(timeout=PAUSE_SECONDS if batch else None)
        except queue.Empty:
            item = None
        if isinstance(item, str):
            batch.append(item)
            characters += len(item)
            if len(batch) < CHUNK_TEXTS and characters < CHUNK_CHARACTERS:
                continue
        if batch:
            yield batch
            batch, characters = [], 0
        if isinstance(item, EOFError):
            return
        if isinstance(item, BaseException):
            raise item
