"""The glossaries that clients have made. Clients keep their ids, so each is saved in a file."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from starlette.exceptions import HTTPException

from pipeline.errors import UserError
from pipeline.storage import read_manifest, write_manifest
from pipeline.text.directions import Direction

FORMAT_VERSION = 1
MAX_GLOSSARIES = 1000
MAX_CHARACTERS = 20_000_000  # in the terms of all glossaries together
QUOTA_EXCEEDED = 456  # DeepL's own status
_FILE_SUFFIX = ".glossary.json"

Terms = Mapping[str, str]


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@dataclass(frozen=True)
class ClientGlossary:
    name: str
    dictionaries: Mapping[Direction, Terms]  # by languages without a region or a script
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    creation_time: str = field(default_factory=_now)

    @cached_property
    def characters(self) -> int:
        return sum(
            len(term) + len(translation)
            for terms in self.dictionaries.values()
            for term, translation in terms.items()
        )


class GlossaryStore:
    """The folder is made when the first glossary is."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        saved = [_read(path) for path in folder.glob(f"*{_FILE_SUFFIX}")]
        saved.sort(key=lambda glossary: glossary.creation_time)
        self._glossaries = {glossary.id: glossary for glossary in saved}

    def all(self) -> list[ClientGlossary]:
        return list(self._glossaries.values())

    def find(self, glossary_id: str) -> ClientGlossary:
        if glossary_id not in self._glossaries:
            raise HTTPException(404, "This server has no glossary with that id.")
        return self._glossaries[glossary_id]

    def save(self, glossary: ClientGlossary) -> None:
        """Adds a glossary, or replaces the one with its id."""
        glossaries = self._glossaries | {glossary.id: glossary}
        characters = sum(kept.characters for kept in glossaries.values())
        if len(glossaries) > MAX_GLOSSARIES or characters > MAX_CHARACTERS:
            raise HTTPException(
                QUOTA_EXCEEDED,
                f"A server keeps {MAX_GLOSSARIES:,} glossaries, with {MAX_CHARACTERS:,} "
                "characters in all. Delete some.",
            )
        dictionaries = [
            {"source": direction.source, "target": direction.target, "terms": terms}
            for direction, terms in glossary.dictionaries.items()
        ]
        content = {
            "name": glossary.name,
            "creation_time": glossary.creation_time,
            "dictionaries": dictionaries,
        }
        try:
            if not self._folder.exists():
                self._folder.mkdir(parents=True)
                (self._folder / ".gitignore").write_text("*\n")  # it may lie in a project
            write_manifest(self._path_of(glossary), FORMAT_VERSION, content)
        except OSError as error:
            raise _cannot_write(error) from None
        self._glossaries = glossaries

    def delete(self, glossary: ClientGlossary) -> None:
        try:
            self._path_of(glossary).unlink(missing_ok=True)
        except OSError as error:
            raise _cannot_write(error) from None
        del self._glossaries[glossary.id]

    def _path_of(self, glossary: ClientGlossary) -> Path:
        return self._folder / f"{glossary.id}{_FILE_SUFFIX}"


def _cannot_write(error: OSError) -> HTTPException:
    return HTTPException(
        500,
        f"The server cannot save glossaries: {error.strerror}. "
        "Start it with --client-glossaries and a folder that it may write to.",
    )


def _read(path: Path) -> ClientGlossary:
    try:
        content = read_manifest(path, FORMAT_VERSION)
        dictionaries = {
            Direction(dictionary["source"], dictionary["target"]): dict(dictionary["terms"])
            for dictionary in content["dictionaries"]
        }
        glossary_id = path.name.removesuffix(_FILE_SUFFIX)
        return ClientGlossary(content["name"], dictionaries, glossary_id, content["creation_time"])
    except (KeyError, TypeError, ValueError, AttributeError):
        raise UserError(f"{path} is damaged. Restore it, or move it out of its folder.") from None
