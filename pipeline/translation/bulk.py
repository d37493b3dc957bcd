"""Translating a great deal of text, in chunks that outlive a kill."""

import logging
from collections.abc import Iterable, Iterator
from itertools import count, islice
from pathlib import Path

from pipeline.storage import atomic_file
from pipeline.translation.text_translation import TextTranslation

log = logging.getLogger(__name__)

BEAM = 4
CHUNK_LINES = 5000


def translate_resumably(
    model: TextTranslation, lines: Iterable[str], folder: Path
) -> Iterator[tuple[str, str]]:
    """Each line with its translation. `folder` must belong to this model and these lines."""
    folder.mkdir(parents=True, exist_ok=True)
    lines = iter(lines)
    for first in count(0, CHUNK_LINES):
        if not (chunk := list(islice(lines, CHUNK_LINES))):
            return
        if not (saved := folder / f"{first:010d}.txt").exists():
            content = "".join(f"{text}\n" for text in model.texts(chunk, BEAM))
            with atomic_file(saved) as file:
                file.write(content.encode())
            log.info(f"{folder.name}: {first + len(chunk):,} lines translated")
        yield from zip(chunk, saved.read_bytes().decode().split("\n")[:-1], strict=True)
