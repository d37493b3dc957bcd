"""From prepared corpora to a vocabulary, and to a dataset of its ids."""

import json
import logging
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from math import ceil
from pathlib import Path

from pipeline.annotations import inline, matches, terms
from pipeline.annotations.lessons import Lessons
from pipeline.annotations.terms import HINTED_SHARE, hinted_pairs
from pipeline.corpus.near_matches import NearMatches
from pipeline.corpus.prepared import TrainingCorpus
from pipeline.errors import UserError
from pipeline.text.placeholders import STANDARD
from pipeline.vocabulary.alignment import MAX_LINKS
from pipeline.vocabulary.dataset import EncodedPair, write_dataset
from pipeline.vocabulary.tokenizer import Marked, Tokenizer, choose_vocab_size

log = logging.getLogger(__name__)

# The vocabulary is learnt from an even sample of this much text, which bounds time and memory.
SAMPLE_CHARACTERS = 40_000_000
CHUNK_PAIRS = 25_000
PROGRESS_PAIRS = 500_000
MAX_UNKNOWN_SHARE = 0.02
LEXICON_CHARACTERS = 2_000_000
FINENESS_CHARACTERS = 1_000_000
# Pairs left as plain text, so that an export also works in programs that know no markers.
UNMARKED_SHARE = 0.1
DROPPED_FILE = "dropped.jsonl"

Chunks = Iterable[Sequence[EncodedPair]]
Encode = Callable[[list[list[str]]], Iterator[tuple[list[int], list[int]]]]


def learn_vocabulary(
    corpora: list[TrainingCorpus], size: int | None, threads: int, for_matches: bool = False
) -> Tokenizer:
    characters = sum(corpus.characters for corpus in corpora)
    rows = chain(*(corpus.rows() for corpus in corpora))
    lines = [*chain(*islice(rows, 0, None, 1 + characters // SAMPLE_CHARACTERS))]
    log.info(f"Learning a vocabulary from {len(lines):,} lines.")
    alphabet = len(set().union(*lines))
    size = size or choose_vocab_size(characters, alphabet)
    return Tokenizer.train(lines, size, threads, for_matches)


def keep_vocabulary(parent: Path, corpus: TrainingCorpus, size: int | None) -> Tokenizer:
    tokenizer = Tokenizer.load(parent)
    if size and size < tokenizer.size:
        raise UserError(
            f"The parent's tokenizer is kept, and it has {tokenizer.size} pieces, over {size}. "
            "Set tokenizer.vocab_size to auto."
        )
    sources, targets = zip(*islice(corpus.rows(), CHUNK_PAIRS), strict=True)
    ids = [*chain(*tokenizer.encode(sources), *tokenizer.encode(targets, side="target"))]
    if (share := ids.count(tokenizer.unknown_id) / len(ids)) > MAX_UNKNOWN_SHARE:
        raise UserError(
            f"The parent's tokenizer does not know {share:.0%} of this text's pieces. "
            "Choose a parent made for these languages and scripts."
        )
    return tokenizer


def measure_fineness(tokenizer: Tokenizer, corpus: TrainingCorpus, threads: int) -> float:
    """Its pieces, over those of a vocabulary learnt from a sample of this text."""
    rows = list(islice(corpus.rows(), 0, None, 1 + corpus.characters // FINENESS_CHARACTERS))
    sources, targets = zip(*rows, strict=True)
    lines = [*sources, *targets]
    size = choose_vocab_size(sum(map(len, lines)), len(set().union(*lines)))
    theirs, own = (
        sum(
            map(
                len, chain(found.encode(sources, threads), found.encode(targets, threads, "target"))
            )
        )
        for found in (tokenizer, Tokenizer.train(lines, size, threads))
    )
    return round(theirs / own, 2)


@dataclass
class Encoding:
    """Writes a dataset into `folder`, without the pairs of `limit` tokens or more."""

    folder: Path
    tokenizer: Tokenizer
    limit: int
    threads: int
    teaches_inline: bool = True
    fineness: float = 1.0
    too_long: int = field(default=0, init=False)

    def write(
        self, corpora: list[TrainingCorpus], hints: bool = False, near: NearMatches | None = None
    ) -> dict[str, int]:
        """Returns its counts."""
        (self.folder / DROPPED_FILE).write_text("")
        hinted = [self._hinted_part(corpora[0])] if hints else []
        hinted += [(self._repairs(near), 1.0)] if near else []
        parts, size = chain(*map(self._parts, corpora), hinted), self.tokenizer.size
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
        rows = corpus.rows(coded=self.teaches_inline)
        encode = self._teacher(corpus) if self.teaches_inline else self._encode
        for part in corpus.parts:
            # The tag lets the model tell made-up sources from real ones (Caswell et al., 2019).
            tag = [self.tokenizer.markers.back_translated] * part.back_translated
            yield self._chunks(rows, part.pairs, tag, encode), part.weight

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
            return list(filter(self._fits, hinted))

        wanted = HINTED_SHARE * sum(part.pairs * part.weight for part in corpus.parts)
        first, later = hinted_block(), (hinted_block() for _ in range(1, blocks))
        return chain([first], later), wanted / max(1, len(first)) / blocks

    def _repairs(self, near: NearMatches) -> Chunks:
        marking, chance, lessons = inline.Inline(self.tokenizer), random.Random(0), near.lessons()
        while shown := [
            marking.show_pair(source, target, chance.choice([0, chance.randrange(99)]), match)
            for source, target, match in islice(lessons, CHUNK_PAIRS)
        ]:
            sources, targets = map(self.tokenizer.encode_marked, zip(*shown, strict=True))
            yield list(filter(self._fits, zip(sources, targets, strict=True)))

    def _chunks(
        self, rows: Iterator[list[str]], pairs: int, tag: list[int], encode: Encode
    ) -> Chunks:
        for done in range(0, pairs, CHUNK_PAIRS):
            if done and done % PROGRESS_PAIRS == 0:
                log.info(f"Encoded {done:,} of {pairs:,} pairs.")
            chunk, kept = list(islice(rows, min(CHUNK_PAIRS, pairs - done))), list[EncodedPair]()
            with (self.folder / DROPPED_FILE).open("a", encoding="utf-8") as dropped:
                for row, (source, target) in zip(chunk, encode(chunk), strict=True):
                    if self._fits(pair := (tag + source if tag else source, target)):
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
