import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import pytest

from pipeline.inference.passage import Translation
from pipeline.inference.server import batcher
from pipeline.inference.server.access import Access
from pipeline.inference.server.app import create_app
from pipeline.inference.server.client_glossaries import GlossaryStore
from pipeline.inference.server.served_models import ServedModel
from pipeline.inference.server.service import Service
from pipeline.text.directions import Direction
from pipeline.text.provenance import Provenance
from tests.support.projects import wait_for


@pytest.fixture
def busy(monkeypatch):
    """A batcher with one worker, which holds its first batch until `free` is set."""
    monkeypatch.setattr(batcher, "WORKERS", 1)
    batches, free, pool = [], threading.Event(), ThreadPoolExecutor(9)

    def run(sources, *_):
        batches.append(sources)
        free.wait(60)
        return [1 / ids[0] for ids in sources]

    def ask(sources, abandoned=None):
        before = len(shared._waiting), len(batches)
        answer = pool.submit(shared.for_request(run, abandoned or threading.Event()), sources, 5, 1)
        wait_for(lambda: (len(shared._waiting), len(batches)) != before, "the request")
        return answer

    shared = batcher.Batcher()
    ask([[1]])
    wait_for(lambda: batches, "the first batch")
    return SimpleNamespace(ask=ask, batches=batches, free=free)


def test_waiting_requests_share_a_batch_and_a_bad_one_fails_alone(busy):
    first, bad, last = (busy.ask(sources) for sources in ([[1]], [[0]], [[2], [4]]))
    busy.free.set()
    assert (first.result(), type(bad.exception()), last.result()) == (
        [1],
        ZeroDivisionError,
        [0.5, 0.25],
    )
    assert busy.batches[1] == [[1], [0], [2], [4]]


def test_a_small_request_goes_first_and_abandoned_work_is_dropped(busy):
    left, large = threading.Event(), [[5] * 100] * 50
    gone, staying, small = busy.ask([[7] * 100] * 50, left), busy.ask(large), busy.ask([[2]])
    left.set()
    busy.free.set()
    assert (small.result(), staying.result()) == ([0.5], [0.2] * 50)
    assert isinstance(gone.exception(), batcher.AbandonedError)
    assert busy.batches[1][0] == [2] and not any(ids[0] == 7 for b in busy.batches for ids in b)


def test_a_full_queue_refuses_while_the_model_is_busy_and_recovers(tmp_path):
    free = threading.Event()

    def translate(segments, *_):
        return free.wait(60) and [Translation(s, [], Provenance()) for s in segments]

    model = SimpleNamespace(engine=SimpleNamespace(translate=None))
    translator = SimpleNamespace(model=model, translate_segments=translate)
    fields = {"q": "a" * 45_000, "source": "en", "target": "de"}

    async def ask():
        service = Service([ServedModel({Direction("en-US", "de"): translator})])
        transport = httpx.ASGITransport(create_app(service, Access(), GlossaryStore(tmp_path)))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            answers = asyncio.as_completed(
                [client.post("/translate", json=fields) for _ in range(5)]
            )
            refused = await next(answers)
            free.set()
            rest = [await answer for answer in answers]
            rest.append(await client.post("/translate", json=fields))
            return refused, rest, (await client.get("/languages")).json()

    refused, rest, listed = asyncio.run(ask())
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert [answer.status_code for answer in rest] == [200] * 5
    assert {row["code"]: row["targets"] for row in listed} == {
        "en-US": ["de"],
        "en": ["de"],
        "de": [],
    }
