"""One served model: each of its directions, with the glossary and memories that suit it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pipeline.formats.multilingual import group_by_direction
from pipeline.text.directions import Direction
from pipeline.translation.equipment import Equipment
from pipeline.translation.loading import open_model
from pipeline.translation.text_translation import TextTranslation

if TYPE_CHECKING:
    from pipeline.memory.files import Memory


class Served(NamedTuple):
    model: TextTranslation
    memory: "Memory | None" = None


Offer = dict[Direction, Served]


def share_out(equipment: Equipment, directions: Sequence[Direction]) -> dict[Direction, Equipment]:
    """Each file goes to the directions that it holds."""
    if len(directions) == 1:
        return {directions[0]: equipment}
    terms = group_by_direction([*filter(None, [equipment.glossary])], directions)
    memories = group_by_direction(equipment.memories, directions)
    return {
        direction: equipment._replace(
            glossary=equipment.glossary if terms[direction] else None,
            memories=[file for group in memories[direction] for file in group],
        )
        for direction in directions
    }


def open_offer(folder: Path, equipment: dict[Direction, Equipment], device: str) -> Offer:
    """Of the directions that `equipment` has."""
    opened = open_model(folder, device)
    models = {direction: opened.facing(*direction, "It") for direction in equipment}
    return {d: Served(model, equipment[d].give_to(model, folder)) for d, model in models.items()}
