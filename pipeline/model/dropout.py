"""Dropout that is cheap on a CPU, and drops the same elements whether compiled or not."""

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
        if x.is_mps:  # its random integers may not fill their bits
            return F.dropout(x, self.rate)
        # Drawing is slow on a CPU, so each token and each channel draws once. Times an odd number
        # and wrapped around, a uniform integer is still uniform (multiplicative hashing).
        draws = torch.randint(-(2**31), 2**31, [sum(x.shape)], dtype=torch.int32, device=x.device)
        for_tokens, for_channels = draws.split(list(x.shape))
        noise = (for_tokens[:, None] * (for_channels | 1)).float()
        # A clamp, as booleans are slow too. Next to no noise falls between its ends.
        factors: Tensor = noise.sub_((self.rate - 0.5) * 2**32).clamp_(0, 1 / (1 - self.rate))
        return (x * factors).to(x.dtype)
