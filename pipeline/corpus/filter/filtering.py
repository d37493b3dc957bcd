"""Scores every training pair, and writes those that stay as a training corpus of their own."""

import json
import logging
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from pipeline.corpus.filter.classifier import Classifier, train_classifier
from pipeline.corpus.filter.encoder import SentenceEncoder
from pipeline.corpus.filter.summary import Summary, write_summaries
from pipeline.corpus.filter.words import Array, Pairs
from pipeline.corpus.prepared import Shard, TrainingCorpus
from pipeline.corpus.prepared_manifests import (
    DROPPED_FILE,
    TRAINING_FILE,
    read_corpus_manifest,
    write_corpus_manifest,
)
from pipeline.corpus.prepared_rows import CODES_HEADER, codes_file
from pipeline.corpus.shards.workers import Workers
from pipeline.errors import UserError

log = logging.getLogger(__name__)

# The filter learns from an even sample of this much text, which bounds time and memory.
SAMPLE_CHARACTERS = 30_000_000
# An encoder is slow, so its shards are small, and more than one of them is worth the workers.
SHARD_PAIRS_WITH_ENCODER = 5000


class Filtering(ExitStack):
    """Writes the filtered corpus into `folder`. Its files are closed when the `with` block ends."""

    def __init__(self, folder: Path, min_score: float) -> None:
        super().__init__()
        self._folder = folder
        self._min_score = min_score
        self._kept_count = 0
        self._kept_file = self._open("train.tsv")
        self._codes_file = self._open(codes_file("train"))
        self._dropped_file = self._open(DROPPED_FILE)
        self._codes_file.write(CODES_HEADER)

    def run(
        self,
        corpora: Sequence[TrainingCorpus],
        workers: Workers,
        encoder: SentenceEncoder | None,
        device: str,
    ) -> dict[str, int]:
        """Returns how many pairs were read, kept and dropped."""
        manifests, ways = read_corpus_manifest(corpora[0].folder / TRAINING_FILE)
        # A corpus that is read backwards shares its rows with one that is read forwards.
        forward_corpora = [corpus for corpus in corpora if not corpus.backwards]
        summaries = []
        for corpus, manifest in zip(forward_corpora, manifests, strict=True):
            log.info("Learning what a translation from %s looks like.", corpus.direction)
            sample = list(corpus.rows(step=1 + corpus.characters // SAMPLE_CHARACTERS))
            classifier = train_classifier(sample, encoder, device)
            summary = Summary(corpus.direction)
            manifest.update(self._filter_corpus(corpus, classifier, workers, summary))
            summaries.append(summary)
        both_ways = any(ways)
        write_corpus_manifest(self._folder / TRAINING_FILE, manifests, both_ways)
        write_summaries(self._folder, summaries, self._min_score)
        read = sum(corpus.pairs for corpus in forward_corpora)
        return {"read": read, "kept": self._kept_count, "dropped": read - self._kept_count}

    def _filter_corpus(
        self, corpus: TrainingCorpus, classifier: Classifier, workers: Workers, summary: Summary
    ) -> dict[str, Any]:
        """Returns the fields of the corpus's manifest that filtering changes."""
        name = f"Filtering {corpus.direction}"
        task = partial(_score_shard, classifier)
        if classifier.encoder:
            shards = corpus.shards(SHARD_PAIRS_WITH_ENCODER)
            finished = workers.map(name, task, shards, SHARD_PAIRS_WITH_ENCODER)
        else:
            finished = workers.map(name, task, corpus.shards(workers.shard_pairs))

        kept_by_part = [0] * len(corpus.parts)
        characters = 0
        for done in finished:
            shard, scores = done.shard(), done.result()
            rows = shard.rows()
            is_kept = scores >= self._min_score
            summary.add(rows, scores, is_kept)
            kept_rows = self._write_kept(rows, is_kept, shard.coded)
            self._write_dropped(rows, is_kept, scores, corpus.target)
            kept_by_part[shard.part] += len(kept_rows)
            characters += sum(len(source) + len(target) for source, target in kept_rows)
        if not characters:
            raise UserError(f"The filter drops all of {corpus.direction}. Lower filter.min_score.")
        parts = [
            part._replace(pairs=kept) for part, kept in zip(corpus.parts, kept_by_part, strict=True)
        ]
        return {"parts": parts, "characters": characters}

    def _write_kept(self, rows: Pairs, is_kept: Array, coded_rows: dict[int, list[str]]) -> Pairs:
        """Writes the rows that stay, and returns them. Their codes get their new line numbers."""
        kept_rows = []
        for index in np.flatnonzero(is_kept).tolist():
            kept_rows.append(rows[index])
            self._kept_count += 1
            if index in coded_rows:
                print(self._kept_count, *coded_rows[index], sep="\t", file=self._codes_file)
        self._kept_file.writelines(f"{source}\t{target}\n" for source, target in kept_rows)
        return kept_rows

    def _write_dropped(
        self, rows: Pairs, is_kept: Array, scores: Array, target_language: str
    ) -> None:
        for index in np.flatnonzero(~is_kept).tolist():
            source, target = rows[index]
            entry = {
                "reason": "low_score",
                "score": round(float(scores[index]), 3),
                "source": source,
                "target": target,
                "target_language": target_language,
            }
            self._dropped_file.write(json.dumps(entry, ensure_ascii=False) + "\n")

    def _open(self, name: str) -> IO[str]:
        return self.enter_context((self._folder / name).open("w", encoding="utf-8", newline="\n"))


def _score_shard(classifier: Classifier, shard: Shard) -> Array:
    return classifier.scores(shard.rows())
