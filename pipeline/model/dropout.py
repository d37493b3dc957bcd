"""Dropout that is cheap on a CPU."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.rate == 0:
            return x
        if not x.is_cpu or torch.compiler.is_compiling():
            return F.dropout(x, self.rate)
        # torch draws one number an element on a CPU. One 64-bit draw serves eight here,
        # which rounds the rate to a multiple of 1/256.
        draws = x.new_empty(-(-x.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
        noise = draws.view(torch.uint8)[: x.numel()].view(x.shape).to(x.dtype)
        dropped = round(self.rate * 256)
        return x * noise.ge_(dropped).mul_(256 / (256 - dropped))
