"""The second pass: each row goes to its split's file, or is listed as dropped."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from pipeline.corpus.prepared_manifests import DROPPED_FILE
from pipeline.corpus.prepared_rows import CODED_SPLITS, CODES_HEADER, codes_file
from pipeline.corpus.preparing.reading import TextShard
from pipeline.corpus.preparing.request import PreparationRequest
from pipeline.corpus.preparing.row_status import LABELS, Mask, RowStatus
from pipeline.corpus.preparing.rules import CURES
from pipeline.corpus.preparing.stats import CorpusStats, TrainingRows
from pipeline.text.formats.records import TaggedPair

EXAMPLES_PER_RULE = 5
EXAMPLE_CHARACTERS = 300

DroppedExamples = dict[str, list[dict[str, Any]]]  # the first pairs that each rule dropped


class CorpusWriter:
    """Writes pairs of languages one after another into the same files."""

    def __init__(self, folder: Path, has_several_pairs: bool) -> None:
        self.rows_written: Counter[str] = Counter()  # by split
        self._folder = folder
        self._has_several_pairs = has_several_pairs
        self._files: dict[str, IO[bytes]] = {}
        self._file(DROPPED_FILE)  # It exists even if nothing is dropped.
        for split in CODED_SPLITS:
            self._file(codes_file(split)).write(CODES_HEADER.encode())

    def write(self, rows: TrainingRows) -> DroppedExamples:
        self._write_given_sets(rows.request)
        examples: DroppedExamples = {}
        for corpus in rows.corpora:
            self._write_corpus(rows, corpus, examples)
        return examples

    def close(self) -> None:
        for file in self._files.values():
            file.close()

    def _write_given_sets(self, request: PreparationRequest) -> None:
        for split, sets in request.given_sets().items():
            for rows in sets.values():
                for row in rows:
                    self._write_held_out(
                        split, row, row.coded if isinstance(row, TaggedPair) else None
                    )

    def _write_corpus(
        self, rows: TrainingRows, corpus: CorpusStats, examples: DroppedExamples
    ) -> None:
        corpus_statuses = rows.statuses[corpus.span]
        first_row = 0
        for load_shard in corpus.shards:
            shard = load_shard()
            statuses = corpus_statuses[first_row : first_row + len(shard)]
            is_training = statuses == RowStatus.TRAIN
            line_starts = _find_line_starts(shard.tsv)
            self._write_training_rows(shard, is_training, line_starts)

            for row in np.flatnonzero(~is_training).tolist():
                line = shard.tsv[line_starts[row] : line_starts[row + 1] - 1]
                source, target = line.decode().split("\t")
                label = LABELS[int(statuses[row])]
                if label in CURES:
                    entry = {
                        "reason": label,
                        "corpus": corpus.text.name,
                        "pair": first_row + row + 1,
                        "source": source,
                        "target": target,
                    }
                    self._write_dropped(entry, rows.request.target, examples)
                elif label not in rows.request.fixed:  # A fixed set is written already.
                    self._write_held_out(label, (source, target), shard.coded.get(row))
            first_row += len(shard)

    def _write_training_rows(
        self, shard: TextShard, is_training: Mask, line_starts: NDArray[np.int64]
    ) -> None:
        # Nearly all rows are trained on, so whole runs of them are copied without being decoded.
        # The mask changes at the start of each run and just after its end.
        changes = np.flatnonzero(np.diff(is_training, prepend=False, append=False))
        byte_ranges = line_starts[changes].reshape(-1, 2).tolist()
        tsv = memoryview(shard.tsv)
        self._file("train.tsv").writelines(tsv[start:end] for start, end in byte_ranges)

        line_numbers = self.rows_written["train"] + is_training.cumsum()
        for row, coded in shard.coded.items():
            if is_training[row]:
                self._write_line(codes_file("train"), str(line_numbers[row]), *coded)
        self.rows_written["train"] += int(is_training.sum())

    def _write_held_out(self, split: str, row: Sequence[str], coded: Sequence[str] | None) -> None:
        self._write_line(f"{split}.tsv", *row)
        self.rows_written[split] += 1
        if coded and split in CODED_SPLITS:
            self._write_line(codes_file(split), str(self.rows_written[split]), *coded)

    def _write_dropped(
        self, entry: dict[str, Any], target_language: str, examples: DroppedExamples
    ) -> None:
        if self._has_several_pairs:
            entry = entry | {"target_language": target_language}
        self._write_line(DROPPED_FILE, json.dumps(entry, ensure_ascii=False))
        examples_of_rule = examples.setdefault(entry["reason"], [])
        if len(examples_of_rule) < EXAMPLES_PER_RULE:
            shortened = {side: entry[side][:EXAMPLE_CHARACTERS] for side in ("source", "target")}
            examples_of_rule.append(entry | shortened)

    def _write_line(self, file_name: str, *cells: str) -> None:
        self._file(file_name).write(("\t".join(cells) + "\n").encode())

    def _file(self, name: str) -> IO[bytes]:
        if name not in self._files:
            self._files[name] = (self._folder / name).open("wb")
        return self._files[name]


def _find_line_starts(text: bytes) -> NDArray[np.int64]:
    """Returns the offset of each line, and then the length of the text."""
    line_ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    return np.append(0, line_ends + 1)
