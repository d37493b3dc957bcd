"""TMX translation memories."""

from collections.abc import Iterator

from pipeline.formats.records import Corpus, Record, Skipped
from pipeline.formats.xml import Element, read_pair, stream_elements
from pipeline.text import languages

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def read_tmx(corpus: Corpus) -> Iterator[Record]:
    # A first pass, because a second kind of Portuguese may turn up in the last unit.
    found = {tag for unit in stream_elements(corpus.path, "tu") for tag in _segments(unit)}
    sides = [languages.choose(found, side, corpus.name) for side in (corpus.source, corpus.target)]
    for unit in stream_elements(corpus.path, "tu"):
        segments = _segments(unit)
        source, target = (
            next((segments[t] for t in tags if t in segments), None) for tags in sides
        )
        if source is None or target is None:
            yield Skipped("missing_language")
        else:
            yield read_pair(source, target)


def _segments(unit: Element) -> dict[str, Element]:
    segments: dict[str, Element] = {}
    for variant in unit.iterfind("{*}tuv"):
        tag = variant.get(_XML_LANG) or variant.get("lang") or ""
        if (segment := variant.find("{*}seg")) is not None:
            segments.setdefault(str(languages.parse(tag.strip()) or tag), segment)
    return segments
