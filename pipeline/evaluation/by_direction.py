"""Figures of several directions: each direction's own, under their means."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

from pipeline.text.directions import Direction

Figures = dict[str, Any]


def gather(figures: Mapping[Direction, Figures]) -> Figures:
    """Those of one direction stay as they are."""
    first, *others = each = list(figures.values())
    if not others:
        return first
    whole = {}
    for key in (key for key in first if all(key in other for other in others)):
        values = [own[key] for own in each]
        if key == "sentences":
            whole[key] = sum(values)
        elif isinstance(first[key], float):
            whole[key] = round(fmean(values), 2 if key.endswith(("bleu", "chrf")) else 4)
        elif not isinstance(first[key], dict):
            whole[key] = first[key]
    return whole | {"directions": {direction.name: own for direction, own in figures.items()}}


def of_direction(whole: Mapping[str, Any], direction: Direction) -> Figures:
    return dict(whole["directions"][direction.name] if "directions" in whole else whole)
