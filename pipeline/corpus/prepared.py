"""The prepared corpus on disk: train.tsv, valid.tsv, test.tsv, dropped.jsonl and a manifest."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from itertools import accumulate
from pathlib import Path
from typing import Any

from pipeline.storage import read_manifest, write_manifest

MANIFEST_FILE = "corpus.json"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class HeldOut:
    sources: list[str]
    references: list[list[str]]  # one whole list of lines for each reference translation

    def __getitem__(self, rows: slice) -> "HeldOut":
        return HeldOut(self.sources[rows], [lines[rows] for lines in self.references])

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

    def training_rows(self) -> Iterator[list[str]]:
        return read_rows(self.folder / "train.tsv")

    def held_out(self, split: str) -> HeldOut:
        return HeldOut.read(self.folder / f"{split}.tsv")

    @property
    def held_out_splits(self) -> list[str]:
        return [split for split in ("valid", "test", "general") if split in self.manifest]

    def held_out_sets(self, split: str) -> dict[str, list[tuple[str, ...]]]:
        rows = list(map(tuple, read_rows(self.folder / f"{split}.tsv")))
        return {name: rows[part] for name, part in self.named_rows(split).items()}

    def write_reversed(self, folder: Path) -> None:
        """The training and validation text, for a model of the other direction."""
        folder.mkdir(parents=True)
        for name in ("train.tsv", "valid.tsv"):
            with (folder / name).open("w", encoding="utf-8", newline="\n") as file:
                file.writelines(f"{row[1]}\t{row[0]}\n" for row in read_rows(self.folder / name))
        turned = self.manifest | {"source": self.target, "target": self.source}
        write_manifest(folder / MANIFEST_FILE, FORMAT_VERSION, turned)

    def named_rows(self, split: str) -> dict[str, slice]:
        """Where each of a split's corpora lies in its file."""
        return rows_by_name({part["name"]: part["pairs"] for part in self.manifest[split]})


def rows_by_name(sizes: Mapping[str, int]) -> dict[str, slice]:
    ends = accumulate(sizes.values())
    return {name: slice(end - sizes[name], end) for name, end in zip(sizes, ends, strict=True)}


def read_rows(path: Path) -> Iterator[list[str]]:
    with path.open(encoding="utf-8", newline="\n") as file:
        for line in file:
            yield line[:-1].split("\t")
