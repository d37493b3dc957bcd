"""Text to ids and back, and our own joint SentencePiece model."""

import io
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from pipeline.errors import UserError

TOKENIZER_FILE = "tokenizer.model"
SOURCE_MODEL_FILE = "source.spm"
TARGET_MODEL_FILE = "target.spm"
VOCABULARY_FILE = "vocab.json"
TABLE_FILES = (SOURCE_MODEL_FILE, TARGET_MODEL_FILE, VOCABULARY_FILE)

SPACE_MARK = "\u2581"  # how SentencePiece writes a space in a piece
MIN_PIECES = 800
MAX_PIECES = 32000
VOCAB_SIZE_MULTIPLE = 64
FEW_LINES = 8

MARKERS = 8  # how many every tokenizer has: `back_translated`, `term_end` and six for terms
SLOT_MARKERS = 14
# Our own model has a piece for each byte, and those that text never needs serve as markers.
# UTF-8 never holds the highest bytes.
_BASIC_MARKER_BYTES = range(256 - MARKERS, 256)
# These are control characters, which a model is never shown, and UTF-8's other unused bytes.
_INLINE_MARKER_BYTES = [*range(9), *range(11, 32), 0x7F, 0xC0, 0xC1, 0xF5, 0xF6, 0xF7]

Ids = NDArray[np.int64]
EncodedPair = tuple[Sequence[int], Sequence[int]]
Side = Literal["source", "target"]
Marked = list[str | int]  # stretches of text, each with the space before it, and markers


class Markers(NamedTuple):
    """Ids that text has no use for, so that any model can learn a meaning for them."""

    back_translated: int
    term_end: int  # ends a slot too
    terms: list[int]  # one for each term in a sentence
    # Only our own tokenizer has the rest.
    glued: int = -1  # no space precedes the slot that follows
    respelt: int = -1  # the number before takes the other decimal sign
    slots: Sequence[int] = ()  # one for each slot in a sentence
    tags: Sequence[tuple[int, int]] = ()  # an opening and a closing one for each tag

    @property
    def inline(self) -> list[int]:
        """Lists the markers that have to do with slots and tags."""
        tag_markers = [marker for pair in self.tags for marker in pair]
        return [self.glued, self.respelt, *self.slots, *tag_markers]


def choose_vocab_size(characters: int, alphabet: int) -> int:
    """Chooses a size from the length of the corpus, and how many distinct characters it has."""
    pieces = min(MAX_PIECES, max(MIN_PIECES, 4 * math.sqrt(characters)))
    return math.ceil((pieces + alphabet) / VOCAB_SIZE_MULTIPLE) * VOCAB_SIZE_MULTIPLE


class Tokenizer(ABC):
    """What our own tokenizer and those of published models have in common."""

    pieces: list[str]  # in the order of their ids
    unknown_id: int
    start_id: int
    end_id: int
    markers: Markers
    files: dict[str, bytes]  # the content of each file that it is saved as
    model_files: tuple[str, str]  # the SentencePiece models of the source and the target

    @staticmethod
    def train(lines: Iterable[str], vocab_size: int, reserved: Sequence[str] = ()) -> "Tokenizer":
        """Learns at most `vocab_size` pieces. No text encodes to the `reserved` ones."""
        serialized = io.BytesIO()
        extra_options: dict[str, Any] = {}
        if reserved:
            extra_options["control_symbols"] = list(reserved)
        try:
            SentencePieceTrainer.train(
                sentence_iterator=iter(lines),
                model_writer=serialized,
                model_type="bpe",
                vocab_size=vocab_size,
                hard_vocab_limit=False,
                # The default, NFKC, would turn 10⁶ into 106 and Chinese commas into ASCII.
                normalization_rule_name="identity",
                remove_extra_whitespaces=False,
                byte_fallback=True,
                split_digits=True,  # copying ten digits is learnt sooner than hundreds of numbers
                character_coverage=0.9999,
                max_sentence_length=1 << 16,
                num_threads=1,  # the model records it, and more would hardly be faster
                minloglevel=2,  # errors only
                **extra_options,
            )
        except RuntimeError as error:
            too_small = re.search(r"required_chars\. \d+ vs (?P<needed>\d+)", str(error))
            if not too_small:
                raise
            raise UserError(
                f"A vocabulary of {vocab_size} cannot hold this corpus's characters. "
                f"Set tokenizer.vocab_size to {too_small['needed']} or more."
            ) from None
        return JointTokenizer(serialized.getvalue())

    def save(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).write_bytes(content)

    @property
    def size(self) -> int:
        return len(self.pieces)

    @cached_property
    def alphabet(self) -> frozenset[str]:
        return frozenset("".join(self.pieces))

    def ids_of(self, pieces: Sequence[str]) -> list[int]:
        return [self.pieces.index(piece) for piece in pieces]

    def readable(self, line: str) -> str:
        """Returns the line in the form in which SentencePiece is given it."""
        return line

    def require_size(self, size: int, model: str) -> None:
        if self.size != size:
            raise UserError(
                f"The tokenizer in {model} belongs to another model: it has {self.size} pieces, "
                f"and the weights have {size}."
            )

    def hint(self, marker: int, translation: Sequence[int]) -> list[int]:
        """Returns what a source holds in place of a term. The target holds just the marker."""
        return [marker, *translation, self.markers.term_end]

    def encode_marked(self, lines: Sequence[Marked], threads: int = 1) -> list[list[int]]:
        """A marker never lands inside a piece, since the text on each side is encoded by itself."""
        stretches = [part for line in lines for part in line if isinstance(part, str) and part]
        encoded_stretches = iter(self._encode_stretches(stretches, threads))
        encoded_lines = []
        for line in lines:
            ids = []
            for part in line:
                if isinstance(part, int):
                    ids.append(part)
                elif part:
                    ids += next(encoded_stretches)
            encoded_lines.append(ids)
        return encoded_lines

    def decode_marked(self, ids: Sequence[int], markers: Container[int]) -> Iterator[str | int]:
        """Yields the markers as they are, and the ids between them as stretches of text."""
        for is_marker, run in groupby(ids, key=lambda token: token in markers):
            if is_marker:
                yield from run
            else:
                # Decoding drops a space at the start, so a letter is put in front and cut off.
                yield self.decode([*self._ids_of_one_letter, *run])[1:]

    @cached_property
    def _ids_of_one_letter(self) -> list[int]:
        return self.encode(["a"], side="target")[0]

    @abstractmethod
    def encode(
        self, lines: Sequence[str], threads: int = 1, side: Side = "source"
    ) -> list[list[int]]:
        """Returns the ids of each line, without an end-of-sentence id."""

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> str: ...

    @abstractmethod
    def _encode_stretches(self, stretches: list[str], threads: int) -> list[list[int]]:
        """Encodes parts of lines, without the space that SentencePiece puts before a line."""


