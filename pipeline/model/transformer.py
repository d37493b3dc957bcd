"""The encoder-decoder Transformer: one definition for training, decoding and export.

Activations are flat, [tokens, width]. Keys and values travel together, as
[2, sentences, heads, length, head width].
"""

import math
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.model.attention import attend
from pipeline.model.config import ModelConfig
from pipeline.model.dropout import Dropout
from pipeline.model.packing import Packed

Layer = TypeVar("Layer", bound=nn.Module)


def split_heads(grid: Tensor, parts: int, heads: int) -> Tensor:
    """[sentences, length, parts * width] to [parts, sentences, heads, length, head width]."""
    return torch.unflatten(grid, 2, (parts, heads, -1)).permute(2, 0, 3, 1, 4)


class SelfAttention(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.query_key_value = nn.Linear(config.width, 3 * config.width, config.biases)
        self.output = nn.Linear(config.width, config.width, config.biases)

    def forward(self, x: Tensor, sentences: Packed, mask: Tensor | None) -> Tensor:
        """Without a mask attention is causal, which hides the padding on the right too."""
        query, key, value = split_heads(sentences.pad(self.query_key_value(x)), 3, self.heads)
        context = attend(query, key, value, mask, causal=mask is None)
        return self.output(sentences.unpad(context))

    def step(self, x: Tensor, cache: "KVCache") -> Tensor:
        projected = split_heads(self.query_key_value(x)[:, None], 3, self.heads)
        cache.past = torch.cat([cache.past, projected[1:]], dim=3)
        return self.output(attend(projected[0], cache.past[0], cache.past[1])[:, 0])


class CrossAttention(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.query = nn.Linear(config.width, config.width, config.biases)
        self.key_value = nn.Linear(config.width, 2 * config.width, config.biases)
        self.output = nn.Linear(config.width, config.width, config.biases)

    def remember(self, encoded: Tensor, source: Packed) -> Tensor:
        return split_heads(source.pad(self.key_value(encoded)), 2, self.heads)

    def forward(self, x: Tensor, target: Packed, memory: Tensor, mask: Tensor) -> Tensor:
        context = self._read(target.pad(self.query(x)), memory, mask)
        return self.output(target.unpad(context))

    def step(self, x: Tensor, memory: Tensor, mask: Tensor) -> Tensor:
        # A sentence's hypotheses ask together, so its memory is never copied for the beam.
        queries = self.query(x).view(mask.shape[0], -1, x.shape[1])
        return self.output(self._read(queries, memory, mask).flatten(0, 1))

    def _read(self, queries: Tensor, memory: Tensor, mask: Tensor) -> Tensor:
        key, value = memory.unbind()
        return attend(queries.unflatten(2, (self.heads, -1)).transpose(1, 2), key, value, mask)


class FeedForward(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.expand = nn.Linear(config.width, config.feed_forward, config.biases)
        self.activation = nn.ReLU(inplace=True) if config.activation == "relu" else nn.SiLU()
        self.output = nn.Linear(config.feed_forward, config.width, config.biases)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(self.activation(self.expand(x)))


class Residual(nn.Module):
    """Adds a branch to its input, with the norm before the branch or after the sum."""

    def __init__(self, config: ModelConfig, dropout: float) -> None:
        super().__init__()
        self.pre_norm = config.pre_norm
        self.norm = nn.LayerNorm(config.width)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, branch: Callable[[Tensor], Tensor]) -> Tensor:
        if self.pre_norm:
            return x + self.dropout(branch(self.norm(x)))
        return self.norm(x + self.dropout(branch(x)))


class KVCache:
    """What one decoder layer keeps between steps."""

    def __init__(self, memory: Tensor, past: Tensor | None = None) -> None:
        self.memory = memory  # of the source, a row a sentence
        self.past = memory[:, :, :, :0] if past is None else past  # a row a hypothesis


class EncoderLayer(nn.Module):
    def __init__(self, config: ModelConfig, dropout: float) -> None:
        super().__init__()
        self.attention = SelfAttention(config)
        self.feed_forward = FeedForward(config)
        self.around_attention = Residual(config, dropout)
        self.around_feed_forward = Residual(config, dropout)

    def forward(self, x: Tensor, source: Packed, mask: Tensor) -> Tensor:
        x = self.around_attention(x, lambda x: self.attention(x, source, mask))
        return self.around_feed_forward(x, self.feed_forward)


class DecoderLayer(nn.Module):
    def __init__(self, config: ModelConfig, dropout: float) -> None:
        super().__init__()
        self.attention = SelfAttention(config)
        self.cross_attention = CrossAttention(config)
        self.feed_forward = FeedForward(config)
        self.around_attention = Residual(config, dropout)
        self.around_cross_attention = Residual(config, dropout)
        self.around_feed_forward = Residual(config, dropout)

    def forward(self, x: Tensor, target: Packed, memory: Tensor, mask: Tensor) -> Tensor:
        x = self.around_attention(x, lambda x: self.attention(x, target, None))
        x = self.around_cross_attention(x, lambda x: self.cross_attention(x, target, memory, mask))
        return self.around_feed_forward(x, self.feed_forward)

    def step(self, x: Tensor, cache: KVCache, mask: Tensor) -> Tensor:
        cross_attention = self.cross_attention.step
        x = self.around_attention(x, lambda x: self.attention.step(x, cache))
        x = self.around_cross_attention(x, lambda x: cross_attention(x, cache.memory, mask))
        return self.around_feed_forward(x, self.feed_forward)


class Stack(nn.Module, Generic[Layer]):
    def __init__(self, config: ModelConfig, layers: list[Layer]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)
        self.norm = nn.LayerNorm(config.width) if config.pre_norm else nn.Identity()

    def __iter__(self) -> Iterator[Layer]:
        return iter(self.layers)  # type: ignore[arg-type]


def sinusoids(positions: int, width: int) -> Tensor:
    frequencies = 10000.0 ** (-torch.arange(0, width, 2, dtype=torch.float64) / width)
    angles = torch.arange(positions)[:, None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=1).float()


class Transformer(nn.Module):
    """One embedding matrix reads the source, reads the target and scores the next token."""

    position_table: Tensor

    def __init__(self, config: ModelConfig, dropout: float = 0.0) -> None:
        super().__init__()
        self.config = config
        self.embedding = nn.Embedding(config.vocab_size, config.width)
        self.output_bias = nn.Parameter(torch.zeros(config.vocab_size))
        table = sinusoids(config.max_positions, config.width)
        self.register_buffer("position_table", table, persistent=False)
        self.dropout = Dropout(dropout)
        encoder = [EncoderLayer(config, dropout) for _ in range(config.encoder_layers)]
        decoder = [DecoderLayer(config, dropout) for _ in range(config.decoder_layers)]
        self.encoder, self.decoder = Stack(config, encoder), Stack(config, decoder)
        nn.init.normal_(self.embedding.weight, std=0.4 * config.width**-0.5)

    @torch.no_grad()
    def start_from_frequencies(self, piece_counts: Tensor) -> None:
        """Know how common each piece is from the first step, instead of spending steps on it."""
        shares = (0.9 * piece_counts / piece_counts.sum() + 0.1 / len(piece_counts)).log()
        self.output_bias.copy_(shares - shares.mean())

    @property
    def device(self) -> torch.device:
        return self.output_bias.device

    def embed(self, tokens: Tensor, positions: Tensor) -> Tensor:
        x = self.embedding(tokens) * math.sqrt(self.config.width)
        return self.dropout(x + self.position_table.index_select(0, positions))

    def encode(self, source: Packed) -> list[Tensor]:
        """The source as each decoder layer's keys and values."""
        x, mask = self.embed(source.tokens, source.positions), source.key_mask()
        for layer in self.encoder:
            x = layer(x, source, mask)
        x = self.encoder.norm(x)
        return [layer.cross_attention.remember(x, source) for layer in self.decoder]

    def forward(self, source: Packed, target: Packed) -> Tensor:
        """The decoder's state at every target token. The loss turns these into scores."""
        memories, mask = self.encode(source), source.key_mask()
        x = self.embed(target.tokens, target.positions)
        for layer, memory in zip(self.decoder, memories, strict=True):
            x = layer(x, target, memory, mask)
        return self.decoder.norm(x)

    def step(self, tokens: Tensor, position: Tensor, caches: list[KVCache], mask: Tensor) -> Tensor:
        """The decoder's state after one more token of each hypothesis. Extends the caches."""
        x = self.embed(tokens, position)
        for layer, cache in zip(self.decoder, caches, strict=True):
            x = layer.step(x, cache, mask)
        return self.decoder.norm(x)

    def logits(self, states: Tensor) -> Tensor:
        return F.linear(states, self.embedding.weight, self.output_bias)
