"""Filling an XLIFF file. Inline markup is copied from the source, and the rest is left alone."""

import codecs
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path

from lxml import etree

from pipeline.corpus.formats import xliff
from pipeline.corpus.formats.xml import (
    NATIVE_CODE,
    SAFE_PARSING,
    Element,
    explained_errors,
    local_name,
    segment_text,
)
from pipeline.errors import UserError
from pipeline.text import open_bytes
from pipeline.translation.po_filling import Translate


def fill_xliff(path: Path, translate: Translate, source: str, target: str) -> tuple[bytes, int]:
    """The file with its untranslated units filled and marked for review, and how many they were."""
    with open_bytes(path) as file, explained_errors(path):
        content = file.read()
        root = etree.fromstring(content, etree.XMLParser(strip_cdata=False, **SAFE_PARSING))
    if local_name(root) != "xliff":
        raise UserError(f"{path} is not an XLIFF file.")
    targets = []
    for unit in list(root.iter(*(f"{{*}}{name}" for name in xliff.UNITS))):
        declared = xliff.declared_languages(unit)
        if not xliff.runs_from_to(declared, source, target):
            raise UserError(
                f"{path} is from {declared[0]} to {declared[1] or 'any language'}, "
                f"but the model translates {source} to {target}."
            )
        if _is_untranslated(unit):
            targets.append(_add_target(unit))
            if local_name(unit) == "segment":
                root.set("trgLang", declared[1] or target)  # required once there are targets
    places = [place for element in targets for place in _text_places(element)]
    translations = translate([getattr(*place) for place in places])
    for (element, attribute), translation in zip(places, translations, strict=True):
        setattr(element, attribute, translation)
    return _serialize(root, content) if targets else content, len(targets)


def _is_untranslated(unit: Element) -> bool:
    source, target = unit.find("{*}source"), unit.find("{*}target")
    if source is None or xliff.inherited(unit, "translate") == "no":
        return False
    if not (text := segment_text(source)).strip():
        return False
    existing = "" if target is None else segment_text(target)
    # Some tools copy the source into a new target. Any other text is somebody's work.
    return not existing.strip() or (
        existing == text and xliff.state_of(unit) in xliff.UNTRANSLATED_STATES
    )


def _add_target(unit: Element) -> Element:
    source = [*unit.iterchildren("{*}source", "{*}seg-source")][-1]
    target = unit.find("{*}target")
    if target is None:
        target = unit.makeelement(source.tag.removesuffix(local_name(source)) + "target")
        indent = unit.text if (unit.text or "").isspace() else None
        unit.insert(unit.index(source) + 1, target)
        target.tail, source.tail = source.tail, indent
    target.text, target[:] = source.text, [deepcopy(child) for child in source]
    if local_name(unit) == "segment":
        unit.attrib.update({"state": "translated", "subState": xliff.NEEDS_REVIEW_SUBSTATE})
    else:
        target.attrib.update(
            {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
        )
    return target


def _text_places(element: Element) -> Iterator[tuple[Element, str]]:
    if element.text:
        yield element, "text"
    for child in element:
        protected = child.get("translate") == "no" or child.get("mtype") == "protected"
        if local_name(child) not in ("", *NATIVE_CODE) and not protected:
            yield from _text_places(child)
        if child.tail:
            yield child, "tail"


def _serialize(root: Element, original: bytes) -> bytes:
    """With the original's encoding, declaration and line endings, which lxml would normalise."""
    tree = root.getroottree()
    wide = original.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding = "utf-16" if wide else tree.docinfo.encoding
    before = original.decode(encoding)
    declaration_end = before.find("?>") + 2 if before.lstrip("\ufeff").startswith("<?xml ") else 0
    head = before[: before.index("<", declaration_end)]
    body: str = etree.tostring(tree, encoding="unicode").replace(
        "\n", "\r\n" if "\r\n" in before else "\n"
    )
    return (head + body + before[len(before.rstrip()) :]).encode(encoding, "xmlcharrefreplace")
