"""The public way to translate."""

import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from pipeline.errors import UserError
from pipeline.translation.loading import open_model

log = logging.getLogger(__name__)

MAX_BEAM = 64
# How much of a stream is held, and sorted by length, at a time.
CHUNK_TEXTS = 2000
CHUNK_CHARACTERS = 400_000


class Translator:
    """Translates with a trained model (`artifacts/model`) or an export (`artifacts/export`)."""

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        device: str = "auto",
        beam: int = 5,
        threads: int | None = None,
        glossary: str | os.PathLike[str] | None = None,
    ) -> None:
        check_beam(beam)
        self._beam = beam
        self._model = open_model(Path(model), device, threads)
        self.source, self.target = self._model.info.source, self._model.info.target
        if glossary is not None:
            from pipeline.annotations.glossary import Glossary  # brings the readers of every format

            self._model.follow(Glossary.read(Path(glossary), self.source, self.target))

    def translate(self, texts: Iterable[str]) -> list[str]:
        """One translation for each text, in order."""
        return list(self.stream(texts))

    def stream(self, texts: Iterable[str]) -> Iterator[str]:
        """Like `translate`, in bounded memory: `texts` is read a chunk at a time."""
        if isinstance(texts, str):
            raise TypeError("Pass a list of texts, such as [text], not one string.")
        glossary = self._model.glossary
        for chunk in chunks(texts):
            translations = self._model.translate(chunk, self._beam)
            for text, translation in zip(chunk, translations, strict=True):
                if translation.patched:
                    log.warning("Check the wording around the placeholders of %.200r", text)
                if glossary and (missing := glossary.missing(text, translation.text)):
                    log.warning("The translation of %.200r lacks %s", text, ", ".join(missing))
                yield translation.text


def check_beam(beam: int) -> None:
    if not 1 <= beam <= MAX_BEAM:
        raise UserError(f"The beam must be from 1 to {MAX_BEAM}, not {beam}.")


def chunks(texts: Iterable[str]) -> Iterator[list[str]]:
    chunk, characters = [], 0
    for text in texts:
        chunk.append(text)
        characters += len(text)
        if len(chunk) == CHUNK_TEXTS or characters >= CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
