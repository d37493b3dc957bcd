"""One shard of training text as ids: the part of `tokenize` that workers do."""

import json
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from pipeline.annotations.lessons import Lessons
from pipeline.annotations.word_by_word import WordByWord
from pipeline.corpus.keys import Keys, loose_keys
from pipeline.corpus.prepared import Shard
from pipeline.text.placeholders import STANDARD
from pipeline.vocabulary.dataset import Chunk
from pipeline.vocabulary.ragged import Ragged, as_text
from pipeline.vocabulary.tokenizer import Tokenizer

# Pairs left as plain text, so that an export also works in programs that know no markers.
UNMARKED_SHARE = 0.1


class Encoded(NamedTuple):
    part: int
    chunk: Chunk
    too_long: list[str]  # as lines of dropped.jsonl
    source_keys: Keys


@dataclass
class ShardEncoder:
    tokenizer: Tokenizer
    lessons: Lessons | None  # without them, there are no markers either
    prefixes: list[list[list[int]]]  # for each part, then for each side
    limit: int

    def __call__(self, shard: Shard) -> Encoded:
        rows = shard.rows()
        keys = loose_keys([row[0] for row in rows])
        for number, row in shard.coded.items() if self.lessons else ():
            rows[number] = row
        sides = self._taught(rows, self.lessons, shard.first) if self.lessons else self._plain(rows)
        sides = [*map(Ragged.after, sides, self.prefixes[shard.part])]
        fits, too_long = np.maximum(sides[0].lengths, sides[1].lengths) < self.limit, []
        for source, target in compress(rows, ~fits):
            entry = {"reason": "too_many_tokens", "source": source, "target": target}
            too_long.append(json.dumps(entry, ensure_ascii=False) + "\n")
        kept = [side.take(np.flatnonzero(fits)) for side in sides] if too_long else sides
        return Encoded(shard.part, Chunk(*zip(*kept, strict=True)), too_long, keys)

    def _plain(self, rows: list[list[str]]) -> list[Ragged]:
        sources = self.tokenizer.encode([row[0] for row in rows])
        targets = self.tokenizer.encode([row[1] for row in rows], side="target")
        return [Ragged.of([*map(as_text, side)]) for side in (sources, targets)]

    def _taught(self, rows: list[list[str]], lessons: Lessons, seed: int) -> list[Ragged]:
        """Chance follows from the shard's place, whichever worker has it."""
        chance, teach = np.random.default_rng(seed), lessons.seeded(seed).teach
        drawn = np.flatnonzero(chance.random(len(rows)) < UNMARKED_SHARE)
        plain = drawn[[not STANDARD.find(rows[row][0]) for row in drawn.tolist()]]
        marked = np.delete(np.arange(len(rows)), plain)
        firsts = chance.integers(99, size=len(marked)) * chance.integers(2, size=len(marked))
        taught = [teach(*rows[row]) for row in marked.tolist()]
        sides = self._words.pairs([p[0] for p in taught], [p[1] for p in taught], firsts)
        return [
            Ragged.placed(
                (marked, sides[side]),
                (plain, self._words.plain([rows[row][side] for row in plain.tolist()])),
            )
            for side in (0, 1)
        ]

    @cached_property
    def _words(self) -> WordByWord:
        return WordByWord(self.tokenizer)
