"""Turning planned batches into tensors, in threads that stay ahead of the device."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pipeline.dataset import Ids
from pipeline.device.memory import Parcel
from pipeline.model.packing import Packed, pack
from pipeline.training.batches import BatchPlan

THREADS = 2
BATCHES_AHEAD = 4
# Matrix kernels are built for each shape that they meet, so sizes are rounded up to a few.
TOKEN_MULTIPLE = 32
CANDIDATE_MULTIPLE = 128


class Batch(NamedTuple):
    source: Packed
    target: Packed  # the labels shifted right: what the decoder reads
    labels: Tensor
    # With a sampled softmax, and then the labels are places among the candidates.
    candidates: Tensor | None = None
    stands_for: Tensor | None = None

    @classmethod
    def receive(cls, parcel: Parcel) -> "Batch":
        tensors = parcel.send()
        return cls(Packed(*tensors[:4]), Packed(*tensors[4:8]), *tensors[8:])


def collate(
    source: tuple[Ids, Ids],
    target: tuple[Ids, Ids],
    start_id: int,
    device: torch.device,
    candidates: tuple[Ids, Ids] | None = None,
) -> Parcel:
    """Each side is its tokens end to end, and its sentences' lengths."""
    labels, lengths = target
    shifted = np.roll(labels, 1)
    shifted[lengths.cumsum() - lengths] = start_id
    scored = [labels]
    if candidates:
        filler = 0, -len(candidates[0]) % CANDIDATE_MULTIPLE  # these stand for no piece
        scored = [np.searchsorted(candidates[0], labels), *(np.pad(c, filler) for c in candidates)]
    sides = [*pack(*source, TOKEN_MULTIPLE), *pack(shifted, lengths, TOKEN_MULTIPLE)]
    return Parcel([*sides, *map(torch.from_numpy, scored)], device)


class Loader:
    def __init__(
        self, plans: Iterator[BatchPlan], prepare: Callable[[BatchPlan], list[Parcel]]
    ) -> None:
        self._plans, self._prepare = plans, prepare
        self._threads = ThreadPoolExecutor(THREADS, "loader")
        self._ahead: deque[tuple[BatchPlan, Future[list[Parcel]]]] = deque()

    def next(self) -> tuple[BatchPlan, list[Parcel], float]:
        """The next batch, and the seconds spent waiting for it."""
        started = time.perf_counter()
        for plan in islice(self._plans, BATCHES_AHEAD - len(self._ahead)):
            self._ahead.append((plan, self._threads.submit(self._prepare, plan)))
        plan, preparing = self._ahead.popleft()
        return plan, preparing.result(), time.perf_counter() - started

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
