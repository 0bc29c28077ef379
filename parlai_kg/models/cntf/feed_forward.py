"""BERT's feed-forward block. Its wide layer would be most of the encoder's memory."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional

from parlai_kg.models.precision import working_type
from parlai_kg.models.products import padded, product

BLOCK = 1024


class _FeedForward(torch.autograd.Function):
    """A block of rows at a time, so that the wide layer stays in the cache. Only its input to the GELU is kept."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, *parameters: Tensor) -> Tensor:
        dtype = working_type(rows.device)
        up, up_bias, down, down_bias = (parameter.to(dtype) for parameter in parameters)
        blocks = [padded(block, dtype) for block in rows.split(BLOCK)]
        ctx.blocks = [(block, product(block, up.T, up_bias)) for block in blocks]
        ctx.save_for_backward(up, down)
        return torch.cat([product(functional.gelu(wide), down.T, down_bias) for _, wide in ctx.blocks])[: len(rows)]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        (up, down), by_rows = ctx.saved_tensors, []
        by_up, by_up_bias, by_down = torch.zeros(up.T.shape), torch.zeros(len(up)), torch.zeros(down.shape)
        for part in grad.split(BLOCK):
            (block, wide), by_output = ctx.blocks.pop(0), padded(part, up.dtype)
            by_down += product(by_output.T, functional.gelu(wide))
            by_wide = torch.ops.aten.gelu_backward(product(by_output, down), wide)
            by_up += product(block.T, by_wide)
            by_up_bias += by_wide.sum(0)
            by_rows.append(product(by_wide, up))
        return torch.cat(by_rows)[: len(grad)], by_up.T, by_up_bias, by_down, grad.sum(0)


def feed_forward(rows: Tensor, up: nn.Linear, down: nn.Linear) -> Tensor:
    if not rows.is_cpu:
        return down(functional.gelu(up(rows)))
    return _FeedForward.apply(rows, up.weight, up.bias, down.weight, down.bias)
