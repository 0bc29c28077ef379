"""The context encoder and the knowledge encoder (sections 3.1 and 3.2)."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from parlai_kg.models.base import Tokens, Turn, longest_first
from parlai_kg.models.dropout import Dropout
from parlai_kg.models.dual_wgan.attention import GatedAttention, Rows, pool
from parlai_kg.models.dual_wgan.config import DualWganConfig
from parlai_kg.models.packing import Layout, Steps, indices, length_mask, pad
from parlai_kg.models.recurrent import Gru


class Encoding(NamedTuple):
    condition: Tensor
    """(turns, 2 * hidden): u_n and A^qc, which the latent generators and the critics see."""
    grounding: Tensor
    """(turns, 2 * hidden): A^qk and A^ck. It has no columns under CE."""
    knowledge: Rows | None
    """A^k"""


class BiGru(nn.Module):
    def __init__(self, config: DualWganConfig) -> None:
        super().__init__()
        self.dropout = Dropout(config.dropout)
        self.gru = Gru(config.embedding_size, config.hidden_size // 2, bidirectional=True)

    def forward(self, texts: Sequence[Tokens], embedding: nn.Embedding) -> tuple[Rows, Tensor]:
        """Each word's state (eq. 1), and each text's vector: the last state of each direction (eq. 2)."""
        device, order = embedding.weight.device, longest_first(texts)
        steps, places = Steps([max(len(texts[row]), 1) for row in order], device), indices(order, device).argsort()
        states = self.gru.run(self.dropout(embedding(steps.pack(pad([texts[row] for row in order], device)))), steps)
        half = self.gru.hidden_size
        ends = torch.cat([states[: steps.rows, half:], states.index_select(0, steps.last)[:, :half]], 1)
        words = steps.pad(states).index_select(0, places)
        return Rows(words, length_mask([len(text) for text in texts], device)), ends.index_select(0, places)


class Encoder(nn.Module):
    def __init__(self, config: DualWganConfig) -> None:
        super().__init__()
        size = config.hidden_size
        self.context_size = config.context_size
        self.utterances = BiGru(config)
        self.context = Gru(size, size, batch_first=True)
        self.query_context = GatedAttention(size)
        self.knowledge = BiGru(config) if config.knowledge_encoder else None
        if self.knowledge:
            self.query_knowledge, self.context_knowledge = GatedAttention(size), GatedAttention(size)

    def forward(self, turns: Sequence[Turn], embedding: nn.Embedding) -> Encoding:
        histories = [turn.utterances[-self.context_size :] for turn in turns]
        layout = Layout([len(history) for history in histories], embedding.weight.device)
        words, vectors = self.utterances([text for history in histories for text in history], embedding)
        last = indices([end - 1 for end in layout.starts[1:]], layout.device)
        width = max(len(history[-1]) for history in histories)
        query = Rows(words.vectors[:, :width].index_select(0, last), words.mask[last, :width])  # H
        steps = Steps([layout.width] * layout.rows, layout.device)
        context = Rows(
            steps.pad(self.context.run(steps.pack(layout.pad(vectors)), steps)),
            length_mask(layout.lengths, layout.device),
        )  # C
        context = self.query_context(context, query)  # A^c
        condition = torch.cat([vectors[last], pool(context, query)], 1)
        if not self.knowledge:
            return Encoding(condition, condition[:, :0], None)
        knowledge = self.query_knowledge(self.knowledge([turn.knowledge for turn in turns], embedding)[0], query)
        both = self.context_knowledge(context, knowledge)
        return Encoding(condition, torch.cat([pool(knowledge, query), pool(both, query)], 1), knowledge)
