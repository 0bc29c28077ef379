"""A linear layer that may carry a low-rank adapter (Hu et al., 2021), and that is merged and packed for inference."""

from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from parlai_kg.models.products import Halving, Packed, packed


class Frozen(torch.autograd.Function):
    """The product with a packed weight, which torch cannot differentiate."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, layer: Packed) -> Tensor:
        ctx.weight = weight
        return layer(inputs)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return grad @ ctx.weight, None, None


class Projection(nn.Linear, Halving):
    """Computes in the type of its input."""

    down: Tensor | None
    up: Tensor | None
    scale: Tensor

    def __init__(self, inputs: int, outputs: int, bias: bool) -> None:
        super().__init__(inputs, outputs, bias)
        self.register_parameter("down", None)
        self.register_parameter("up", None)
        self._merged: Packed | None = None
        self._frozen: Packed | None = None

    def adapt(self, rank: int, weight: Tensor) -> None:
        """The update is relative to each row's norm, since T5's layers differ in scale a thousandfold."""
        self.down = nn.Parameter(torch.randn(rank, self.in_features) / self.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(self.out_features, rank))
        self.register_buffer("scale", weight.norm(dim=1, keepdim=True), persistent=False)

    def train(self, mode: bool = True) -> Self:
        if mode:
            self._merged = None
        return super().train(mode)

    def forward(self, inputs: Tensor) -> Tensor:
        """(rows, inputs) to (rows, outputs)"""
        dtype = inputs.dtype
        bias = None if self.bias is None else self.bias.to(dtype)
        if not (self.training or torch.is_grad_enabled()):
            self._merged = self._merged or packed(self._merge().to(dtype), bias, self.halved)
            return self._merged(inputs)
        if self.weight.requires_grad:
            return functional.linear(inputs, self.weight.to(dtype), bias)
        self._frozen = self._frozen or packed(self.weight, bias)
        outputs = Frozen.apply(inputs, self.weight, self._frozen)
        if self.down is None or self.up is None:
            return outputs
        return outputs.addmm_(inputs @ self.down.to(dtype).T, (self.up * self.scale).to(dtype).T)

    def _merge(self) -> Tensor:
        if self.down is None or self.up is None:
            return self.weight.detach()
        return torch.addmm(self.weight.float(), self.up * self.scale, self.down)
