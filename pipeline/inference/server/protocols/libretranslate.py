"""The routes of LibreTranslate's API."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route as HttpRoute

from pipeline.inference.memory.corrections import why_unusable
from pipeline.inference.memory.files import Memory
from pipeline.inference.server import requests
from pipeline.inference.server.access import Access
from pipeline.inference.server.catalog import Catalog, Route, ends_of
from pipeline.inference.server.detection import describe, detect
from pipeline.inference.server.downloads import NO_LONGER_KEPT, Downloads
from pipeline.inference.server.files import translate_upload
from pipeline.inference.server.protocols.weblate_probe import is_unserved_probe
from pipeline.inference.server.requests import Fields, json_response
from pipeline.inference.server.service import RequestTranslator, Service
from pipeline.inference.server.texts import (
    choose_routes,
    cost_in_queue,
    translate_by_route,
    translate_html,
)
from pipeline.inference.translator import explained
from pipeline.text import languages
from pipeline.text.directions import Direction
from pipeline.text.formats.documents import FORMATS
from pipeline.text.segment import Segment

Answer = dict[str, Any]  # for one text


class LibreTranslateApi:
    def __init__(
        self, service: Service, catalog: Catalog, access: Access, downloads: Downloads
    ) -> None:
        self._service, self._catalog, self._access = service, catalog, access
        self._downloads = downloads

    def routes(self) -> list[HttpRoute]:
        return [
            HttpRoute("/translate", self.translate, methods=["POST"]),
            HttpRoute("/translate_file", self.translate_file, methods=["POST"]),
            HttpRoute("/download_file/{token}", self.download_file),
            HttpRoute("/suggest", self.suggest, methods=["POST"]),
            HttpRoute("/detect", self.detect, methods=["POST"]),
            HttpRoute("/languages", self.languages, methods=["GET", "POST"]),
            HttpRoute("/frontend/settings", self.frontend_settings),
        ]

    async def translate(self, request: Request) -> Response:
        fields = await _read(request, self._access.require_client)
        source, target = fields.get("source"), fields.get("target")
        texts, is_html = requests.texts(fields, "q"), requests.is_html(fields)
        if is_unserved_probe(request, texts, source, target, self._catalog):
            return json_response({"translatedText": fields["q"]})
        directions = self._catalog.find(source, target)
        alternatives, is_auto = requests.alternatives(fields), source == "auto"

        def work(translator: RequestTranslator) -> list[Answer]:
            choices = choose_routes(
                self._catalog, directions, texts, detect=is_auto, has_tags=is_html
            )
            translate = partial(_translate_texts, translator, is_html, alternatives)
            answers = translate_by_route(texts, choices, translate)
            for answer, choice in zip(answers, choices, strict=True):
                answer["detectedLanguage"] = describe(choice.language, choice.probability)
            return answers

        answers = await self._service.answer(request, cost_in_queue(texts), work)
        names = ["translatedText", "origin", "match", "confidence", "flags", "review", "doubts"]
        if alternatives:
            names.append("alternatives")
        if is_auto:
            names.append("detectedLanguage")
        if isinstance(fields["q"], str):
            return json_response({name: answers[0][name] for name in names})
        return json_response({name: [answer[name] for answer in answers] for name in names})

    async def translate_file(self, request: Request) -> Response:
        fields = await _read(request, self._access.require_client, requests.MAX_FILE_BYTES)
        route = self._only_route(fields)
        work = partial(translate_upload, requests.upload(fields), route)
        translated = await self._service.answer(request, requests.MAX_CHARACTERS, work)
        token = self._downloads.keep(translated.name, translated.content)
        return json_response(
            {
                "translatedFileUrl": str(request.url_for("download_file", token=token)),
                "segments": translated.counts.segments,
                "segmentsToReview": translated.counts.segments_to_review,
            }
        )

    async def download_file(self, request: Request) -> Response:
        token = request.path_params["token"]
        is_opened_by_a_person = "text/html" in request.headers.get("accept", "")
        if is_opened_by_a_person and not self._downloads.has(token):
            return PlainTextResponse(NO_LONGER_KEPT, 404)
        return self._downloads.fetch(token)

    async def suggest(self, request: Request) -> Response:
        memories = self._memories_for_corrections()
        if not memories:
            raise HTTPException(403, "Corrections need a server with --memory and --reviewer-key.")
        fields = await _read(request, self._access.require_reviewer)
        direction = ends_of(self._only_route(fields))
        if direction not in memories:
            raise HTTPException(400, f"This server has no memory from {direction}.")
        source, correction = requests.correction(fields)
        reason = why_unusable(source, correction, self._service.translators[direction].placeholders)
        if reason:
            raise HTTPException(400, f"The correction is refused: {reason}")
        await asyncio.to_thread(memories[direction].add, source, correction)
        return json_response({"success": True})

    async def detect(self, request: Request) -> Response:
        fields = await _read(request, self._access.require_client)
        text = " ".join(requests.texts(fields, "q"))
        return json_response(await asyncio.to_thread(detect, text, self._catalog.languages))

    async def languages(self, _: Request) -> Response:
        return json_response(self._catalog.listing())

    async def frontend_settings(self, _: Request) -> Response:
        access, first = self._access, next(iter(self._catalog.routes))
        return json_response(
            {
                "charLimit": requests.MAX_CHARACTERS,
                "frontendTimeout": 500,  # milliseconds after the last key press
                "apiKeys": bool(access.api_key or access.reviewer_key),
                "keyRequired": bool(access.api_key),
                "suggestions": bool(access.reviewer_key and self._memories_for_corrections()),
                "filesTranslation": True,
                "supportedFilesFormat": list(FORMATS),
                "language": {
                    "source": {"code": first.source, "name": languages.name(first.source)},
                    "target": {"code": first.target, "name": languages.name(first.target)},
                },
            }
        )

    def _only_route(self, fields: Fields) -> Route:
        directions = self._catalog.find(fields.get("source"), fields.get("target"))
        return self._catalog.only_route(directions)

    def _memories_for_corrections(self) -> dict[Direction, Memory]:
        return {
            direction: translator.memory
            for direction, translator in self._service.translators.items()
            if isinstance(translator.memory, Memory) and translator.memory.takes_corrections
        }


async def _read(
    request: Request, require_key: Callable[[str], None], most_bytes: int = requests.MAX_BODY_BYTES
) -> Fields:
    fields = await requests.read_fields(request, ["q"], most_bytes)
    require_key(str(fields.get("api_key") or ""))
    return fields


def _translate_texts(
    translator: RequestTranslator, is_html: bool, alternatives: int, route: Route, texts: list[str]
) -> list[Answer]:
    """HTML has no alternatives, as in LibreTranslate."""

    def translate(segments: Sequence[Segment]) -> list[Segment]:
        return [translation.segment for translation in translator.along(route, segments)]

    if is_html:
        fragments = translate_html(texts, route, translate)
        return [_answer(fragment.text, fragment.segments, []) for fragment in fragments]
    answers = []
    for one in translator.along(route, [Segment.plain(text) for text in texts], alternatives):
        answer = _answer(one.text, [one.segment], one.alternatives)
        for fields, doubt in zip(answer["doubts"], one.provenance.doubts, strict=True):
            if doubt.span:
                fields["start"], fields["end"] = doubt.span
        answers.append(answer)
    return answers


def _answer(text: str, segments: Sequence[Segment], alternatives: Sequence[Segment]) -> Answer:
    others = [alternative.write() for alternative in alternatives]
    return explained(text, segments) | {"translatedText": text, "alternatives": others}
