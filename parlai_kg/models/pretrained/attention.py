"""Attention over a batch of texts of different lengths."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from parlai_kg.models.packing import MASKED, indices, length_mask

ON_A_GPU = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
"""Not cuDNN's, which is planned anew for each shape."""


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
    """Each is (texts, heads, length, head size). Returns (texts * length, heads * head size)."""
    dtype = query.dtype
    if query.requires_grad and query.is_cpu:  # There the backward pass takes three times as long in bf16.
        query, key, value = query.float(), key.float(), value.float()
    with nullcontext() if query.is_cpu else sdpa_kernel(ON_A_GPU):
        context = functional.scaled_dot_product_attention(query, key, value, bias.to(query.dtype), scale=1.0)
    return context.transpose(1, 2).flatten(2).flatten(0, 1).to(dtype)


def hiding(allowed: Tensor) -> Tensor:
    """The bias that hides what is not allowed."""
    return torch.where(allowed, 0.0, MASKED)


class Runs:
    """Texts laid end to end, in runs that are each padded to one width. Only attention tells the runs apart."""

    def __init__(self, texts: Sequence[Sequence[int]], counts: Sequence[int], grain: int, device: torch.device) -> None:
        """`counts` are the runs' sizes. Widths are multiples of `grain`, since each new shape compiles a CPU kernel."""
        self.lengths, self.device = [len(text) for text in texts], device
        parts = [self.lengths[end - count : end] for count, end in zip(counts, accumulate(counts), strict=True)]
        self.shapes = [(len(part), -(-max(part) // grain) * grain) for part in parts]
        widths = [width for count, width in self.shapes for _ in range(count)]
        self.starts = [0, *accumulate(widths)]
        tokens = np.zeros(self.starts[-1], dtype=np.int64)
        for start, text in zip(self.starts, texts, strict=False):
            tokens[start : start + len(text)] = text
        self.tokens = indices(tokens, device)
        self.positions = indices(np.arange(len(tokens)) - np.repeat(self.starts[:-1], widths), device)
        real = (self.positions < indices(np.repeat(self.lengths, widths), device))[:, None]
        self.padding = [hiding(each).view(len(each), 1, 1, -1) for each in self._split(real)]
        """Each run's bias against attending to its padding."""

    def _split(self, flat: Tensor) -> Iterator[Tensor]:
        parts = flat.split([count * width for count, width in self.shapes])
        return (part.unflatten(0, shape) for part, shape in zip(parts, self.shapes, strict=True))

    def heads(self, flat: Tensor, heads: int, size: int) -> list[list[Tensor]]:
        """(slots, parts * heads * size) to, for each run, its parts, each (texts, heads, width, size)."""
        runs = (run.unflatten(2, (-1, heads, size)).unbind(2) for run in self._split(flat))
        return [[part.transpose(1, 2) for part in run] for run in runs]

    def slots(self, rows: Sequence[int], offsets: Sequence[int], lengths: Sequence[int]) -> tuple[Tensor, Tensor]:
        """The slots of a part of each of `rows`, and which of them are real. Both are (rows, longest)."""
        mask = length_mask(lengths, self.device)
        first = indices([self.starts[r] + o for r, o in zip(rows, offsets, strict=True)], self.device)
        return (first[:, None] + torch.arange(mask.shape[1], device=self.device)) * mask, mask
