"""What becomes of each word, worked out once and then looked up for a whole shard at a time."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow
import pyarrow.compute

from pipeline.vocabulary.ragged import Numbers, Ragged

REMEMBERED_WORDS = 500_000


class WordTable:
    def __init__(self, find: Callable[[list[str]], Sequence[str]]) -> None:
        """`find` gives the ids of each new word, as text."""
        self._find = find
        self._forget()

    def _forget(self) -> None:
        self._words, self._runs = pyarrow.array([], pyarrow.large_string()), Ragged.of([])

    def of_lines(self, lines: Sequence[str]) -> Ragged:
        """For each line, the ids of its words end to end."""
        if len(self._words) > REMEMBERED_WORDS:
            self._forget()
        words = pyarrow.compute.split_pattern(pyarrow.array(lines, pyarrow.large_string()), " ")
        numbered = words.flatten().dictionary_encode()
        rows = self._rows_of(numbered.dictionary)
        ids, lengths = self._runs.take(rows).take(numbered.indices.to_numpy())
        return Ragged(ids, np.add.reduceat(lengths, words.offsets.to_numpy()[:-1]))

    def _rows_of(self, distinct: pyarrow.Array) -> Numbers:
        places = pyarrow.compute.index_in(self._words, distinct).fill_null(-1).to_numpy()
        rows = np.full(len(distinct), -1)
        rows[places[places >= 0]] = np.flatnonzero(places >= 0)
        new = distinct.filter(is_new := rows < 0)
        rows[is_new] = len(self._words) + np.arange(len(new))
        self._runs = Ragged.joined([self._runs, Ragged.of(self._find(new.to_pylist()))])
        self._words = pyarrow.concat_arrays([self._words, new])
        return rows
