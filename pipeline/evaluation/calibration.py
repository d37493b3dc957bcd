"""What validation says of a model: the chrF to expect, and which matches are worth repairing."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from sacrebleu.metrics.chrf import CHRF

from pipeline.corpus.prepared import HeldOut
from pipeline.memory.index import Index
from pipeline.memory.recall import Recall
from pipeline.text.placeholders import STANDARD
from pipeline.text.segment import Segment
from pipeline.translation.confidence import fit_weights
from pipeline.translation.text_translation import TextTranslation, Translation

LINES, BEAM = 800, 5
CUTS = (0.0, 0.7, 0.85)  # closer matches are always repaired
STANDARD_ERRORS = 2  # of a loss, before it is believed


class Calibration(NamedTuple):
    confidence_weights: list[float]
    repairs_from: float


def calibrate(model: TextTranslation, valid: HeldOut, index: Index) -> Calibration:
    """Translates each line alone, and with the training text's `index` if that has a match."""
    valid = valid[:: -(-len(valid.sources) // LINES)]
    segments, recall = [*map(Segment.plain, valid.sources)], Recall(index, STANDARD)
    alone = model.translate(segments, BEAM)
    rows = [n for n, segment in enumerate(segments) if model.has_match(segment, recall)]
    model.memory = lambda: index
    helped = model.translate([segments[n] for n in rows], BEAM)
    before, after = sentence_chrfs(alone, valid), sentence_chrfs(helped, valid.only(rows))
    gains = [
        (match, (chrf - before[n]) * one.provenance.words)
        for n, one, chrf in zip(rows, helped, after, strict=True)
        if (match := one.provenance.match)
    ]
    weights = fit_weights([one.signs for one in (*alone, *helped)], before + after)
    return Calibration(weights, least_worth_repairing(gains))


def least_worth_repairing(gains: Sequence[tuple[float, float]]) -> float:
    """From each match's similarity and gain.

    Where every translator words things afresh, as in captions, a match's wording is no guide.
    """
    for low, high in reversed([*pairwise(CUTS)]):
        band = [gain for match, gain in gains if low <= match < high]
        if sum(band) < -STANDARD_ERRORS * math.hypot(*band):
            return high
    return CUTS[0]


def sentence_chrfs(found: Sequence[Translation], text: HeldOut) -> list[float]:
    chrf, rows = CHRF(), zip(found, *text.references, strict=True)
    return [chrf.sentence_score(one.segment.write(), wanted).score for one, *wanted in rows]
