"""XLIFF 1.2 and 2."""

from collections.abc import Iterator

from pipeline import languages
from pipeline.corpus.formats.xml import Element, segment_text, stream_elements
from pipeline.corpus.records import Corpus, Pair, Record, Skipped
from pipeline.errors import UserError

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
