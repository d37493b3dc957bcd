"""Reads the prepared corpus on disk: a TSV for each split, dropped.jsonl and two manifests.

Several pairs of languages lie one after another in each file. A direction is a view of one pair's
rows, which may be read backwards.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import compress, islice
from pathlib import Path

from pipeline.corpus.prepared_manifests import (
    HELD_OUT_FILE,
    HELD_OUT_SPLITS,
    KNOWN_VALID_FILE,
    MANIFEST_FILE,
    TRAINING_FILE,
    Part,
    is_split_the_teachers,
    read_corpus_manifest,
    split_size,
    was_taught,
)
from pipeline.corpus.prepared_rows import (
    BUFFER_BYTES,
    CodedRow,
    codes_in_sample,
    codes_in_span,
    in_direction,
    read_rows,
    skip_lines,
    split_sides,
    with_codes,
)
from pipeline.text.directions import Direction

FINGERPRINT_LENGTH = 16


@dataclass(frozen=True)
class HeldOut:
    sources: list[str]
    references: list[list[str]]  # one whole list of lines for each reference translation

    @classmethod
    def of(cls, rows: Iterable[Sequence[str]]) -> "HeldOut":
        """Each row has a source, and then its references."""
        sources, *references = zip(*rows, strict=True)
        return cls(list(sources), [list(lines) for lines in references])

    def __getitem__(self, rows: slice) -> "HeldOut":
        return HeldOut(self.sources[rows], [lines[rows] for lines in self.references])

    def only(self, rows: Sequence[int]) -> "HeldOut":
        sources = [self.sources[row] for row in rows]
        references = [[lines[row] for row in rows] for lines in self.references]
        return HeldOut(sources, references)

    def even_sample(self, most: int) -> "HeldOut":
        return self[:: math.ceil(len(self.sources) / most)]

    def fingerprint(self) -> str:
        """Scores can be compared only where this is the same."""
        lines = (line for side in (self.sources, *self.references) for line in side)
        return sha256("\n".join(lines).encode()).hexdigest()[:FINGERPRINT_LENGTH]


class PreparedCorpus:
    """One direction of a prepared corpus. By default it is the first pair, read forwards."""

    def __init__(self, folder: Path, pair: int = 0, backwards: bool = False) -> None:
        manifests, _ = read_corpus_manifest(folder / MANIFEST_FILE)
        self._earlier_manifests = manifests[:pair]
        self.manifest = manifests[pair]
        self.folder = folder
        self.backwards = backwards
        self.pair = Direction(self.manifest["source"], self.manifest["target"])
        self.direction = self.pair.reverse if backwards else self.pair
        self.source, self.target = self.direction
        self.synthetic: bool = self.manifest["synthetic"]
        self.held_out_splits = [split for split in HELD_OUT_SPLITS if split in self.manifest]

    @classmethod
    def all_directions(cls, folder: Path) -> list["PreparedCorpus"]:
        """Lists every direction."""
        manifests, ways = read_corpus_manifest(folder / MANIFEST_FILE)
        return [
            cls(folder, pair, backwards) for pair in range(len(manifests)) for backwards in ways
        ]

    def held_out(self, split: str) -> HeldOut:
        return HeldOut.of(self.rows(split))

    def rows(self, split: str) -> list[list[str]]:
        span = self._span(split)
        rows = read_rows(self.folder / f"{split}.tsv", span.start, span.stop)
        return list(in_direction(rows, self.backwards))

    def codes(self, split: str) -> Iterator[CodedRow]:
        return codes_in_span(self.folder, split, self._span(split), self.backwards)

    def named_rows(self, split: str) -> dict[str, slice]:
        """Says where each of a split's corpora lies among its rows."""
        return rows_by_name({part["name"]: part["pairs"] for part in self.manifest[split]})

    @property
    def is_taught(self) -> bool:
        """Tells whether a teacher made the corpus, for want of parallel text."""
        return was_taught(self.manifest)

    def is_teachers(self, split: str) -> bool:
        """Scores on such a split measure agreement with the teacher, and not quality."""
        return is_split_the_teachers(self.manifest, split)

    def training(self) -> "TrainingCorpus":
        by_direction = {
            corpus.direction: corpus for corpus in TrainingCorpus.all_directions(self.folder)
        }
        return by_direction[self.direction]

    def _span(self, split: str) -> range:
        """Says which lines of the split's file belong to this pair."""
        first = sum(split_size(manifest, split) for manifest in self._earlier_manifests)
        return range(first, first + split_size(self.manifest, split))


