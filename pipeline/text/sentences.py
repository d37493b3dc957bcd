"""Cutting a line into pieces that a model trained on sentences can take."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator

from pipeline.text.placeholders import placeholder_spans

_CLOSERS = "\"'”’»)\\]」』）"
_SENTENCE_END = re.compile(f"[.!?…।؟۔።։][{_CLOSERS}]{{0,3}} +|[。！？]+[{_CLOSERS}]{{0,3}} *")
# An initial, an ordinal, a dotted abbreviation or a common title.
_ABBREVIATION = re.compile(
    r"(?:^|[\s.(])(?:[A-Za-zА-я]|\d{1,2}|Mrs?|Ms|Dra?|Prof|St|Sra?|Jr|Mme|Mlle|Hr|Fr|Nr|vs|bzw|ca"
    r"|Gen|Gov|Sen|Rep|Lt|Col|Sgt|Capt|Rev|Mt|Inc|Ltd|Co|Fig|al)\.$"
)
_FALLBACK_CUTS = [re.compile(pattern) for pattern in (r"[,;:–—،] |[，、；：]", " ", ".")]


def split_sentences(line: str) -> Iterator[str]:
    start = 0
    for end in _cuts(line, _SENTENCE_END):
        before, after = line[max(start, end - 12) : end].rstrip(), line[end]
        if not _ABBREVIATION.search(before) and not (after.islower() and line[end - 1] == " "):
            yield line[start:end].strip()
            start = end
    yield line[start:].strip()


def split_to_fit(sentence: str, fits: Callable[[str], bool]) -> Iterator[str]:
    """Halve until the pieces fit: at a clause if there is one, else at a word or a character."""
    if len(sentence) < 2 or fits(sentence):
        yield sentence
        return
    middle = len(sentence) // 2
    cuts = (
        cut
        for pattern in _FALLBACK_CUTS
        for cut in sorted(_cuts(sentence, pattern), key=lambda cut: abs(cut - middle))[:1]
        if abs(cut - middle) <= len(sentence) // 3
    )
    cut = next(cuts, middle)
    for half in filter(None, (sentence[:cut].strip(), sentence[cut:].strip())):
        yield from split_to_fit(half, fits)


def _cuts(text: str, pattern: re.Pattern[str]) -> Iterator[int]:
    """Where the pattern ends, except inside a placeholder or at the end of the text."""
    spans = placeholder_spans(text)
    for match in pattern.finditer(text):
        cut = match.end()
        opened = bisect_left(spans, (cut, 0))
        if cut < len(text) and not (opened and cut < spans[opened - 1][1]):
            yield cut
