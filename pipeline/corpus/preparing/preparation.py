"""From the user's corpora to clean training, validation and test files, in two passes.

The first pass cuts the text into shards and keeps a few numbers for each pair. Those numbers decide
what becomes of every row, so a large text never has to fit in memory. The second pass writes the
rows.
"""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from pipeline.corpus.prepared_manifests import (
    MANIFEST_FILE,
    write_corpus_manifest,
    write_derived_files,
)
from pipeline.corpus.preparing.corpus_warnings import warnings_about_text, warnings_about_update
from pipeline.corpus.preparing.dropping import finish_cleaning
from pipeline.corpus.preparing.manifest import describe_language_pair
from pipeline.corpus.preparing.measuring import HeldOutKeys
from pipeline.corpus.preparing.request import PreparationRequest
from pipeline.corpus.preparing.row_status import count_by_label
from pipeline.corpus.preparing.rules import CURES
from pipeline.corpus.preparing.splitting import hold_out_sets
from pipeline.corpus.preparing.stats import TrainingRows, read_and_measure
from pipeline.corpus.preparing.writer import CorpusWriter
from pipeline.corpus.shards.workers import Workers

log = logging.getLogger(__name__)


def prepare_corpus(
    requests: Sequence[PreparationRequest], folder: Path, workers: Workers | None = None
) -> dict[str, Any]:
    """Writes each pair of languages into `folder`, and returns the counts of them all."""
    if workers is None:
        with Workers() as this_process:
            return prepare_corpus(requests, folder, this_process)

    held_out = HeldOutKeys.of_requests(requests)
    language_pairs = [read_and_measure(request, held_out, workers) for request in requests]
    text_warnings = [warnings_about_text(rows) for rows in language_pairs]
    for warnings in text_warnings:
        _log_warnings(warnings)  # They may explain why cleaning is about to fail.

    for rows in language_pairs:
        finish_cleaning(rows)
    hold_out_sets(language_pairs)

    manifests = []
    with closing(CorpusWriter(folder, has_several_pairs=len(requests) > 1)) as writer:
        for rows, warnings in zip(language_pairs, text_warnings, strict=True):
            update_warnings = warnings_about_update(rows)
            _log_warnings(update_warnings)
            examples = writer.write(rows)
            manifests.append(describe_language_pair(rows, warnings + update_warnings, examples))
    write_corpus_manifest(folder / MANIFEST_FILE, manifests, requests[0].both_ways)
    write_derived_files(folder)
    return _count(language_pairs, writer.rows_written)


def _log_warnings(warnings: list[str]) -> None:
    for warning in warnings:
        log.warning(warning)


def _count(language_pairs: Sequence[TrainingRows], rows_written: Counter[str]) -> dict[str, Any]:
    statuses: Counter[str] = Counter()
    skipped: Counter[str] = Counter()
    for rows in language_pairs:
        statuses.update(count_by_label(rows.statuses))
        for corpus in rows.corpora:
            skipped.update(corpus.skipped)
    dropped = {reason: statuses[reason] for reason in CURES}
    counts = {
        "read": statuses.total(),
        "kept": statuses.total() - sum(dropped.values()),
        "dropped": dropped,
        "skipped": dict(skipped),
        "train": rows_written["train"],
        "valid": rows_written["valid"],
        "test": rows_written["test"],
    }
    if rows_written["new"]:
        counts["new"] = rows_written["new"]
    return counts
