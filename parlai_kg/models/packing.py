"""Sequences of different lengths, padded or laid end to end."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

MASKED = -1e9
"""A score that softmax gives no weight. Unlike minus infinity, it gives a row with no slots no NaN."""


def indices(values: Sequence[int] | np.ndarray, device: torch.device) -> Tensor:
    """Unlike `torch.tensor`, it does not wait for a GPU to finish what it was given before."""
    return torch.from_numpy(np.asarray(values, dtype=np.int64)).to(device, non_blocking=True)


def pad(sequences: Sequence[Sequence[int]], device: torch.device, fill: int = 0) -> Tensor:
    """(rows, longest), at least one column wide."""
    table = np.full((len(sequences), max([1, *map(len, sequences)])), fill, dtype=np.int64)
    for row, sequence in enumerate(sequences):
        table[row, : len(sequence)] = sequence
    return indices(table, device)


def length_mask(lengths: Sequence[int], device: torch.device) -> Tensor:
    return torch.arange(max([1, *lengths]), device=device) < indices(lengths, device)[:, None]


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Over the last axis, in fp32. A row with nothing unmasked gets zeros."""
    return scores.float().masked_fill(~mask, MASKED).softmax(-1) * mask


class _Packing(ABC):
    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        self.lengths, self.device = list(lengths), device
        self.rows, self.size, self.width = len(lengths), sum(lengths), max([1, *lengths])

    @cached_property
    @abstractmethod
    def place(self) -> Tensor:
        """(slots,): where each would stand in the flattened (rows, width)."""

    def pack(self, padded: Tensor) -> Tensor:
        """(rows, width, ...) to (slots, ...)."""
        return padded.flatten(0, 1).index_select(0, self.place)

    def pad(self, packed: Tensor, fill: float = 0) -> Tensor:
        """(slots, ...) to (rows, width, ...)."""
        padded = packed.new_full((self.rows * self.width, *packed.shape[1:]), fill)
        return padded.index_copy_(0, self.place, packed).unflatten(0, (self.rows, self.width))


class Layout(_Packing):
    """Sequences laid end to end."""

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        super().__init__(lengths, device)
        self.starts = [0, *accumulate(lengths)]

    def runs(self, firsts: Sequence[int]) -> np.ndarray:
        """(slots,): consecutive numbers in each row, from its own first."""
        return np.arange(self.size) + np.repeat(np.array(firsts, dtype=np.int64) - self.starts[:-1], self.lengths)

    @cached_property
    def row(self) -> Tensor:
        return indices(np.repeat(np.arange(self.rows), self.lengths), self.device)

    @cached_property
    def place(self) -> Tensor:
        return indices(self.runs(range(0, self.rows * self.width, self.width)), self.device)

    def softmax(self, scores: Tensor) -> Tensor:
        """(slots,), within each row."""
        return self.pack(self.pad(scores.float(), MASKED).softmax(1))

    def sum(self, packed: Tensor) -> Tensor:
        """(slots, size) to (rows, size)."""
        return packed.new_zeros(self.rows, packed.shape[1]).index_add_(0, self.row, packed)

    def mean(self, packed: Tensor) -> Tensor:
        return self.sum(packed) / indices(self.lengths, self.device).clamp_min(1)[:, None]

    def select(self, rows: Sequence[int]) -> tuple[Layout, Tensor]:
        """The layout of `rows`, and the slots that fill it."""
        layout = Layout([self.lengths[row] for row in rows], self.device)
        return layout, indices(layout.runs([self.starts[row] for row in rows]), self.device)


class Steps(_Packing):
    """Sequences that come longest first, packed step by step, so that a step's rows are the first of the last one's."""

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        super().__init__(lengths, device)
        going = np.arange(self.width)[:, None] < np.array(lengths)
        self._step, self._row = going.nonzero()
        self.sizes: list[int] = going.sum(1).tolist()
        """How many rows each step has."""

    def at(self, rows: Sequence[int] | np.ndarray, steps: Sequence[int] | np.ndarray) -> Tensor:
        """The slot of each of `rows` at its own step."""
        return indices(np.cumsum([0, *self.sizes])[steps] + rows, self.device)

    @cached_property
    def place(self) -> Tensor:
        return indices(self._row * self.width + self._step, self.device)

    @cached_property
    def last(self) -> Tensor:
        """(rows,): each sequence's last slot."""
        return self.at(np.arange(self.rows), np.array(self.lengths) - 1)

    @cached_property
    def mirrored(self) -> Tensor:
        """The slots in the order that reverses each sequence."""
        return self.at(self._row, np.array(self.lengths)[self._row] - 1 - self._step)
