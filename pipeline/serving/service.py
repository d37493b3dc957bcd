"""The models at work for many requests: a thread each, a bounded queue, and no work for nobody."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from pipeline.serving.batcher import Batcher
from pipeline.serving.catalog import Route
from pipeline.serving.offer import Offer
from pipeline.text.segment import Segment
from pipeline.translation.relay import relayed, unchanged
from pipeline.translation.text_translation import Translation

QUEUE_CHARACTERS = 200_000
# What a text costs besides its characters, so that a flood of tiny ones fills the queue too.
TEXT_OVERHEAD = 20
# A short request is let in whatever else waits, since it goes first.
SHORT_REQUEST, MAX_REQUESTS = 1000, 256

Answer = TypeVar("Answer")
Translate = Callable[[Route, Sequence[Segment], int], list[Translation]]  # and alternatives wanted


class Service:
    def __init__(self, offer: Offer, beam: int) -> None:
        self.offer, self._beam, self._batcher = offer, beam, Batcher()
        self._replacing = threading.Lock()
        self.status: Callable[[], dict[str, str]] = dict  # for /health
        self._threads = ThreadPoolExecutor(MAX_REQUESTS, "request")
        self.queued_characters = self._requests = 0

    def replace(self, offer: Offer) -> None:
        """Requests under way finish on the models that they began with."""
        with self._replacing:
            self.offer = self.offer | offer

    async def answer(
        self, request: Request, size: int, work: Callable[[Translate], Answer]
    ) -> Answer:
        is_full = size > SHORT_REQUEST and self.queued_characters + size > QUEUE_CHARACTERS
        if is_full or self._requests >= MAX_REQUESTS:
            raise HTTPException(429, "The queue is full. Try again.", {"Retry-After": "1"})
        offer, abandoned = self.offer, threading.Event()

        def translate(route: Route, segments: Sequence[Segment], more: int) -> list[Translation]:
            if not route:
                return [*map(unchanged, segments)]
            if len(route) > 1:
                halfway = translate(route[:1], segments, 0)
                rest = translate(route[1:], [one.segment for one in halfway], more)
                return [*map(relayed, halfway, rest)]
            model = offer[route[0]].model
            run = self._batcher.for_request(model.engine.translate, abandoned)
            return model.translate(segments, self._beam, more, run)

        self.queued_characters, self._requests = self.queued_characters + size, self._requests + 1
        result = asyncio.get_running_loop().run_in_executor(self._threads, work, translate)
        leaving = asyncio.ensure_future(_until_gone(request))
        either: list[asyncio.Future[Any]] = [result, leaving]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not result.done():
                raise ClientDisconnect
            return result.result()
        finally:
            abandoned.set()
            result.cancel()
            leaving.cancel()
            self.queued_characters, self._requests = (
                self.queued_characters - size,
                self._requests - 1,
            )


async def _until_gone(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
