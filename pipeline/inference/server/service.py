"""Runs requests on the models: each in a thread, from a bounded queue."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from cachetools import TTLCache, cached
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from pipeline.inference.checking.lexicon import Lexicon
from pipeline.inference.passage import Translation
from pipeline.inference.server.batcher import AbandonedError, Batcher
from pipeline.inference.server.catalog import Route
from pipeline.inference.server.client_glossaries import Terms
from pipeline.inference.server.pivot import through_pivot, unchanged
from pipeline.inference.server.served_models import ServedModel, Translators
from pipeline.inference.translator import Translator
from pipeline.text.segment import Segment

QUEUE_CHARACTERS = 200_000
# What a text costs besides its characters, so that a flood of tiny ones fills the queue too.
TEXT_OVERHEAD = 20
SHORT_REQUEST = 1000  # characters. It is let in whatever else waits, since it goes first
MAX_REQUESTS = 256
KEPT_GLOSSARIES = 16
KEPT_GLOSSARY_SECONDS = 600

Answer = TypeVar("Answer")


class RequestTranslator:
    """Translates for one request, with the models that were being served when it began.

    `terms` are those of the request's own glossary.
    """

    def __init__(self, translators: Translators, batcher: Batcher, terms: Terms | None) -> None:
        self._translators, self._batcher, self._terms = translators, batcher, terms
        self.abandoned = threading.Event()

    def along(
        self, route: Route, segments: Sequence[Segment], alternatives: int = 0
    ) -> list[Translation]:
        if self.abandoned.is_set():
            raise AbandonedError
        if not route:
            return [unchanged(segment) for segment in segments]
        if len(route) > 1:
            halfway = self.along(route[:1], segments)
            finished = self.along(route[1:], [one.segment for one in halfway], alternatives)
            return list(map(through_pivot, halfway, finished))
        translator = self._translators[route[0]]
        search = self._batcher.for_request(translator.model.engine.translate, self.abandoned)
        if self._terms:
            translator = _with_terms(translator, self._terms)
        return translator.translate_segments(segments, alternatives, search)

    def lexicon(self, route: Route) -> Lexicon | None:
        """No lexicon links the two ends of a route through a shared language."""
        return self._translators[route[0]].model.lexicon if len(route) == 1 else None


@cached(
    TTLCache(KEPT_GLOSSARIES, KEPT_GLOSSARY_SECONDS),
    key=lambda translator, terms: (translator, tuple(terms.items())),
    lock=threading.Lock(),
)
def _with_terms(translator: Translator, terms: Terms) -> Translator:
    """Indexing a large glossary takes much longer than translating a sentence."""
    return translator.with_more_terms(terms)


class Service:
    def __init__(self, models: Sequence[ServedModel]) -> None:
        self._models, self._batcher = models, Batcher()
        self._threads = ThreadPoolExecutor(MAX_REQUESTS, "request")
        self._queued_characters = 0
        self._under_way: set[asyncio.Future[Any]] = set()

    @property
    def translators(self) -> Translators:
        return {
            d: translator for model in self._models for d, translator in model.translators.items()
        }

    def health(self) -> dict[str, Any]:
        health: dict[str, Any] = {"status": "ok", "queued_characters": self._queued_characters}
        served = [model.version for model in self._models if model.version]
        refused = [model.refused_version for model in self._models if model.refused_version]
        if served:
            health["model"] = ", ".join(served)
        if refused:
            health["refused"] = ", ".join(refused)
        return health

    def start(
        self,
        characters: int,
        work: Callable[[RequestTranslator], Answer],
        terms: Terms | None = None,
    ) -> asyncio.Future[Answer]:
        """Puts the work into the queue. If the result is cancelled, the work stops."""
        self._require_room_for(characters)
        translator = RequestTranslator(self.translators, self._batcher, terms)
        result = asyncio.get_running_loop().run_in_executor(self._threads, work, translator)
        self._queued_characters += characters
        self._under_way.add(result)

        def leave_the_queue(_: object) -> None:
            translator.abandoned.set()
            self._queued_characters -= characters
            self._under_way.remove(result)

        result.add_done_callback(leave_the_queue)
        return result

    def stop(self) -> None:
        """Drops the work that no client waits for, which would keep the process alive."""
        for result in self._under_way:
            result.cancel()

    async def answer(
        self,
        request: Request,
        characters: int,
        work: Callable[[RequestTranslator], Answer],
        terms: Terms | None = None,
    ) -> Answer:
        """Does the work while its client waits, and drops it if the client leaves."""
        result = self.start(characters, work, terms)
        client_leaves = asyncio.ensure_future(_until_disconnected(request))
        either: list[asyncio.Future[Any]] = [result, client_leaves]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not result.done():
                raise ClientDisconnect
            return result.result()
        finally:
            result.cancel()
            client_leaves.cancel()

    def _require_room_for(self, characters: int) -> None:
        overflows = self._queued_characters + characters > QUEUE_CHARACTERS
        if (overflows and characters > SHORT_REQUEST) or len(self._under_way) >= MAX_REQUESTS:
            raise HTTPException(429, "The queue is full. Try again.", {"Retry-After": "1"})


async def _until_disconnected(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
