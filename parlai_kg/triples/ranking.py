"""Which triples a turn gets, and in what order."""

import heapq
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np
lazy from spacy.lang.en.stop_words import STOP_WORDS

from parlai_kg.conceptnet.graph import Graph, Neighbours
from parlai_kg.dialogue import Triple
from parlai_kg.triples.reading import Turn

RELATED_TO = "RelatedTo"


class Shares(NamedTuple):
    """How the kinds of triple divide the budget. What one cannot use goes to the others."""

    entity_pairs: float
    entity_concepts: float
    concept_pairs: float
    neighbours: float


@dataclass(frozen=True)
class Ranking:
    """The constants of the ranking, chosen on validation data by benchmarks/triples_coverage.py."""

    shares: Shares = Shares(2, 1, 1, 6)  # noqa: RUF009
    decay: float = 0.8
    """What is left of a mention's salience after each further utterance."""
    topic: float = 0.2
    """The salience that the topic gains with every utterance."""
    focus: int = 64
    """The most entities, and the most concepts, that are kept in mind. With `fan_out` it bounds a turn's time."""
    fan_out: int = 200
    """The most edges that one concept offers."""
    commonness: float = 0.5
    """The power of a neighbour's frequency in its score: most of ConceptNet's words are ones that nobody says."""
    vagueness: float = 0.5
    """The power of a concept's degree that divides its vote: a word with many edges says little about any."""
    incoming: float = 0.25
    """The worth of an edge whose new word is the head, which a model cannot copy."""
    votes: bool = True
    """Whether a neighbour scores by all the concepts that lead to it, or by the best alone."""


PAST = Ranking()
WHOLE_DIALOGUE = Ranking(Shares(1, 1, 2, 0.001), decay=1.0, topic=0.0, focus=256)
"""As in the paper: no part of the dialogue is favoured, and triples mostly join two of its words."""


class Focus:
    """What a dialogue is about just now: the salience of its entities and concepts, in order of first mention."""

    def __init__(self, topic: Turn, ranking: Ranking) -> None:
        self._topic, self._ranking = topic, ranking
        self.entities: dict[str, float] = {}
        self.concepts: dict[int, float] = {}
        self._update([(topic, 1.0)])

    def add(self, turn: Turn) -> None:
        self._update([(self._topic, self._ranking.topic), (turn, 1.0)])

    def _update(self, turns: list[tuple[Turn, float]]) -> None:
        entities = [{name.text: gain for name in turn.names} for turn, gain in turns]
        concepts = [{word.number: gain * word.weight for word in turn.concepts} for turn, gain in turns]
        self.entities, self.concepts = self._fade(self.entities, entities), self._fade(self.concepts, concepts)

    def _fade[Key: Hashable](self, old: Mapping[Key, float], gains: list[dict[Key, float]]) -> dict[Key, float]:
        new = {key: salience * self._ranking.decay for key, salience in old.items()}
        for gain in gains:
            for key, value in gain.items():
                new[key] = new.get(key, 0.0) + value
        kept = set(heapq.nlargest(self._ranking.focus, new, key=new.__getitem__))
        return {key: salience for key, salience in new.items() if key in kept}


