"""A joint SentencePiece model that gives back exactly the text it was given."""

import io
import math
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

import sentencepiece

from pipeline.errors import UserError

TOKENIZER_FILE = "tokenizer.model"
_SPACE_MARK = "\u2581"


def choose_vocab_size(characters: int, alphabet: int) -> int:
    pieces = min(32000, max(800, 4 * math.sqrt(characters)))
    return math.ceil((pieces + alphabet) / 64) * 64


class Tokenizer:
    def __init__(self, serialized: bytes) -> None:
        self._serialized = serialized
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=serialized)
        self.size: int = self._processor.get_piece_size()
        self.unknown_id: int = self._processor.unk_id()
        self.start_id: int = self._processor.bos_id()
        self.end_id: int = self._processor.eos_id()

    @classmethod
    def train(cls, lines: Iterable[str], vocab_size: int, threads: int = 1) -> "Tokenizer":
        """Learn at most `vocab_size` pieces; a small corpus gives fewer."""
        serialized = io.BytesIO()
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(lines),
                model_writer=serialized,
                model_type="bpe",
                vocab_size=vocab_size,
                hard_vocab_limit=False,
                # The default, NFKC, would turn 10⁶ into 106 and Chinese commas into ASCII.
                normalization_rule_name="identity",
                remove_extra_whitespaces=False,
                byte_fallback=True,
                character_coverage=0.9999,
                max_sentence_length=1 << 16,
                num_threads=threads,
                minloglevel=2,
            )
        except RuntimeError as error:
            if sizes := re.search(r"required_chars\. \d+ vs (\d+)", str(error)):
                raise UserError(
                    f"A vocabulary of {vocab_size} cannot hold this corpus's characters. "
                    f"Set tokenizer.vocab_size to {sizes[1]} or more."
                ) from None
            raise
        return cls(serialized.getvalue())

    @classmethod
    def load(cls, folder: Path) -> "Tokenizer":
        path = folder / TOKENIZER_FILE
        try:
            return cls(path.read_bytes())
        except (OSError, RuntimeError) as error:
            raise UserError(f"Cannot load the tokenizer {path}: {error}") from None

    def save(self, folder: Path) -> None:
        (folder / TOKENIZER_FILE).write_bytes(self._serialized)

    @cached_property
    def pieces(self) -> list[str]:
        return list(self._processor.id_to_piece(list(range(self.size))))

    def encode(self, lines: Sequence[str], threads: int = 1) -> list[list[int]]:
        """The ids of each line, without an end-of-sentence id."""
        encoded = self._processor.encode(list(lines), num_threads=threads)
        return [
            self._encode_around_space_marks(line) if _SPACE_MARK in line else ids
            for line, ids in zip(lines, encoded, strict=True)
        ]

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._processor.decode(list(ids)))

    def _encode_around_space_marks(self, line: str) -> list[int]:
        # SentencePiece writes spaces as U+2581, so a real one must travel as bytes.
        mark = [self._processor.piece_to_id(f"<0x{byte:02X}>") for byte in _SPACE_MARK.encode()]
        first, *rest = line.split(_SPACE_MARK)
        ids: list[int] = self._processor.encode(first)
        for part in rest:
            # No piece holds a newline, so one parts the rest from the space that is put in front.
            encoded = self._processor.encode("\n" + part)
            ids += mark + encoded[encoded.index(self._processor.piece_to_id("<0x0A>")) + 1 :]
        return ids
