"""Concept words: the content words of an utterance that the graph knows."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

lazy from spacy.tokens import Doc, Token

from parlai_kg.conceptnet.graph import Graph
from parlai_kg.triples.names import Name, tokens_at

PART_OF_SPEECH_WEIGHTS = {"NOUN": 1.0, "PROPN": 1.0, "ADJ": 0.6, "VERB": 0.5}
"""How far a word of each kind says what the talk is about."""
_MAX_PHRASE_WORDS = 5


class Concept(NamedTuple):
    """Characters `start` to `end` of an utterance are the graph's word number `number`."""

    start: int
    end: int
    number: int
    weight: float


def is_content(token: Token) -> bool:
    return token.pos_ in PART_OF_SPEECH_WEIGHTS and token.is_alpha and len(token) > 1 and not token.is_stop


class ConceptFinder:
    def __init__(self, graph: Graph) -> None:
        self._find = lru_cache(maxsize=1 << 16)(graph.find)
        self._longest = min(graph.longest_phrase, _MAX_PHRASE_WORDS)

    def find(self, doc: Doc, names: Sequence[Name]) -> list[Concept]:
        """A name is looked up whole: Michael Mann has nothing to do with `mann`, nor Bill with `bill`."""
        concepts: list[Concept] = []
        in_names: set[int] = set()
        for name in names:
            span = tokens_at(doc, name.start, name.end)
            in_names.update(token.i for token in span if token.text[0].isupper() or name.person)
            number = None if name.person and len(span) == 1 else self._find(name.text)
            if number is not None:
                concepts.append(Concept(name.start, name.end, number, 1.0))
        for token in doc:
            if token.i not in in_names:
                concepts.extend(self._ending_at(token))
        return sorted(concepts)

    def _ending_at(self, token: Token) -> Iterator[Concept]:
        """The word and the phrases that it ends, by its lemma, or else as it is written."""
        if not is_content(token):
            return
        earlier = [word for word in token.doc[max(token.i - 2 * self._longest, 0) : token.i] if word.text != "-"]
        for count in range(min(len(earlier), self._longest - 1) + 1):
            words = [*earlier[len(earlier) - count :], token]
            before = [word.text for word in words[:-1]]
            for last in (token.lemma_, token.text):
                if (number := self._find(" ".join([*before, last]).lower())) is not None:
                    weight = PART_OF_SPEECH_WEIGHTS[token.pos_]
                    yield Concept(words[0].idx, token.idx + len(token), number, weight)
                    break
