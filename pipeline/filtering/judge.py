"""The classifier: boosted trees that tell a corpus's pairs from spoilt ones.

Counts and trees would both remember a wrong pair that they had learnt from. So the corpus is cut
into two folds, and each is judged by what the other taught.
"""

import logging
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import xgboost

from pipeline.errors import UserError
from pipeline.filtering.encoder import Encoder
from pipeline.filtering.features import describe
from pipeline.filtering.misalignment import evidence, misaligned_share
from pipeline.filtering.negatives import Negatives
from pipeline.filtering.statistics import Pairs, Statistics, fold_numbers, in_folds
from pipeline.filtering.words import Array

log = logging.getLogger(__name__)

MIN_PAIRS = 200
# Of each fold, for the trees. An encoder makes each pair far dearer.
TREE_PAIRS, ENCODED_TREE_PAIRS = 10_000, 2_500
NEGATIVES_A_PAIR = 3
# Each round learns only from the pairs that scored this in the one before. Noise that is common
# would otherwise pass for a normal kind of text.
LEAST_TRUSTED = (0.9, 0.8, 0.3)
MOST_DOUBTED = 0.8  # of the sample
TREES = 200
# On one thread, so that the sums do not depend on the machine.
_SETTINGS = {"objective": "binary:logistic", "max_depth": 5, "nthread": 1}
_SETTINGS |= {"min_child_weight": 5, "colsample_bynode": 0.4, "max_bin": 64}


class _Lesson(NamedTuple):
    """Some of a fold's pairs, then the spoilt ones."""

    pairs: Pairs
    origins: Array  # the row of the fold that each came from
    is_real: Array
    similarities: Array | None


class Judge(NamedTuple):
    """Of each fold, what it taught."""

    statistics: list[Statistics]
    trees: list[Any]
    encoder: Encoder | None = None

    def scores(self, pairs: Pairs) -> Array:
        """How likely each is a translation, if as many were as were not."""
        scores, folds = np.zeros(len(pairs), np.float32), fold_numbers(pairs)
        for fold in np.unique(folds):
            own = [*compress(pairs, folds == fold)]
            similarities = self.encoder.similarities(own) if self.encoder else None
            table, _ = _table(own, self.statistics[1 - fold], similarities)
            scores[folds == fold] = self.trees[1 - fold].inplace_predict(table)
        return scores


def train_judge(sample: Pairs, encoder: Encoder | None = None, device: str = "cpu") -> Judge:
    folds = in_folds([pair for pair in sample if all(pair)])
    if min(map(len, folds)) < MIN_PAIRS // 3:
        raise UserError(
            f"The filter learns from the corpus itself, and needs about {MIN_PAIRS} pairs with "
            f"different sources. There are {len({pair[0] for pair in sample}):,}."
        )
    if device != "cpu" and not xgboost.build_info()["USE_CUDA"]:
        log.info("This XGBoost has no CUDA, so the trees are grown on the CPU.")
        device = "cpu"
    lessons, statistics = (
        [_lesson(fold, encoder) for fold in folds],
        [*map(Statistics.learn, folds)],
    )
    trusted = [*map(_plausible, folds, statistics[::-1])]
    # At first without the encoder, which would have to read the whole sample.
    plain = [lesson._replace(similarities=None) for lesson in lessons]
    for least in LEAST_TRUSTED:
        judge = _train(statistics, trusted, plain, device, TREES // 4)
        scores = [judge.scores(fold) for fold in folds]
        trusted = [own >= min(least, np.quantile(own, MOST_DOUBTED)) for own in scores]
        statistics = [
            Statistics.learn([*compress(*both)]) for both in zip(folds, trusted, strict=True)
        ]
    return _train(statistics, trusted, lessons, device, TREES)._replace(encoder=encoder)


def _plausible(fold: Pairs, other: Statistics) -> Array:
    """Shown many misaligned pairs as real ones, the trees would learn to accept them."""
    found = np.nan_to_num(evidence(fold, other))
    return np.asarray(found >= np.quantile(found, min(MOST_DOUBTED, misaligned_share(fold, other))))


def _lesson(fold: Pairs, encoder: Encoder | None) -> _Lesson:
    step = -(-len(fold) // (ENCODED_TREE_PAIRS if encoder else TREE_PAIRS))
    real = fold[::step]
    rows, spoilt = zip(*Negatives(real).make(NEGATIVES_A_PAIR), strict=True)
    pairs, origins = [*real, *spoilt], step * np.array([*range(len(real)), *rows])
    is_real = np.arange(len(pairs)) < len(real)
    return _Lesson(pairs, origins, is_real, encoder.similarities(pairs) if encoder else None)


def _train(
    statistics: list[Statistics],
    trusted: list[Array],
    lessons: list[_Lesson],
    device: str,
    count: int,
) -> Judge:
    trees = []
    for lesson, good, other in zip(lessons, trusted, statistics[::-1], strict=True):
        table, leanings = _table(lesson.pairs, other, lesson.similarities)
        labels = lesson.is_real[used := good[lesson.origins]]
        settings = _SETTINGS | {
            "monotone_constraints": tuple(leanings),
            "device": device,
            "eta": 16 / count,
        }
        settings["scale_pos_weight"] = float((~labels).sum() / labels.sum())
        grown = xgboost.train(settings, xgboost.DMatrix(table[used], labels, nthread=1), count)
        grown.set_param({"device": "cpu"})  # where the features are
        trees.append(grown)
    return Judge(statistics, trees)


def _table(pairs: Pairs, known: Statistics, similarities: Array | None) -> tuple[Array, list[int]]:
    table, leanings = describe(pairs, known)
    if similarities is None:
        return table, leanings
    return np.column_stack([table, similarities]), [*leanings, 1]