class Ranker:
    def __init__(self, graph: Graph, ranking: Ranking) -> None:
        self.ranking, self._graph = ranking, graph
        self._stop_words = [number for word in STOP_WORDS if (number := graph.find(word)) is not None]
        self._plain = np.array([relation == RELATED_TO for relation in graph.relations])
        self._offers = lru_cache(maxsize=1 << 14)(self._best_edges)

    def triples(self, focus: Focus, kinds: str, budget: int) -> list[Triple]:
        """The best first, so that a smaller budget's triples are the start of a larger one's."""
        nothing: tuple[Iterator[Triple], ...] = (iter(()), iter(()))
        entities = self._entity_triples(focus) if kinds != "commonsense" and focus.entities else nothing
        commonsense = self._commonsense_triples(focus, budget) if kinds != "entities" and focus.concepts else nothing
        queues = map(_queued, (*entities, *commonsense), self.ranking.shares, strict=True)
        chosen: dict[Triple, None] = {}
        for _, triple in heapq.merge(*queues, key=lambda entry: entry[0]):
            chosen[triple] = None
            if len(chosen) == budget:
                break
        return list(chosen)

    def _entity_triples(self, focus: Focus) -> tuple[Iterator[Triple], ...]:
        """Entity to later entity, and entity to concept (section 3.4), by the product of their saliences."""
        names, numbers, word = list(focus.entities), list(focus.concepts), self._graph.word
        of_names, of_concepts = np.array(list(focus.entities.values())), np.array(list(focus.concepts.values()))
        pairs = ((names[i], RELATED_TO, names[j]) for i, j in _best_cells(of_names, of_names) if i < j)
        concepts = ((names[i], RELATED_TO, word(numbers[j])) for i, j in _best_cells(of_names, of_concepts))
        named = {name.lower() for name in names}
        return pairs, ((h, r, t) for h, r, t in concepts if t not in named and not _repeats(h, t))

    def _commonsense_triples(self, focus: Focus, budget: int) -> tuple[Iterator[Triple], ...]:
        """The graph's edges between two concepts of the dialogue, and those that lead to a new word."""
        numbers, saliences = np.array(list(focus.concepts)), np.array(list(focus.concepts.values()))
        offers = [self._offers(number) for number in focus.concepts]
        others, relations, incoming, worths = map(np.concatenate, zip(*offers, strict=True))
        owners = np.repeat(np.arange(len(offers)), [len(offer.others) for offer in offers])
        votes = worths * saliences[owners]
        words, groups = np.unique(others, return_inverse=True)
        said = np.zeros(len(words))
        _, places, said_words = np.intersect1d(words, numbers, assume_unique=True, return_indices=True)
        said[places] = saliences[said_words]

        def spell(edges: np.ndarray) -> Iterator[Triple]:
            for edge in edges.tolist():
                ends = self._graph.word(numbers[owners[edge]]), self._graph.word(others[edge])
                head, tail = reversed(ends) if incoming[edge] else ends
                yield head, self._graph.relations[relations[edge]], tail

        links = np.flatnonzero(said[groups])
        links = links[np.argsort(-votes[links] * said[groups[links]], kind="stable")]

        scores: np.ndarray = np.zeros(len(words))
        if self.ranking.votes:
            scores = np.bincount(groups, votes, len(words))
        else:
            np.maximum.at(scores, groups, votes)
        scores[places] = 0
        floor = np.partition(scores, -budget)[-budget] if budget < len(scores) else 0
        new = np.flatnonzero((scores[groups] >= floor) & (said[groups] == 0))
        new = new[np.lexsort([-votes[new], groups[new], -scores[groups[new]]])]
        # Every new word gets its best edge before any gets a second.
        new = new[np.argsort(np.diff(groups[new], prepend=-1) == 0, kind="stable")]
        return _one_way(spell(links), budget), spell(new)

    def _best_edges(self, number: int) -> Neighbours:
        """A concept's best edges, each with its worth in place of its weight."""
        ranking, graph, edges = self.ranking, self._graph, self._graph.neighbours(number)
        worths = (
            np.sqrt(edges.weights, dtype=float) * graph.frequencies[edges.others].astype(float) ** ranking.commonness
        )
        worths *= np.where(edges.incoming, ranking.incoming, 1) / len(worths) ** ranking.vagueness
        worths *= np.where(self._plain[edges.relations], 1, 1.01)  # Of two like edges, IsA says more than RelatedTo.
        order = np.argsort(-worths, kind="stable")
        forms = [found for form in _inflections(graph.word(number)) if (found := graph.find(form)) is not None]
        order = order[~np.isin(edges.others[order], [*self._stop_words, *forms])][: ranking.fan_out]
        return Neighbours(edges.others[order], edges.relations[order], edges.incoming[order], worths[order])


def _queued(triples: Iterator[Triple], share: float) -> Iterator[tuple[float, Triple]]:
    return ((place / share, triple) for place, triple in enumerate(triples))


def _best_cells(rows: np.ndarray, columns: np.ndarray) -> Iterator[tuple[int, int]]:
    order = np.argsort(-np.outer(rows, columns), axis=None, kind="stable")
    return (divmod(int(cell), len(columns)) for cell in order)


def _inflections(word: str) -> list[str]:
    """The regular ones. ConceptNet links a word to its own forms, which are nothing new."""
    stem = word.removesuffix("e")
    return [word + "s", stem + "es", stem + "ed", stem + "ing"]


def _repeats(name: str, word: str) -> bool:
    """Whether a concept is only the entity, or a word of it, again: (Otters, RelatedTo, otter) says nothing."""
    return any(f" {form} " in f" {name.lower()} " for form in (word, *_inflections(word)))


def _one_way(triples: Iterator[Triple], budget: int) -> Iterator[Triple]:
    """An edge between two concepts of the dialogue is offered by both."""
    seen = set()
    for head, relation, tail in islice(triples, 2 * budget):
        if (tail, relation, head) not in seen:
            seen.add((head, relation, tail))
            yield head, relation, tail
