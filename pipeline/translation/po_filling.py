"""Filling a gettext catalog. Entries that are not filled keep their bytes."""

import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pipeline import languages
from pipeline.corpus.formats.po import forms, header_field, read_entries
from pipeline.errors import UserError
from pipeline.text import decode_lines, open_bytes

Translate = Callable[[list[str]], list[str]]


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
