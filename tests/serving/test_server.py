import shutil
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError

import httpx
import psutil
import pytest
from libretranslatepy import LibreTranslateAPI
from playwright.sync_api import expect, sync_playwright

from pipeline import Translator
from tests.support.projects import answers, background, free_port, wait_for

KEY = "sésame"
FIELDS = {"q": "The dog sees the cat.", "source": "en", "target": "de", "api_key": KEY}


@pytest.fixture(scope="module")
def url(finished, tmp_path_factory):
    port, log = free_port(), tmp_path_factory.mktemp("serve") / "log"
    command = "nmtflow", "serve", "--port", port, "--model", finished / "artifacts/export"
    with background(*command, log=log, env={"NMTFLOW_API_KEY": KEY}) as server:
        wait_for(lambda: answers(f"http://127.0.0.1:{port}/health"), "the server")
        listening = [
            c for c in psutil.Process(server.pid).net_connections() if c.status == "LISTEN"
        ]
        assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
        yield f"http://127.0.0.1:{port}"
        assert "Traceback" not in log.read_text()


@pytest.fixture(scope="module")
def offline(finished):
    return Translator(finished / "artifacts/export").translate


@pytest.fixture(scope="module")
def client(url):
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as connected:
        yield connected


def test_a_real_libretranslate_client(url, offline):
    api = LibreTranslateAPI(url, KEY)
    assert api.languages()[0] == {"code": "en", "name": "English", "targets": ["de"]}
    assert [api.translate(FIELDS["q"], "en", "de")] == offline([FIELDS["q"]])
    with pytest.raises(HTTPError, match="403"):
        LibreTranslateAPI(url).translate("A dog.", "en", "de")


def test_a_list_in_json_and_in_both_kinds_of_form(client, offline):
    fields = FIELDS | {"q": ["A king.", "", "The dog.\nA cat."], "source": "auto"}
    multipart = {"data": fields, "files": {"format": (None, "text")}}
    for body in ({"json": fields}, {"data": fields}, multipart):
        answer = client.post("/translate", **body).json()
        assert answer["translatedText"] == offline(fields["q"])
        assert answer["detectedLanguage"][2]["language"] == "en"


def test_concurrent_clients_each_get_their_own_answer(client, finished, offline):
    rows = (finished / "artifacts/corpus/test.tsv").read_text().splitlines()
    sources = [row.partition("\t")[0] for row in rows]
    with ThreadPoolExecutor(16) as pool:
        answered = pool.map(lambda q: client.post("/translate", json=FIELDS | {"q": q}), sources)
        assert [answer.json()["translatedText"] for answer in answered] == offline(sources)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"json": FIELDS | {"api_key": "guess"}}, 403, "Invalid API key"),
        ({"json": FIELDS | {"q": 7}}, 400, "q must be"),
        ({"json": FIELDS | {"target": "fr"}}, 400, "target must be de"),
        ({"json": FIELDS | {"source": ["en"]}}, 400, "source must be en"),
        ({"json": FIELDS | {"format": "html"}}, 400, "format must be text"),
        ({"json": FIELDS | {"q": "a" * 50_001}}, 413, "50,000 characters"),
        ({"json": FIELDS | {"q": [""] * 1001}}, 413, "1,000 texts"),
        ({"content": b"[" * 100_000}, 400, "JSON object"),
        ({"content": b" " * 1_000_001}, 413, "1,000,000 bytes"),
        ({"content": [b" " * 600_000] * 2}, 413, "1,000,000 bytes"),
    ],
)
def test_a_refusal_says_why(client, body, status, cause):
    answer = client.post("/translate", **body)
    assert (answer.status_code, cause in answer.json()["error"]) == (status, True)


@pytest.mark.skipif(not shutil.which("chromium"), reason="install chromium")
def test_the_page_in_a_browser(url, offline):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(url)
        page.get_by_label("English").fill(text := "The dog sees <b>the cat</b>.")
        page.get_by_role("button").click()
        expect(page.get_by_role("alert")).to_contain_text("api_key", timeout=60_000)
        page.get_by_label("API key").fill(KEY)
        page.get_by_role("button").click()
        expect(page.get_by_label("German")).to_have_value(offline([text])[0], timeout=60_000)
        expect(page.get_by_role("alert")).to_be_hidden()
