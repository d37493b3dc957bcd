"""Requests that arrive while the model is busy are translated together."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

# Several batches at a time, so that the model has work while one is being answered.
WORKERS = 3
BATCH_CHARACTERS = 10_000
QUEUE_CHARACTERS = 200_000
# What a text costs besides its characters, so that a flood of tiny ones fills the queue too.
TEXT_OVERHEAD = 20


class QueueFullError(Exception):
    pass


class _Job(NamedTuple):
    texts: list[str]
    size: int
    answer: "asyncio.Future[list[str]]"


class Batcher:
    def __init__(self, translate: Callable[[list[str]], list[str]]) -> None:
        self._translate = translate
        self._waiting: deque[_Job] = deque()
        self._workers: set[asyncio.Task[None]] = set()
        self.queued_characters = 0

    async def translate(self, texts: list[str]) -> list[str]:
        size = sum(map(len, texts)) + TEXT_OVERHEAD * len(texts)
        if self.queued_characters + size > QUEUE_CHARACTERS:
            raise QueueFullError
        self.queued_characters += size
        self._waiting.append(job := _Job(texts, size, asyncio.get_running_loop().create_future()))
        self._workers = {worker for worker in self._workers if not worker.done()}
        if len(self._workers) < WORKERS:
            self._workers.add(asyncio.create_task(self._work()))
        return await asyncio.shield(job.answer)

    async def _work(self) -> None:
        while self._waiting:
            jobs, size = [], 0
            while self._waiting and size < BATCH_CHARACTERS:
                jobs.append(self._waiting.popleft())
                size += jobs[-1].size
            await self._answer(jobs)
            self.queued_characters -= size

    async def _answer(self, jobs: list[_Job]) -> None:
        try:
            texts = [text for job in jobs for text in job.texts]
            translations = iter(await asyncio.to_thread(self._translate, texts))
        except Exception as error:
            if len(jobs) == 1:
                jobs[0].answer.set_exception(error)
                return
            for job in jobs:  # alone, so that one request cannot fail its neighbours
                await self._answer([job])
        else:
            for job in jobs:
                job.answer.set_result([next(translations) for _ in job.texts])
