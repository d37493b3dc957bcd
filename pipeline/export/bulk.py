"""Translating a great deal of text with a model's export, in chunks that outlive a kill."""

import logging
from collections.abc import Iterable, Iterator
from itertools import count, islice
from pathlib import Path

from pipeline.formats.records import Pair
from pipeline.model.config import ModelInfo
from pipeline.storage import atomic_file
from pipeline.translation.loading import open_model
from pipeline.vocabulary.tokenizer import Tokenizer

log = logging.getLogger(__name__)

BEAM = 4
CHUNK_LINES = 5000


class BulkTranslation:
    def __init__(self, model: Path, scratch: Path, saved: Path, device: str, threads: int) -> None:
        """`saved` must belong to this model and the lines that it will be given."""
        if (info := ModelInfo.load(model)).engine == "torch":
            from pipeline.export.ctranslate2_format import write_ctranslate2
            from pipeline.model.files import load_model

            write_ctranslate2(scratch, load_model(model), Tokenizer.load(model), info, "int8")
            model = scratch
        device = "cpu" if device == "mps" else device  # CTranslate2 has no MPS
        self._model, self._saved = open_model(model, device, threads), saved

    def pairs(self, lines: Iterable[str], name: str) -> Iterator[Pair]:
        (folder := self._saved / name).mkdir(parents=True, exist_ok=True)
        lines = iter(lines)
        for first in count(0, CHUNK_LINES):
            if not (chunk := list(islice(lines, CHUNK_LINES))):
                return
            if not (saved := folder / f"{first:010d}.txt").exists():
                content = "".join(f"{text}\n" for text in self._model.texts(chunk, BEAM))
                with atomic_file(saved) as file:
                    file.write(content.encode())
                log.info(f"{name}: {first + len(chunk):,} lines translated")
            translations = saved.read_bytes().decode().split("\n")[:-1]
            yield from map(Pair._make, zip(chunk, translations, strict=True))
