"""A quick look at whether a corpus needs the filter."""

import logging
from pathlib import Path

import numpy as np

from pipeline.corpus.prepared import TrainingCorpus

log = logging.getLogger(__name__)

MIN_PAIRS = 10_000  # with fewer, too few words are known to tell
SAMPLE_CHARACTERS = 2_000_000
MIN_WORDS = 6
NOISY_SHARE = 0.15


def look_for_noise(folder: Path, advise: bool) -> dict[str, float]:
    """For the metrics: the share that seems misaligned, in the noisiest pair of languages."""
    corpora = [c for c in TrainingCorpus.each(folder) if not c.backwards and c.pairs >= MIN_PAIRS]
    shares = {corpus.direction: misaligned_share(corpus) for corpus in corpora}
    for direction, share in shares.items():
        if advise and share >= NOISY_SHARE:
            log.warning(
                f"In a sample from {direction}, about {share:.0%} of the pairs do not look like "
                "translations. To drop those: nmtflow run --set filter.enabled=true"
            )
    return {"misaligned_share": max(shares.values())} if shares else {}


def misaligned_share(corpus: TrainingCorpus) -> float:
    """Half of all misaligned pairs score under the median of pairs put together at random."""
    from pipeline.filtering.features import of_translation  # scipy takes a moment to import
    from pipeline.filtering.statistics import Statistics, in_folds
    from pipeline.filtering.words import Words

    known, asked = in_folds([*corpus.rows(step=1 + corpus.characters // SAMPLE_CHARACTERS)])
    if not (known and asked):
        return 0.0
    statistics, targets = Statistics.learn(known), Words([row[1] for row in asked])
    sources, scores = [row[0] for row in asked], []
    for others in (sources, sources[len(asked) // 2 :] + sources[: len(asked) // 2]):
        sides = Words(others), targets
        gains = [next(of_translation(sides[n], sides[1 - n], statistics, n))[0] for n in (0, 1)]
        usable = (np.minimum(*(side.lengths for side in sides)) >= MIN_WORDS) & np.isfinite(
            sum(gains)
        )
        scores.append((gains[0] + gains[1])[usable])
    if min(map(len, scores)) < 100:
        return 0.0
    return round(min(1.0, 2 * float(np.mean(scores[0] < np.median(scores[1])))), 2)
