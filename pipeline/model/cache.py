"""What the decoder keeps between the steps of a search."""

from typing import Protocol

import torch
from torch import Tensor


class LayerCache(Protocol):
    """One decoder layer's keys and values, as [2, rows, heads, length, head width]."""

    memory: Tensor  # of the source, a row a sentence
    memory_mask: Tensor

    def extend(self, key_value: Tensor) -> tuple[Tensor, Tensor | None]:
        """Add [hypotheses, 2 * width]. Returns the target so far, and what each may see of it."""


class KVCache:
    """Allocated once, and never reordered when the beam is.

    A sentence's hypotheses write their keys and values side by side in its row. Each has a mask
    that shows it its own ancestors, so following a parent copies that mask and nothing else.
    """

    def __init__(self, memories: Tensor, memory_mask: Tensor, slots: int) -> None:
        layers, _, sentences, heads, _, head_width = memories.shape
        slots += -slots % 16  # a GPU's attention kernel would copy a mask that is not aligned
        self.memories, self.filled = memories, 0
        self.memory_mask = torch.where(memory_mask, 0, -torch.inf).to(memories.dtype)
        self.past = memories.new_empty(layers, 2, sentences, heads, slots, head_width)
        self.ancestry = memories.new_full((sentences, 1, 1, slots), -torch.inf)

    def advance(self) -> list[LayerCache]:
        """Gives each hypothesis its next slot."""
        first, self.filled = self.filled, self.filled + self.ancestry.shape[2]
        self.ancestry[..., first : self.filled].diagonal(dim1=2, dim2=3).zero_()
        return [_Layer(self, layer, first) for layer in range(len(self.past))]

    def keep(self, rows: Tensor, sentences: Tensor | None) -> None:
        """Go on from these hypotheses. `sentences` are those that remain, if any have left."""
        if sentences is not None:
            kept = self.past[..., : self.filled, :].index_select(2, sentences)
            self.past = self.past[:, :, : len(sentences)]
            self.past[..., : self.filled, :] = kept
            self.memories = self.memories.index_select(2, sentences)
            self.memory_mask = self.memory_mask.index_select(0, sentences)
        inherited = self.ancestry.flatten(0, 2).index_select(0, rows)
        self.ancestry = inherited.view(len(self.memory_mask), 1, -1, inherited.shape[1])


class _Layer:
    def __init__(self, cache: KVCache, layer: int, first_slot: int) -> None:
        self.memory, self.memory_mask = cache.memories[layer], cache.memory_mask
        self._past, self._first_slot = cache.past[layer, ..., : cache.filled, :], first_slot
        self._mask = cache.ancestry[..., : cache.filled]

    def extend(self, key_value: Tensor) -> tuple[Tensor, Tensor | None]:
        slots = self._past[..., self._first_slot :, :].permute(1, 3, 0, 2, 4)
        slots.copy_(key_value.view(slots.shape))
        return self._past, self._mask
