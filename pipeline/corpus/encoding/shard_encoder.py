"""Turns one shard of training text into ids. This is the part of `tokenize` that workers do."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pipeline.corpus.dataset import Chunk
from pipeline.corpus.encoding.augmentation import Augmenter
from pipeline.corpus.encoding.word_by_word import IdString, WordByWord, id_string
from pipeline.corpus.keys import Keys, loose_keys
from pipeline.corpus.prepared import Shard
from pipeline.text.invisible import as_the_model_reads
from pipeline.text.placeholders import STANDARD
from pipeline.text.tokenizers.tokenizer import Tokenizer

# This share of pairs stays plain text, so that an export works in programs that know no markers.
UNMARKED_SHARE = 0.1
# There the model must spell each number itself, which takes many more examples to learn.
UNMARKED_SHARE_WITH_DIGITS = 0.5
# Half of the pairs start at the first marker, as a request does. The others start at a random one
# below this number, counted round and round, so that every marker is learnt.
FIRST_MARKER_RANGE = 99
_DIGIT = re.compile(r"\d")


class PrefixIds(NamedTuple):
    """The ids that every source and every target starts with, such as a language's tag."""

    source: list[int]
    target: list[int]


class EncodedShard(NamedTuple):
    chunk: Chunk
    too_long: list[str]  # These are lines for dropped.jsonl.
    source_keys: Keys


@dataclass
class ShardEncoder:
    tokenizer: Tokenizer
    augmenter: Augmenter | None  # If there is none, the pairs get no markers either.
    prefixes_by_part: list[PrefixIds]
    token_limit: int

    def __call__(self, shard: Shard) -> EncodedShard:
        sources, targets = shard.sides()
        source_keys = loose_keys(sources)
        if self.augmenter:
            for row, pair_with_codes in shard.coded.items():
                sources[row], targets[row] = pair_with_codes
            sources = [as_the_model_reads(source) for source in sources]
            # The seed follows from the shard's position, so any worker gives the same result.
            pairs = self._encode_with_markers(sources, targets, self.augmenter, seed=shard.first)
        else:
            pairs = self._encode_without_markers(sources, targets)

        prefixes = self.prefixes_by_part[shard.part]
        source_prefix, target_prefix = id_string(prefixes.source), id_string(prefixes.target)
        kept_sources, kept_targets, too_long = [], [], []
        for row, (source_ids, target_ids) in enumerate(pairs):
            source_ids = source_prefix + source_ids
            target_ids = target_prefix + target_ids
            if len(source_ids) < self.token_limit and len(target_ids) < self.token_limit:
                kept_sources.append(source_ids)
                kept_targets.append(target_ids)
            else:
                too_long.append(_dropped_line(sources[row], targets[row]))
        return EncodedShard(_as_chunk(kept_sources, kept_targets), too_long, source_keys)

    def _encode_without_markers(
        self, sources: list[str], targets: list[str]
    ) -> list[tuple[IdString, IdString]]:
        pairs = zip(
            self.tokenizer.encode(sources),
            self.tokenizer.encode(targets, side="target"),
            strict=True,
        )
        return [(id_string(source), id_string(target)) for source, target in pairs]

    def _encode_with_markers(
        self, sources: list[str], targets: list[str], augmenter: Augmenter, seed: int
    ) -> list[tuple[IdString, IdString]]:
        generator = np.random.default_rng(seed)
        draws = generator.random(len(sources)).tolist()
        random_markers = generator.integers(FIRST_MARKER_RANGE, size=len(sources))
        starts_at_random = generator.integers(2, size=len(sources))
        first_markers = np.where(starts_at_random, random_markers, 0).tolist()

        sources, targets = list(sources), list(targets)
        augmenter.seeded(seed).augment(sources, targets)

        encoder = self._word_by_word
        pairs = []
        for row, (source, target) in enumerate(zip(sources, targets, strict=True)):
            if _stays_plain(source, draws[row]):
                pairs.append((encoder.encode_plain(source), encoder.encode_plain(target)))
            else:
                pairs.append(encoder.encode_pair(source, target, first_markers[row]))
        return pairs

    @cached_property
    def _word_by_word(self) -> WordByWord:
        """Each worker makes its own, and keeps its caches from one shard to the next."""
        return WordByWord(self.tokenizer)


def _stays_plain(source: str, draw: float) -> bool:
    """`draw` is a random number below 1. A pair with tags or placeholders always gets markers."""
    if draw >= UNMARKED_SHARE_WITH_DIGITS:
        return False
    is_drawn = draw < UNMARKED_SHARE or bool(_DIGIT.search(source))
    return is_drawn and not STANDARD.find(source)


def _dropped_line(source: str, target: str) -> str:
    entry = {"reason": "too_many_tokens", "source": source, "target": target}
    return json.dumps(entry, ensure_ascii=False) + "\n"


def _as_chunk(sources: Sequence[IdString], targets: Sequence[IdString]) -> Chunk:
    ids, lengths = [], []
    for sentences in (sources, targets):
        # UTF-32 writes each character as its number, which is the id.
        content = "".join(sentences).encode("utf-32-le", "surrogatepass")
        ids.append(np.frombuffer(content, "<u4"))
        lengths.append(np.fromiter(map(len, sentences), np.int64))
    return Chunk(ids, lengths)
