"""The whole network: encoders, the sliding window, the interactive module and the decoder."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from parlai_kg.models.base import Generator, Scored, Tokens, Turn, longest_first
from parlai_kg.models.cntf.config import SCRATCH, CntfConfig
from parlai_kg.models.cntf.encoder import PretrainedEncoder, ScratchEncoder
from parlai_kg.models.cntf.triples import TripleHead, TripleMemory
from parlai_kg.models.copying import Prediction
from parlai_kg.models.dropout import Dropout
from parlai_kg.models.memory import Memory, MultiHopAttention
from parlai_kg.models.packing import Steps, indices
from parlai_kg.models.precision import Preparing, working_type
from parlai_kg.models.recurrent import Gru
from parlai_kg.models.text_head import TextHead
from parlai_kg.models.vocabulary import Vocabulary


class PastTurn(NamedTuple):
    """One turn's part of D_S and D_H, detached."""

    keys: Tensor
    values: Tensor
    tokens: Tokens


class State(NamedTuple):
    hidden: Tensor
    """(rows, hidden)"""
    dialogue: Memory
    knowledge: Memory
    triples: TripleMemory

    def select(self, rows: Sequence[int]) -> State:
        memories = self.dialogue.select(rows), self.knowledge.select(rows), self.triples.select(rows)
        return State(self.hidden[indices(rows, self.hidden.device)], *memories)


class Cntf(Generator, Preparing):
    heads = ("vocabulary", "dialogue", "knowledge", "triples")

    def __init__(self, config: CntfConfig, vocabulary: int, architecture: dict[str, Any] | None = None) -> None:
        """`architecture` is a pretrained encoder's stored configuration."""
        super().__init__()
        size = config.hidden_size
        self.window = config.window
        self.embedding = nn.Embedding(vocabulary, config.embedding_size)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.encoder = ScratchEncoder(config) if config.encoder == SCRATCH else PretrainedEncoder(config, architecture)
        self.interactive = MultiHopAttention(size, config.hops) if config.interactive_module else None
        self.decoder = Gru(config.embedding_size, size, batch_first=True)
        self.dialogue, self.knowledge = (TextHead(size, config.hops, config.copy_continuation) for _ in range(2))
        self.triples = TripleHead(config.embedding_size, size, config.hops)
        self.dropout = Dropout(config.dropout)
        self.output = Vocabulary(4 * size, vocabulary, config.dropout)  # W_5

    def begin(self, turns: Sequence[Turn]) -> State:
        groups = [[turn.dialogue for turn in turns], [turn.knowledge for turn in turns]]
        groups.append([turn.earlier_knowledge if self.interactive else () for turn in turns])
        # At inference a batch is read twice: to score its replies, and to search.
        last: dict[Any, Tensor] = self.prepared(working_type(self.device), lambda _: {})
        encoded = self.encoder([text for group in groups for text in group], self.embedding, last)
        states = encoded.split([sum(map(len, group)) for group in groups])
        current, knowledge, earlier = (Memory.of(h, h, texts) for h, texts in zip(states, groups, strict=True))
        if self.interactive:  # Section 3.6.1. Its writes go to a copy of the memory.
            query = earlier.layout.mean(earlier.values)[:, None]
            hidden = self.interactive(query, Steps([1] * len(turns), self.device), current)[0].context[:, 0]
        else:
            hidden = current.layout.mean(current.values)
        triples = self.triples.attention.embed([turn.triples for turn in turns], self.embedding)
        return State(hidden, self._slide(turns, current), knowledge, triples)

    def _slide(self, turns: Sequence[Turn], current: Memory) -> Memory:
        """Section 3.2.1: put the turns that each row carries before its current one."""
        pairs = zip(turns, current.values.split(current.layout.lengths), strict=True)
        windows = [[*(turn.carried or ()), PastTurn(states, states, turn.dialogue)] for turn, states in pairs]
        return Memory.of(
            torch.cat([past.keys for window in windows for past in window]),
            torch.cat([past.values for window in windows for past in window]),
            [[token for past in window for token in past.tokens] for window in windows],
        )

    def advance(self, state: State, said: Tensor, lengths: Sequence[int]) -> tuple[Prediction, State]:
        # Eq. 7 feeds no context back, so the GRU runs over all steps at once.
        steps = Steps(lengths, self.device)
        packed = self.decoder.run(
            self.dropout(self.embedding(steps.pack(said[:, -steps.width :]))), steps, state.hidden
        )
        states = steps.pad(packed)
        dialogue_context, from_dialogue, dialogue = self.dialogue(states, steps, state.dialogue, said)
        knowledge_context, from_knowledge, knowledge = self.knowledge(states, steps, state.knowledge, said)
        triple_context, from_triples = self.triples(states, state.triples, said)
        fused = torch.cat([states, dialogue_context, knowledge_context, triple_context], -1)  # Eq. 8.
        # Eq. 10's gate opens towards the vocabulary, where those of eq. 12 and 14 open towards their copy heads.
        copies = [from_dialogue._replace(gate=-from_dialogue.gate), from_knowledge, from_triples]
        return Prediction(fused, self.output, copies), State(packed[steps.last], dialogue, knowledge, state.triples)

    def score(self, turns: Sequence[Turn], replies: Sequence[Tokens]) -> Scored:
        order = longest_first(replies)
        by_head, mask, state = self.force(self.begin([turns[row] for row in order]), replies)
        places = sorted(range(len(turns)), key=order.__getitem__)
        return Scored(
            by_head, mask, [self._carry(t, state.dialogue, row) for t, row in zip(turns, places, strict=True)]
        )

    def _carry(self, turn: Turn, memory: Memory, row: int) -> list[PastTurn]:
        """The turns that stay in the window, with D_S as the reply left it. Copied, so that the batch can be freed."""
        texts = [*(past.tokens for past in turn.carried or ()), turn.dialogue]
        slots, sizes = slice(*memory.layout.starts[row : row + 2]), [len(text) for text in texts]
        parts = zip(
            memory.keys.detach()[slots].split(sizes), memory.values.detach()[slots].split(sizes), texts, strict=True
        )
        kept = list(parts)[max(len(texts) + 1 - self.window, 0) :]
        return [PastTurn(keys.clone(), values.clone(), text) for keys, values, text in kept]
