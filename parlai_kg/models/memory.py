"""Multi-hop attention over a memory that each read rewrites (eq. 1-3 and 15-19 of the CNTF paper)."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn

from parlai_kg.models import kernels
from parlai_kg.models.packing import Layout, Steps, indices, pad
from parlai_kg.models.precision import Preparing, in_fp32, working_type
lazy from parlai_kg.models.kernels.multi_hop import MultiHop, Plan


class Memory(NamedTuple):
    """Packed, because padding would be most of the work."""

    keys: Tensor
    """(slots, hidden): the paper's D_S or Kb_S, which is rewritten."""
    values: Tensor
    """D_H or Kb_H, which is fixed. It is like `keys` until `select`, after which a turn's beams share its rows."""
    tokens: Tensor
    """(rows, width)"""
    layout: Layout
    sources: Sequence[int]
    """Where each row's values begin."""

    @classmethod
    def of(cls, keys: Tensor, values: Tensor, texts: Sequence[Sequence[int]]) -> Memory:
        layout = Layout([len(text) for text in texts], keys.device)
        return cls(keys, values, pad(texts, keys.device), layout, layout.starts[:-1])

    def select(self, rows: Sequence[int]) -> Memory:
        layout, slots = self.layout.select(rows)
        tokens = self.tokens[:, : layout.width].index_select(0, indices(rows, layout.device))
        return Memory(self.keys.index_select(0, slots), self.values, tokens, layout, [self.sources[n] for n in rows])

    def unshared(self) -> Memory:
        """With a value for each key."""
        starts = self.layout.starts[:-1]
        if self.sources == starts and len(self.values) == len(self.keys):
            return self
        slots = indices(self.layout.runs(self.sources), self.layout.device)
        return self._replace(values=self.values.index_select(0, slots), sources=starts)


class Reading(NamedTuple):
    """The last hop's, at each step."""

    context: Tensor
    """(rows, steps, hidden)"""
    weights: Tensor
    """(rows, steps, width)"""


class Hop(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.query = nn.Linear(size, size)  # W_1
        self.key = nn.Linear(size, size, bias=False)  # W_2
        self.scorer = nn.Parameter(torch.randn(size) / size**0.5)  # v_1
        self.emulator = nn.GRUCell(size, size)
        self.gates = nn.Linear(size, 2 * size)  # W_3 and W_4

    def address(self, query: Tensor, projected: Tensor, bonus: Tensor | None, layout: Layout) -> Tensor:
        """(slots,): eq. 1 and 2."""
        scores = (self.query(query).index_select(0, layout.row) + projected).tanh() @ self.scorer
        return layout.softmax(scores if bonus is None else scores + bonus)

    def forward(
        self, query: Tensor, keys: Tensor, values: Tensor, bonus: Tensor | None, layout: Layout
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Read, then write. Returns the context, the read's weights and the new keys."""
        projected = self.key(keys)  # The read and the write address the same keys.
        weights = self.address(query, projected, bonus, layout)
        context = layout.sum(values * weights[:, None])  # Eq. 3.
        emulated = self.emulator(context.float(), query)  # Eq. 15.
        forget, add = self.gates(emulated).float().sigmoid().chunk(2, 1)  # Eq. 17 and 19.
        written = self.address(emulated, projected, bonus, layout)[:, None]
        change = add.index_select(0, layout.row) - keys * forget.index_select(0, layout.row)
        return context, weights, keys + written * change  # Eq. 16 and 18.

    def joined(self, dtype: torch.dtype) -> list[Tensor]:
        """In the order of the kernels' `Weights`."""
        cell, query, gates = self.emulator, self.query, self.gates
        weights = [
            *(self.key.weight, torch.cat([cell.weight_hh, query.weight]), torch.cat([cell.bias_hh, query.bias])),
            *(cell.weight_ih, cell.bias_ih),
            *(torch.cat([gates.weight, query.weight]), torch.cat([gates.bias, query.bias])),
        ]
        return [*(weight.to(dtype) for weight in weights), self.scorer]


class MultiHopAttention(Preparing):
    def __init__(self, size: int, hops: int) -> None:
        super().__init__()
        self.hops = nn.ModuleList(Hop(size) for _ in range(hops))

    def forward(
        self, queries: Tensor, steps: Steps, memory: Memory, bonus: Tensor | None = None
    ) -> tuple[Reading, Memory]:
        """Read at each step of `queries`, (rows, steps, hidden).

        `bonus` is (rows, steps, width), and adds to the last hop's scores.
        """
        layout = memory.layout
        if not layout.size:
            return Reading(torch.zeros_like(queries), queries.new_zeros(*queries.shape[:2], 1)), memory
        shape = layout.rows, steps.width, layout.width
        first = layout.runs(range(0, layout.rows * steps.width * layout.width, steps.width * layout.width))
        places = [first[: layout.starts[rows]] + step * layout.width for step, rows in enumerate(steps.sizes)]
        read = indices(np.concatenate(places), layout.device)  # The slots of each step in turn, within `shape`.
        run = self._by_kernels if kernels.suit(layout.device, queries.shape[2]) else self._by_torch
        bonus = None if bonus is None else bonus.flatten().index_select(0, read)
        contexts, weights, keys = run(steps.pack(queries), steps.sizes, memory, bonus)
        weights = weights.new_zeros(shape).flatten().index_copy_(0, read, weights).view(shape)
        return Reading(steps.pad(contexts), weights), memory._replace(keys=keys)

    def _by_torch(
        self, queries: Tensor, sizes: list[int], memory: Memory, bonus: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the contexts and weights, packed step by step as `queries` and `bonus` are, and the last keys."""
        keys, values, _, layout, _ = memory.unshared()
        bonuses = [None] * len(sizes) if bonus is None else bonus.split([layout.starts[rows] for rows in sizes])
        contexts, attention, finished = [], [], []
        with in_fp32(layout.device):
            for query, extra in zip(queries.split(sizes), bonuses, strict=True):
                if len(query) < layout.rows:  # The rows that have finished are the last ones, and are cut off.
                    layout = Layout(layout.lengths[: len(query)], layout.device)
                    keys, done = keys.split([layout.size, len(keys) - layout.size])
                    values = values[: layout.size]
                    finished.append(done)
                for hop in self.hops:
                    context, weights, keys = hop(query, keys, values, extra if hop is self.hops[-1] else None, layout)
                contexts.append(context)
                attention.append(weights)
        return torch.cat(contexts), torch.cat(attention), torch.cat([keys, *reversed(finished)])

    def _by_kernels(
        self, queries: Tensor, sizes: list[int], memory: Memory, bonus: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        learning = torch.is_grad_enabled()
        keys, values, _, layout, sources = memory.unshared() if learning else memory
        weights = self.prepared(working_type(layout.device), self._joined)
        plan = Plan(sizes, layout.starts, sources, learning)
        return MultiHop.apply(plan, queries, keys.contiguous(), values.contiguous(), bonus, *weights)

    def _joined(self, dtype: torch.dtype) -> list[Tensor]:
        return [weight for hop in self.hops for weight in cast(Hop, hop).joined(dtype)]
