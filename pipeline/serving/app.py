"""The routes."""

import asyncio
import json
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect

from pipeline.errors import UserError
from pipeline.evaluation.pages import render_page
from pipeline.formats.document import Document
from pipeline.formats.documents import FORMATS, translate_document
from pipeline.formats.html import fragments_with_segments
from pipeline.serving import requests
from pipeline.serving.detection import detect
from pipeline.serving.downloads import Downloads
from pipeline.serving.service import TEXT_OVERHEAD, Service, Translate
from pipeline.text import languages
from pipeline.text.segment import Segment
from pipeline.translation.translator import explained

if TYPE_CHECKING:
    from pipeline.memory.files import Memory


def create_app(
    service: Service,
    source: str,
    target: str,
    api_key: str | None = None,
    origins: Sequence[str] = (),
    memory: "Memory | None" = None,
) -> FastAPI:
    app = FastAPI(openapi_url=None)  # its documentation pages would load scripts from elsewhere
    if origins:
        app.add_middleware(
            CORSMiddleware, allow_origins=origins, allow_methods=["*"], allow_headers=["*"]
        )
    listed, downloads = _list_languages(source, target), Downloads()
    sides = {"source": listed[0], "target": listed[1], "limit": requests.MAX_CHARACTERS}
    page = render_page("try.html", **sides, suffixes=list(FORMATS), needs_key=bool(api_key))

    async def translate(request: Request) -> Response:
        fields = await requests.read_fields(request, api_key)
        requests.check_languages(fields, source, target)
        texts, is_html, more = (
            requests.texts(fields),
            requests.is_html(fields),
            requests.alternatives(fields),
        )
        size = sum(map(len, texts)) + TEXT_OVERHEAD * len(texts)
        found = await service.answer(request, size, lambda run: _explain(run, texts, is_html, more))
        answer: dict[str, list[Any]] = {"translatedText": [one["translation"] for one in found]}
        names = ["origin", "match", "confidence", "flags", *["alternatives"] * bool(more)]
        answer |= {name: [one[name] for one in found] for name in names}
        if fields["source"] == "auto":  # assumed, not detected
            answer["detectedLanguage"] = [{"language": source, "confidence": 0}] * len(texts)
        one = isinstance(fields["q"], str)
        return _json({name: values[0] if one else values for name, values in answer.items()})

    # A plain route: FastAPI's own handling of arguments would cost as much as a short sentence.
    app.add_route("/translate", translate, ["POST"])

    @app.post("/suggest")
    async def correct(request: Request) -> Response:
        if not (api_key and memory and memory.takes_corrections):
            raise HTTPException(403, "Corrections need a server with --memory and an API key.")
        fields = await requests.read_fields(request, api_key)
        requests.check_languages(fields, source, target)
        await asyncio.to_thread(memory.add, *requests.correction(fields))
        return _json({"success": True})

    @app.post("/translate_file")
    async def translate_file(request: Request) -> Response:
        fields = await requests.read_fields(request, api_key, requests.MAX_FILE_BYTES)
        requests.check_languages(fields, source, target)
        name, content = requests.upload(fields)

        def work(run: Translate) -> bytes:
            def translate(segments: Sequence[Segment]) -> list[Segment]:
                if sum(len(segment.text) for segment in segments) > requests.MAX_FILE_CHARACTERS:
                    raise HTTPException(
                        413, f"A file may have {requests.MAX_FILE_CHARACTERS:,} characters of text."
                    )
                return [translation.segment for translation in run(segments, 0)]

            return translate_document(Document(name, content, source, target, translate))

        try:
            result = await service.answer(request, requests.MAX_CHARACTERS, work)
        except UserError as error:
            raise HTTPException(400, str(error).partition(" If this is only")[0]) from None
        path = PurePosixPath(name)
        token = downloads.keep(f"{path.stem}.{target}{path.suffix}", result)
        return _json({"translatedFileUrl": str(request.url_for("download_file", token=token))})

    @app.get("/download_file/{token}")
    async def download_file(token: str) -> Response:
        return downloads.fetch(token)

    @app.post("/detect")
    async def detect_language(request: Request) -> Response:
        text = " ".join(requests.texts(await requests.read_fields(request, api_key)))
        return _json(
            await asyncio.to_thread(
                detect, text.encode(errors="replace").decode(), [source, target]
            )
        )

    @app.api_route("/languages", methods=["GET", "POST"])
    async def list_languages() -> Response:
        return _json(listed)

    @app.get("/health")
    async def health() -> Response:
        return _json(
            {"status": "ok", "queued_characters": service.queued_characters} | service.status
        )

    @app.get("/")
    async def try_it() -> Response:
        return HTMLResponse(page)

    @app.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> Response:
        return _json({"error": error.detail}, status_code=error.status_code, headers=error.headers)

    @app.exception_handler(UserError)
    async def fail(_: Request, error: UserError) -> Response:
        return _json({"error": str(error)}, status_code=500)

    @app.exception_handler(ClientDisconnect)
    async def nobody_listens(*_: object) -> Response:
        return Response(status_code=400)

    return app


def _explain(run: Translate, texts: list[str], is_html: bool, more: int) -> list[dict[str, Any]]:
    """HTML has no alternatives, as in LibreTranslate."""
    if is_html:
        fragments = fragments_with_segments(texts, lambda some: [t.segment for t in run(some, 0)])
        return [explained(*fragment) | {"alternatives": []} for fragment in fragments]
    return [
        explained(found.segment.write(), [found.segment])
        | {"alternatives": [version.write() for version in found.alternatives]}
        for found in run([*map(Segment.plain, texts)], more)
    ]


def _list_languages(source: str, target: str) -> list[dict[str, Any]]:
    """With `en` beside `en-US`, since clients look for their own code in the list."""
    plain = [languages.require(tag).language or tag for tag in (source, target)]
    plain = [source, target] if plain[0] == plain[1] else plain
    targets = list(dict.fromkeys([target, plain[1]]))
    offers = {source: targets, target: [], plain[0]: targets, plain[1]: []}
    return [
        {"code": code, "name": languages.name(code), "targets": to} for code, to in offers.items()
    ]


def _json(content: object, **options: Any) -> Response:
    # Escaped to ASCII, which can carry even the lone surrogates that JSON can bring.
    return Response(json.dumps(content), media_type="application/json", **options)
