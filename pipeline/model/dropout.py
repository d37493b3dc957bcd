"""Dropout that is cheap on a CPU, and drops the same elements whether compiled or not.

Each token and each channel draws one integer, and their product decides for that element. Times an
odd number and wrapped around, a uniform integer is still uniform (multiplicative hashing). The
drawing is done before a layer is called, because the compiler may reorder what is drawn inside it.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Draws = Tensor | None  # [tokens + channels], int32; None leaves the drawing to torch


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate
        # On a GPU, torch's own dropout is one kernel and this is six, so only the fast step asks.
        self.draws_ahead_on_gpu = False

    def draw(self, x: Tensor, count: int) -> list[Draws]:
        """Draws the integers for `count` dropouts of tensors that have the shape of `x`."""
        if not self.training or self.rate == 0 or not (x.is_cpu or self.draws_ahead_on_gpu):
            return [None] * count
        shape = [sum(x.shape)]
        return [
            torch.randint(-(2**31), 2**31, shape, dtype=torch.int32, device=x.device)
            for _ in range(count)
        ]

    def forward(self, x: Tensor, draws: Draws = None) -> Tensor:
        if not self.training or self.rate == 0:
            return x
        if draws is None:
            return F.dropout(x, self.rate)
        for_tokens, for_channels = draws.split(list(x.shape))
        noise = (for_tokens[:, None] * (for_channels | 1)).float()
        # A clamp, since booleans are slow on a CPU. Next to no noise falls between its ends.
        factors: Tensor = noise.sub_((self.rate - 0.5) * 2**32).clamp_(0, 1 / (1 - self.rate))
        return x * factors


def drop_tokens(embeddings: Tensor, rate: float) -> Tensor:
    """Blanks whole tokens, so that the model learns not to lean on any one word."""
    return embeddings * (torch.rand(len(embeddings), 1, device=embeddings.device) >= rate)
