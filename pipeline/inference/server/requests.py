"""Reads and checks a request. Each refusal says why."""

import json
from collections.abc import Collection, Mapping
from pathlib import PureWindowsPath
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message

MAX_BODY_BYTES = 1_000_000
MAX_CHARACTERS = 50_000
MAX_TEXTS = 1000
MAX_ALTERNATIVES = 9
MAX_FILE_BYTES = 20_000_000
MAX_FILE_CHARACTERS = 1_000_000
MAX_FORM_FIELDS = MAX_TEXTS + 20  # a form has a field for each text, and a few others
MAX_FILE_NAME_LENGTH = 200
MAX_DIGITS = 9  # no more of a number is read

Fields = Mapping[str, Any]
_FormItems = list[tuple[str, Any]]  # a name may come several times


class UploadedFile(NamedTuple):
    name: str
    content: bytes


async def read_fields(
    request: Request, lists: Collection[str], most_bytes: int = MAX_BODY_BYTES
) -> Fields:
    """Reads the query string and the body, which is JSON or a form. `lists` names fields."""
    request = _with_size_limit(request, most_bytes)
    content_type = request.headers.get("content-type", "").lower()
    items = query_items(request)
    json_fields: dict[str, Any] = {}
    if content_type.startswith("multipart/"):
        items += await _read_multipart(request)
    elif "form" in content_type:
        items += _parse_form(await request.body())
    else:
        json_fields = _parse_json(await request.body())
    return _as_fields(items, lists) | json_fields


def query_items(request: Request) -> _FormItems:
    return _parse_form(request.scope["query_string"])


async def _read_multipart(request: Request) -> _FormItems:
    items: _FormItems = []
    async with request.form(max_files=1, max_fields=MAX_FORM_FIELDS) as form:
        for name, value in form.multi_items():
            if isinstance(value, str):
                items.append((name, value))
            else:
                items.append((name, UploadedFile(value.filename or "", await value.read())))
    return items


def _parse_form(body: bytes) -> _FormItems:
    """Starlette's own parser would read unescaped bytes as Latin-1."""
    try:
        return parse_qsl(
            body.decode(), keep_blank_values=True, errors="strict", max_num_fields=MAX_FORM_FIELDS
        )
    except ValueError:
        raise _unreadable_body() from None


def _parse_json(body: bytes) -> dict[str, Any]:
    if not body:
        return {}
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError):
        raise _unreadable_body() from None
    if not isinstance(fields, dict):
        raise _unreadable_body()
    return fields


def _unreadable_body() -> HTTPException:
    return HTTPException(400, "The request must be a JSON object or a form, in UTF-8.")


def _as_fields(items: _FormItems, lists: Collection[str]) -> dict[str, Any]:
    """A form sends a list by repeating a field such as `q`, or by calling it `q[]`."""
    fields = dict(items)
    for list_name in lists:
        with_brackets = f"{list_name}[]"
        values = [value for name, value in items if name in (list_name, with_brackets)]
        if len(values) > 1 or with_brackets in fields:
            fields[list_name] = values
            fields.pop(with_brackets, None)
    return fields


def texts(fields: Fields, name: str) -> list[str]:
    given = fields.get(name)
    if isinstance(given, str):
        given = [given]
    if not isinstance(given, list) or not all(isinstance(text, str) for text in given):
        raise HTTPException(400, f"{name} must be a string or a list of strings.")
    if len(given) > MAX_TEXTS or sum(len(text) for text in given) > MAX_CHARACTERS:
        raise HTTPException(
            413, f"A request may have {MAX_TEXTS:,} texts and {MAX_CHARACTERS:,} characters."
        )
    return given


def correction(fields: Fields) -> tuple[str, str]:
    source = _side_of_correction(fields, "q")
    target = _side_of_correction(fields, "s")
    if max(len(source), len(target)) > MAX_CHARACTERS:
        raise HTTPException(413, f"Each side may have {MAX_CHARACTERS:,} characters.")
    return source, target


def _side_of_correction(fields: Fields, name: str) -> str:
    text = fields.get(name)
    if not isinstance(text, str) or not text.strip():
        raise HTTPException(400, "q must be a source text, and s its translation.")
    return text


def require_file_within_limit(characters: int) -> None:
    if characters > MAX_FILE_CHARACTERS:
        raise HTTPException(413, f"A file may have {MAX_FILE_CHARACTERS:,} characters of text.")


def json_response(
    content: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    # It is escaped to ASCII, which can carry even the lone surrogates that JSON can bring.
    return Response(json.dumps(content), status, headers, "application/json")


def upload(fields: Fields, name: str = "") -> UploadedFile:
    """Gives the uploaded file under its own name or another, without any folders."""
    file = fields.get("file")
    if not isinstance(file, UploadedFile):
        raise HTTPException(400, "Send a multipart form with a file called `file`.")
    name = PureWindowsPath(name or file.name).name  # it knows both kinds of slash
    return UploadedFile(name[-MAX_FILE_NAME_LENGTH:], file.content)


def is_html(fields: Fields) -> bool:
    if fields.get("format") not in (None, "", "text", "html"):
        raise HTTPException(400, "format must be text or html.")
    return fields.get("format") == "html"


def alternatives(fields: Fields) -> int:
    digits = str(fields.get("alternatives") or 0)[:MAX_DIGITS]
    if not digits.isdecimal():
        raise HTTPException(400, "alternatives must be a whole number.")
    return min(int(digits), MAX_ALTERNATIVES)


def _with_size_limit(request: Request, most_bytes: int) -> Request:
    """Counts the bytes as they are read, since a chunked body declares no length."""
    too_large = HTTPException(413, f"A request's body may have {most_bytes:,} bytes.")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > most_bytes:
            raise too_large
        return message

    return Request(request.scope, receive)
