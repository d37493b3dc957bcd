"""Beam search prefers short translations, by an amount that differs from model to model."""

from collections.abc import Callable
from itertools import pairwise

EXPONENTS = (1.0, 1.4, 2.0)
LONG_ENOUGH = 0.995


def choose_exponent(length_ratio: Callable[[float], float]) -> float:
    """The least exponent at which translations are as long as their references, or the nearest.

    `length_ratio` translates the validation set, so it is asked as seldom as can be.
    """
    short = length_ratio(EXPONENTS[0])
    for low, high in pairwise(EXPONENTS):
        if short >= LONG_ENOUGH or (long := length_ratio(high)) <= short:
            return low
        if long >= 1:
            return round(low + (high - low) * (1 - short) / (long - short), 2)
        short = long
    return EXPONENTS[-1]