class JointTokenizer(Tokenizer):
    """One SentencePiece model for both sides. It gives back exactly the text that it was given."""

    def __init__(self, serialized: bytes) -> None:
        self.files = {TOKENIZER_FILE: serialized}
        self.model_files = (TOKENIZER_FILE, TOKENIZER_FILE)
        self._processor = SentencePieceProcessor(model_proto=serialized)
        self.pieces = self._processor.id_to_piece(list(range(self._processor.get_piece_size())))
        self.unknown_id = self._processor.unk_id()
        self.start_id = self._processor.bos_id()
        self.end_id = self._processor.eos_id()
        self.markers = self._choose_markers()

    def encode(
        self, lines: Sequence[str], threads: int = 1, side: Side = "source"
    ) -> list[list[int]]:
        if len(lines) > FEW_LINES:
            encoded = self._processor.encode(list(lines), num_threads=threads)
        else:  # a list starts a thread, which takes longer than a few lines do
            encoded = [self._processor.encode(line) for line in lines]
        return [
            self._encode_around_space_marks(line) if SPACE_MARK in line else ids
            for line, ids in zip(lines, encoded, strict=True)
        ]

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._processor.decode(list(ids)))

    def _encode_stretches(self, stretches: list[str], threads: int) -> list[list[int]]:
        # No piece holds a newline, so one parts the text from the space that is put in front.
        # The first two ids are then that space and the newline.
        encoded = self.encode([f"\n{text}" for text in stretches], threads)
        return [ids[2:] for ids in encoded]

    def _encode_around_space_marks(self, line: str) -> list[int]:
        """SentencePiece writes spaces as U+2581, so a real one must travel as bytes."""
        space_mark_ids = self._ids_of_bytes(SPACE_MARK.encode())
        (newline_id,) = self._ids_of_bytes(b"\n")
        first_part, *later_parts = line.split(SPACE_MARK)
        ids: list[int] = self._processor.encode(first_part)
        for part in later_parts:
            # As for a stretch, a newline parts the text from the space that is put in front.
            part_ids = self._processor.encode("\n" + part)
            ids += space_mark_ids + part_ids[part_ids.index(newline_id) + 1 :]
        return ids

    def _choose_markers(self) -> Markers:
        back_translated, term_end, *terms = self._ids_of_bytes(_BASIC_MARKER_BYTES)
        glued, respelt, *spare_ids = self._ids_of_bytes(_INLINE_MARKER_BYTES)
        slots = spare_ids[:SLOT_MARKERS]
        tag_ids = spare_ids[SLOT_MARKERS:]
        tags = list(zip(tag_ids[0::2], tag_ids[1::2], strict=True))
        return Markers(back_translated, term_end, terms, glued, respelt, slots, tags)

    def _ids_of_bytes(self, byte_values: Iterable[int]) -> list[int]:
        return [self._processor.piece_to_id(f"<0x{byte:02X}>") for byte in byte_values]
