"""Dropout. On a CPU, numpy draws the random numbers much faster than torch does."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

LEVELS = 2**16


class _Scale(torch.autograd.Function):
    """Keeps the mask as bytes."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, mask: Tensor, scale: float) -> Tensor:
        ctx.mask, ctx.scale = mask, scale
        return mask.to(inputs.dtype).mul_(inputs).mul_(scale)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return _Scale.apply(grad, ctx.mask, ctx.scale), None, None


def dropout(inputs: Tensor, rate: float, training: bool) -> Tensor:
    """Seeded from torch's generator, so that `manual_seed` and a resumed run's random state govern it."""
    if not (training and rate):
        return inputs
    if not inputs.is_cpu:
        return functional.dropout(inputs, rate)
    dropped, count = round(rate * LEVELS), inputs.numel()
    draws = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(-(-count // 4)).view(np.uint16)[:count]
    mask = torch.from_numpy((draws >= dropped).view(np.uint8)).view(inputs.shape)
    return _Scale.apply(inputs, mask, LEVELS / (LEVELS - dropped))


class Dropout(nn.Dropout):
    def forward(self, inputs: Tensor) -> Tensor:
        return dropout(inputs, self.p, self.training)
