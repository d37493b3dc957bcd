"""DeepL's API for documents: a client uploads one, asks until it is done, and downloads it."""

import asyncio
import logging
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from secrets import token_hex
from typing import Any

from cachetools import TTLCache
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route as HttpRoute

from pipeline.inference.server import requests
from pipeline.inference.server.downloads import KEPT_SECONDS, NO_LONGER_KEPT, Downloads
from pipeline.inference.server.files import TranslatedUpload, translate_upload
from pipeline.inference.server.protocols.deepl_account import Account
from pipeline.inference.server.protocols.deepl_options import COMMON_FIELDS, refuse_unsupported
from pipeline.inference.server.requests import json_response
from pipeline.inference.server.service import Service
from pipeline.text.formats.documents import FORMATS

log = logging.getLogger(__name__)

MAX_JOBS = 10_000
# A question for the status waits this long for the end, since clients pause for long between two.
STATUS_WAIT_SECONDS = 3
_FIELDS = {*COMMON_FIELDS, "file", "filename", "output_format"}


@dataclass
class _Job:
    finished: asyncio.Event
    status: dict[str, Any]
    download_token: str | None = None


class DeeplDocuments:
    def __init__(self, service: Service, account: Account, downloads: Downloads) -> None:
        self._service, self._account, self._downloads = service, account, downloads
        # A job is found by its id and its key together.
        self._jobs: TTLCache[tuple[str, str], _Job] = TTLCache(MAX_JOBS, KEPT_SECONDS)

    def routes(self) -> list[HttpRoute]:
        return [
            HttpRoute("/v2/document", self.upload, methods=["POST"]),
            HttpRoute("/v2/document/{id}", self.status, methods=["GET", "POST"]),
            HttpRoute("/v2/document/{id}/result", self.download, methods=["GET", "POST"]),
        ]

    async def upload(self, request: Request) -> Response:
        fields = await self._account.read(request, requests.MAX_FILE_BYTES)
        refuse_unsupported(fields, _FIELDS)
        file = requests.upload(fields, name=str(fields.get("filename") or ""))
        _require_supported_formats(file.name, str(fields.get("output_format") or ""))
        directions = self._account.directions(fields)
        work = partial(translate_upload, file, self._account.catalog.only_route(directions))
        terms = self._account.terms(fields, directions)
        result = self._service.start(requests.MAX_CHARACTERS, work, terms)

        document_id, key = token_hex(16).upper(), token_hex(32).upper()
        job = _Job(asyncio.Event(), {"status": "translating"})
        self._jobs[document_id, key] = job
        result.add_done_callback(partial(self._finish, (document_id, key), job))
        return json_response({"document_id": document_id, "document_key": key})

    async def status(self, request: Request) -> Response:
        job = await self._find(request)
        return json_response({"document_id": request.path_params["id"], **job.status})

    async def download(self, request: Request) -> Response:
        job = await self._find(request)
        if not job.finished.is_set():
            raise HTTPException(503, "The document is still being translated.")
        if job.download_token is None:
            raise HTTPException(400, job.status["error_message"])
        return self._downloads.fetch(job.download_token)

    async def _find(self, request: Request) -> _Job:
        fields = await self._account.read(request)
        id_and_key = request.path_params["id"], str(fields.get("document_key"))
        job: _Job | None = self._jobs.get(id_and_key)
        if job is None:
            raise HTTPException(404, f"No document has this id and key. {NO_LONGER_KEPT}")
        self._jobs[id_and_key] = job  # a job that is asked for does not expire
        finished = asyncio.ensure_future(job.finished.wait())
        await asyncio.wait([finished], timeout=STATUS_WAIT_SECONDS)
        finished.cancel()
        return job

    def _finish(
        self, id_and_key: tuple[str, str], job: _Job, result: asyncio.Future[TranslatedUpload]
    ) -> None:
        if result.cancelled():  # the server is stopping
            return
        self._jobs[id_and_key] = job
        job.finished.set()
        try:
            translated = result.result()
            job.download_token = self._downloads.keep(translated.name, translated.content)
        except HTTPException as error:
            job.status = {"status": "error", "error_message": error.detail}
        except Exception:  # no request is open that could report it
            log.exception("A document could not be translated.")
            job.status = {"status": "error", "error_message": "The server failed. See its log."}
        else:
            self._account.characters_used += translated.source_characters
            job.status = {
                "status": "done",
                "billed_characters": translated.source_characters,
                "segments": translated.counts.segments,
                "segments_to_review": translated.counts.segments_to_review,
            }


def _require_supported_formats(name: str, output_format: str) -> None:
    suffix = PurePosixPath(name).suffix.lower()
    if suffix not in FORMATS:
        raise HTTPException(400, f"Invalid file type. nmtflow translates {' '.join(FORMATS)}.")
    if output_format and FORMATS.get(f".{output_format.lower()}") != FORMATS[suffix]:
        raise HTTPException(400, "nmtflow cannot convert a document: leave out output_format.")
