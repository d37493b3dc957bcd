"""The held-out sets that a project drew, kept whatever becomes of its corpus."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pipeline.corpus.held_out import Rows
from pipeline.corpus.prepared import PreparedCorpus, read_codes, read_rows
from pipeline.formats.records import Pair, Tagged
from pipeline.storage import read_manifest, write_manifest

FORMAT_VERSION = 1

# For each split to be drawn, what it is drawn for. A set is kept while that stays the same.
Purposes = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class FixedSets:
    draw: int = 0
    sets: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "FixedSets":
        return cls(**read_manifest(path, FORMAT_VERSION))

    @classmethod
    def of(cls, corpus: PreparedCorpus, purposes: Purposes, draw: int = 0) -> "FixedSets":
        sets = {}
        for split in filter(purposes.__contains__, corpus.held_out_splits):
            rows = list(read_rows(corpus.folder / f"{split}.tsv"))
            for number, coded in read_codes(corpus.folder, split):
                rows[number - 1] += coded
            sets[split] = {"drawn_for": purposes[split], "rows": [*map("\t".join, rows)]}
        return cls(draw, sets)

    def save(self, path: Path) -> None:
        write_manifest(path, FORMAT_VERSION, asdict(self))

    def suiting(self, purposes: Purposes) -> dict[str, Rows]:
        return {
            split: [_pair(*row.split("\t")) for row in found["rows"]]
            for split, found in self.sets.items()
            if found["drawn_for"] == purposes.get(split)
        }


def _pair(source: str, target: str, *coded: str) -> Pair:
    if not coded:
        return Pair(source, target)
    pair = Tagged(source, target)
    pair.coded = Pair(*coded)
    return pair
