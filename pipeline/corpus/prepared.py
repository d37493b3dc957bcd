"""The prepared corpus on disk: a TSV for each split, dropped.jsonl and two manifests.

Several pairs of languages lie one after another in each file. A direction is a view of one pair's
rows, which may be read backwards.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import accumulate, islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.storage import read_manifest, write_manifest
from pipeline.text.directions import Direction

MANIFEST_FILE = "corpus.json"
TRAINING_FILE = "train.json"  # what training needs of that manifest
DROPPED_FILE = "dropped.jsonl"
HELD_OUT_FILE = "held_out.tsv"  # every held-out row, which made-up text must not repeat
FORMAT_VERSION = 2  # only for several directions, since a changed train.json would train again
# Beside these splits, a file has each line that had inline codes, with them.
CODED_SPLITS, CODES_HEADER = ("train", "test"), "line\tsource\ttarget\n"
BACK_TRANSLATED = "back-translated"
DRAWN = "held out"  # the name of a set that was drawn from the training text
_BUFFER_BYTES = 1 << 16  # skips lines three times as fast as the default
_HELD_OUT = ["valid", "test", "general", "new"]


@dataclass(frozen=True)
class HeldOut:
    sources: list[str]
    references: list[list[str]]  # one whole list of lines for each reference translation

    def __getitem__(self, rows: slice) -> "HeldOut":
        return HeldOut(self.sources[rows], [lines[rows] for lines in self.references])

    def only(self, rows: Sequence[int]) -> "HeldOut":
        sources, *references = (
            [side[n] for n in rows] for side in (self.sources, *self.references)
        )
        return HeldOut(sources, references)

    @classmethod
    def of(cls, rows: Iterable[Sequence[str]]) -> "HeldOut":
        sources, *references = map(list, zip(*rows, strict=True))
        return cls(sources, references)

    def fingerprint(self) -> str:
        """Scores can be compared only where this is the same."""
        lines = (line for side in (self.sources, *self.references) for line in side)
        return sha256("\n".join(lines).encode()).hexdigest()[:16]


class PreparedCorpus:
    """One direction: without more arguments, the first."""

    def __init__(self, folder: Path, pair: int = 0, backwards: bool = False) -> None:
        self.folder, self.backwards = folder, backwards
        *self._before, manifest = read_pairs(folder / MANIFEST_FILE)[0][: pair + 1]
        self.manifest: dict[str, Any] = manifest
        self.pair = Direction(manifest["source"], manifest["target"])
        self.direction = self.pair.back if backwards else self.pair
        self.source, self.target = self.direction
        self.synthetic: bool = self.manifest["synthetic"]
        self.held_out_splits = [split for split in _HELD_OUT if split in self.manifest]

    @classmethod
    def each(cls, folder: Path) -> list["PreparedCorpus"]:
        pairs, ways = read_pairs(folder / MANIFEST_FILE)
        return [cls(folder, pair, backwards) for pair in range(len(pairs)) for backwards in ways]

    def held_out(self, split: str) -> HeldOut:
        return HeldOut.of(self.rows(split))

    def rows(self, split: str) -> list[list[str]]:
        span = self._span(split)
        rows = read_rows(self.folder / f"{split}.tsv", span.start, span.stop)
        return [*_facing(rows, self.backwards)]

    def codes(self, split: str) -> Iterator[tuple[int, list[str]]]:
        return _codes_in(self.folder, split, self._span(split), self.backwards)

    def named_rows(self, split: str) -> dict[str, slice]:
        """Where each of a split's corpora lies among its rows."""
        return rows_by_name({part["name"]: part["pairs"] for part in self.manifest[split]})

    def training(self) -> "TrainingCorpus":
        return next(c for c in TrainingCorpus.each(self.folder) if c.direction == self.direction)

    def _span(self, split: str) -> range:
        first = sum(_size(manifest, split) for manifest in self._before)
        return range(first, first + _size(self.manifest, split))


