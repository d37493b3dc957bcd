"""The routes."""

import json
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from pipeline.errors import UserError
from pipeline.evaluation.pages import render_page
from pipeline.serving.batcher import Batcher, QueueFullError
from pipeline.serving.requests import check_key, check_request, read_fields
from pipeline.text import languages
from pipeline.translation.translator import Translator


def create_app(translator: Translator, api_key: str | None = None) -> FastAPI:
    app = FastAPI(openapi_url=None)  # its documentation pages would load scripts from elsewhere
    batcher, source, target = Batcher(translator.translate), translator.source, translator.target
    listed = [
        {"code": code, "name": languages.require(code).display_name(), "targets": targets}
        for code, targets in ((source, [target]), (target, []))
    ]
    page = render_page("try.html", source=listed[0], target=listed[1], needs_key=bool(api_key))

    async def translate(request: Request) -> Response:
        fields = await read_fields(request)
        check_key(fields, api_key)
        try:
            translations = await batcher.translate(check_request(fields, source, target))
        except QueueFullError:
            raise HTTPException(
                429, "The queue is full. Try again.", {"Retry-After": "1"}
            ) from None
        except UserError as error:
            raise HTTPException(500, str(error)) from None
        answer: dict[str, list[Any]] = {"translatedText": translations}
        if fields["source"] == "auto":  # assumed, not detected
            answer["detectedLanguage"] = [{"language": source, "confidence": 0}] * len(translations)
        if fields.get("alternatives") not in (None, 0, "0", ""):
            answer["alternatives"] = [[] for _ in translations]
        one = isinstance(fields["q"], str)
        return _json({name: values[0] if one else values for name, values in answer.items()})

    # A plain route: FastAPI's own handling of arguments would cost as much as a short sentence.
    app.add_route("/translate", translate, ["POST"])

    @app.get("/languages")
    async def list_languages() -> Response:
        return _json(listed)

    @app.get("/health")
    async def health() -> Response:
        return _json({"status": "ok", "queued_characters": batcher.queued_characters})

    @app.get("/")
    async def try_it() -> Response:
        return HTMLResponse(page)

    @app.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> Response:
        return _json({"error": error.detail}, status_code=error.status_code, headers=error.headers)

    @app.exception_handler(ClientDisconnect)
    async def nobody_listens(*_: object) -> Response:
        return Response(status_code=400)

    return app


def _json(content: object, **options: Any) -> Response:
    # Escaped to ASCII, which can carry even the lone surrogates that JSON can bring.
    return Response(json.dumps(content), media_type="application/json", **options)
