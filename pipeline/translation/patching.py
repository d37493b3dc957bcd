"""Repair with any model, by a three-way merge.

The model translates the match's source and the new one. Its two translations differ where the
sources do, and by chance elsewhere. Differences of the first kind are made in the approved text.
"""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from pipeline.annotations.matches import Change
from pipeline.annotations.placement import Answers, likeness
from pipeline.text.segment import CODE
from pipeline.text.words import TOKEN

CLEAR = 0.9  # likeness to a changed word, which marks a difference as due to it wherever it is


class _Stretch(NamedTuple):
    """The same part of the three translations, as tokens."""

    before: list[str]
    approved: list[str]
    after: list[str]
    middle: float  # of the model's new translation, from 0 to 1


def patch(approved: str, before: str, after: str, changes: list[Change], answers: Answers) -> str:
    """`answers` has the model's translations of the changed words by themselves."""
    stretches = list(_stretches(before, approved, after))
    differing = [n for n, s in enumerate(stretches) if _bare(s.before) != _bare(s.after)]
    taken = {n for n in differing if _codes(stretches[n].after) != _codes(stretches[n].approved)}
    for change in changes if differing else ():
        signs = {n: _evidence(stretches[n], change, answers) for n in differing}
        taken |= {n for n in differing if signs[n] >= CLEAR}
        # No change goes without an effect, even where nothing shows which is its own.
        taken.add(max(signs, key=lambda n: signs[n] - abs(stretches[n].middle - change.middle)))
    chosen = (s.after if n in taken else s.approved for n, s in enumerate(stretches))
    return "".join(token for tokens in chosen for token in tokens).strip()


def _stretches(*texts: str) -> Iterator[_Stretch]:
    """By turns, a token that all three have, and what lies between two such."""
    sides = before, approved, after = [TOKEN.findall(f" {text}") for text in texts]
    in_approved, in_after = _places(before, approved), _places(before, after)
    shared = [(n, in_approved[n], in_after[n]) for n in sorted(in_approved.keys() & in_after)]
    cuts = [(0, 0, 0)]
    for a, b, c in shared:
        cuts += [(a, b, c), (a + 1, b + 1, c + 1)]
    for starts, ends in zip(cuts, [*cuts[1:], [*map(len, sides)]], strict=True):
        old, kept, new = (side[s:e] for side, s, e in zip(sides, starts, ends, strict=True))
        yield _Stretch(old, kept, new, (starts[2] + ends[2]) / 2 / max(1, len(after)))


def _evidence(stretch: _Stretch, change: Change, answers: Answers) -> float:
    old, new = ({*map(str.lower, _bare(side))} for side in (stretch.before, stretch.after))
    signs = [0.0]
    for words, text in ((old - new, change.gone), (new - old, change.new)):
        wanted = {*_bare(TOKEN.findall(f"{text} {answers.get(text, '')}".lower()))}
        signs += [likeness(word, wanted) for word in words]
    return max(signs)


def _bare(tokens: list[str]) -> list[str]:
    return [token.strip() for token in tokens]


def _codes(tokens: list[str]) -> list[str]:
    return [token for token in _bare(tokens) if CODE.match(token) or token[0].isdigit()]


def _places(base: list[str], other: list[str]) -> dict[int, int]:
    blocks = SequenceMatcher(None, _bare(base), _bare(other), False).get_matching_blocks()
    return {block.a + n: block.b + n for block in blocks for n in range(block.size)}
