"""Which pairs make each step. The order follows from the seed alone, so resuming is exact."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from pipeline.dataset import Dataset, Ids

# Pairs are sorted by length within windows of this many, to bound memory.
WINDOW_PAIRS = 100_000


class Position(NamedTuple):
    """Where the next batch is."""

    epoch: int = 0
    batch: int = 0


@dataclass(frozen=True)
class BatchPlan:
    rows: Ids
    target_tokens: int
    following: Position


def plan_batches(
    dataset: Dataset, batch_tokens: int, seed: int, start: Position
) -> Iterator[BatchPlan]:
    for epoch in count(start.epoch):
        batches = enumerate(_epoch(dataset, batch_tokens, np.random.default_rng([seed, epoch])))
        skipped = start.batch if epoch == start.epoch else 0
        for number, (rows, tokens) in islice(batches, skipped, None):
            yield BatchPlan(rows, tokens, Position(epoch, number + 1))


def _epoch(
    dataset: Dataset, batch_tokens: int, random: np.random.Generator
) -> Iterator[tuple[Ids, int]]:
    order = _weighted_rows(dataset, random)
    random.shuffle(order)
    for window in np.array_split(order, -(-len(order) // WINDOW_PAIRS)):
        source, target = dataset.lengths("source", window), dataset.lengths("target", window)
        by_length = np.argsort(np.maximum(source, target), kind="stable")
        window, ends = window[by_length], target[by_length].cumsum()
        # Equal shares of the window, so that no batch is a small remainder.
        shares = np.linspace(0, ends[-1], max(1, round(ends[-1] / batch_tokens)) + 1)
        cuts = np.unique(np.searchsorted(ends, shares, side="right"))
        tokens = np.diff(np.concatenate([[0], ends])[cuts])
        for batch in random.permutation(len(tokens)):
            yield window[cuts[batch] : cuts[batch + 1]], int(tokens[batch])


def _weighted_rows(dataset: Dataset, random: np.random.Generator) -> Ids:
    """A corpus of weight 2.5 appears twice in each epoch, and a fresh half of it once more."""
    chosen, first = [], 0
    for pairs, weight in dataset.parts:
        rows = np.arange(first, first + pairs)
        chosen += [rows] * int(weight)
        chosen.append(random.choice(rows, int(np.ceil(pairs * (weight % 1))), replace=False))
        first += pairs
    return np.concatenate(chosen)


def split_rows(dataset: Dataset, rows: Ids, max_tokens: int) -> list[Ids]:
    """The fewest equal micro-batches of at most `max_tokens` padded tokens a side."""
    if len(rows) == 0:
        return []
    longest = max(dataset.lengths(side, rows).max() for side in ("source", "target"))
    return np.array_split(rows, -(-len(rows) // max(1, max_tokens // longest)))
