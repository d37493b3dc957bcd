"""A near match from the translation memory, and how a model is shown one.

After the request come the words that only the match's source has, those that only the request has,
and the match's translation. In that order the request stands where it always does, so these pairs
teach plain translation too.
"""

from difflib import SequenceMatcher
from typing import NamedTuple

from pipeline.text.segment import CODE, TAG
from pipeline.text.words import TOKEN
from pipeline.vocabulary.tokenizer import Marked, Markers

NAME = "matches"
MIN_SIMILARITY = 0.5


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


def with_match(request: Marked, source: str, match: Match, markers: Markers) -> Marked:
    """`request` is `source` with its markers. A placeholder of the match shows as a gap."""
    changes = find_changes(match.source, source)
    gone = "".join(f" {change.gone}" for change in changes if change.gone)
    new = "".join(f" {change.new}" for change in changes if change.new)
    parts = enumerate(CODE.split(" " + TAG.sub("", match.target)))
    target: Marked = [markers.term_end if n % 2 else part.rstrip() for n, part in parts]
    return [*request, markers.match[0], gone, markers.match[1], new, markers.match[2], *target]
