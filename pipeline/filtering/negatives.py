"""Pairs that are known to be wrong, made from a corpus's own."""

import random
import re
from collections.abc import Callable, Iterator

from pipeline.filtering.statistics import Pairs

Spoilt = tuple[str, str]


class Negatives:
    def __init__(self, pairs: Pairs) -> None:
        self._pairs, self._chance = pairs, random.Random(0)
        rows = range(len(pairs))
        orders = [
            sorted(rows, key=lambda row: len(pairs[row][0])),
            sorted(rows, key=lambda row: pairs[row][0]),
        ]
        # For each row, the next in the corpus, in length and in the alphabet.
        self._neighbours = [
            dict(zip(order, [*order[1:], order[0]], strict=True)) for order in (list(rows), *orders)
        ]

    def make(self, each: int) -> Iterator[tuple[int, Spoilt]]:
        """Each with the row that it was made from."""
        ways: dict[Callable[[int, int], Spoilt], int] = {self._shifted: 7, self._cut_short: 2}
        ways |= {self._other_words: 4, self._other_order: 1, self._wrong_language: 3}
        for row, pair in enumerate(self._pairs):
            for spoil in self._chance.choices(list(ways), list(ways.values()), k=each):
                kept, changed = spoil(row, side := self._chance.randrange(2))
                spoilt = (kept, changed) if side else (changed, kept)
                if changed and spoilt != tuple(pair):
                    yield row, spoilt

    # Each takes the side to change, and returns the other one and then that.

    def _shifted(self, row: int, side: int) -> Spoilt:
        own, other = self._pairs[row], self._pairs[self._chance.choice(self._neighbours)[row]]
        return own[1 - side], other[side] * (own[1 - side] != other[1 - side])

    def _cut_short(self, row: int, side: int) -> Spoilt:
        words = _split(self._pairs[row][side])
        size = round(len(words) * self._chance.uniform(0.25, 0.65))
        rest = words[:size] + words[-1:] * self._chance.randrange(2)
        rest = self._chance.choice([rest, words[len(words) - size :]])
        return self._pairs[row][1 - side], "".join(rest).strip()

    def _other_words(self, row: int, side: int) -> Spoilt:
        """As on two pages made from one template: the frame stays, and what it says differs."""
        chance, words = self._chance, _split(self._pairs[row][side])
        others = _split(" ".join(chance.choice(self._pairs)[side] for _ in range(3)))
        size = max(1, round(len(words) * chance.uniform(0.35, 0.7)))
        if chance.randrange(2):
            start, first = chance.randint(0, max(0, len(words) - size)), chance.randrange(4)
            words[start : start + size] = others[first : first + size]
        else:
            longest = sorted(range(len(words)), key=lambda n: -len(words[n]))[:size]
            fillers = sorted(others, key=len, reverse=True)
            for place, filler in zip(longest, fillers, strict=False):
                words[place] = filler
        text = re.sub(r"\d", lambda _: str(chance.randrange(10)), "".join(words))
        return self._pairs[row][1 - side], text.strip()

    def _other_order(self, row: int, side: int) -> Spoilt:
        self._chance.shuffle(words := _split(self._pairs[row][side]))
        return self._pairs[row][1 - side], "".join(words).strip() * (len(words) > 5)

    def _wrong_language(self, row: int, side: int) -> Spoilt:
        """Left untranslated, wholly or mostly; or in letters that make no known language."""
        kept, own, chance = self._pairs[row][1 - side], self._pairs[row][side], self._chance
        if chance.random() < 0.3:
            letters = sorted(
                {letter for letter in own if letter.isalpha() and not letter.isupper()}
            )
            cipher = zip(map(ord, letters), chance.sample(letters, len(letters)), strict=True)
            return kept, own.translate(dict(cipher))
        share, theirs, ours = chance.uniform(0, 0.4), _split(kept), _split(own)
        mixed = ours[: int(share * len(ours))] + theirs[int(share * len(theirs)) :]
        return kept, "".join(mixed).strip()


def _split(text: str) -> list[str]:
    """Words with their spaces; or for text without, a few characters at a time."""
    if " " not in text and not text.isascii():
        return re.findall("..?", text)
    return [f" {word}" for word in text.split()]
