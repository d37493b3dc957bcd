"""Batching a live stream without making anyone wait."""

import queue
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress

from pipeline.translation.translator import chunks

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

    def until_a_pause(item: str | BaseException) -> Iterator[str]:
        with suppress(queue.Empty):
            while isinstance(item, str):
                yield item
                item = arrived.get(timeout=PAUSE_SECONDS)
            arrived.put(item)  # the last there will be, which ends the loop below

    while isinstance(first := arrived.get(), str):
        yield from chunks(until_a_pause(first))
    if not isinstance(first, EOFError):
        raise first
