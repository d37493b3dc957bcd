"""DeepL's API for text, languages and usage. Its documents and glossaries are beside this file."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route as HttpRoute

from pipeline.errors import UserError
from pipeline.inference.server import requests
from pipeline.inference.server.catalog import Route, RouteChoice
from pipeline.inference.server.protocols.deepl_account import Account
from pipeline.inference.server.protocols.deepl_options import TextOptions
from pipeline.inference.server.protocols.weblate_probe import is_unserved_probe
from pipeline.inference.server.requests import json_response
from pipeline.inference.server.service import RequestTranslator, Service
from pipeline.inference.server.texts import (
    TranslatedText,
    choose_routes,
    cost_in_queue,
    translate_by_route,
    translate_html,
)
from pipeline.inference.translator import explained
from pipeline.text import languages
from pipeline.text.formats import xml_fragment
from pipeline.text.segment import Segment

NO_CHARACTER_LIMIT = 10**12  # as DeepL writes it
# DeepL has these names for the kinds of a target language.
_VARIANTS = {"en": ["en-GB", "en-US"], "pt": ["pt-BR", "pt-PT"], "zh": ["zh-Hans", "zh-Hant"]}
_NEED_A_REGION = ("en", "pt")  # or DeepL's clients refuse them as targets


class DeeplApi:
    def __init__(self, service: Service, account: Account) -> None:
        self._service, self._account, self._catalog = service, account, account.catalog

    def routes(self) -> list[HttpRoute]:
        return [
            HttpRoute("/v2/translate", self.translate, methods=["GET", "POST"]),
            HttpRoute("/v2/usage", self.usage, methods=["GET", "POST"]),
            HttpRoute("/v2/languages", self.languages, methods=["GET", "POST"]),
            HttpRoute("/v3/languages", self.languages_by_resource),
        ]

    async def translate(self, request: Request) -> Response:
        fields = await self._account.read(request)
        texts = requests.texts(fields, "text")
        source, target = fields.get("source_lang"), fields.get("target_lang")
        if is_unserved_probe(request, texts, source, target, self._catalog):
            return json_response({"translations": [{"text": texts[0]}]})
        options = TextOptions.read(fields)
        directions = self._account.directions(fields)
        terms = self._account.terms(fields, directions)

        def work(translator: RequestTranslator) -> list[dict[str, Any]]:
            choices = choose_routes(
                self._catalog, directions, texts, detect=not source, has_tags=bool(options.markup)
            )
            translate = partial(_translate_texts, translator, options)
            translations = translate_by_route(texts, choices, translate)
            return [
                _describe(text, choice, translation, options)
                for text, choice, translation in zip(texts, choices, translations, strict=True)
            ]

        answers = await self._service.answer(request, cost_in_queue(texts), work, terms)
        self._account.characters_used += sum(len(text) for text in texts)
        return json_response({"translations": answers})

    async def usage(self, request: Request) -> Response:
        await self._account.read(request)
        used = self._account.characters_used
        return json_response({"character_count": used, "character_limit": NO_CHARACTER_LIMIT})

    async def languages(self, request: Request) -> Response:
        side = (await self._account.read(request)).get("type", "source")
        if side == "source":
            return json_response([_language(tag) for tag in self._sources()])
        if side == "target":
            targets = [tag for tag in self._targets() if tag not in _NEED_A_REGION]
            return json_response(
                [_language(tag) | {"supports_formality": False} for tag in targets]
            )
        raise HTTPException(400, "type must be source or target.")

    async def languages_by_resource(self, request: Request) -> Response:
        """A client learns here what it must not ask for, such as DeepL Write."""
        resource = (await self._account.read(request)).get("resource")
        sources: Sequence[str] = []
        targets: Sequence[str] = []
        if resource in ("translate_text", "translate_document"):
            sources, targets = self._sources(), self._targets()
        elif resource == "glossary":
            sources = [source for source, _ in self._account.glossary_directions]
            targets = [target for _, target in self._account.glossary_directions]
        return json_response(
            [
                {
                    "lang": tag,
                    "name": languages.name(tag),
                    "usable_as_source": tag in sources,
                    "usable_as_target": tag in targets,
                    "features": {},
                }
                for tag in dict.fromkeys([*sources, *targets])
            ]
        )

    def _sources(self) -> list[str]:
        tags = [languages.without_variants(source) for source, _ in self._catalog.routes]
        return list(dict.fromkeys(tags))

    def _targets(self) -> list[str]:
        """Lists each served target under every name that would reach it."""
        tags = []
        for _, target in self._catalog.routes:
            language = languages.without_variants(target)
            names = [str(languages.require(target)), language, *_VARIANTS.get(language, [])]
            tags += [name for name in names if languages.matches(target, name)]
        return list(dict.fromkeys(tags))


def _language(tag: str) -> dict[str, Any]:
    return {"language": tag.upper(), "name": languages.name(tag)}


def _translate_texts(
    translator: RequestTranslator, options: TextOptions, route: Route, texts: list[str]
) -> list[TranslatedText]:
    def translate(segments: Sequence[Segment]) -> list[Segment]:
        prepared = [options.with_splitting(segment) for segment in segments]
        return [translation.segment for translation in translator.along(route, prepared)]

    if options.markup == "html":
        return translate_html(texts, route, translate)
    if options.markup == "xml":
        segments = translate([_read_xml(text, options.outline) for text in texts])
        return [TranslatedText(xml_fragment.write(segment), [segment]) for segment in segments]
    segments = translate([Segment.plain(text) for text in texts])
    return [TranslatedText(segment.write(), [segment]) for segment in segments]


def _read_xml(text: str, outline: xml_fragment.Outline) -> Segment:
    try:
        return xml_fragment.read(text, outline)
    except UserError as error:
        raise HTTPException(400, f"Tag handling parsing failed. {error}") from None


def _describe(
    source: str, choice: RouteChoice, translation: TranslatedText, options: TextOptions
) -> dict[str, Any]:
    """Adds nmtflow's own fields, such as `review`, to those that DeepL gives."""
    answer = {
        "detected_source_language": languages.without_variants(choice.language).upper(),
        "text": translation.text,
        "billed_characters": len(source),
    }
    if options.names_model_type:
        answer["model_type_used"] = "latency_optimized"
    own_fields = explained(translation.text, translation.segments)
    del own_fields["translation"]
    return answer | own_fields
