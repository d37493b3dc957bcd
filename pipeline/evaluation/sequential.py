"""Whether one system scores nearly as well as another, from a sample where that settles it."""

import math
from collections.abc import Callable
from statistics import fmean, stdev

from pipeline.corpus.prepared import HeldOut

BLOCKS, BLOCK_LINES = 10, 40
STUDENT_T = 2.26  # for a 95% interval around the mean of that many blocks

Scorer = Callable[[HeldOut], float]


def loses_at_most(allowed: float, usual: Scorer, changed: Scorer, text: HeldOut) -> bool:
    """Scores the whole text only if the interval from an even sample of it includes `allowed`."""
    stride = len(text.sources) // BLOCK_LINES
    if stride >= 2 * BLOCKS:
        blocks = [text[block * stride // BLOCKS :: stride] for block in range(BLOCKS)]
        losses = [usual(block) - changed(block) for block in blocks]
        if abs(fmean(losses) - allowed) > STUDENT_T * stdev(losses) / math.sqrt(BLOCKS):
            return fmean(losses) < allowed
    return usual(text) - changed(text) <= allowed
