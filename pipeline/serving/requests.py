"""Reading and checking a request to /translate. Each refusal says why."""

import json
from collections.abc import Mapping
from secrets import compare_digest
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Message

from pipeline.text import languages

MAX_BODY_BYTES = 1_000_000
MAX_CHARACTERS = 50_000
MAX_TEXTS = 1000

Fields = Mapping[str, Any]


async def read_fields(request: Request) -> Fields:
    request = _bounded(request)
    if "form" in request.headers.get("content-type", "").partition(";")[0]:
        async with request.form(max_files=0, max_fields=MAX_TEXTS + 10) as form:
            texts = form.getlist("q")
            return {**form, "q": texts} if len(texts) > 1 else dict(form)
    try:
        fields = json.loads(await request.body())
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise HTTPException(400, "The body must be a JSON object or a form.")
    return fields


def check_key(fields: Fields, api_key: str | None) -> None:
    given = str(fields.get("api_key") or "").encode(errors="replace")
    if api_key and not compare_digest(given, api_key.encode()):
        raise HTTPException(403, "Invalid API key." if given else "Send this server's api_key.")


def check_request(fields: Fields, source: str, target: str) -> list[str]:
    """Returns the texts."""
    texts = [fields["q"]] if isinstance(fields.get("q"), str) else fields.get("q")
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise HTTPException(400, "q must be a string or a list of strings.")
    if len(texts) > MAX_TEXTS or sum(map(len, texts)) > MAX_CHARACTERS:
        raise HTTPException(
            413, f"A request may have {MAX_TEXTS:,} texts and {MAX_CHARACTERS:,} characters."
        )
    for name, served in (("source", source), ("target", target)):
        asked = fields.get(name)
        known = isinstance(asked, str) and languages.matches(asked[:40], served)
        if not known and (name, asked) != ("source", "auto"):
            raise HTTPException(
                400, f"{name} must be {served}: this server has {source} to {target}."
            )
    if fields.get("format") not in (None, "", "text"):
        raise HTTPException(400, "format must be text. Tags within a text are kept.")
    return texts


def _bounded(request: Request) -> Request:
    """Counts as it reads, since a chunked body declares no length."""
    too_large = HTTPException(413, f"A request's body may have {MAX_BODY_BYTES:,} bytes.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        if (received := received + len(message.get("body", b""))) > MAX_BODY_BYTES:
            raise too_large
        return message

    return Request(request.scope, receive)
