"""One shape for every micro-batch of a run, which compiled code and CUDA graphs need.

Filler tokens take up what the pairs leave. Attention kernels write only the rows of a sentence,
so the filler forms sentences of its own, which have no labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pipeline.dataset import Ids
from pipeline.device.memory import Parcel
from pipeline.model.packing import Unpadded
from pipeline.training.micro_batch import Batch, Pairs

MULTIPLE = 16


def _round_up(count: float) -> int:
    return int(-(-count // MULTIPLE) * MULTIPLE)


@dataclass(frozen=True)
class Capacity:
    tokens: tuple[int, int]  # of the source and of the target
    sentences: int
    candidates: int
    longest: int  # sentence

    @classmethod
    def covering(cls, samples: Sequence[Pairs], longest: int, max_tokens: int) -> "Capacity":
        """Room for each sample, whole or in as few parts as keep to `max_tokens` a side."""
        most = np.max([(len(pairs.source[0]), len(pairs.target[0])) for pairs in samples], axis=0)
        parts = -(-most.max() // max_tokens)
        # A cut between parts falls at the end of a sentence, and so wastes part of one.
        mean_length = np.mean([pairs.target[1].mean() for pairs in samples])
        room = most / parts + (parts > 1) * mean_length
        # A filler sentence has a token on each side, even where one side is full.
        source, target = map(_round_up, room + room.max() / longest / 4 + 1)
        sentences = max(len(pairs.target[1]) for pairs in samples) / parts
        candidates = max(len(pairs.candidates[0]) if pairs.candidates else 0 for pairs in samples)
        slots = _round_up(1.2 * sentences + max(source, target) / longest)
        return cls((source, target), slots, _round_up(candidates), longest)

    def cut(self, source_lengths: Ids, target_lengths: Ids) -> list[slice] | None:
        """Runs of sentences that fit, each as long as can be. None if some sentence does not."""
        lengths, runs, first = np.stack([source_lengths, target_lengths], 1), [], 0
        while first < len(lengths):
            left = self.tokens - lengths[first:].cumsum(0)
            fillers = -(-left.max(1) // self.longest)
            counts = np.arange(1, len(left) + 1)
            fitting = counts[
                (left.min(1) >= fillers.clip(0)) & (counts + fillers <= self.sentences)
            ]
            if len(fitting) == 0:
                return None
            runs.append(slice(first, first := first + fitting[-1]))
        return runs

    def collate(self, pairs: Pairs, start_id: int, device: torch.device) -> Parcel:
        sides = pairs.source, pairs.shifted_target(start_id)
        left = [room - len(ids) for room, (ids, _) in zip(self.tokens, sides, strict=True)]
        fillers, arrays = -(-max(left) // self.longest), []
        for (ids, lengths), filler in zip(sides, left, strict=True):
            positions = np.arange(len(ids)) - np.repeat(lengths.cumsum() - lengths, lengths)
            ends = np.full(self.sentences, len(ids) + filler)
            ends[: len(lengths)] = lengths.cumsum()
            ends[len(lengths) :][:fillers] = (
                len(ids) + filler * np.arange(1, fillers + 1) // fillers
            )
            arrays += [
                np.pad(ids, (0, filler)),
                np.pad(positions, (0, filler)),
                np.pad(ends, (1, 0)),
            ]
        scored = pairs.scored(self.tokens[1], self.candidates)
        return Parcel([*map(torch.from_numpy, arrays), *scored], device)

    def batch(self, tensors: list[Tensor]) -> Batch:
        """From the tensors of a parcel that `collate` made."""
        source, target = (
            Unpadded(tokens, positions, offsets.int(), self.longest)
            for tokens, positions, offsets in (tensors[:3], tensors[3:6])
        )
        return Batch(source, target, *tensors[6:])
