"""What a user gives a model to translate with: a glossary, placeholders and a memory."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pipeline.annotations.glossary import Glossary
from pipeline.model.config import MEMORY_FILE
from pipeline.translation.text_translation import TextTranslation

if TYPE_CHECKING:
    from pipeline.memory.files import Memory


class Equipment(NamedTuple):
    glossary: Path | None = None
    placeholders: Sequence[str] = ()
    memories: Sequence[Path] = ()

    def give_to(self, model: TextTranslation, folder: Path) -> "Memory | None":
        """An export in `folder` may bring a memory of its own."""
        model.protect(self.placeholders)
        if self.glossary is not None:
            model.follow(Glossary.read(self.glossary, *model.info.direction))
        own = [path for path in [folder / MEMORY_FILE] if path.exists()]
        if not (self.memories or own):
            return None
        from pipeline.memory.files import Memory

        memory = Memory(self.memories, *model.info.direction, own)
        model.memory = memory.current
        return memory
