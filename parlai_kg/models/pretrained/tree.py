"""The decoder's memory during a search.

A turn's hypotheses are a tree. Every step's keys and values stay where they were written, and a hypothesis attends to
those of its ancestors, so nothing is copied when beams are reordered and the source is kept once for each turn.
"""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from parlai_kg.models.packing import indices
from parlai_kg.models.pretrained.attention import attend, hiding
from parlai_kg.models.pretrained.transformer import Stack

ROOM = 64
"""Slots that are added at a time, at the least."""
FULL_ENOUGH = 0.75
"""Turns that have ended are dropped when less than this share goes on."""


class Tree:
    """Changed in place: a search only goes forward."""

    def __init__(self, decoder: Stack, states: Tensor, slots: Tensor, mask: Tensor) -> None:
        """`states` are the encoder's, and `slots` and `mask`, (turns, length), say which are each turn's."""
        self.decoder, self.sizes = decoder, (decoder.shape.heads, decoder.shape.head_size)
        read = (layer.source(states).index_select(0, slots.flatten()) for layer in decoder.layers)
        self.source = [self._heads(each, len(slots)).contiguous() for each in read]  # (2, turns, heads, length, size)
        self.padding = hiding(mask)[:, None, None].to(states.dtype)
        self.written = [each[:, :, :, :0] for each in self.source]
        self.turns = list(range(len(slots)))
        """Each row's."""
        self.ancestors = mask[:, :0]  # (rows, slots written)
        self.depths = slots[0, :0]  # (slots written,)

    def _heads(self, flat: Tensor, turns: int) -> Tensor:
        return flat.view(turns, len(flat) // turns, -1, *self.sizes).permute(2, 0, 3, 1, 4)

    def select(self, rows: Sequence[int]) -> None:
        self.turns, self.ancestors = [self.turns[row] for row in rows], self.ancestors[list(rows)]
        live = sorted(set(self.turns))
        if len(live) < FULL_ENOUGH * len(self.padding):
            self.source, self.written = ([each[:, live] for each in part] for part in (self.source, self.written))
            self.padding, self.turns = self.padding[live], [live.index(turn) for turn in self.turns]

    def grow(self, depth: int) -> None:
        """Give each row a slot for its next token."""
        seen: Counter[int] = Counter()
        ranks = []
        for turn in self.turns:
            ranks.append(seen[turn])
            seen[turn] += 1
        self.width, device = max(seen.values()), self.padding.device
        places = [turn * self.width + rank for turn, rank in zip(self.turns, ranks, strict=True)]
        whole = places == list(range(len(self.padding) * self.width))
        self.places = None if whole else indices(places, device)
        own = indices(ranks, device)[:, None] == torch.arange(self.width, device=device)
        self.ancestors = torch.cat([self.ancestors, own], 1)
        self.depths = functional.pad(self.depths, (0, self.width), value=depth)
        if len(self.depths) > (room := self.written[0].shape[3]):
            self.written = [functional.pad(each, (0, 0, 0, max(room, self.width, ROOM))) for each in self.written]
        hidden = hiding(self._spread(self.ancestors)).view(len(self.padding), 1, self.width, -1)
        self.bias = (hidden + self.decoder.bias(self.depths[None] - depth)).to(self.padding.dtype)

    def _spread(self, rows: Tensor) -> Tensor:
        """(rows, n) to (turns * width, n)."""
        if self.places is None:
            return rows
        return rows.new_zeros(len(self.padding) * self.width, rows.shape[1]).index_copy_(0, self.places, rows)

    def _gather(self, spread: Tensor) -> Tensor:
        return spread if self.places is None else spread.index_select(0, self.places)

    def own(self, layer: int, projected: Tensor) -> Tensor:
        parts = self._heads(self._spread(projected), len(self.padding))
        written = self.written[layer][:, :, :, : len(self.depths)]
        written[:, :, :, -self.width :] = parts[1:]
        return self._gather(attend(parts[0], written[0], written[1], self.bias))

    def cross(self, layer: int, queries: Tensor) -> Tensor:
        key, value = self.source[layer]
        return self._gather(attend(self._heads(self._spread(queries), len(self.padding))[0], key, value, self.padding))
