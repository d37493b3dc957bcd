"""The check that every export passes: in float32 it must translate as the trained model does."""

from collections.abc import Sequence
from typing import NamedTuple

from pipeline.errors import UserError
from pipeline.model.any_model import TranslateLines
from pipeline.text.directions import Direction

AGREEMENT_SENTENCES = 1000
MIN_AGREEMENT = 0.99
# An export that differs on 1% of sentences would match this many in a row under 5% of the time.
CONVINCING_SENTENCES = 300


class Agreement(NamedTuple):
    share: float
    sentences: int


def check_agreement(
    trained: TranslateLines, exported: TranslateLines, sources: Sequence[str], direction: Direction
) -> Agreement:
    """Refuses an export that differs too often. An even sample is enough if all of it matches."""
    sources = sources[:AGREEMENT_SENTENCES]
    sample = sources[:: max(1, len(sources) // CONVINCING_SENTENCES)]
    if trained(sample) == exported(sample):
        return Agreement(1.0, len(sample))
    pairs = zip(trained(sources), exported(sources), strict=True)
    differing = [(expected, got) for expected, got in pairs if expected != got]
    share = 1 - len(differing) / len(sources)
    if share < MIN_AGREEMENT:
        expected, got = differing[0]
        raise UserError(
            f"The export is faulty: in float32 it matches the trained model on {share:.1%} of "
            f"sentences from {direction}, under {MIN_AGREEMENT:.0%}. For example, {expected!r} "
            f"became {got!r}. The trained model is not affected."
        )
    return Agreement(share, len(sources))
