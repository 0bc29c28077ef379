"""Sentence selection by TF-IDF (appendix C of the CNTF paper)."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from parlai_kg.dialogue import Sentence

KEPT = 2
DECAY = 0.5
"""A message's weight in the query, against the one after it."""
REACH = 10
"""Messages before these would weigh under a thousandth."""

_analyse = TfidfVectorizer(stop_words="english", strip_accents="unicode").build_analyzer()


@lru_cache(maxsize=2**14)
def _terms(text: str) -> list[str]:
    return _analyse(text)


class TfidfSelector:
    """Counts document frequencies over the candidates alone, so that no reply can sway them."""

    def __init__(self, candidates: Sequence[Sentence]) -> None:
        self.candidates = candidates
        texts = [f"{each.title} {each.text}" for each in candidates]
        self.columns: dict[str, int] = {}
        if any(map(_terms, texts)):
            vectorizer = TfidfVectorizer(analyzer=_terms, sublinear_tf=True)
            self.matrix = vectorizer.fit_transform(texts)
            self.columns, self.idf = vectorizer.vocabulary_, vectorizer.idf_

    def select(self, messages: Sequence[str]) -> list[Sentence]:
        """The candidates most like `messages`, best first. Ties go to the earlier one."""
        if not self.columns:
            return list(self.candidates[:KEPT])
        query = np.zeros(len(self.columns))
        # As `TfidfVectorizer.transform`, whose checks of its input take ten times as long as this.
        for age, message in enumerate(reversed(messages[-REACH:])):
            counts = Counter(self.columns[term] for term in _terms(message) if term in self.columns)
            weights = {column: (1 + math.log(count)) * self.idf[column] for column, count in counts.items()}
            norm = math.hypot(*weights.values())
            for column, weight in weights.items():
                query[column] += DECAY**age * weight / norm
        return [self.candidates[index] for index in np.argsort(-(self.matrix @ query), kind="stable")[:KEPT]]
