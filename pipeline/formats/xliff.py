"""XLIFF 1.2 and 2. Filling copies inline markup from the source, and leaves the rest alone."""

import codecs
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path

from lxml import etree

from pipeline.errors import UserError
from pipeline.formats import xml
from pipeline.formats.records import Corpus, Pair, Record, Skipped, Translate
from pipeline.formats.xml import Element, local_name, segment_text, stream_elements
from pipeline.text import languages
from pipeline.text.lines import open_bytes

UNITS = ("trans-unit", "segment")
UNTRANSLATED_STATES = ("new", "initial", "needs-translation")
# XLIFF 2 has no state of its own for this.
NEEDS_REVIEW_SUBSTATE = "nmtflow:needs-review"


def read_xliff(corpus: Corpus) -> Iterator[Record]:
    found: set[str] = set()
    matched = False
    for unit in stream_elements(corpus.path, *UNITS):
        declared = declared_languages(unit)
        found.update(filter(None, declared))
        forward = runs_from_to(declared, corpus.source, corpus.target)
        if not forward and not runs_from_to(declared, corpus.target, corpus.source):
            yield Skipped("missing_language")
            continue
        matched = True
        for record in _records(unit):
            yield record if forward or isinstance(record, Skipped) else Pair(*reversed(record))
    for side in (corpus.source, corpus.target):
        if not matched or any(languages.matches(tag, side) for tag in found):
            languages.choose(found, side, corpus.name)
    if not matched:
        raise UserError(f"{corpus.name} has no units from {corpus.source} to {corpus.target}.")


def declared_languages(unit: Element) -> tuple[str | None, str | None]:
    source = inherited(unit, "source-language") or inherited(unit, "srcLang")
    return source, inherited(unit, "target-language") or inherited(unit, "trgLang")


def runs_from_to(declared: tuple[str | None, str | None], source: str, target: str) -> bool:
    sides = zip(declared, (source, target), strict=True)
    return all(not tag or languages.matches(tag, wanted) for tag, wanted in sides)


def inherited(unit: Element, attribute: str) -> str | None:
    values = (element.get(attribute) for element in (unit, *unit.iterancestors()))
    return next(filter(None, values), None)


def state_of(unit: Element) -> str:
    target = unit.find("{*}target")
    return unit.get("state") or (target.get("state", "") if target is not None else "")


def _records(unit: Element) -> Iterator[Record]:
    source, target, state = unit.find("{*}source"), unit.find("{*}target"), state_of(unit)
    if inherited(unit, "translate") == "no":
        yield Skipped("not_translatable")
    elif source is None or target is None or state in UNTRANSLATED_STATES:
        yield Skipped("not_translated")
    elif state.startswith("needs-") or unit.get("subState") == NEEDS_REVIEW_SUBSTATE:
        yield Skipped("needs_review")
    elif (sources := _marked(unit.find("{*}seg-source"))) and (targets := _marked(target)):
        for mid, text in sources.items():
            yield Pair(text, targets[mid]) if targets.get(mid) else Skipped("not_translated")
    elif translation := segment_text(target):
        yield Pair(segment_text(source), translation)
    else:
        yield Skipped("not_translated")


def _marked(element: Element | None) -> dict[str | None, str]:
    marks = [] if element is None else element.iterfind(".//{*}mrk[@mtype='seg']")
    return {mark.get("mid"): segment_text(mark) for mark in marks}


def fill_xliff(path: Path, translate: Translate, source: str, target: str) -> tuple[bytes, int]:
    """The file with its untranslated units filled and marked for review, and how many they were."""
    with open_bytes(path) as file, xml.explained_errors(path):
        content = file.read()
        root = etree.fromstring(content, etree.XMLParser(strip_cdata=False, **xml.SAFE_PARSING))
    if local_name(root) != "xliff":
        raise UserError(f"{path} is not an XLIFF file.")
    targets = []
    for unit in list(root.iter(*(f"{{*}}{name}" for name in UNITS))):
        declared = declared_languages(unit)
        if not runs_from_to(declared, source, target):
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
    if source is None or inherited(unit, "translate") == "no":
        return False
    if not (text := segment_text(source)).strip():
        return False
    existing = "" if target is None else segment_text(target)
    # Some tools copy the source into a new target. Any other text is somebody's work.
    return not existing.strip() or (existing == text and state_of(unit) in UNTRANSLATED_STATES)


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
        unit.attrib.update({"state": "translated", "subState": NEEDS_REVIEW_SUBSTATE})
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
        if local_name(child) not in ("", *xml.NATIVE_CODE) and not protected:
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
