"""Turns prepared corpora into a dataset of ids."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from math import ceil
from pathlib import Path

from pipeline.corpus.dataset import Chunk, Dataset, WeightedPart, write_dataset
from pipeline.corpus.encoding.augmentation import Augmenter
from pipeline.corpus.encoding.extra_parts import ExtraParts
from pipeline.corpus.encoding.sentence_pairs import has_many_paragraphs
from pipeline.corpus.encoding.shard_encoder import EncodedShard, PrefixIds, ShardEncoder
from pipeline.corpus.keys import Keys
from pipeline.corpus.prepared import TrainingCorpus
from pipeline.corpus.prepared_manifests import DROPPED_FILE
from pipeline.corpus.shards.workers import Workers
from pipeline.errors import UserError
from pipeline.inference.manifest import ModelInfo, prefixes_for
from pipeline.text.annotations import inline, terms
from pipeline.text.directions import Direction
from pipeline.text.tokenizers.tokenizer import Tokenizer

log = logging.getLogger(__name__)

# Augmentation learns which words translate which from an even sample of this much text.
LEXICON_CHARACTERS = 2_000_000
# A direction's share of training follows its size to this power, which favours small ones.
SAMPLING_EXPONENT = 0.5
# Beside a teacher's text, the user's own is repeated until it is this share of that, so that the
# model keeps its style.
OWN_TEXT_PER_TAUGHT_TEXT = 0.5
# More repeats than this would have it memorised.
MAX_REPEATS_OF_OWN_TEXT = 4


def sampling_weights(
    corpora: Sequence[TrainingCorpus], generated: Sequence[TrainingCorpus] = ()
) -> dict[Direction, float]:
    """Weights each direction. The weights are scaled so that an epoch keeps its length."""
    sizes: dict[Direction, float] = {corpus.direction: corpus.characters for corpus in corpora}
    for corpus in generated:
        sizes[corpus.direction] += corpus.taught_characters
    scale = sum(sizes.values()) / sum(size**SAMPLING_EXPONENT for size in sizes.values())
    return {
        direction: round(scale * size ** (SAMPLING_EXPONENT - 1), 3)
        for direction, size in sizes.items()
    }


def favour_own_text(
    weights: Mapping[Direction, float],
    real: Sequence[TrainingCorpus],
    generated: Sequence[TrainingCorpus],
) -> dict[Direction, float]:
    """Returns the weights for the real text, which are higher where a teacher has added much."""
    own_characters = {corpus.direction: corpus.characters for corpus in real}
    favoured = dict(weights)
    for corpus in generated:
        wanted_characters = OWN_TEXT_PER_TAUGHT_TEXT * corpus.taught_characters
        repeats = wanted_characters / own_characters[corpus.direction]
        if repeats > 1:
            favoured[corpus.direction] *= round(min(MAX_REPEATS_OF_OWN_TEXT, repeats), 2)
    return favoured


@dataclass
class Encoding:
    """Writes a dataset into `folder`, without the pairs of `token_limit` tokens or more."""

    folder: Path
    tokenizer: Tokenizer
    token_limit: int
    workers: Workers
    parent: ModelInfo | None = None
    fineness: float = 1.0
    # Writing collects the keys of the user's own sources, and counts the pairs that it drops.
    source_keys: list[Keys] = field(default_factory=list, init=False)
    _too_long: int = field(default=0, init=False)

    def write(
        self,
        real: Sequence[TrainingCorpus],
        generated: Sequence[TrainingCorpus] = (),
        hints: bool = False,
    ) -> dict[str, int]:
        """Returns the dataset's counts. Each corpus in `real` is one direction."""
        (self.folder / DROPPED_FILE).write_text("")
        weights = sampling_weights(real, generated)
        prefixes = self._prefixes(list(weights))
        real_weights = favour_own_text(weights, real, generated)
        parts = chain(
            self._corpus_parts(real, real_weights, prefixes, is_real=True),
            self._corpus_parts(generated, weights, prefixes, is_real=False),
            self._extra_parts(real, real_weights, prefixes, hints),
        )
        annotations = []
        if self._uses_inline_markers:
            annotations.append(inline.NAME)
        if hints:
            annotations.append(terms.NAME)
        vocab_size, end_id = self.tokenizer.size, self.tokenizer.end_id
        dataset = write_dataset(self.folder, parts, vocab_size, end_id, annotations, self.fineness)
        self._check_and_log(dataset)
        return {
            "vocab_size": vocab_size,
            "pairs": len(dataset),
            "too_many_tokens": self._too_long,
            "source_tokens": dataset.tokens["source"],
            "target_tokens": dataset.tokens["target"],
        }

    @property
    def _uses_inline_markers(self) -> bool:
        """A short run at a low rate would only half teach markers that a parent never saw."""
        return not self.parent or inline.NAME in self.parent.annotations

    def _prefixes(self, directions: Sequence[Direction]) -> dict[Direction, PrefixIds]:
        ids_of = self.tokenizer.ids_of
        return {
            direction: PrefixIds(ids_of(pieces.source), ids_of(pieces.target))
            for direction, pieces in prefixes_for(directions, self.parent).items()
        }

    def _corpus_parts(
        self,
        corpora: Sequence[TrainingCorpus],
        weights: Mapping[Direction, float],
        prefixes: Mapping[Direction, PrefixIds],
        is_real: bool,
    ) -> Iterator[WeightedPart]:
        """Has the workers encode each corpus. A part must be read before the next is asked for."""
        shard_pairs = self.workers.shard_pairs
        for corpus in corpora:
            direction = corpus.direction
            name = f"Encoding {direction}" if is_real else f"Encoding generated {direction}"
            encoder = self._shard_encoder(corpus, prefixes[direction])
            finished = self.workers.map(name, encoder, corpus.shards(shard_pairs))
            for part in corpus.parts:
                shards_of_part = islice(finished, ceil(part.pairs / shard_pairs))
                counts_as_seen = is_real or any(corpus.taught)
                chunks = (self._collect(shard.result(), counts_as_seen) for shard in shards_of_part)
                yield chunks, part.weight * weights[direction]

    def _shard_encoder(self, corpus: TrainingCorpus, prefixes: PrefixIds) -> ShardEncoder:
        augmenter = None
        if self._uses_inline_markers:
            sample = list(corpus.rows(coded=True, step=1 + corpus.characters // LEXICON_CHARACTERS))
            augmenter = Augmenter(
                sample, self.tokenizer, corpus.source, corpus.target, corpus.pairs
            )
        # The tag lets the model tell made-up sources from real ones (Caswell et al., 2019).
        tag = self.tokenizer.markers.back_translated
        tagged = PrefixIds([*prefixes.source, tag], prefixes.target)
        prefixes_by_part = [tagged if part.back_translated else prefixes for part in corpus.parts]
        return ShardEncoder(self.tokenizer, augmenter, prefixes_by_part, self.token_limit)

    def _collect(self, shard: EncodedShard, counts_as_seen: bool) -> Chunk:
        """Records a shard's dropped pairs and keys, and returns its ids."""
        self._too_long += len(shard.too_long)
        if counts_as_seen:
            self.source_keys.append(shard.source_keys)
        with (self.folder / DROPPED_FILE).open("a", encoding="utf-8") as dropped:
            dropped.writelines(shard.too_long)
        return shard.chunk

    def _extra_parts(
        self,
        corpora: Sequence[TrainingCorpus],
        weights: Mapping[Direction, float],
        prefixes: Mapping[Direction, PrefixIds],
        hints: bool,
    ) -> list[WeightedPart]:
        hinted_parts, sentence_parts = [], []
        for corpus in corpora:
            direction = corpus.direction
            extra = ExtraParts(
                corpus, weights[direction], self.tokenizer, prefixes[direction], self.token_limit
            )
            if hints:
                hinted_parts.append(extra.hinted())
            if self._uses_inline_markers and has_many_paragraphs(corpus):
                sentence_parts.append(extra.sentences())
        return hinted_parts + sentence_parts

    def _check_and_log(self, dataset: Dataset) -> None:
        too_long, limit = self._too_long, self.token_limit
        if too_long > len(dataset):
            raise UserError(
                f"{too_long:,} of {too_long + len(dataset):,} pairs are over {limit} tokens "
                "long. Raise tokenizer.max_tokens or tokenizer.vocab_size, or split the text into "
                "sentences."
            )
        target_tokens = dataset.tokens["target"]
        message = f"tokenizer.vocab_size={self.tokenizer.size}: {target_tokens:,} target tokens"
        if too_long:
            message += f"; left out {too_long:,} pairs of over {limit} tokens"
        log.info(f"{message}.")
