"""What the prepared corpus's manifest says of one pair of languages."""

from typing import Any

import numpy as np

from pipeline.corpus.prepared_manifests import DRAWN
from pipeline.corpus.preparing.row_status import RowStatus, count_by_label
from pipeline.corpus.preparing.stats import TrainingRows
from pipeline.corpus.preparing.writer import DroppedExamples

HISTOGRAM_BINS = 40
# The histogram reaches this percentile of the lengths. Longer texts count in its last bin.
HISTOGRAM_PERCENTILE = 99.5


def describe_language_pair(
    rows: TrainingRows, warnings: list[str], examples: DroppedExamples
) -> dict[str, Any]:
    return {
        "source": rows.request.source,
        "target": rows.request.target,
        "train": _describe_corpora(rows),
        **_describe_held_out_splits(rows),
        "synthetic": rows.request.synthetic,
        "warnings": warnings,
        "examples": examples,
        "lengths": _describe_lengths(rows),
    }


def _describe_corpora(rows: TrainingRows) -> list[dict[str, Any]]:
    is_training = rows.with_status(RowStatus.TRAIN)
    descriptions = []
    for corpus in rows.corpora:
        pairs = int(is_training[corpus.span].sum())
        description = {"name": corpus.text.name, "pairs": pairs, "weight": corpus.text.weight}
        if corpus.text.update:
            description["update"] = corpus.text.update
        descriptions.append(description)
    return descriptions


def _describe_held_out_splits(rows: TrainingRows) -> dict[str, list[dict[str, Any]]]:
    counts = count_by_label(rows.statuses)
    splits = rows.request.given_sets()
    if counts["new"]:
        splits.setdefault("new", {})
    descriptions = {}
    for split, sets in splits.items():
        if sets:
            sizes = {name: len(rows_of_set) for name, rows_of_set in sets.items()}
        else:
            sizes = {DRAWN: counts[split]}
        descriptions[split] = [{"name": name, "pairs": pairs} for name, pairs in sizes.items()]
    return descriptions


def _describe_lengths(rows: TrainingRows) -> dict[str, Any]:
    """Returns the training pairs' number of characters, and a histogram of each side's lengths."""
    is_training = rows.with_status(RowStatus.TRAIN)
    sides = {
        "source": rows.measures.source_lengths[is_training],
        "target": rows.measures.target_lengths[is_training],
    }
    longest = max(np.percentile(lengths, HISTOGRAM_PERCENTILE) for lengths in sides.values())
    bin_width = longest // HISTOGRAM_BINS + 1
    edges = np.arange(HISTOGRAM_BINS + 1) * bin_width
    description: dict[str, Any] = {
        "characters": sum(int(lengths.sum(dtype=np.int64)) for lengths in sides.values()),
        "edges": edges.tolist(),
    }
    for side, lengths in sides.items():
        histogram, _ = np.histogram(lengths.clip(max=edges[-1]), edges)
        description[side] = histogram.tolist()
    return description
