"""A near match from the translation memory: how a model is shown one, and how it learns to use it.

After the source come the words that only the match's source has, those that only this one has,
and the match's translation in short phrases. Each phrase has a marker, and a target that keeps
the phrase has the marker alone. So the model says what to keep, and never has to copy it.
"""

from difflib import SequenceMatcher
from typing import NamedTuple

from pipeline.text.segment import CODE, TAG
from pipeline.text.words import TOKEN, WORD
from pipeline.vocabulary.tokenizer import Marked, Markers

NAME = "matches"
PHRASE_WORDS = 2

Span = tuple[int, int]


class Match(NamedTuple):
    """A unit of the memory, with the request's own codes."""

    source: str
    target: str
    similarity: float
    is_exact: bool = False
    is_whole: bool = True  # else one sentence of a longer unit


class Change(NamedTuple):
    """From a match's source to the request."""

    gone: str
    new: str
    middle: float  # where in the request, from 0 to 1


def find_changes(old: str, new: str) -> list[Change]:
    before, after = (TOKEN.findall(" " + CODE.sub("", text)) for text in (old, new))
    one, other = ([token.strip().lower() for token in side] for side in (before, after))
    return [
        Change(
            "".join(before[a:b]).strip(),
            "".join(after[c:d]).strip(),
            (c + d) / 2 / max(1, len(after)),
        )
        for kind, a, b, c, d in SequenceMatcher(None, one, other, False).get_opcodes()
        if kind != "equal"
    ]


def show_match(
    source: str, match: Match, markers: Markers, first: int
) -> tuple[Marked, dict[int, str]]:
    """What follows the source, and each marker's phrase."""
    changes = find_changes(match.source, source)
    gone = "".join(f" {change.gone}" for change in changes if change.gone)
    new = "".join(f" {change.new}" for change in changes if change.new)
    parts: Marked = [markers.match[0], gone, markers.match[1], new, markers.match[2]]
    phrases, last = dict[int, str](), 0
    for number, (start, end) in enumerate(_phrases(match.target, len(markers.phrases))):
        marker = markers.phrases[(first + number) % len(markers.phrases)]
        phrases[marker] = match.target[start:end]
        parts += [*_between(match.target[last:start], markers), marker, f" {phrases[marker]}"]
        last = end
    return [*parts, *_between(match.target[last:], markers)], phrases


def find_phrases(target: str, phrases: dict[int, str]) -> dict[int, Span]:
    """Where a training target keeps each of them."""
    spans = _tokens(target)
    words: list[str | None] = [target[start:end] for start, end in spans]
    found, after = dict[int, Span](), 0
    for marker, phrase in phrases.items():
        wanted = [phrase[start:end] for start, end in _tokens(phrase)]
        for place in (*range(after, len(words)), *range(after)):
            if words[place : (end := place + len(wanted))] == wanted:
                found[marker], after = (spans[place][0], spans[end - 1][1]), end
                words[place:end] = [None] * len(wanted)
                break
    return found


def _tokens(text: str) -> list[Span]:
    return [(token.end() - len(token[0].lstrip()), token.end()) for token in TOKEN.finditer(text)]


def _phrases(text: str, most: int) -> list[Span]:
    """Codes and numbers are in none: those of the request take their place."""
    tokens = _tokens(text)
    size, spans, room = max(PHRASE_WORDS, -(-len(tokens) // most)), list[Span](), 0
    for start, end in tokens:
        if CODE.match(token := text[start:end]) or token[0].isdigit():
            room = 0
        elif room:
            spans[-1], room = (spans[-1][0], end), (room - 1) * bool(WORD.match(token))
        elif WORD.match(token):
            spans.append((start, end))
            room = size - 1
    return spans[:most]


def _between(text: str, markers: Markers) -> Marked:
    """What is in no phrase. A placeholder shows as a gap."""
    parts = CODE.split(TAG.sub("", text))
    return [markers.term_end if n % 2 else part.rstrip() for n, part in enumerate(parts)]
