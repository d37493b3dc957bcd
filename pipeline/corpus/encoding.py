"""From prepared corpora to a dataset of ids."""

import json
import logging
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from math import ceil
from pathlib import Path

from pipeline.annotations import inline, matches, target_language, terms
from pipeline.annotations.lessons import Lessons
from pipeline.annotations.terms import HINTED_SHARE, hinted_pairs
from pipeline.corpus.near_matches import NearMatches
from pipeline.corpus.prepared import DROPPED_FILE, TrainingCorpus
from pipeline.errors import UserError
from pipeline.model.config import ModelInfo
from pipeline.text.directions import Direction
from pipeline.text.placeholders import STANDARD
from pipeline.vocabulary.alignment import MAX_LINKS
from pipeline.vocabulary.dataset import EncodedPair, write_dataset
from pipeline.vocabulary.tokenizer import Marked, Tokenizer

log = logging.getLogger(__name__)

CHUNK_PAIRS = 25_000
PROGRESS_PAIRS = 500_000
LEXICON_CHARACTERS = 2_000_000
# Pairs left as plain text, so that an export also works in programs that know no markers.
UNMARKED_SHARE = 0.1
# A direction's share of training follows its size to this power, which favours small ones.
SAMPLING_EXPONENT = 0.5

Chunks = Iterable[Sequence[EncodedPair]]
Encode = Callable[[list[list[str]]], Iterator[tuple[list[int], list[int]]]]


def sampling_weights(corpora: Sequence[TrainingCorpus]) -> dict[Direction, float]:
    """An epoch stays as long as it is without them."""
    sizes = {corpus.direction: corpus.characters for corpus in corpora}
    scale = sum(sizes.values()) / sum(size**SAMPLING_EXPONENT for size in sizes.values())
    return {d: round(scale * size ** (SAMPLING_EXPONENT - 1), 3) for d, size in sizes.items()}


