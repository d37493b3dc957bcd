"""Fitting a model's confidence to the chrF that it gets on validation."""

from collections.abc import Sequence

from sacrebleu.metrics.chrf import CHRF

from pipeline.corpus.near_matches import index_of
from pipeline.corpus.prepared import HeldOut, TrainingCorpus
from pipeline.text.segment import Segment
from pipeline.translation.confidence import fit_weights
from pipeline.translation.text_translation import TextTranslation, Translation

LINES, BEAM = 800, 5


def calibrate(model: TextTranslation, corpus: TrainingCorpus) -> list[float]:
    """Every other line has the training text as its memory, since a request may or may not."""
    valid, index = corpus.validation(), index_of(corpus)
    valid = valid[:: -(-len(valid.sources) // LINES)]
    signs, chrfs = [], []
    for half, memory in ((valid[::2], None), (valid[1::2], lambda: index)):
        model.memory = memory
        found = model.translate([*map(Segment.plain, half.sources)], BEAM)
        signs += [translation.signs for translation in found]
        chrfs += sentence_chrfs(found, half)
    return fit_weights(signs, chrfs)


def sentence_chrfs(found: Sequence[Translation], text: HeldOut) -> list[float]:
    chrf, rows = CHRF(), zip(found, *text.references, strict=True)
    return [chrf.sentence_score(one.segment.write(), wanted).score for one, *wanted in rows]
