"""Beam search prefers short translations, by an amount that differs from model to model."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from pipeline.evaluation.scores import Lines, corpus_bleu
from pipeline.evaluation.significance import is_real_bleu_gain

EXPONENTS = (1.0, 1.4, 2.0)
LONG_ENOUGH = 0.995


def choose_exponent(
    translate: Callable[[float], Lines], references: Sequence[Lines], target: str
) -> float:
    """1, unless the exponent that mends the length also gains BLEU beyond chance.

    The length of one set's references is a poor guide to another's.
    """

    def length_ratio(exponent: float) -> float:
        return corpus_bleu(translate(exponent), references, target).ratio

    exponent = exponent_for_length(length_ratio)
    if exponent != 1 and is_real_bleu_gain(translate(1.0), translate(exponent), references, target):
        return exponent
    return 1.0


def exponent_for_length(length_ratio: Callable[[float], float]) -> float:
    """The least exponent at which translations are as long as their references, or the nearest."""
    short = length_ratio(EXPONENTS[0])
    for low, high in pairwise(EXPONENTS):
        if short >= LONG_ENOUGH or (long := length_ratio(high)) <= short:
            return low
        if long >= 1:
            return round(low + (high - low) * (1 - short) / (long - short), 2)
        short = long
    return EXPONENTS[-1]
