"""DeepL's API for glossaries. Version 2 shows one dictionary in each, and version 3 several."""

import csv
import io
import re
import unicodedata
from dataclasses import replace
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route as HttpRoute

from pipeline.errors import UserError
from pipeline.inference.server.client_glossaries import ClientGlossary, Terms
from pipeline.inference.server.protocols.deepl_account import Account, without_variants
from pipeline.inference.server.requests import Fields, json_response
from pipeline.text.directions import Direction, describe_directions
from pipeline.text.formats.document import BYTE_ORDER_MARK
from pipeline.text.segment import CODE

MAX_NAME_CHARACTERS = 1024
MAX_TERM_CHARACTERS = 1024
_NOT_TEXT = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class DeeplGlossaries:
    def __init__(self, account: Account) -> None:
        self._account = account

    def routes(self) -> list[HttpRoute]:
        routes = [HttpRoute("/v2/glossary-language-pairs", self.list_language_pairs)]
        for path in ("/v2/glossaries", "/v3/glossaries"):
            routes += [
                HttpRoute(path, self.list_all),
                HttpRoute(path, self.create, methods=["POST"]),
                HttpRoute(path + "/{id}", self.show),
                HttpRoute(path + "/{id}", self.delete, methods=["DELETE"]),
            ]
        dictionaries = "/v3/glossaries/{id}/dictionaries"
        return [
            *routes,
            HttpRoute("/v2/glossaries/{id}/entries", self.show_only_entries),
            HttpRoute("/v3/glossaries/{id}/entries", self.show_entries),
            HttpRoute("/v3/glossaries/{id}", self.add_entries, methods=["PATCH"]),
            HttpRoute(dictionaries, self.replace_dictionary, methods=["PUT"]),
            HttpRoute(dictionaries, self.delete_dictionary, methods=["DELETE"]),
        ]

    async def list_language_pairs(self, request: Request) -> Response:
        await self._account.read(request)
        pairs = [_languages(direction) for direction in self._account.glossary_directions]
        return json_response({"supported_languages": pairs})

    async def list_all(self, request: Request) -> Response:
        await self._account.read(request)
        glossaries = self._account.glossaries.all()
        if _is_version_2(request):
            glossaries = [glossary for glossary in glossaries if len(glossary.dictionaries) == 1]
        return json_response({"glossaries": [_describe(one, request) for one in glossaries]})

    async def create(self, request: Request) -> Response:
        fields = await self._account.read(request)
        store = self._account.glossaries
        if "origin" in request.headers and "authorization" not in request.headers:
            # Any web page can post a form to this machine, but cannot add that header to it.
            raise HTTPException(403, "A web page must send the header Authorization.")
        dictionaries = [fields] if _is_version_2(request) else fields.get("dictionaries")
        glossary = ClientGlossary(_read_name(fields), self._read_dictionaries(dictionaries))
        store.save(glossary)
        return json_response(_describe(glossary, request), 201)

    async def show(self, request: Request) -> Response:
        glossary, _ = await self._find(request)
        return json_response(_describe(glossary, request))

    async def delete(self, request: Request) -> Response:
        glossary, _ = await self._find(request)
        self._account.glossaries.delete(glossary)
        return Response(status_code=204)

    async def show_only_entries(self, request: Request) -> Response:
        glossary, _ = await self._find(request)
        _, terms = _only_dictionary(glossary)
        return Response(_as_tsv(terms), media_type="text/tab-separated-values")

    async def show_entries(self, request: Request) -> Response:
        glossary, fields = await self._find(request)
        direction = _existing_direction(glossary, fields)
        entries = {"entries": _as_tsv(glossary.dictionaries[direction]), "entries_format": "tsv"}
        return json_response({"dictionaries": [_languages(direction) | entries]})

    async def add_entries(self, request: Request) -> Response:
        """It can also rename the glossary."""
        glossary, fields = await self._find(request)
        dictionaries = dict(glossary.dictionaries)
        if fields.get("dictionaries"):
            for direction, terms in self._read_dictionaries(fields["dictionaries"]).items():
                dictionaries[direction] = {**dictionaries.get(direction, {}), **terms}
        name = _read_name(fields) if "name" in fields else glossary.name
        changed = replace(glossary, name=name, dictionaries=dictionaries)
        self._account.glossaries.save(changed)
        return json_response(_describe(changed, request))

    async def replace_dictionary(self, request: Request) -> Response:
        glossary, fields = await self._find(request)
        direction, terms = self._read_dictionary(fields)
        dictionaries = {**glossary.dictionaries, direction: terms}
        self._account.glossaries.save(replace(glossary, dictionaries=dictionaries))
        return json_response(_describe_dictionary(direction, terms))

    async def delete_dictionary(self, request: Request) -> Response:
        glossary, fields = await self._find(request)
        dictionaries = dict(glossary.dictionaries)
        del dictionaries[_existing_direction(glossary, fields)]
        self._account.glossaries.save(replace(glossary, dictionaries=dictionaries))
        return Response(status_code=204)

    async def _find(self, request: Request) -> tuple[ClientGlossary, Fields]:
        fields = await self._account.read(request)
        return self._account.glossaries.find(request.path_params["id"]), fields

    def _read_dictionaries(self, given: object) -> dict[Direction, Terms]:
        if not (given and isinstance(given, list) and all(isinstance(one, dict) for one in given)):
            raise HTTPException(400, "dictionaries must be a list of objects.")
        dictionaries = dict(self._read_dictionary(fields) for fields in given)
        if len(dictionaries) < len(given):
            raise HTTPException(400, "A glossary has one dictionary for each pair of languages.")
        return dictionaries

    def _read_dictionary(self, fields: Fields) -> tuple[Direction, Terms]:
        direction = _read_direction(fields)
        if direction not in self._account.glossary_directions:
            supported = describe_directions(self._account.glossary_directions)
            raise HTTPException(400, f"This server takes glossaries from {supported}.")
        return direction, _read_entries(fields)


