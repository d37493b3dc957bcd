"""Telling a model which language is wanted: a reserved piece before the source.

A training pair and a request both get the prefixes that the model's manifest lists. A parent
keeps its own, whatever they are.
"""

from collections.abc import Sequence

from pipeline.model.config import ModelInfo
from pipeline.model.importers.published import Prefixes
from pipeline.text.directions import Direction


def prefixes(
    directions: Sequence[Direction], parent: ModelInfo | None
) -> dict[Direction, Prefixes]:
    if parent:
        infos = {direction: parent.facing(*direction, "The parent") for direction in directions}
        return {d: Prefixes(info.source_prefix, info.target_prefix) for d, info in infos.items()}
    several = len({direction.target for direction in directions}) > 1
    return {d: Prefixes([f"<2{d.target}>"] * several, []) for d in directions}


def reserved_pieces(directions: Sequence[Direction]) -> list[str]:
    """For a new vocabulary."""
    return sorted({piece for both in prefixes(directions, None).values() for piece in both.source})
