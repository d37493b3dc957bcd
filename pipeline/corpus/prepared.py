"""The prepared corpus on disk: a TSV for each split, dropped.jsonl and two manifests."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import accumulate, islice
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.storage import read_manifest, write_manifest

MANIFEST_FILE = "corpus.json"
TRAINING_FILE = "train.json"  # what training needs of that manifest
HELD_OUT_FILE = "held_out.tsv"  # every held-out row, which made-up text must not repeat
FORMAT_VERSION = 1
# Beside these splits, a file has each line that had inline codes, with them.
CODED_SPLITS, CODES_HEADER = ("train", "test"), "line\tsource\ttarget\n"
BACK_TRANSLATED = "back-translated"
DRAWN = "held out"  # the name of a set that was drawn from the training text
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
    def read(cls, path: Path) -> "HeldOut":
        sources, *references = map(list, zip(*read_rows(path), strict=True))
        return cls(sources, references)

    def fingerprint(self) -> str:
        """Scores can be compared only where this is the same."""
        lines = (line for side in (self.sources, *self.references) for line in side)
        return sha256("\n".join(lines).encode()).hexdigest()[:16]


class PreparedCorpus:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest: dict[str, Any] = read_manifest(folder / MANIFEST_FILE, FORMAT_VERSION)
        self.source: str = self.manifest["source"]
        self.target: str = self.manifest["target"]
        self.synthetic: bool = self.manifest["synthetic"]
        self.held_out_splits = [split for split in _HELD_OUT if split in self.manifest]

    def held_out(self, split: str) -> HeldOut:
        return HeldOut.read(self.folder / f"{split}.tsv")

    def named_rows(self, split: str) -> dict[str, slice]:
        """Where each of a split's corpora lies in its file."""
        return rows_by_name({part["name"]: part["pairs"] for part in self.manifest[split]})

    def describe_training(self) -> dict[str, Any]:
        parts = self.manifest["train"]
        return {
            "source": self.source,
            "target": self.target,
            "characters": self.manifest["lengths"]["characters"],
            "parts": [(p["pairs"], p["weight"], p["name"] == BACK_TRANSLATED) for p in parts],
        } | ({"updates": [p.get("update", 0) for p in parts]} if "update" in parts[-1] else {})

    def complete(self) -> None:
        """Adds the files that stages depend on singly, so that renaming does not rerun them."""
        write_manifest(self.folder / TRAINING_FILE, FORMAT_VERSION, self.describe_training())
        rows = b"".join(file.read_bytes() for file in self.held_out_files())
        (self.folder / HELD_OUT_FILE).write_bytes(rows)
        for path in (self.folder / codes_file(split) for split in CODED_SPLITS):
            if not path.exists():
                path.write_text(CODES_HEADER)

    def held_out_files(self) -> list[Path]:
        return [self.folder / f"{split}.tsv" for split in self.held_out_splits]


class Part(NamedTuple):
    pairs: int
    weight: float
    back_translated: bool


@dataclass(frozen=True)
class TrainingCorpus:
    """As much of a prepared corpus as a model may learn from."""

    folder: Path
    source: str
    target: str
    characters: int
    parts: list[Part]
    updates: Sequence[int] = ()  # for each part, the number of the update that brought it
    backwards: bool = False

    @classmethod
    def load(cls, folder: Path) -> "TrainingCorpus":
        if (folder / TRAINING_FILE).exists():
            fields = read_manifest(folder / TRAINING_FILE, FORMAT_VERSION)
        else:  # prepared under version 1 of the graph
            fields = PreparedCorpus(folder).describe_training()
        return cls(folder, parts=[Part(*part) for part in fields.pop("parts")], **fields)

    @property
    def pairs(self) -> int:
        return sum(part.pairs for part in self.parts)

    def reversed(self) -> "TrainingCorpus":
        return replace(self, source=self.target, target=self.source, backwards=True)

    def rows(self, coded: bool = False) -> Iterator[list[str]]:
        rows = read_rows(self.folder / "train.tsv")
        rows = _with_codes(rows, read_codes(self.folder, "train")) if coded else rows
        return (row[::-1] for row in rows) if self.backwards else rows

    def forbidden(self) -> list[tuple[str, ...]]:
        if not (files := [self.folder / HELD_OUT_FILE])[0].exists():  # version 1 of the graph
            files = PreparedCorpus(self.folder).held_out_files()
        return [tuple(row) for file in files for row in read_rows(file)]

    def validation(self) -> HeldOut:
        valid = HeldOut.read(self.folder / "valid.tsv")
        return HeldOut(valid.references[0], [valid.sources]) if self.backwards else valid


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


def read_rows(path: Path) -> Iterator[list[str]]:
    with path.open(encoding="utf-8", newline="\n") as file:
        for line in file:
            yield line[:-1].split("\t")
