"""BM25 as Lucene computes it, in arrays that a single sort builds, since they are built again when a file changes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, count

import numpy as np

K1, B = 1.2, 0.75


class Bm25:
    def __init__(self, rows: Sequence[str]) -> None:
        """A row is a sentence's terms, each followed by a space."""
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        lengths = np.array([row.count(" ") for row in rows])
        terms = np.fromiter(map(numbers.__getitem__, chain.from_iterable(map(str.split, rows))), np.int64)
        pairs, repeats = np.unique(terms * len(rows) + np.repeat(np.arange(len(rows)), lengths), return_counts=True)
        terms, self.rows = np.divmod(pairs, len(rows))  # By term, and then by row.
        holders = np.bincount(terms)  # (terms,)
        total = max(int(np.count_nonzero(lengths)), 1)
        idf = np.log1p((total - holders + 0.5) / (holders + 0.5))
        norm = K1 * (1 - B + B * lengths * total / max(lengths.sum(), 1))  # (rows,)
        self.scores = idf[terms] * repeats / (repeats + norm[self.rows])
        self.starts = np.concatenate([[0], np.cumsum(holders)])
        self.numbers, self.size = dict(numbers), len(rows)

    def best(self, weights: Mapping[str, float], count: int) -> list[tuple[int, float]]:
        """The rows with the highest scores above zero. Of equals, the earlier comes first."""
        scores = np.zeros(self.size)
        for term in sorted(weights.keys() & self.numbers.keys()):
            start, end = self.starts[self.numbers[term] : self.numbers[term] + 2]
            scores[self.rows[start:end]] += weights[term] * self.scores[start:end]
        rows = np.flatnonzero(scores > 0)
        if len(rows) > count > 0:
            rows = rows[scores[rows] >= np.partition(scores[rows], -count)[-count]]
        rows = rows[np.argsort(-scores[rows], kind="stable")[:count]]
        return list(zip(rows.tolist(), scores[rows].tolist(), strict=True))
