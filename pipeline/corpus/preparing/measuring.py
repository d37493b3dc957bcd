"""What a worker makes of a shard: a few numbers for each pair, by which the rest is decided."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.corpus.keys import Keys, exact_keys, line_keys, loose_keys
from pipeline.corpus.prepared_rows import split_sides
from pipeline.corpus.preparing.reading import TextShard
from pipeline.corpus.preparing.request import PreparationRequest, has_several_directions
from pipeline.corpus.preparing.row_status import RowStatus, Statuses
from pipeline.corpus.preparing.rules import Lengths, PairRules


class Measures(NamedTuple):
    """Each array has an entry for each pair. To save memory, one that nothing needs is empty."""

    statuses: Statuses
    source_lengths: Lengths
    target_lengths: Lengths
    pair_keys: Keys  # exact
    source_keys: Keys  # loose
    target_keys: Keys  # loose; only where there are several directions
    exact_source_keys: Keys  # only where there is an update
    dates: NDArray[np.int64]  # only where there is an update

    @classmethod
    def concatenate(cls, parts: Sequence["Measures"]) -> "Measures":
        return cls._make(np.concatenate(arrays) for arrays in zip(*parts, strict=True))


class HeldOutKeys(NamedTuple):
    """The loose keys of the supplied sets' sentences, which no training pair may have."""

    sources: Keys
    targets: Keys
    several_directions: bool  # If so, every sentence is kept off both sides.

    @classmethod
    def of_requests(cls, requests: Sequence[PreparationRequest]) -> "HeldOutKeys":
        rows = []
        for request in requests:
            for sets in request.supplied.values():
                for rows_of_set in sets.values():
                    rows += rows_of_set
        sources = loose_keys(row[0] for row in rows)
        targets = loose_keys(reference for row in rows for reference in row[1:] if reference)
        if has_several_directions(requests):
            sentences = np.concatenate([sources, targets])
            return cls(sentences, sentences, several_directions=True)
        return cls(sources, targets, several_directions=False)


@dataclass
class MeasuringTask:
    rules: PairRules
    held_out: HeldOutKeys

    def __call__(self, shard: TextShard) -> tuple[int, Measures]:
        """Returns the number of the shard's corpus, and the shard's measures."""
        sources, targets = split_sides(shard.tsv)
        statuses = np.fromiter(map(self.rules.status_of, sources, targets), np.uint8)

        source_keys = loose_keys(sources)
        is_leak = np.isin(source_keys, self.held_out.sources)
        no_keys = np.empty(0, np.uint64)
        target_keys = no_keys
        if self.held_out.several_directions or len(self.held_out.targets) > 0:
            target_keys = loose_keys(targets)
            is_leak |= np.isin(target_keys, self.held_out.targets)
        statuses[is_leak & (statuses == RowStatus.TRAIN)] = RowStatus.IN_HELD_OUT

        return shard.corpus_number, Measures(
            statuses=statuses,
            source_lengths=np.fromiter(map(len, sources), np.uint32),
            target_lengths=np.fromiter(map(len, targets), np.uint32),
            pair_keys=line_keys(shard.tsv),
            source_keys=source_keys,
            target_keys=target_keys if self.held_out.several_directions else no_keys,
            exact_source_keys=exact_keys(sources) if shard.dates else no_keys,
            dates=np.array(shard.dates, np.int64),
        )
