"""The protocol of OPUS-CAT's engine, which its plug-ins for translators' tools speak."""

from typing import Any

from starlette.convertors import StringConvertor, register_url_convertor
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route as HttpRoute

from pipeline.inference.server import requests
from pipeline.inference.server.access import Access
from pipeline.inference.server.catalog import Catalog, Route, ends_of
from pipeline.inference.server.protocols import opus_cat_tags
from pipeline.inference.server.requests import json_response
from pipeline.inference.server.service import RequestTranslator, Service
from pipeline.inference.server.texts import cost_in_queue
from pipeline.text import languages

Query = dict[str, str]  # by names in lower case


class _ServiceName(StringConvertor):
    """Matches the first part of the path, which each plug-in writes with other capitals."""

    regex = "(?i:mtrestservice)"


register_url_convertor("opus_cat", _ServiceName())


class OpusCatApi:
    def __init__(self, service: Service, catalog: Catalog, access: Access) -> None:
        self._service, self._catalog, self._access = service, catalog, access
        self._actions = {
            "translatejson": self.translate_to_json,
            "translatepost": self.translate_to_json,
            "translate": self.translate_to_string,
            "translatestream": self.translate_to_text,
            "listsupportedlanguagepairs": self.list_language_pairs,
            "getlanguagepairmodeltags": self.list_model_tags,
            "checkmodelstatus": self.check_model_status,
            "preorderbatch": self.preorder,
            "customize": self.refuse_to_fine_tune,
        }

    def routes(self) -> list[HttpRoute]:
        return [HttpRoute("/{service:opus_cat}/{action}", self.answer, methods=["GET", "POST"])]

    async def answer(self, request: Request) -> Response:
        query = {name.lower(): value for name, value in requests.query_items(request)}
        self._access.require_client(query.get("tokencode", ""), "key as tokenCode")
        action = self._actions.get(request.path_params["action"].lower())
        if action is None:
            raise HTTPException(404, "nmtflow does not have this action of OPUS-CAT.")
        response = await action(request, query)
        # Any web page can make a GET request, but must not be able to run the answer as a script.
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    async def translate_to_json(self, request: Request, query: Query) -> Response:
        return json_response(await self._translate(request, query))

    async def translate_to_string(self, request: Request, query: Query) -> Response:
        answer = await self._translate(request, query)
        return json_response(answer["translation"])

    async def translate_to_text(self, request: Request, query: Query) -> Response:
        answer = await self._translate(request, query)
        return PlainTextResponse(answer["translation"])

    async def list_language_pairs(self, _request: Request, _query: Query) -> Response:
        """Trados cuts a pair at its hyphen, and knows languages without their regions."""
        pairs = [
            f"{languages.without_variants(source)}-{languages.without_variants(target)}"
            for source, target in self._catalog.routes
        ]
        return json_response(list(dict.fromkeys(pairs)))

    async def list_model_tags(self, _request: Request, _query: Query) -> Response:
        """A tag chooses among several models for one direction, and a server has only one."""
        return json_response([])

    async def check_model_status(self, _request: Request, query: Query) -> Response:
        """Trados shows this sentence for each pair of a project, and fails on an error."""
        try:
            direction = ends_of(self._route(query))
        except HTTPException as error:
            return json_response(f"No model is available. {error.detail}")
        status = f"nmtflow translates from {direction}."
        if query.get("modeltag"):
            status += " It has no model tags, so the chosen tag has no effect."
        return json_response(status)

    async def preorder(self, _request: Request, query: Query) -> Response:
        """Nothing is translated ahead, since the server keeps no text and answers at once."""
        self._route(query)
        return Response()

    async def refuse_to_fine_tune(self, _request: Request, _query: Query) -> Response:
        raise HTTPException(501, "This server does not train. Use `nmtflow update`.")

    async def _translate(self, request: Request, query: Query) -> dict[str, Any]:
        route = self._route(query)
        (text,) = requests.texts(query, "input")

        def work(translator: RequestTranslator) -> dict[str, Any]:
            source = opus_cat_tags.read(text)
            (translation,) = translator.along(route, [source])
            answer = opus_cat_tags.write(source, translation.segment, translator.lexicon(route))
            return answer | {"review": translation.provenance.needs_review}

        return await self._service.answer(request, cost_in_queue([text]), work)

    def _route(self, query: Query) -> Route:
        source = self._catalog.with_served_script(query.get("srclangcode", ""))
        target = self._catalog.with_served_script(query.get("trglangcode", ""))
        directions = self._catalog.find(source, target, "srcLangCode and trgLangCode")
        return self._catalog.only_route(directions)
