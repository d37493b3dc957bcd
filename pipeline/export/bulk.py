"""Translating a great deal of text with a model's export, in chunks that outlive a kill."""

import logging
from collections.abc import Iterable, Iterator
from itertools import count, islice
from pathlib import Path

from pipeline.formats.records import Pair
from pipeline.model.config import CONFIG_FILE, ModelInfo
from pipeline.storage import atomic_file
from pipeline.text.directions import Direction, matching
from pipeline.translation.loading import open_any
from pipeline.vocabulary.tokenizer import Tokenizer

log = logging.getLogger(__name__)

BEAM = 4
CHUNK_LINES = 5000


class BulkTranslation:
    def __init__(self, model: Path, scratch: Path, saved: Path, device: str, threads: int) -> None:
        """`saved` must belong to this model and the lines that it will be given."""
        if (model / CONFIG_FILE).exists() and (info := ModelInfo.load(model)).engine == "torch":
            from pipeline.export.ctranslate2_format import write_ctranslate2
            from pipeline.model.files import load_model

            write_ctranslate2(scratch, load_model(model), Tokenizer.load(model), info, "int8")
            model = scratch
        device = "cpu" if device == "mps" else device  # CTranslate2 has no MPS
        self._models, self._saved = open_any(model, device, threads, rounded=True), saved

    def has(self, direction: Direction) -> bool:
        return bool(matching(list(self._models), *direction))

    def pairs(self, direction: Direction, lines: Iterable[str], name: str) -> Iterator[Pair]:
        texts = self._models[matching(list(self._models), *direction)[0]]
        name += f" {direction}" * (len(self._models) > 1)
        (folder := self._saved / name).mkdir(parents=True, exist_ok=True)
        lines = iter(lines)
        for first in count(0, CHUNK_LINES):
            if not (chunk := list(islice(lines, CHUNK_LINES))):
                return
            if not (saved := folder / f"{first:010d}.txt").exists():
                content = "".join(f"{text}\n" for text in texts(chunk, BEAM))
                with atomic_file(saved) as file:
                    file.write(content.encode())
                log.info(f"{name}: {first + len(chunk):,} lines translated")
            translations = saved.read_bytes().decode().split("\n")[:-1]
            yield from map(Pair._make, zip(chunk, translations, strict=True))