def write_pairs(path: Path, pairs: Sequence[Mapping[str, Any]], both_ways: bool) -> None:
    if both_ways or len(pairs) > 1:
        return write_manifest(path, FORMAT_VERSION, {"both_ways": both_ways, "pairs": pairs})
    return write_manifest(path, 1, pairs[0])


def read_pairs(path: Path) -> tuple[list[dict[str, Any]], list[bool]]:
    """And for each way that they are read, whether it is backwards."""
    manifest = read_manifest(path, FORMAT_VERSION)
    return manifest.get("pairs", [manifest]), [False] + [True] * manifest.get("both_ways", False)


def complete(folder: Path) -> None:
    """Adds the files that stages depend on singly, so that renaming does not rerun them."""
    pairs, ways = read_pairs(folder / MANIFEST_FILE)
    described = [_describe_training(pair, len(pairs) > 1) for pair in pairs]
    write_pairs(folder / TRAINING_FILE, described, ways[-1])
    (folder / HELD_OUT_FILE).write_bytes(b"".join(map(Path.read_bytes, _held_out_files(folder))))
    for path in (folder / codes_file(split) for split in CODED_SPLITS):
        if not path.exists():
            path.write_text(CODES_HEADER)


def _describe_training(manifest: Mapping[str, Any], several: bool) -> dict[str, Any]:
    parts = manifest["train"]
    return (
        {"source": manifest["source"], "target": manifest["target"]}
        | {"characters": manifest["lengths"]["characters"]}
        | {"parts": [(p["pairs"], p["weight"], p["name"] == BACK_TRANSLATED) for p in parts]}
        | ({"updates": [p.get("update", 0) for p in parts]} if "update" in parts[-1] else {})
        | ({"valid_pairs": _size(manifest, "valid")} if several else {})
    )


def _size(manifest: Mapping[str, Any], split: str) -> int:
    return sum(part["pairs"] for part in manifest.get(split, []))


def _held_out_files(folder: Path) -> list[Path]:
    return [path for split in _HELD_OUT if (path := folder / f"{split}.tsv").exists()]


