"""gettext catalogs, parsed an entry at a time."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from pipeline import languages
from pipeline.corpus.records import Corpus, Pair, Record, Skipped
from pipeline.errors import UserError
from pipeline.text import read_lines

_ENTRY_START = re.compile(r"\s*(#~\s*)?(#(?!~)|#~\||msgctxt|msgid\b)")
_TRANSLATION = re.compile(r"\s*(#~\s*)?msgstr")


def read_po(corpus: Corpus) -> Iterator[Record]:
    """A plural entry gives msgid with the first form, and msgid_plural with the second."""
    backwards = False
    for _, unit in read_entries(read_lines(corpus.path, corpus.encoding), corpus.name):
        if unit is None:
            continue
        if unit.isheader():
            language = header_field(unit, "Language")
            backwards = bool(language) and not languages.matches(language, corpus.target)
            if backwards and not languages.matches(language, corpus.source):
                raise UserError(f"{corpus.name} is a catalog for {language}, not {corpus.target}.")
            yield Skipped("header")
        elif unit.isobsolete():
            yield Skipped("obsolete")
        elif unit.isfuzzy():
            yield Skipped("needs_review")
        else:
            for pair in zip(forms(unit.source), forms(unit.target), strict=False):
                yield (
                    Pair(*pair[:: -1 if backwards else 1]) if pair[1] else Skipped("not_translated")
                )


def read_entries(lines: Iterable[str], name: str) -> Iterator[tuple[list[str], Any]]:
    """Each entry's own lines, and its translate-toolkit unit; None for trailing comments."""
    entry: list[str] = []
    complete, first_line = False, 1
    for number, line in enumerate(lines, 1):
        if complete and (not line.strip() or _ENTRY_START.match(line)):
            yield entry, _parse(entry, f"The entry at line {first_line} of {name}")
            entry, complete, first_line = [], False, number
        entry.append(line)
        complete = complete or bool(_TRANSLATION.match(line))
    if entry:
        yield entry, _parse(entry, f"The entry at line {first_line} of {name}")


def forms(text: Any) -> list[str]:
    return [str(form) for form in getattr(text, "strings", [text or ""])]


def header_field(header: Any, name: str) -> str:
    field = re.search(rf"^{name}:(.*)$", header.target, re.MULTILINE)
    return field[1].partition("@")[0].strip() if field else ""


def _parse(lines: list[str], where: str) -> Any:
    from translate.storage import pypo  # slow to import, and most projects never need it

    filled = [line.strip() for line in lines if line.strip()]
    if all(line.startswith("#") and not line.startswith("#~") for line in filled):
        return None
    try:
        if not any(map(_TRANSLATION.match, filled)):
            raise ValueError("it has no msgstr")
        (unit,) = pypo.pofile.parsestring(("\n".join(filled) + "\n").encode()).units
    except (ValueError, LookupError) as error:
        raise UserError(f"{where} is not valid PO: {error}") from None
    return unit
