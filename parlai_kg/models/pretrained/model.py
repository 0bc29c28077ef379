"""The backbone reads the knowledge and the dialogue as one text. CNTF's heads sit on its decoder's states."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from parlai_kg.errors import KgError
from parlai_kg.models.base import Generator, Scored, Tokens, Turn
from parlai_kg.models.cntf.triples import TripleHead, TripleMemory
from parlai_kg.models.copying import Continuation, CopyHead, Prediction
from parlai_kg.models.packing import indices, masked_softmax, pad
from parlai_kg.models.pretrained.attention import Runs
from parlai_kg.models.pretrained.backbones import Backbone, Shape
from parlai_kg.models.pretrained.config import PretrainedConfig
from parlai_kg.models.pretrained.transformer import Transformer, Whole
from parlai_kg.models.pretrained.tree import Tree

SOURCE_GRAIN, REPLY_GRAIN = 16, 4
GPU_SPREAD = 128
"""How far the lengths in a run may differ on a GPU, where a call costs more than padding does."""
SHUT = -4.0
"""The gates' first logit, so that training starts from what the backbone would say."""


class Text(NamedTuple):
    keys: Tensor
    """(rows, slots, hidden)"""
    tokens: Tensor
    mask: Tensor


class Pointer(nn.Module):
    """Offers a text's tokens for copying. The backbone has attended already, so one hop with no writes is enough."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.query = nn.Linear(size, size)
        self.gate = nn.Linear(2 * size, 1)  # Eq. 9 and 11.
        self.continuation = Continuation()

    def forward(self, states: Tensor, text: Text, said: Tensor) -> CopyHead:
        matched = Continuation.matched(text.tokens, said, states.shape[1])
        scores = self.query(states) @ text.keys.transpose(1, 2) / states.shape[2] ** 0.5
        weights = masked_softmax(scores + self.continuation.score_bonus(matched), text.mask[:, None])
        gate = self.gate(torch.cat([states, weights @ text.keys], -1)).squeeze(-1)
        return CopyHead(text.tokens[:, None], weights, gate + self.continuation.gate_bonus(matched, weights))


class Sources(NamedTuple):
    dialogue: Text
    knowledge: Text
    triples: TripleMemory

    def select(self, rows: Sequence[int]) -> Sources:
        index = indices(rows, self.dialogue.keys.device)
        dialogue, knowledge = (Text(*(part.index_select(0, index) for part in text)) for text in self[:2])
        return Sources(dialogue, knowledge, self.triples.select(rows))


class State(NamedTuple):
    tree: Tree
    sources: Sources

    def select(self, rows: Sequence[int]) -> State:
        same = [self.tree.turns[row] for row in rows] == self.tree.turns
        self.tree.select(rows)
        return self if same else State(self.tree, self.sources.select(rows))


class PretrainedCntf(Generator):
    heads = ("vocabulary", "dialogue", "knowledge", "triples")

    def __init__(self, config: PretrainedConfig, dtype: torch.dtype, architecture: dict[str, Any] | None = None):
        """`architecture` is a model file's. If that file holds every weight, nothing is downloaded."""
        super().__init__()
        self.triple_dropout = config.triple_dropout
        if architecture and not config.adapter_rank:
            self.backbone = Transformer(Shape(**architecture), config.dropout, dtype).to_empty(device="cpu")
        else:
            with Backbone(config.backbone) as files:
                if architecture and architecture["fingerprint"] != files.shape.fingerprint:
                    raise KgError(
                        f"The adapters were trained on other weights than {config.backbone} holds now. "
                        "Give --backbone a folder with the weights that they were trained on."
                    )
                self.backbone = Transformer(
                    Shape(**architecture) if architecture else files.shape, config.dropout, dtype
                )
                self.backbone.fill(files.weights(), config.adapter_rank)
        size, hidden = self.backbone.shape.size, config.hidden_size
        self.queries, self.keys = (nn.Sequential(nn.Linear(size, hidden), nn.LayerNorm(hidden)) for _ in range(2))
        self.dialogue, self.knowledge = Pointer(hidden), Pointer(hidden)
        self.triples = TripleHead(size, hidden, config.hops)
        self.fusion = nn.Linear(hidden, size, bias=False)
        nn.init.zeros_(self.fusion.weight)
        for head in (self.dialogue, self.knowledge, self.triples):
            nn.init.zeros_(head.gate.weight)
            nn.init.constant_(head.gate.bias, SHUT)

    @property
    def embedding(self) -> nn.Embedding:  # type: ignore[override]
        return self.backbone.embedding

    @property
    def architecture(self) -> dict[str, Any]:
        return asdict(self.backbone.shape)

    def stepping(self) -> Iterable[nn.Module]:
        blocks = (block for layer in self.backbone.decoder.layers for block in (layer.own, layer.cross, layer.ffn))
        return [self.backbone.output, *(module for block in blocks for module in block.children())]

    def _own_precision(self) -> torch.autocast:
        """The backbone casts for itself, and the heads are too small to gain from it."""
        return torch.autocast(self.device.type, enabled=False)

    def _read(self, turns: Sequence[Turn]) -> tuple[Runs, Tensor, list[int], Sources]:
        """The encoder's input and states, each turn's place in them, and what the heads attend to."""
        lead = self.backbone.shape.lead
        texts = [[*lead, *turn.knowledge, *turn.dialogue] for turn in turns]
        order = sorted(range(len(texts)), key=lambda row: len(texts[row]))
        spread = SOURCE_GRAIN if self.device.type == "cpu" else GPU_SPREAD
        counts = [len(list(run)) for _, run in groupby(order, lambda row: (len(texts[row]) - 1) // spread)]
        runs = Runs([texts[row] for row in order], counts, SOURCE_GRAIN, self.device)
        states, places = self.backbone.encode(runs), sorted(range(len(texts)), key=order.__getitem__)
        keys = self.keys(states.float())

        def text(offsets: list[int], lengths: list[int]) -> Text:
            slots, mask = runs.slots(places, offsets, lengths)
            return Text(nn.functional.embedding(slots, keys), runs.tokens[slots], mask)

        known = [len(turn.knowledge) for turn in turns]
        dialogue = text([len(lead) + length for length in known], [len(turn.dialogue) for turn in turns])
        kept = (torch.rand(len(turns)) >= self.triple_dropout).tolist() if self.training else [True] * len(turns)
        triples = [turn.triples if keep else () for turn, keep in zip(turns, kept, strict=True)]
        memory = self.triples.attention.embed(triples, self.embedding)
        return runs, states, places, Sources(dialogue, text([len(lead)] * len(turns), known), memory)

    def _predict(self, states: Tensor, sources: Sources, said: Tensor) -> Prediction:
        """`states` is (rows, steps, size)."""
        queries = self.queries(states.float())
        context, from_triples = self.triples(queries, sources.triples, said)
        copies = [self.dialogue(queries, sources.dialogue, said), self.knowledge(queries, sources.knowledge, said)]
        fused = (states + self.fusion(context)).to(states.dtype)  # Eq. 8, as a sum, since W_5 is the backbone's.
        return Prediction(fused, self.backbone.output, [*copies, from_triples])

    def score(self, turns: Sequence[Turn], replies: Sequence[Tokens]) -> Scored:
        with self._own_precision():
            source, encoded, places, sources = self._read(turns)
            order = sorted(range(len(turns)), key=places.__getitem__)
            counts = [count for count, _ in source.shapes]
            runs = Runs([replies[row][:-1] for row in order], counts, REPLY_GRAIN, self.device)
            attender = Whole(self.backbone.decoder, runs, (source, encoded))
            states = self.backbone.decode(runs.tokens, runs.positions, attender)
            slots, mask = runs.slots(places, [0] * len(turns), [len(reply) - 1 for reply in replies])
            tokens = pad(replies, self.device)
            prediction = self._predict(nn.functional.embedding(slots, states), sources, tokens[:, :-1])
            return Scored(prediction.by_head(tokens[:, 1:], mask), mask, [None] * len(turns))

    def begin(self, turns: Sequence[Turn]) -> State:
        with self._own_precision():
            runs, states, places, sources = self._read(turns)
            slots, mask = runs.slots(places, [0] * len(turns), [runs.lengths[place] for place in places])
            return State(Tree(self.backbone.decoder, states, slots, mask), sources)

    def advance(self, state: State, said: Tensor, lengths: Sequence[int]) -> tuple[Prediction, State]:
        """One token a row: `score` does the teacher forcing."""
        with self._own_precision():
            depth = said.shape[1] - 1
            state.tree.grow(depth)
            states = self.backbone.decode(said[:, -1], torch.full_like(said[:, -1], depth), state.tree)
            return self._predict(states[:, None], state.sources, said), state
