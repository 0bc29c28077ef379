"""From many sentences to the few that are worth scoring."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from parlai_kg.dialogue import Sentence
from parlai_kg.documents.bm25 import Bm25
from parlai_kg.knowledge.passages import Passage, Sentences, is_heading, term_set, vectors
from parlai_kg.knowledge.past import Past

BY_WORDS, BY_LAST_WORDS, BY_MEANING = 12, 6, 16
CONTEXT = 0.3
"""The weight in a query of the topic, and of each side's message before the last one."""


class Searchable(Sentences, Protocol):
    def recall(self, query: Mapping[str, float], count: int) -> list[tuple[int, float]]: ...


class Listed:
    """A turn's own candidates, searchable as documents are."""

    def __init__(self, sentences: Sequence[Sentence]) -> None:
        self.sentences = sentences
        self.bm25 = Bm25(["".join(f"{term} " for term in term_set(f"{each.title} {each.text}")) for each in sentences])

    def __len__(self) -> int:
        return len(self.sentences)

    def __getitem__(self, number: int) -> Sentence:
        return self.sentences[number]

    def recall(self, query: Mapping[str, float], count: int) -> list[tuple[int, float]]:
        weights: dict[str, float] = {}
        for text, weight in query.items():
            weights |= {term: weights.get(term, 0) + weight for term in term_set(text)}
        return self.bm25.best(weights, count)


def shortlist(past: Past, sentences: Searchable, table: np.ndarray | None = None) -> list[Passage]:
    """In reading order. `table` has every sentence's vector, where there are few enough to embed them all."""

    def best(query: Mapping[str, float], count: int) -> list[int]:
        return [number for number, _ in sentences.recall(query, count)]

    last, replies = past.last, past.earlier(assistant=True)
    context = [past.topic, *replies[:1], *past.earlier(assistant=False)[:1]]
    query = dict.fromkeys(context, CONTEXT) | {last.resolved: 1.0}
    found = [*best(query, BY_WORDS), *best({last.text: 1}, BY_LAST_WORDS)]
    if table is not None:
        for meaning in (np.array(list(query.values())) @ vectors(list(query)), vectors([last.text])[0]):
            found += np.argsort(-(table @ meaning), kind="stable")[:BY_MEANING].tolist()
    # A sentence may name its subject only in the one before. "Tell me about X" wants a page's start, and "tell me
    # more" what follows the sentence last used.
    found += [number + 1 for number in found[:2]]
    found += [number - Passage.at(sentences, number).place for number in found[:1]]
    for steps, reply in zip((4, 2, 2), replies, strict=False):
        found += [number + step for number in best({reply: 1, past.topic: CONTEXT}, 1) for step in range(steps)]
    numbers = sorted({number for number in found if number < len(sentences)})
    return [Passage.at(sentences, number) for number in numbers if not is_heading(sentences[number])]
