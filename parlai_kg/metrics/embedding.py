"""Embedding Average, Vector Extrema and Greedy Matching (Liu et al., 2016)."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np

from parlai_kg.metrics.text import Text


class Similarity(NamedTuple):
    average: float
    extrema: float
    greedy: float


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.maximum(np.sqrt(np.einsum("...i,...i->...", vectors, vectors)), 1e-12)


class Embedder:
    def __init__(self, vectors: Mapping[str, np.ndarray]) -> None:
        self._vectors = vectors
        self._vector = cache(self._look_up)

    def _look_up(self, token: str) -> bytes:
        """Bytes, which join many times faster than arrays stack. Empty if the token has no vector."""
        vector = self._vectors.get(token)
        return b"" if vector is None or not vector.any() else np.asarray(vector, dtype=np.float32).tobytes()

    def similarities(self, replies: Sequence[Text], label: Text) -> dict[Text, Similarity]:
        """Nothing if no word of the label has a vector, and else 0 for a reply in which none has."""
        found = {text: list(filter(None, map(self._vector, text.tokens.items))) for text in (label, *replies)}
        if not found[label]:
            return {}
        texts = [text for text, words in found.items() if words]  # The label is the first.
        counts = [len(found[text]) for text in texts]
        bounds = [0, *accumulate(counts)]
        words = np.frombuffer(b"".join(chain(*found.values())), dtype=np.float32).reshape(bounds[-1], -1)

        ones = np.ones(max(counts), dtype=np.float32)
        total, high, low = pooled = np.empty((3, len(texts), words.shape[1]), dtype=np.float32)
        for (start, end), sums, most, least in zip(pairwise(bounds), total, high, low, strict=True):
            part = words[start:end]
            np.dot(ones[: end - start], part, out=sums)  # Twice as fast as a sum, at this size.
            np.maximum.reduce(part, out=most)
            np.minimum.reduce(part, out=least)
        high[:] = np.where(high >= -low, high, low)
        units = pooled[:2] / _lengths(pooled[:2])[..., None]  # (average and extrema, texts, size)
        average, extrema = np.einsum("ktd,kd->kt", units, units[:, 0]).tolist()

        lengths = _lengths(words)
        cosines = words[: counts[0]] @ words.T / lengths / lengths[: counts[0], None]  # (label's words, all words)
        towards_label = np.add.reduceat(cosines.max(0), bounds[:-1]) / counts
        towards_reply = np.maximum.reduceat(cosines, bounds[:-1], axis=1).sum(0) / counts[0]
        scores = map(Similarity, average, extrema, ((towards_label + towards_reply) / 2).tolist(), strict=True)
        return dict.fromkeys(replies, Similarity(0, 0, 0)) | dict(zip(texts, scores, strict=True))
