"""What all routes of DeepL's API share: the key, the languages, the glossaries and the usage."""

from collections.abc import Sequence

from starlette.exceptions import HTTPException
from starlette.requests import Request

from pipeline.inference.server.access import Access
from pipeline.inference.server.catalog import Catalog
from pipeline.inference.server.client_glossaries import ClientGlossary, GlossaryStore, Terms
from pipeline.inference.server.protocols.deepl_options import list_of_names
from pipeline.inference.server.requests import MAX_BODY_BYTES, Fields, read_fields
from pipeline.text import languages
from pipeline.text.directions import Direction

_AUTHORIZATION_SCHEME = "DeepL-Auth-Key "
_LIST_FIELDS = ("text", "ignore_tags", "splitting_tags", "non_splitting_tags", "glossary_ids")


class Account:
    def __init__(self, catalog: Catalog, access: Access, glossaries: GlossaryStore) -> None:
        self.catalog, self._access, self._glossaries = catalog, access, glossaries
        self.characters_used = 0

    async def read(self, request: Request, most_bytes: int = MAX_BODY_BYTES) -> Fields:
        """Gives the request's fields if it has the key. Older clients send that as a field."""
        fields = await read_fields(request, _LIST_FIELDS, most_bytes)
        key = _key_in_header(request) or str(fields.get("auth_key") or "")
        self._access.require_client(key, "key as `Authorization: DeepL-Auth-Key KEY`")
        if fields.get("source_lang") == "auto":  # as some clients write that there is none
            return {**fields, "source_lang": None}
        return fields

    def directions(self, fields: Fields) -> list[Direction]:
        """Gives the direction that is named, or without a source all that reach the target."""
        source = self.catalog.with_served_script(str(fields.get("source_lang") or "auto"))
        return self.catalog.find(source, fields.get("target_lang"), "source_lang and target_lang")

    @property
    def glossaries(self) -> GlossaryStore:
        self._access.require_known_clients("Glossaries")
        return self._glossaries

    @property
    def glossary_directions(self) -> list[Direction]:
        """A translation through a shared language has no step that a glossary's terms would fit."""
        if not self._access.knows_its_clients:
            return []
        direct = [direction for direction, route in self.catalog.routes.items() if len(route) == 1]
        return list(dict.fromkeys(without_variants(direction) for direction in direct))

    def terms(self, fields: Fields, directions: Sequence[Direction]) -> Terms | None:
        """Gives the terms of the glossary that a request to translate names, if any."""
        glossary = self._named_glossary(fields)
        if glossary is None:
            return None
        if not fields.get("source_lang"):
            raise HTTPException(400, "A glossary needs source_lang.")
        direction = without_variants(directions[0])
        if direction not in glossary.dictionaries or len(self.catalog.routes[directions[0]]) > 1:
            raise HTTPException(400, f"The glossary has no dictionary from {directions[0]}.")
        return glossary.dictionaries[direction]

    def _named_glossary(self, fields: Fields) -> ClientGlossary | None:
        ids = list_of_names(fields, "glossary_id") + list_of_names(fields, "glossary_ids")
        if len(ids) > 1:
            raise HTTPException(400, "This server takes one glossary in a request.")
        return self.glossaries.find(ids[0]) if ids else None


def without_variants(direction: Direction) -> Direction:
    """DeepL's glossaries are for whole languages."""
    source, target = direction
    return Direction(languages.without_variants(source), languages.without_variants(target))


def _key_in_header(request: Request) -> str:
    # Starlette has read the header as Latin-1, which is how Python's clients write it.
    header = request.headers.get("authorization", "")
    return header.removeprefix(_AUTHORIZATION_SCHEME).strip()
