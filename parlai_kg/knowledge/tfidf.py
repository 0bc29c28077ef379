"""Sentence selection by TF-IDF (appendix C of the CNTF paper)."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from parlai_kg.dialogue import Sentence
from parlai_kg.documents.index import Documents
from parlai_kg.knowledge.past import KEPT, Past

DECAY = 0.5
"""A message's weight in the query, against the one after it."""
REACH = 10
"""Messages before these would weigh under a thousandth."""

_analyse = TfidfVectorizer(stop_words="english", strip_accents="unicode").build_analyzer()


@lru_cache(maxsize=2**14)
def _terms(text: str) -> list[str]:
    return _analyse(text)


class TfidfIndex:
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


_index = lru_cache(maxsize=256)(TfidfIndex)


class TfidfSelector:
    def __init__(self, documents: Documents | None = None) -> None:
        self.documents = documents
        self._with_documents: dict[tuple[Sentence, ...], TfidfIndex] = {}

    def prepare(self, messages: Sequence[str]) -> None:
        pass

    def select(self, past: Past, candidates: tuple[Sentence, ...]) -> list[Sentence]:
        if not self.documents:
            return _index(candidates).select([past.topic, *(said.text for said in past.messages)])
        if candidates not in self._with_documents:
            self._with_documents = {candidates: TfidfIndex([*self.documents, *candidates])}
        # The bot recites its sentence, which would then win every later turn.
        asked = [said.text for said in past.messages if not said.assistant]
        return self._with_documents[candidates].select([past.topic, *asked])
