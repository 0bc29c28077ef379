"""Multi-hop attention over triples (eq. 4-6), and what copying from them emits."""

from collections.abc import Sequence
from itertools import groupby
from math import gcd
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from parlai_kg.models.base import Tokens
from parlai_kg.models.copying import NO_TOKEN, Continuation, CopyHead, Gate
from parlai_kg.models.memory import Reading
from parlai_kg.models.packing import Layout, indices, masked_softmax, pad
from parlai_kg.models.precision import Preparing, working_type
from parlai_kg.models.products import Linear, linear


class TripleMemory(NamedTuple):
    """Neighbouring rows of one turn, such as its beams, share a group. Every group has as many rows."""

    vectors: Tensor
    """(groups, triples, hidden)"""
    tails: Tensor
    """(groups, triples, longest tail)"""
    tail_lengths: Tensor
    """(groups, triples): zero for padding."""
    rows: int

    def select(self, rows: Sequence[int]) -> TripleMemory:
        groups = [row * len(self.vectors) // self.rows for row in rows]
        groups = groups[:: gcd(*(len(list(run)) for _, run in groupby(groups)))]
        if groups == list(range(len(self.vectors))):
            return self._replace(rows=len(rows))
        index = indices(groups, self.vectors.device)
        return TripleMemory(self.vectors[index], self.tails[index], self.tail_lengths[index], len(rows))

    def grouped(self, by_row: Tensor) -> Tensor:
        """(rows, steps, size) to (groups, every step of the group's rows, size)."""
        return by_row.reshape(len(self.vectors), -1, by_row.shape[2])

    def progress(self, said: Tensor, steps: int) -> Tensor:
        """(rows, steps, triples): how many of each tail's first tokens were just said, short of all of them."""
        groups, triples, longest = self.tails.shape
        reach = min(longest - 1, said.shape[1])
        recent = functional.pad(said, (reach, 0), value=NO_TOKEN)[:, -steps - reach :]
        recent = recent.int().view(groups, -1, steps + reach, 1)
        inner = torch.arange(1, reach + 1, device=said.device) < self.tail_lengths[..., None]
        wanted = self.tails[..., :reach].where(inner, NO_TOKEN - 1).int().permute(2, 0, 1).contiguous()
        begun = torch.ones_like(recent, dtype=torch.bool)  # Whether the tail's first `count` tokens end at each place.
        progress = said.new_zeros(*recent.shape[:2], steps, triples, dtype=torch.uint8)
        for count, tokens in enumerate(wanted[:, :, None, None], 1):
            begun = begun[:, :, :-1] & (recent[:, :, count:] == tokens)
            progress = progress.maximum(begun[:, :, -steps:].view(torch.uint8) * count)
        return progress.flatten(0, 1).long()

    def next_tokens(self, progress: Tensor) -> Tensor:
        """(rows, steps, triples): each tail's first token, or its next one if it has been begun."""
        return self.tails.transpose(1, 2).gather(1, self.grouped(progress)).view(progress.shape)


class TripleAttention(Preparing):
    """A triple is embedded from the subwords of its three parts, so an unseen name or relation has a vector too."""

    def __init__(self, embedding_size: int, size: int, hops: int) -> None:
        super().__init__()
        self.parts = nn.ModuleList(Linear(embedding_size, size, bias=False) for _ in ("head", "relation", "tail"))
        self.views = nn.Parameter(torch.randn(hops + 1, size, size) / size**0.5)  # E^(p) = vectors @ views[p]

    def embed(self, turns: Sequence[Sequence[tuple[Tokens, Tokens, Tokens]]], embedding: nn.Embedding) -> TripleMemory:
        device = embedding.weight.device
        columns, tables = [], []  # Each distinct head, relation and tail is embedded once. The first is padding.
        for part in range(3):
            numbers: dict[tuple[int, ...], int] = {(): 0}
            rows = [[numbers.setdefault(tuple(triple[part]), len(numbers)) for triple in each] for each in turns]
            columns.append(pad(rows, device))
            tables.append(list(numbers))
        phrases = [phrase for table in tables for phrase in table]
        tokens = indices([token for phrase in phrases for token in phrase], device)
        means = Layout([len(phrase) for phrase in phrases], device).mean(embedding(tokens))
        each = zip(columns, self.parts, means.split([len(table) for table in tables]), strict=True)
        h, r, t = (project(mean).float().index_select(0, column.flatten()) for column, project, mean in each)
        vectors = (h + r + t).to(working_type(device)).unflatten(0, columns[2].shape)
        lengths = indices([len(tail) for tail in tables[2]], device)
        return TripleMemory(vectors, pad(tables[2], device)[columns[2]], lengths[columns[2]], len(turns))

    def forward(self, queries: Tensor, memory: TripleMemory, bonus: Tensor) -> Reading:
        """`queries` is (rows, steps, hidden). Each hop's view is applied to it, not to the many triples."""
        shape, queries, bonus = queries.shape[:2], memory.grouped(queries), memory.grouped(bonus)
        mask = memory.tail_lengths[:, None] > 0
        views = self.prepared(working_type(queries.device), lambda dtype: self.views.to(dtype).unbind())
        for hop in range(1, len(views)):
            scores = linear(queries, views[hop - 1]) @ memory.vectors.transpose(1, 2)  # (groups, steps, triples)
            weights = masked_softmax(scores + bonus if hop == len(views) - 1 else scores, mask)  # Eq. 4.
            context = linear(weights @ memory.vectors, views[hop].T).float()  # Eq. 5.
            queries = queries + context  # Eq. 6.
        return Reading(context.view(*shape, -1), weights.view(*shape, -1))


class TripleHead(nn.Module):
    """Attends to the triples, and offers their tails for copying, a token at a time."""

    def __init__(self, embedding_size: int, size: int, hops: int) -> None:
        super().__init__()
        self.attention = TripleAttention(embedding_size, size, hops)
        self.gate = Gate(size)  # Eq. 13.
        self.continuation = Continuation()

    def forward(self, states: Tensor, memory: TripleMemory, said: Tensor) -> tuple[Tensor, CopyHead]:
        progress = memory.progress(said, states.shape[1])
        context, weights = self.attention(states, memory, self.continuation.score_bonus(progress))
        gate = self.gate.logit(states, context) + self.continuation.gate_bonus(progress, weights)
        return context, CopyHead(memory.next_tokens(progress), weights, gate)
