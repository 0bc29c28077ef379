"""The BERT that encodes both dialogue and knowledge (section 3.2)."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
lazy from transformers import AutoConfig, AutoModel

from parlai_kg.errors import KgError
from parlai_kg.models.base import Tokens
from parlai_kg.models.cntf.config import CntfConfig
from parlai_kg.models.cntf.feed_forward import feed_forward
from parlai_kg.models.dropout import Dropout, dropout
from parlai_kg.models.packing import Layout, indices, length_mask, pad
from parlai_kg.models.precision import in_fp32
from parlai_kg.models.products import Linear, linear, rounded

POSITIONS = 512
SHORTEST_IN_BUCKET = 0.75
"""Of the bucket's longest text."""
WORTH_COMPILING = 2**25
"""A bucket's shape seldom recurs, so its attention runs in bf16 only from this many multiplications on."""


class Buckets:
    """Texts that come longest first, packed, and padded only beside others of like length."""

    def __init__(self, texts: list[tuple[int, ...]], device: torch.device) -> None:
        self.groups = list(_buckets(texts))
        self.masks = [length_mask([len(text) for text in group], device) for group in self.groups]
        self.layout = Layout([len(text) for text in texts], device)
        widths = [len(group[0]) for group in self.groups for _ in group]
        self.places = self.layout.runs(np.cumsum([0, *widths[:-1]]).tolist())
        """Of each token, among the buckets' flattened slots."""


class Encoder(nn.Module, ABC):
    @abstractmethod
    def encode(self, buckets: Buckets, embedding: nn.Embedding) -> Tensor:
        """(tokens, hidden), packed. More rows may follow them."""

    def forward(self, texts: Sequence[Tokens], embedding: nn.Embedding, last: dict[Any, Tensor]) -> Tensor:
        """(tokens, hidden), packed in order. A text that occurs twice is encoded once.

        `last` keeps the result for a next call with the same texts, in any order.
        """
        device = embedding.weight.device
        distinct = tuple(sorted(set(map(tuple, texts)), key=lambda text: (-len(text), text)))
        if (packed := last.get(distinct)) is None:
            last.clear()
            packed = last[distinct] = self.encode(Buckets([text for text in distinct if text], device), embedding)
        number = {text: row for row, text in enumerate(distinct)}
        _, slots = Layout([len(text) for text in distinct], device).select([number[tuple(text)] for text in texts])
        return packed.float().index_select(0, slots)


def _buckets(longest_first: list[tuple[int, ...]]) -> Iterator[list[tuple[int, ...]]]:
    while longest_first:
        count = sum(len(text) >= SHORTEST_IN_BUCKET * len(longest_first[0]) for text in longest_first)
        yield longest_first[:count]
        longest_first = longest_first[count:]


class ScratchEncoder(Encoder):
    """A randomly initialised BERT, as in the authors' experiments, over the decoder's embeddings."""

    def __init__(self, config: CntfConfig) -> None:
        super().__init__()
        size, self.rate = config.hidden_size, config.dropout
        self.projection = Linear(config.embedding_size, size, bias=False)
        self.positions = nn.Parameter(torch.randn(POSITIONS, size) * 0.02)
        self.norm = nn.Sequential(nn.LayerNorm(size), Dropout(config.dropout))
        self.layers = nn.ModuleList()
        for _ in range(config.encoder_layers):
            layer = nn.TransformerEncoderLayer(
                size, config.encoder_heads, config.encoder_ffn_size, config.dropout, "gelu", batch_first=True
            )
            layer.dropout.p = 0.0  # BERT has none inside its feed-forward block.
            self.layers.append(layer)

    def encode(self, buckets: Buckets, embedding: nn.Embedding) -> Tensor:
        """What torch's layers compute. All but the attention runs on every bucket's tokens at once."""
        layout, rate = buckets.layout, self.rate
        filled = np.zeros(sum(mask.numel() for mask in buckets.masks), np.int64)
        filled[buckets.places] = np.arange(layout.size)
        spread = indices(filled, layout.device)
        words = [token for group in buckets.groups for text in group for token in text]
        # Rounded up once, for all of the products. The extra rows are never attended to.
        columns = np.pad(
            [words, layout.runs([0] * layout.rows), buckets.places], ((0, 0), (0, rounded(len(words)) - len(words)))
        )
        tokens, positions, places = indices(columns, layout.device)
        states = self.norm(self.projection(embedding(tokens)) + self.positions.index_select(0, positions))
        layer: Any
        for layer in self.layers:
            attention = layer.self_attn
            parts = linear(states, attention.in_proj_weight, attention.in_proj_bias).index_select(0, spread)
            mixed = self._attend(parts, buckets.masks, attention).index_select(0, places)
            mixed = linear(mixed, attention.out_proj.weight, attention.out_proj.bias)
            states = layer.norm1(states + dropout(mixed, rate, self.training))
            outer = feed_forward(states, layer.linear1, layer.linear2)
            states = layer.norm2(states + dropout(outer, rate, self.training))
        return states

    def _attend(self, parts: Tensor, masks: list[Tensor], attention: nn.MultiheadAttention) -> Tensor:
        """(slots, 3 * hidden) to (slots, hidden), within each text."""
        mixed = []
        for flat, mask in zip(parts.split([mask.numel() for mask in masks]), masks, strict=True):
            small = flat.is_cpu and flat.numel() * mask.shape[1] < WORTH_COMPILING
            with in_fp32(flat.device) if small else nullcontext():
                split = (flat.float() if small else flat).view(*mask.shape, 3, attention.num_heads, -1)
                queries, keys, values = (part.contiguous() for part in split.permute(2, 0, 3, 1, 4))
                scores = queries * queries.shape[-1] ** -0.5 @ keys.transpose(2, 3)
                weights = scores.add_(mask[:, None, None].log()).softmax(-1)
                heads = dropout(weights, attention.dropout, self.training) @ values
            mixed.append(heads.transpose(1, 2).to(parts.dtype).flatten(2).flatten(0, 1))
        return torch.cat(mixed)


class PretrainedEncoder(Encoder):
    def __init__(self, config: CntfConfig, architecture: dict[str, Any] | None) -> None:
        """With a model file's `architecture` nothing is downloaded, since that file has the weights too."""
        super().__init__()
        try:
            if architecture:
                self.bert = AutoModel.from_config(AutoConfig.for_model(**architecture), trust_remote_code=False)
            else:
                self.bert = AutoModel.from_pretrained(config.encoder, trust_remote_code=False).float().train()
        except (OSError, ValueError) as error:
            raise KgError(f"Could not load --encoder {config.encoder}: {str(error).splitlines()[0]}") from error
        self.projection = nn.Linear(self.bert.config.hidden_size, config.hidden_size)

    def encode(self, buckets: Buckets, embedding: nn.Embedding) -> Tensor:
        device, pairs = buckets.layout.device, zip(buckets.groups, buckets.masks, strict=True)
        states = [self.bert(input_ids=pad(group, device), attention_mask=mask.long())[0] for group, mask in pairs]
        flat = torch.cat([each.flatten(0, 1) for each in states])
        return self.projection(flat.index_select(0, indices(buckets.places, device)))
