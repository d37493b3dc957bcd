"""gettext catalogs, an entry at a time. Entries that are not filled keep their bytes."""

import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.formats.records import Corpus, Pair, Record, Skipped, Translate
from pipeline.text import languages
from pipeline.text.lines import decode_lines, open_bytes, read_lines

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


def fill_po(path: Path, translate: Translate, target: str, encoding: str) -> tuple[bytes, int]:
    """The catalog with its empty entries translated and marked fuzzy, and how many they were."""
    with open_bytes(path) as file:
        content = file.read()
    list(decode_lines(io.BytesIO(content), str(path), encoding))  # for its checks
    text = content.decode(encoding)
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    entries = list(read_entries(text.removeprefix(mark).split("\n"), str(path)))
    header = next((unit for _, unit in entries if unit is not None and unit.isheader()), None)
    language = header_field(header, "Language") if header else ""
    if language and not languages.matches(language, target):
        raise UserError(
            f"{path} is a catalog for {language}, but the model translates to {target}."
        )
    plurals = re.search(r"nplurals\s*=\s*(\d)", header.target) if header else None
    empty = [(lines, unit) for lines, unit in entries if unit is not None and _is_empty(unit)]
    translations = iter(translate([form for _, unit in empty for form in forms(unit.source)]))
    for lines, unit in empty:
        first, *plural = (next(translations) for _ in forms(unit.source))
        count = int(plurals[1]) if plurals else max(2, len(forms(unit.target)))
        filled = ([first] * (count > 1) + plural * count)[:count] if plural else [first]
        lines[:] = _rewrite(lines, filled, bool(plural), "\r" if "\r\n" in text else "")
    filled_text = mark + "\n".join(line for lines, _ in entries for line in lines)
    try:
        return filled_text.encode(encoding), len(empty)
    except UnicodeEncodeError:
        raise UserError(f"{encoding} cannot hold the translations. Save {path} as UTF-8.") from None


def _is_empty(unit: Any) -> bool:
    wanted = not unit.isheader() and not unit.isobsolete() and str(unit.source).strip()
    return bool(wanted) and not any(forms(unit.target))


def _rewrite(lines: list[str], translations: list[str], plural: bool, ending: str) -> list[str]:
    from translate.storage.pypo import escapeforpo

    kept = lines[: next(n for n, line in enumerate(lines) if line.lstrip().startswith("msgstr"))]
    flags = next((n for n, line in enumerate(kept) if line.startswith("#,")), None)
    if flags is None:
        place = next(n for n, line in enumerate(kept) if line.lstrip().startswith(("#|", "msg")))
        kept.insert(place, f"#, fuzzy{ending}")
    elif "fuzzy" not in kept[flags]:
        kept[flags] = "#, fuzzy," + kept[flags][2:]
    return kept + [
        f'msgstr{f"[{number}]" if plural else ""} "{escapeforpo(text)}"{ending}'
        for number, text in enumerate(translations)
    ]