def _is_version_2(request: Request) -> bool:
    return request.url.path.startswith("/v2/")


def _read_name(fields: Fields) -> str:
    name = fields.get("name")
    if not isinstance(name, str) or not _is_text(name, MAX_NAME_CHARACTERS):
        raise HTTPException(400, f"name must be 1 to {MAX_NAME_CHARACTERS:,} characters of text.")
    return name


def _read_direction(fields: Fields) -> Direction:
    direction = Direction(str(fields.get("source_lang")), str(fields.get("target_lang")))
    try:
        return without_variants(direction)
    except UserError:
        raise HTTPException(400, "source_lang and target_lang must be language codes.") from None


def _existing_direction(glossary: ClientGlossary, fields: Fields) -> Direction:
    direction = _read_direction(fields)
    if direction not in glossary.dictionaries:
        raise HTTPException(404, f"The glossary has no dictionary from {direction}.")
    return direction


def _read_entries(fields: Fields) -> dict[str, str]:
    terms: dict[str, str] = {}
    for number, row in enumerate(_read_rows(fields), 1):
        cells = [unicodedata.normalize("NFC", cell.strip()) for cell in row]
        if not any(cells):
            continue
        term, translation = _read_entry(cells, number)
        if terms.setdefault(term, translation) != translation:
            raise HTTPException(400, f"Entry {number} gives {term!r} a second translation.")
    if not terms:
        raise HTTPException(400, "A dictionary needs at least one entry.")
    return terms


def _read_entry(cells: list[str], number: int) -> tuple[str, str]:
    if len(cells) < 2 or any(cells[2:]):
        raise HTTPException(
            400, f"Entry {number} must have two cells, parted by a tab in TSV or a comma in CSV."
        )
    term, translation = cells[:2]
    if not (_is_text(term, MAX_TERM_CHARACTERS) and _is_text(translation, MAX_TERM_CHARACTERS)):
        raise HTTPException(
            400, f"Entry {number} has a cell that is empty, too long or holds a control character."
        )
    return term, translation


def _read_rows(fields: Fields) -> list[list[str]]:
    entries, entries_format = fields.get("entries"), fields.get("entries_format", "tsv")
    if not isinstance(entries, str) or entries_format not in ("tsv", "csv"):
        raise HTTPException(400, "entries must be text, and entries_format tsv or csv.")
    lines = io.StringIO(entries.removeprefix(BYTE_ORDER_MARK), newline="")
    if entries_format == "tsv":
        return [line.split("\t") for line in lines]
    try:
        rows = list(csv.reader(lines, strict=True))
    except csv.Error as error:
        raise HTTPException(400, f"The entries are not valid CSV: {error}.") from None
    return [_without_languages(row, _read_direction(fields)) for row in rows]


def _without_languages(row: list[str], direction: Direction) -> list[str]:
    """A row of CSV may end with its two languages. DeepL skips a row that is for others."""
    if len(row) != 4 or not row[3].strip():
        return row
    languages_of_row = _read_direction(
        {"source_lang": row[2].strip(), "target_lang": row[3].strip()}
    )
    return row[:2] if languages_of_row == direction else []


def _is_text(text: str, most_characters: int) -> bool:
    return 0 < len(text) <= most_characters and not (_NOT_TEXT.search(text) or CODE.search(text))


def _as_tsv(terms: Terms) -> str:
    return "\n".join(f"{term}\t{translation}" for term, translation in terms.items())


def _only_dictionary(glossary: ClientGlossary) -> tuple[Direction, Terms]:
    if len(glossary.dictionaries) != 1:
        raise HTTPException(400, "This glossary has not just one dictionary. Use /v3/glossaries.")
    (dictionary,) = glossary.dictionaries.items()
    return dictionary


def _languages(direction: Direction) -> dict[str, Any]:
    return {"source_lang": direction.source, "target_lang": direction.target}


def _describe_dictionary(direction: Direction, terms: Terms) -> dict[str, Any]:
    return _languages(direction) | {"entry_count": len(terms)}


def _describe(glossary: ClientGlossary, request: Request) -> dict[str, Any]:
    description = {
        "glossary_id": glossary.id,
        "name": glossary.name,
        "creation_time": glossary.creation_time,
    }
    if _is_version_2(request):
        return description | {"ready": True} | _describe_dictionary(*_only_dictionary(glossary))
    dictionaries = [_describe_dictionary(*item) for item in glossary.dictionaries.items()]
    return description | {"dictionaries": dictionaries}
