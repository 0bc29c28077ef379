"""Mixed precision: products in bf16, and weights, states and sums in fp32."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

import torch
from torch import nn


def working_type(device: torch.device) -> torch.dtype:
    """That of the matrix products."""
    kind = "cuda" if device.type == "cuda" else "cpu"
    return torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else torch.float


def in_fp32(device: torch.device) -> AbstractContextManager[Any]:
    """For small or ragged products, which a CPU would compile anew in bf16. A GPU keeps its mixed precision."""
    return torch.autocast("cpu", enabled=False) if device.type == "cpu" else nullcontext()


class Preparing(nn.Module):
    """A module that derives something from its weights before use, and at inference does so only once."""

    _prepared: tuple[list[nn.Parameter], list[Any], Any] | None = None

    def prepared[Made](self, dtype: torch.dtype, make: Callable[[torch.dtype], Made]) -> Made:
        if self.training or torch.is_grad_enabled():
            self._prepared = None
            return make(dtype)
        weights = self._prepared[0] if self._prepared else list(self.parameters())
        key = [dtype, *((weight._version, weight.data_ptr()) for weight in weights)]
        kept = self._prepared
        if not kept or kept[1] != key:
            kept = self._prepared = weights, key, make(dtype)
        return kept[2]

    def train(self, mode: bool = True) -> Self:
        if mode:
            self._prepared = None
        return super().train(mode)