@dataclass(frozen=True)
class TrainingCorpus:
    """As much of one direction of a prepared corpus as a model may learn from."""

    folder: Path
    source: str
    target: str
    characters: int
    parts: list[Part]
    updates: Sequence[int] = ()  # for each part, the number of the update that brought it
    backwards: bool = False
    first: int = 0  # where its rows start in train.tsv
    first_valid: int = 0  # where its rows start in valid.tsv
    valid_pairs: int | None = None  # None stands for all of them
    filtered: Path | None = None  # holds the training rows, in place of `folder`
    taught: Sequence[bool] = ()  # for each part, whether a teacher made it from plain text
    valid_is_teachers: bool = False

    @classmethod
    def all_directions(cls, folder: Path, filtered: Path | None = None) -> list["TrainingCorpus"]:
        """Lists every direction."""
        descriptions, ways = read_corpus_manifest((filtered or folder) / TRAINING_FILE)
        corpora = []
        first = 0
        first_valid = 0
        for description in descriptions:
            corpus = cls(
                folder,
                description["source"],
                description["target"],
                description["characters"],
                parts=[Part(*part) for part in description["parts"]],
                updates=description.get("updates", ()),
                first=first,
                first_valid=first_valid,
                valid_pairs=description.get("valid_pairs"),
                filtered=filtered,
                taught=description.get("taught", ()),
                valid_is_teachers=description.get("valid_is_teachers", False),
            )
            corpora += [corpus.reversed() if backwards else corpus for backwards in ways]
            first += corpus.pairs
            first_valid += corpus.valid_pairs or 0
        return corpora

    @property
    def direction(self) -> Direction:
        return Direction(self.source, self.target)

    @property
    def pairs(self) -> int:
        return sum(part.pairs for part in self.parts)

    @property
    def taught_characters(self) -> float:
        """Estimates them from the taught parts' share of the pairs."""
        taught_pairs = sum(part.pairs for part in compress(self.parts, self.taught))
        return self.characters * taught_pairs / self.pairs

    def reversed(self) -> "TrainingCorpus":
        return replace(self, source=self.target, target=self.source, backwards=not self.backwards)

    def rows(self, coded: bool = False, step: int = 1) -> Iterator[list[str]]:
        """Reads every `step`th row. If `coded`, rows that had inline codes come with them."""
        stored = read_rows(
            self._rows_folder / "train.tsv", self.first, self.first + self.pairs, step
        )
        rows = in_direction(stored, self.backwards)
        if not coded:
            return rows
        return with_codes(rows, codes_in_sample(self._codes(), step))

    def shards(self, size: int) -> Iterator["Shard"]:
        """Cuts the rows into shards of at most `size`. No shard has rows of two parts."""
        path = (self._rows_folder / "train.tsv").resolve()
        codes = self._codes()
        next_coded = next(codes, None)
        first = 0
        with path.open("rb", BUFFER_BYTES) as file:
            offset = skip_lines(file, self.first)
            for part_number, pairs in self._shard_sizes(size):
                coded = {}
                while next_coded is not None:
                    line_number, row = next_coded
                    if line_number > first + pairs:
                        break
                    coded[line_number - first - 1] = row
                    next_coded = next(codes, None)
                yield Shard(path, offset, first, pairs, part_number, self.backwards, coded)
                offset += skip_lines(file, pairs)
                first += pairs

    def known_valid_rows(self) -> set[int]:
        """Lists the rows of `validation` that the user's training files have too."""
        _header, *lines = (self.folder / KNOWN_VALID_FILE).read_text().split()
        return {int(line) - self.first_valid for line in lines}

    def held_out_rows(self) -> list[tuple[str, ...]]:
        """Returns the held-out rows of every pair of languages, as they are stored."""
        return [tuple(row) for row in read_rows(self.folder / HELD_OUT_FILE)]

    def validation(self) -> HeldOut:
        stop = None if self.valid_pairs is None else self.first_valid + self.valid_pairs
        rows = read_rows(self.folder / "valid.tsv", self.first_valid, stop)
        return HeldOut.of(in_direction(rows, self.backwards))

    @property
    def _rows_folder(self) -> Path:
        return self.filtered or self.folder

    def _codes(self) -> Iterator[CodedRow]:
        span = range(self.first, self.first + self.pairs)
        return codes_in_span(self._rows_folder, "train", span, self.backwards)

    def _shard_sizes(self, size: int) -> Iterator[tuple[int, int]]:
        """Yields the number of each shard's part, and how many pairs the shard has."""
        for part_number, part in enumerate(self.parts):
            for start in range(0, part.pairs, size):
                yield part_number, min(size, part.pairs - start)


@dataclass
class Shard:
    """Some of a training corpus's rows, which any process with its folder can read."""

    path: Path
    offset: int  # where it starts in the file, in bytes
    first: int  # where it starts among the corpus's rows
    pairs: int
    part: int
    backwards: bool
    coded: dict[int, list[str]]  # the rows that have inline codes, by their index in the shard

    def __len__(self) -> int:
        return self.pairs

    def sides(self) -> list[list[str]]:
        """Returns the list of sources and the list of targets."""
        with self.path.open("rb", BUFFER_BYTES) as file:
            file.seek(self.offset)
            sources, targets = split_sides(b"".join(islice(file, self.pairs)))
        return [targets, sources] if self.backwards else [sources, targets]

    def rows(self) -> list[tuple[str, ...]]:
        sources, targets = self.sides()
        return list(zip(sources, targets, strict=True))


def update_numbers(corpora: Sequence[TrainingCorpus]) -> list[int]:
    """Gives for each part the number of the update that brought it, or 0."""
    numbers: list[int] = []
    for corpus in corpora:
        numbers += corpus.updates or [0] * len(corpus.parts)
    return numbers


def rows_by_name(sizes: Mapping[str, int]) -> dict[str, slice]:
    """Says where each set lies when sets of these sizes follow one another."""
    spans = {}
    start = 0
    for name, size in sizes.items():
        spans[name] = slice(start, start + size)
        start += size
    return spans
