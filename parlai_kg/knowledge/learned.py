"""`--selector learned`: a shortlist, a scorer over a bi-encoder's cosines, and for documents a cross-encoder."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from parlai_kg.dialogue import Sentence
from parlai_kg.documents.index import Documents
from parlai_kg.knowledge.features import features, reranking_features, texts_read
from parlai_kg.knowledge.library import Library
from parlai_kg.knowledge.passages import Passage, Pool, vectors
from parlai_kg.knowledge.past import KEPT, Past
from parlai_kg.knowledge.scorer import load_scorers
from parlai_kg.knowledge.shortlist import Listed, shortlist
from parlai_kg.knowledge.version import WEIGHTS

ALL_SCORED = 128
"""A turn with more candidates than this gets a shortlist, as documents do."""
RERANKED = 6

_listed = lru_cache(maxsize=8)(Listed)


class LearnedSelector:
    """It keeps nothing of a dialogue between turns, so a choice depends on its `Past` alone."""

    def __init__(self, documents: Documents | None = None) -> None:
        self.scorers = load_scorers(WEIGHTS)
        self.library = Library(documents) if documents else None

    def prepare(self, messages: Sequence[str]) -> None:
        vectors(messages)

    def select(self, past: Past, candidates: tuple[Sentence, ...]) -> list[Sentence]:
        self.prepare(texts_read(past))
        own = shortlist(past, _listed(candidates)) if len(candidates) > ALL_SCORED else _whole(candidates)
        passages = (*(self.library.shortlist(past) if self.library else ()), *own)
        if not passages:
            return []
        pool = _pool(passages)
        known = features(past, pool, self.scorers.acts(vectors([past.last.text])[0]))
        scores = self.scorers.first(known)
        rows = best_rows(pool, scores.passages)
        if self.library:
            rows = rows[:RERANKED]
            scores = self.scorers.second(reranking_features(past, pool, known, scores.passages, rows))
            rows = [rows[row] for row in _best_first(scores.passages)]
        return [] if scores.nothing > 0 else [passages[row].sentence for row in rows[:KEPT]]


def _best_first(scores: np.ndarray) -> list[int]:
    """Scores that differ only by rounding go to the earlier passage."""
    return np.argsort(-scores.round(4), kind="stable").tolist()


def best_rows(pool: Pool, scores: np.ndarray) -> list[int]:
    """Best first, and each text once."""
    rows: dict[str, int] = {}
    for row in _best_first(scores):
        rows.setdefault(pool.passages[row].sentence.text, row)
    return list(rows.values())


@lru_cache(maxsize=256)
def _whole(sentences: Sequence[Sentence]) -> Sequence[Passage]:
    return [Passage.at(sentences, number) for number in range(len(sentences))]


_pool = lru_cache(maxsize=256)(Pool)
