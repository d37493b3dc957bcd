"""The second pass over a corpus: each row goes to its split's file, or is listed as dropped."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, compress
from pathlib import Path
from typing import IO, Any

import numpy as np

from pipeline.corpus.fates import FATES, TRAIN, Fates
from pipeline.corpus.held_out import Rows
from pipeline.corpus.prepared import CODED_SPLITS, CODES_HEADER, DROPPED_FILE, codes_file
from pipeline.corpus.request import Request
from pipeline.corpus.rules import CURES
from pipeline.formats.records import Tagged

EXAMPLES = 5


class CorpusWriter:
    def __init__(self, folder: Path, names_pairs: bool) -> None:
        self._folder, self._names_pairs, self._files = folder, names_pairs, dict[str, IO[str]]()
        self.written = Counter[str]()
        self._file(DROPPED_FILE)
        for split in CODED_SPLITS:
            self._file(codes_file(split)).write(CODES_HEADER)

    def begin(self, request: Request, given: Mapping[str, Mapping[str, Rows]]) -> None:
        """A pair of languages, with the held-out rows that it does not draw now."""
        self._request = request
        self.examples: dict[str, list[dict[str, Any]]] = {}  # the first that each rule dropped
        for split, sets in given.items():
            for row in chain(*sets.values()):
                self._write(split, "\t".join(row), row.coded if isinstance(row, Tagged) else ())

    def sort(self, corpus: str, first: int, fates: Fates, lines: list[str]) -> None:
        """A line has a pair, and then the same with inline codes if it has any."""
        rows: Iterable[int] = range(len(lines))
        kept = "\n".join([*compress(lines, (fates == TRAIN).tolist()), ""])
        if kept.count("\t") == (
            count := kept.count("\n")
        ):  # no codes, so they are ready as they are
            self._file("train.tsv").write(kept)
            self.written["train"] += count
            rows = np.flatnonzero(fates != TRAIN).tolist()
        for row in rows:
            source, target, *codes = lines[row].split("\t")
            if (fate := FATES[fates[row]]) in CURES:
                entry = {"reason": fate, "corpus": corpus, "pair": first + row + 1}
                self._drop(entry, source, target)
            elif fate not in self._request.fixed:
                self._write(fate, f"{source}\t{target}", codes)

    def close(self) -> None:
        for file in self._files.values():
            file.close()

    def _write(self, split: str, line: str, codes: Sequence[str]) -> None:
        self._file(f"{split}.tsv").write(line + "\n")
        self.written[split] += 1
        if codes and split in CODED_SPLITS:
            print(self.written[split], *codes, sep="\t", file=self._file(codes_file(split)))

    def _drop(self, entry: dict[str, Any], source: str, target: str) -> None:
        entry |= {"source": source, "target": target}
        entry |= {"target_language": self._request.target} if self._names_pairs else {}
        self._file(DROPPED_FILE).write(json.dumps(entry, ensure_ascii=False) + "\n")
        if len(shown := self.examples.setdefault(entry["reason"], [])) < EXAMPLES:
            shown.append(entry | {"source": source[:300], "target": target[:300]})

    def _file(self, name: str) -> IO[str]:
        if name not in self._files:
            self._files[name] = (self._folder / name).open("w", encoding="utf-8", newline="\n")
        return self._files[name]
