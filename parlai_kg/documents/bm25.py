"""BM25 as Lucene computes it, in one sparse matrix that is quick to build again when a file changes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, count

import numpy as np
from scipy.sparse import csr_matrix

K1, B = 1.2, 0.75


class Bm25:
    def __init__(self, rows: Sequence[str]) -> None:
        """A row is a sentence's terms, each followed by a space."""
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        lengths = np.fromiter((row.count(" ") for row in rows), np.int32, len(rows))
        terms = np.fromiter(map(numbers.__getitem__, chain.from_iterable(map(str.split, rows))), np.int32)
        owners = np.repeat(np.arange(len(rows), dtype=np.int32), lengths)
        shape = len(numbers), len(rows)
        matrix = csr_matrix((np.ones(len(terms), np.float32), (terms, owners)), shape)  # Sums the repeats.
        total, holders = max(np.count_nonzero(lengths), 1), np.diff(matrix.indptr)
        idf = np.log1p((total - holders + 0.5) / (holders + 0.5))
        norm = K1 * (1 - B + B * lengths * (total / max(len(terms), 1)))
        matrix.data *= np.repeat(idf, holders) / (matrix.data + norm[matrix.indices])
        self.numbers, self.matrix = dict(numbers), matrix

    def best(self, weights: Mapping[str, float], count: int) -> list[tuple[int, float]]:
        """The rows with the highest scores above zero. Of equals, the earlier comes first."""
        known = {self.numbers[term]: weight for term, weight in weights.items() if term in self.numbers}
        if not known or count < 1:
            return []
        scores = self.matrix[list(known)].T @ np.array(list(known.values()), float)
        rows = np.flatnonzero(scores > 0)
        if len(rows) > count:
            rows = rows[scores[rows] >= np.partition(scores[rows], -count)[-count]]
        rows = rows[np.argsort(-scores[rows], kind="stable")[:count]]
        return list(zip(rows.tolist(), scores[rows].tolist(), strict=True))
