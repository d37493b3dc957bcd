"""Scores with a translation memory, by match band, beside the model alone and the bare match."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.corpus.prepared import HeldOut, PreparedCorpus
from pipeline.corpus.prepared_manifests import DRAWN, DROPPED_FILE
from pipeline.corpus.training_index import MAX_PAIRS, index_of
from pipeline.evaluation.calibration import sentence_chrfs
from pipeline.evaluation.edit_rate import edit_rates, mean_edit_rate
from pipeline.evaluation.scores import corpus_bleu
from pipeline.inference.memory.index import FileIndex, Index
from pipeline.inference.memory.lookup import MemoryLookup
from pipeline.inference.memory.units import Unit
from pipeline.inference.passage import Translation
from pipeline.inference.translator import Translator
from pipeline.text.placeholders import STANDARD
from pipeline.text.provenance import BANDS
from pipeline.text.segment import Segment
from pipeline.text.sentences import Sentence

MIN_LINES_FOR_CORRELATION = 20


def users_memory(corpus: PreparedCorpus, indexes: Path) -> Index:
    """Indexes the memory that the user would translate with, which is the training text.

    Pairs that were dropped for being in a test set of the user's own belong to it too. A drawn test
    set came out of the memory, so there those pairs would be the references, and stay out.
    """
    files = [index_of(corpus.training(), indexes)]
    if DRAWN not in corpus.named_rows("test"):
        files.append(FileIndex.build(islice(_units_dropped_as_held_out(corpus), MAX_PAIRS)))
    return Index(files)


def _units_dropped_as_held_out(corpus: PreparedCorpus) -> Iterator[Unit]:
    language = corpus.pair.target
    with (corpus.folder / DROPPED_FILE).open("rb") as file:
        for line in file:
            entry = json.loads(line)
            if entry["reason"] != "in_held_out":
                continue
            if entry.get("target_language", language) != language:
                continue
            if corpus.backwards:
                yield Unit((entry["target"], entry["source"]))
            else:
                yield Unit((entry["source"], entry["target"]))


def score_with_memory(
    translator: Translator,
    index: Index,
    test: HeldOut,
    alone: Sequence[Translation],
    tokenized: bool = False,
) -> tuple[list[Translation], dict[str, Any]]:
    """`alone` has the model's own translations. Returns those with the memory, and metrics."""
    segments = [Segment.plain(source) for source in test.sources]
    lookup = MemoryLookup(index, STANDARD)
    translations = translator.with_memory(index).translate_segments(segments)
    systems = {
        "match": [_bare_match(segment, lookup) for segment in segments],
        "model": [translation.segment.write() for translation in alone],
        "both": [translation.segment.write() for translation in translations],
    }
    rates = edit_rates(systems["both"], test)

    bands = {}
    for band, rows in _rows_by_band(translations).items():
        if not rows:
            continue
        references = test.only(rows).references
        scores: dict[str, float] = {"segments": len(rows)}
        for name, lines in systems.items():
            band_lines = [lines[row] for row in rows]
            bleu = corpus_bleu(band_lines, references, translator.target, tokenized)
            scores[name] = round(bleu.score, 2)
        scores["mean_edit_rate"] = mean_edit_rate([rates[row] for row in rows])
        bands[band] = scores
    return translations, {"bands": bands, "confidence": judge_confidence(translations, test)}


def _rows_by_band(translations: Sequence[Translation]) -> dict[str, list[int]]:
    """Two further groups follow the bands: all near matches, and all rows."""
    rows: dict[str, list[int]] = {band: [] for band in (*BANDS, "near", "all")}
    for row, translation in enumerate(translations):
        provenance = translation.provenance
        rows[provenance.band].append(row)
        if provenance.match is not None and 0 < provenance.match < 1:
            rows["near"].append(row)
        rows["all"].append(row)
    return rows


def judge_confidence(translations: Sequence[Translation], test: HeldOut) -> dict[str, float]:
    """Measures how well confidence predicts chrF. Exact matches are left out."""
    rows = [
        row for row, translation in enumerate(translations) if translation.provenance.match != 1
    ]
    judged = [translations[row] for row in rows]
    chrfs = np.array(sentence_chrfs(judged, test.only(rows)))
    confidences = np.array([translation.provenance.confidence for translation in judged])
    if len(rows) < MIN_LINES_FOR_CORRELATION or chrfs.std() == 0 or confidences.std() == 0:
        return {}

    spearman = np.corrcoef(_ranks(confidences), _ranks(chrfs))[0, 1]
    chrfs_by_confidence = chrfs[np.argsort(confidences, kind="stable")]
    fifth = len(rows) // 5
    errors = 100 * confidences - chrfs
    return {
        "spearman": round(float(spearman), 3),
        "least_confident_fifth_chrf": round(float(chrfs_by_confidence[:fifth].mean()), 1),
        "rest_chrf": round(float(chrfs_by_confidence[fifth:].mean()), 1),
        "mean_error_chrf": round(float(errors.mean()), 1),
    }


def _ranks(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Equal values share the mean of their ranks."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2


def _bare_match(segment: Segment, lookup: MemoryLookup) -> str:
    """Returns the best match's translation without any repair, or "" if there is no match."""
    coded = STANDARD.recognise_source(segment)
    match = lookup.best(Sentence(coded.text, coded), whole=True)
    if not match:
        return ""
    return coded.with_text(match.target).write()
