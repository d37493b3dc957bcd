"""The web application: its routes, who may reach them, and how it refuses."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from pipeline.errors import UserError
from pipeline.inference.server.access import Access, HostCheck
from pipeline.inference.server.catalog import Catalog
from pipeline.inference.server.client_glossaries import GlossaryStore
from pipeline.inference.server.downloads import Downloads
from pipeline.inference.server.protocols.deepl import DeeplApi
from pipeline.inference.server.protocols.deepl_account import Account
from pipeline.inference.server.protocols.deepl_documents import DeeplDocuments
from pipeline.inference.server.protocols.deepl_glossaries import DeeplGlossaries
from pipeline.inference.server.protocols.libretranslate import LibreTranslateApi
from pipeline.inference.server.protocols.opus_cat import OpusCatApi
from pipeline.inference.server.refusals import refusal
from pipeline.inference.server.requests import (
    MAX_CHARACTERS,
    MAX_FILE_BYTES,
    MAX_FILE_CHARACTERS,
    json_response,
)
from pipeline.inference.server.service import Service
from pipeline.pages import render_page
from pipeline.text import languages
from pipeline.text.formats.documents import FORMATS


def create_app(service: Service, access: Access, glossaries: GlossaryStore) -> Starlette:
    catalog = Catalog(list(service.translators))
    page = render_page(
        Path(__file__).with_name("templates") / "try.html",
        directions=list(catalog.routes),
        names={tag: languages.name(tag) for tag in catalog.languages},
        limits={
            "characters": MAX_CHARACTERS,
            "fileBytes": MAX_FILE_BYTES,
            "fileCharacters": MAX_FILE_CHARACTERS,
        },
        suffixes=list(FORMATS),
        needs_key=bool(access.api_key),
    )

    async def show_page(_: Request) -> Response:
        return HTMLResponse(page)

    async def show_health(_: Request) -> Response:
        return json_response(service.health())

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        yield
        service.stop()

    routes = [Route("/", show_page), Route("/health", show_health)]
    downloads = Downloads()
    account = Account(catalog, access, glossaries)
    routes += LibreTranslateApi(service, catalog, access, downloads).routes()
    routes += OpusCatApi(service, catalog, access).routes()
    routes += DeeplApi(service, account).routes()
    routes += DeeplDocuments(service, account, downloads).routes()
    routes += DeeplGlossaries(account).routes()
    middleware = [Middleware(HostCheck, access=access)]
    if access.origins:
        origins = [origin.rstrip("/") for origin in access.origins]
        middleware.append(
            Middleware(
                CORSMiddleware, allow_origins=origins, allow_methods=["*"], allow_headers=["*"]
            )
        )
    handlers = dict.fromkeys((HTTPException, UserError, ClientDisconnect), _answer_with_error)
    return Starlette(
        routes=routes, middleware=middleware, exception_handlers=handlers, lifespan=lifespan
    )


async def _answer_with_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(request.scope["path"], error.detail, error.status_code, error.headers)
    if isinstance(error, ClientDisconnect):
        return Response(status_code=400)  # which nobody reads
    return refusal(request.scope["path"], str(error), 500)
