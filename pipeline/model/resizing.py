"""Giving a model another vocabulary: fewer pieces, or new ones."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import nn

from pipeline.model.transformer import Transformer

# New pieces start this far apart, in standard deviations, so that a model can tell them apart.
SPREAD = 0.5


@torch.no_grad()
def resize(model: Transformer, old: Sequence[str], new: Sequence[str], like: Sequence[str]) -> None:
    """A piece keeps its weights. A new one starts near the mean of those that it is `like`."""
    if old == new:
        return
    places, random = {piece: n for n, piece in enumerate(old)}, torch.Generator().manual_seed(0)
    rows = torch.tensor([places.get(piece, -1) for piece in new])
    kin, added = torch.tensor([places[piece] for piece in like]), rows < 0

    def chosen(weights: torch.Tensor) -> nn.Parameter:
        kept, known = weights[rows], weights[kin]
        noise = torch.randn(kept[added].shape, generator=random)
        kept[added] = known.mean(0) + SPREAD * known.std(0, correction=0) * noise
        return nn.Parameter(kept)

    for embedding in dict.fromkeys([model.embedding, model.reader]):
        embedding.weight, embedding.num_embeddings = chosen(embedding.weight), len(new)
    model.output_bias = chosen(model.output_bias)
    model.config = replace(model.config, vocab_size=len(new))
