import asyncio
import threading
from types import SimpleNamespace

import httpx

from pipeline.serving.app import create_app
from pipeline.serving.batcher import Batcher


def test_waiting_requests_share_a_batch_and_a_bad_one_fails_alone():
    batches = []

    def translate(texts):
        batches.append(texts)
        return [str(int(text) * 2) for text in texts]

    async def ask():
        batcher = Batcher(translate)
        jobs = map(batcher.translate, (["1"], ["x"], ["2", "3"]))
        return await asyncio.gather(*jobs, return_exceptions=True)

    first, bad, last = asyncio.run(ask())
    assert batches[0] == ["1", "x", "2", "3"]
    assert (first, type(bad), last) == (["2"], ValueError, ["4", "6"])


def test_a_full_queue_refuses_while_the_model_is_busy_and_recovers():
    free = threading.Event()
    model = SimpleNamespace(source="en", target="de", translate=lambda q: free.wait(60) and q)
    fields = {"q": "a" * 45_000, "source": "en", "target": "de"}

    async def ask():
        transport = httpx.ASGITransport(create_app(model))
        async with httpx.AsyncClient(transport=transport, base_url="http://test") as client:
            answers = asyncio.as_completed(
                [client.post("/translate", json=fields) for _ in range(5)]
            )
            refused = await next(answers)
            free.set()
            rest = [await answer for answer in answers]
            return refused, [*rest, await client.post("/translate", json=fields)]

    refused, rest = asyncio.run(ask())
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert [answer.status_code for answer in rest] == [200] * 5