@dataclass
class Encoding:
    """Writes a dataset into `folder`, without the pairs of `limit` tokens or more."""

    folder: Path
    tokenizer: Tokenizer
    limit: int
    threads: int
    parent: ModelInfo | None = None
    fineness: float = 1.0
    too_long: int = field(default=0, init=False)

    @property
    def teaches_inline(self) -> bool:
        """A short run at a low rate would only half teach markers that a parent never saw."""
        return not self.parent or inline.NAME in self.parent.annotations

    def write(
        self,
        real: Sequence[TrainingCorpus],
        generated: Sequence[TrainingCorpus] = (),
        hints: bool = False,
        near: Mapping[Direction, NearMatches] = {},
    ) -> dict[str, int]:
        """Each of `real` is one direction. Returns the dataset's counts."""
        (self.folder / DROPPED_FILE).write_text("")
        self._weights, size = sampling_weights(real), self.tokenizer.size
        self._prefixes = {
            direction: [*map(self.tokenizer.ids_of, both)]
            for direction, both in target_language.prefixes([*self._weights], self.parent).items()
        }
        extra = [self._hinted_part(corpus) for corpus in real] if hints else []
        extra += [(chain(*map(self._repairs, near, near.values())), 1.0)] if near else []
        parts = chain(*map(self._parts, [*real, *generated]), extra)
        taught = [inline.NAME] * self.teaches_inline + [terms.NAME] * hints
        taught += [matches.NAME] * bool(near)
        dataset = write_dataset(
            self.folder, parts, size, self.tokenizer.end_id, taught, self.fineness
        )
        if (too_long := self.too_long) > len(dataset):
            raise UserError(
                f"{too_long:,} of {too_long + len(dataset):,} pairs are over {self.limit} tokens "
                "long. Raise tokenizer.max_tokens or tokenizer.vocab_size, or split the text into "
                "sentences."
            )
        left_out = f"; left out {too_long:,} pairs of over {self.limit} tokens" * bool(too_long)
        log.info(
            f"tokenizer.vocab_size={size}: {dataset.tokens['target']:,} target tokens{left_out}."
        )
        tokens = {f"{side}_tokens": count for side, count in dataset.tokens.items()}
        return {"vocab_size": size, "pairs": len(dataset), "too_many_tokens": too_long, **tokens}

    def _parts(self, corpus: TrainingCorpus) -> Iterator[tuple[Chunks, float]]:
        rows, direction = corpus.rows(coded=self.teaches_inline), corpus.direction
        encode = self._teacher(corpus) if self.teaches_inline else self._encode
        for part in corpus.parts:
            # The tag lets the model tell made-up sources from real ones (Caswell et al., 2019).
            tag = [self.tokenizer.markers.back_translated] * part.back_translated
            chunks = self._chunks(rows, part.pairs, direction, tag, encode)
            yield chunks, part.weight * self._weights[direction]

    def _prefixed(self, direction: Direction, pairs: Iterable[EncodedPair]) -> list[EncodedPair]:
        first, second = self._prefixes[direction]
        return [([*first, *source], [*second, *target]) for source, target in pairs]

    def _teacher(self, corpus: TrainingCorpus) -> Encode:
        stride = 1 + corpus.characters // LEXICON_CHARACTERS
        sample = list(islice(corpus.rows(coded=True), 0, None, stride))
        lessons = Lessons(sample, self.tokenizer, corpus.source, corpus.target)
        marking, chance = inline.Inline(self.tokenizer), random.Random(0)

        def show(row: list[str]) -> tuple[Marked, Marked]:
            if chance.random() < UNMARKED_SHARE and not STANDARD.find(row[0]):
                return [f" {row[0]}"], [f" {row[1]}"]
            return marking.show_pair(*lessons.teach(*row), chance.choice([0, chance.randrange(99)]))

        def encode(rows: list[list[str]]) -> Iterator[tuple[list[int], list[int]]]:
            sides = zip(*map(show, rows), strict=True)
            return zip(*(self.tokenizer.encode_marked(s, self.threads) for s in sides), strict=True)

        return encode

    def _hinted_part(self, corpus: TrainingCorpus) -> tuple[Chunks, float]:
        """Enough pairs that none need repeat, aligned a block at a time to bound memory."""
        pairs = corpus.pairs
        links = pairs * (corpus.characters / pairs / 8) ** 2  # at about four characters a word
        stride = min(int(1 + links // MAX_LINKS), int(1 / HINTED_SHARE))
        rows, blocks = islice(corpus.rows(), 0, None, stride), ceil(links / stride / MAX_LINKS)

        def hinted_block() -> list[EncodedPair]:
            block = list(islice(rows, ceil(pairs / stride / blocks)))
            sample = list(filter(self._fits, self._encode(block))) if block else []
            hinted = sample and hinted_pairs(sample, self.tokenizer, corpus.source, corpus.target)
            return list(filter(self._fits, self._prefixed(corpus.direction, hinted)))

        wanted = HINTED_SHARE * sum(part.pairs * part.weight for part in corpus.parts)
        wanted *= self._weights[corpus.direction]
        first, later = hinted_block(), (hinted_block() for _ in range(1, blocks))
        return chain([first], later), wanted / max(1, len(first)) / blocks

    def _repairs(self, direction: Direction, near: NearMatches) -> Chunks:
        marking, chance, lessons = inline.Inline(self.tokenizer), random.Random(0), near.lessons()
        while shown := [
            marking.show_pair(source, target, chance.choice([0, chance.randrange(99)]), match)
            for source, target, match in islice(lessons, CHUNK_PAIRS)
        ]:
            sources, targets = map(self.tokenizer.encode_marked, zip(*shown, strict=True))
            pairs = self._prefixed(direction, zip(sources, targets, strict=True))
            yield list(filter(self._fits, pairs))

    def _chunks(
        self,
        rows: Iterator[list[str]],
        pairs: int,
        direction: Direction,
        tag: list[int],
        encode: Encode,
    ) -> Chunks:
        for done in range(0, pairs, CHUNK_PAIRS):
            if done and done % PROGRESS_PAIRS == 0:
                log.info(f"Encoded {done:,} of {pairs:,} pairs.")
            chunk, kept = list(islice(rows, min(CHUNK_PAIRS, pairs - done))), list[EncodedPair]()
            with (self.folder / DROPPED_FILE).open("a", encoding="utf-8") as dropped:
                tagged = ((tag + source, target) for source, target in encode(chunk))
                for row, pair in zip(chunk, self._prefixed(direction, tagged), strict=True):
                    if self._fits(pair):
                        kept.append(pair)
                    else:
                        self.too_long += 1
                        entry = {"reason": "too_many_tokens", "source": row[0], "target": row[1]}
                        dropped.write(json.dumps(entry, ensure_ascii=False) + "\n")
            yield kept

    def _encode(self, rows: list[list[str]]) -> Iterator[tuple[list[int], list[int]]]:
        sources, targets = zip(*rows, strict=True)
        encode, threads = self.tokenizer.encode, self.threads
        return zip(encode(sources, threads), encode(targets, threads, "target"), strict=True)

    def _fits(self, pair: EncodedPair) -> bool:
        return max(len(pair[0]), len(pair[1])) < self.limit