class Part(NamedTuple):
    pairs: int
    weight: float
    back_translated: bool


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
    first: int = 0  # of its rows in train.tsv
    first_valid: int = 0
    valid_pairs: int | None = None  # or all
    filtered: Path | None = None  # holds the training rows, in place of `folder`

    @classmethod
    def each(cls, folder: Path, filtered: Path | None = None) -> list["TrainingCorpus"]:
        if (path := (filtered or folder) / TRAINING_FILE).exists():
            pairs, ways = read_pairs(path)
        else:  # prepared under version 1 of the graph
            pairs, ways = [_describe_training(PreparedCorpus(folder).manifest, False)], [False]
        corpora, first, first_valid = [], 0, 0
        for fields in pairs:
            parts = [Part(*part) for part in fields.pop("parts")]
            corpus = cls(
                folder,
                parts=parts,
                first=first,
                first_valid=first_valid,
                filtered=filtered,
                **fields,
            )
            corpora += [corpus.reversed() if backwards else corpus for backwards in ways]
            first, first_valid = first + corpus.pairs, first_valid + (corpus.valid_pairs or 0)
        return corpora

    @property
    def direction(self) -> Direction:
        return Direction(self.source, self.target)

    @property
    def pairs(self) -> int:
        return sum(part.pairs for part in self.parts)

    def reversed(self) -> "TrainingCorpus":
        return replace(self, source=self.target, target=self.source, backwards=not self.backwards)

    def rows(self, coded: bool = False, step: int = 1) -> Iterator[list[str]]:
        """With a `step`, an even sample of them."""
        span, folder = range(self.first, self.first + self.pairs), self.filtered or self.folder
        plain = _facing(
            read_rows(folder / "train.tsv", span.start, span.stop, step), self.backwards
        )
        if not coded:
            return plain
        codes = _codes_in(folder, "train", span, self.backwards)
        return _with_codes(
            plain, (((n - 1) // step + 1, r) for n, r in codes if (n - 1) % step == 0)
        )

    def shards(self, size: int) -> Iterator["Shard"]:
        """None has rows of two parts."""
        span, folder = range(self.first, self.first + self.pairs), self.filtered or self.folder
        codes, done = _codes_in(folder, "train", span, self.backwards), 0
        waiting = next(codes, None)
        with (path := (folder / "train.tsv").resolve()).open("rb", _BUFFER_BYTES) as file:
            offset = sum(map(len, islice(file, self.first)))
            for number, part in enumerate(self.parts):
                for pairs in (min(size, left) for left in range(part.pairs, 0, -size)):
                    coded = {}
                    while waiting and waiting[0] <= done + pairs:
                        coded[waiting[0] - done - 1] = waiting[1]
                        waiting = next(codes, None)
                    yield Shard(path, offset, done, pairs, number, self.backwards, coded)
                    offset, done = offset + sum(map(len, islice(file, pairs))), done + pairs

    def forbidden(self) -> list[tuple[str, ...]]:
        """Of every direction, as they are stored."""
        if not (files := [self.folder / HELD_OUT_FILE])[0].exists():  # version 1 of the graph
            files = _held_out_files(self.folder)
        return [tuple(row) for file in files for row in read_rows(file)]

    def validation(self) -> HeldOut:
        rows = islice(read_rows(self.folder / "valid.tsv"), self.first_valid, None)
        return HeldOut.of(_facing(islice(rows, self.valid_pairs), self.backwards))


@dataclass
class Shard:
    """Some of a training corpus's rows, which any process with its folder can read."""

    path: Path
    offset: int  # in bytes
    first: int  # among the corpus's rows
    pairs: int
    part: int
    backwards: bool
    coded: dict[int, list[str]]

    def __len__(self) -> int:
        return self.pairs

    def sides(self) -> list[list[str]]:
        with self.path.open("rb", _BUFFER_BYTES) as file:
            file.seek(self.offset)
            sides = sides_of(b"".join(islice(file, self.pairs)))
        return sides[::-1] if self.backwards else sides

    def rows(self) -> list[tuple[str, ...]]:
        return [*zip(*self.sides(), strict=True)]


def sides_of(lines: bytes) -> list[list[str]]:
    """The sources, then the targets, of lines of two cells."""
    cells = lines.replace(b"\n", b"\t").decode().split("\t")
    return [cells[:-1:2], cells[1::2]]


def update_numbers(corpora: Sequence[TrainingCorpus]) -> list[int]:
    """Of the update that brought each part, or 0."""
    return [number for c in corpora for number in c.updates or [0] * len(c.parts)]


def _facing(rows: Iterator[list[str]], backwards: bool) -> Iterator[list[str]]:
    """Backwards, the first reference is the source."""
    return (row[1::-1] for row in rows) if backwards else rows


def _codes_in(
    folder: Path, split: str, span: range, backwards: bool
) -> Iterator[tuple[int, list[str]]]:
    for number, row in takewhile(lambda coded: coded[0] <= span.stop, read_codes(folder, split)):
        if number > span.start:
            yield number - span.start, row[::-1] if backwards else row


def codes_file(split: str) -> str:
    return f"{split}.codes.tsv"


def read_codes(folder: Path, split: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that has inline codes, with its line's number. Version 1 of the graph kept none."""
    rows = read_rows(path) if (path := folder / codes_file(split)).exists() else []
    return ((int(row[0]), row[1:]) for row in islice(rows, 1, None))


def _with_codes(
    rows: Iterator[list[str]], coded: Iterator[tuple[int, list[str]]]
) -> Iterator[list[str]]:
    done = 0
    for number, row in coded:
        yield from islice(rows, number - done - 1)
        _, done = next(rows), number
        yield row
    yield from rows


def rows_by_name(sizes: Mapping[str, int]) -> dict[str, slice]:
    ends = accumulate(sizes.values())
    return {name: slice(end - sizes[name], end) for name, end in zip(sizes, ends, strict=True)}


def read_rows(
    path: Path, start: int = 0, stop: int | None = None, step: int = 1
) -> Iterator[list[str]]:
    with path.open("rb", _BUFFER_BYTES) as file:
        for line in islice(file, start, stop, step):
            yield line[:-1].decode().split("\t")
