"""One shard of training text as ids: the part of `tokenize` that workers do."""

import json
import random
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pipeline.annotations.lessons import Lessons
from pipeline.annotations.word_by_word import WordByWord, as_text
from pipeline.corpus.keys import Keys, loose_key
from pipeline.corpus.prepared import Shard
from pipeline.text.placeholders import STANDARD
from pipeline.vocabulary.dataset import Chunk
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
        keys = np.fromiter((loose_key(row[0]) for row in rows), np.uint64)
        if self.lessons:
            rows = [shard.coded.get(number, row) for number, row in enumerate(rows)]
        pairs = self._taught(rows, self.lessons, shard.first) if self.lessons else self._plain(rows)
        first, second = map(as_text, self.prefixes[shard.part])
        sides, too_long = (list[str](), list[str]()), []
        for row, (source, target) in zip(rows, pairs, strict=True):
            if len(first) + len(source) < self.limit > len(second) + len(target):
                sides[0].append(first + source)
                sides[1].append(second + target)
            else:
                entry = {"reason": "too_many_tokens", "source": row[0], "target": row[1]}
                too_long.append(json.dumps(entry, ensure_ascii=False) + "\n")
        ids = [np.frombuffer("".join(s).encode("utf-32-le", "surrogatepass"), "<u4") for s in sides]
        lengths = [np.fromiter(map(len, side), np.int64) for side in sides]
        return Encoded(shard.part, Chunk(ids, lengths), too_long, keys)

    def _plain(self, rows: list[list[str]]) -> list[tuple[str, str]]:
        sources = self.tokenizer.encode([row[0] for row in rows])
        targets = self.tokenizer.encode([row[1] for row in rows], side="target")
        return [*zip(map(as_text, sources), map(as_text, targets), strict=True)]

    def _taught(self, rows: list[list[str]], lessons: Lessons, seed: int) -> list[tuple[str, str]]:
        """Chance follows from the shard's place, whichever worker has it."""
        words, chance, lessons, pairs = self._words, random.Random(seed), lessons.seeded(seed), []
        for source, target in rows:
            if chance.random() < UNMARKED_SHARE and not STANDARD.find(source):
                pairs.append((words.plain(source), words.plain(target)))
            else:
                first = chance.choice([0, chance.randrange(99)])
                pairs.append(words.pair(*lessons.teach(source, target), first))
        return pairs

    @cached_property
    def _words(self) -> WordByWord:
        return WordByWord(self.tokenizer)
