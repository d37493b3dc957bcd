"""A server in the test's own process, and a real one for tests of the command's options."""

from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

import httpx
from starlette.testclient import TestClient

from pipeline.inference.server.access import Access
from pipeline.inference.server.app import create_app
from pipeline.inference.server.client_glossaries import GlossaryStore
from pipeline.inference.server.served_models import TranslationOptions
from pipeline.inference.server.startup import start_service
from tests.support.projects import answers, background, free_port, wait_for


def in_process(models, access=None, glossaries=None, **options):
    service = start_service([str(model) for model in models], TranslationOptions("cpu", **options))
    store = GlossaryStore(glossaries or Path(mkdtemp()))
    return TestClient(create_app(service, access or Access(), store), "http://localhost")


@contextmanager
def serving(folder, *options, **process_options):
    """Gives a client, whose `ask` posts English to be put into German."""
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = "nmtflow", "serve", f"--port={port}", *options
    with (
        background(*command, log=folder / "server.log", **process_options) as server,
        httpx.Client(base_url=url, trust_env=False, timeout=60) as client,
    ):
        wait_for(lambda: answers(f"{url}/health") or server.poll() is not None, "the server")

        def ask(text, route="/translate", **more):
            return client.post(route, json={"q": text, "source": "en", "target": "de"} | more)

        client.ask, client.server = ask, server
        yield client
