"""The selector's two pretrained models. Both are six-layer BERTs, run on texts laid end to end with no padding."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from tokenizers import Encoding, Tokenizer
from torch import Tensor
from torch.nn import functional

from parlai_kg.errors import KgError
from parlai_kg.models.products import packed

EMBEDDER = ("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41")
RERANKER = ("cross-encoder/ms-marco-MiniLM-L6-v2", "233902d25c440f23af6f7d6e94d2946bac0bee0a")
"""Name and revision. The scorers were fitted to these very weights."""
LAYERS, HEADS, SIZE = 6, 12, 384
LONGEST = 128
"""Tokens read of a text, or of a pair."""
TOKENS_A_BATCH = 1024


class MiniLm:
    """Plain tensors, so loading one draws no random numbers from a training run, and imports no `transformers`."""

    def __init__(self, name: str, revision: str) -> None:
        try:
            files = [hf_hub_download(name, file, revision=revision) for file in ("tokenizer.json", "model.safetensors")]
        except Exception as error:  # The hub's errors share no base class, and differ between its versions.
            raise KgError(
                f"The selector needs {name} from the Hugging Face hub, and could not get it "
                f"({str(error).strip().splitlines()[0]}). Run once with a connection, or use --selector tfidf."
            ) from error
        self.tokenizer = Tokenizer.from_file(files[0])
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(LONGEST)
        self.weights = {key.removeprefix("bert."): value for key, value in load_file(files[1]).items()}
        matrices = [key for key, value in self.weights.items() if value.dim() == 2 and "embeddings." not in key]
        self.layers = {
            name: packed(self.weights.pop(f"{name}.weight"), self.weights[f"{name}.bias"])
            for name in (key.removesuffix(".weight") for key in matrices)
        }

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """(texts, SIZE): the mean of each text's states, of length one."""
        means = {row: states.mean(0) for row, states in self._states([self._encode(text) for text in texts])}
        return functional.normalize(torch.stack([means[row] for row in range(len(texts))]).float()).numpy()

    def relevance(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """(pairs,): the logit that a passage answers a question."""
        encodings = [self._encode(*pair) for pair in pairs]
        first = {row: states[0] for row, states in self._states(encodings, first_only=True)}
        pooled = self.layers["pooler.dense"](torch.stack([first[row] for row in range(len(pairs))])).tanh()
        return self.layers["classifier"](pooled)[:, 0].float().numpy()

    def _encode(self, *texts: str) -> Encoding:
        """Half a surrogate pair would stop the tokenizer, and what lies far past `LONGEST` would slow it."""
        first, *second = (text[: 20 * LONGEST].encode(errors="replace").decode() for text in texts)
        return self.tokenizer.encode(first, pair=second[0] if second else None)

    def _states(self, encodings: Sequence[Encoding], *, first_only: bool = False) -> Iterator[tuple[int, Tensor]]:
        """Each text's row and its (tokens, SIZE) states, or only its first token's. The shortest text comes first."""
        rows = sorted(range(len(encodings)), key=lambda row: len(encodings[row]))
        ends = np.cumsum([len(encodings[row]) for row in rows])
        for batch in np.split(rows, np.flatnonzero(np.diff(ends // TOKENS_A_BATCH)) + 1):
            yield from zip(batch.tolist(), self._forward([encodings[row] for row in batch], first_only), strict=True)

    def _forward(self, encodings: Sequence[Encoding], first_only: bool) -> Sequence[Tensor]:
        lengths = [len(encoding) for encoding in encodings]
        ids = {
            "word": [token for encoding in encodings for token in encoding.ids],
            "token_type": [kind for encoding in encodings for kind in encoding.type_ids],
            "position": [position for length in lengths for position in range(length)],
        }
        looked_up = [self.weights[f"embeddings.{kind}_embeddings.weight"][rows] for kind, rows in ids.items()]
        states = self._norm("embeddings", torch.stack(looked_up).sum(0))  # (tokens, SIZE)
        for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
            projected = [self.layers[f"{layer}.attention.self.{part}"](states) for part in ("query", "key", "value")]
            attended = _attend(projected, lengths)
            if first_only and layer.endswith(f".{LAYERS - 1}"):  # Nothing reads the other tokens from here on.
                starts, lengths = np.cumsum([0, *lengths[:-1]]), [1] * len(lengths)
                states, attended = states[starts], attended[starts]
            attended = self.layers[f"{layer}.attention.output.dense"](attended)
            states = self._norm(f"{layer}.attention.output", states + attended)
            inner = functional.gelu(self.layers[f"{layer}.intermediate.dense"](states))
            states = self._norm(f"{layer}.output", states + self.layers[f"{layer}.output.dense"](inner))
        return states.split(lengths)

    def _norm(self, name: str, inputs: Tensor) -> Tensor:
        weight, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return functional.layer_norm(inputs, (SIZE,), weight, bias, eps=1e-12)


def _attend(projected: Sequence[Tensor], lengths: Sequence[int]) -> Tensor:
    """Self-attention within each text. Neighbours of one length go together, and need no mask."""
    runs = [(length, len(list(run))) for length, run in groupby(lengths)]
    pieces = (part.split([length * count for length, count in runs]) for part in projected)
    attended = []
    for (length, count), *parts in zip(runs, *pieces, strict=True):
        query, key, value = (part.view(count, length, HEADS, -1).transpose(1, 2) for part in parts)
        attended.append(functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).reshape(-1, SIZE))
    return torch.cat(attended)


@cache
def embedder() -> MiniLm:
    return MiniLm(*EMBEDDER)


@cache
def reranker() -> MiniLm:
    return MiniLm(*RERANKER)
