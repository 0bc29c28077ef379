"""From a stream of edges to a graph. The result does not depend on their order or their source."""

import hashlib
import json
from array import array
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
lazy import wordfreq

from parlai_kg.conceptnet.graph import DTYPES, Edge, Graph, default_path, normalize
from parlai_kg.conceptnet.table import table_edges
from parlai_kg.errors import KgError

DEMO = Path(__file__).parents[1] / "corpora" / "demo" / "graph.tsv"
SYMMETRIC = frozenset(
    ("RelatedTo", "Synonym", "Antonym", "DistinctFrom", "SimilarTo", "LocatedNear", "EtymologicallyRelatedTo")
)
MAX_RELATIONS = 1 << 16
RAREST = 0.3
"""The frequency in a million words of any word that is too rare to have been counted."""


class Indexed(NamedTuple):
    graph: Graph
    phrases_dropped: int


def load_graph(name: str = "conceptnet") -> Graph:
    """The graph that `--graph` names."""
    if name == "demo":
        return index(table_edges(DEMO), str(DEMO), multi_word=True).graph
    return Graph.open(default_path() if name == "conceptnet" else Path(name).expanduser())


def index(edges: Iterable[Edge], source: str, *, multi_word: bool = False) -> Indexed:
    """Without `multi_word`, only edges between single words are kept (section 4.1.2 of the CNTF paper)."""
    words: dict[str, int] = {}
    names: dict[str, int] = {}
    numbers, weights, dropped = array("i"), array("f"), 0
    for head, relation, tail, weight in edges:
        head, tail = normalize(head), normalize(tail)
        if not multi_word and (" " in head or " " in tail):
            dropped += 1
        elif head and tail and head != tail and weight > 0:  # ConceptNet marks a denial by a negative weight.
            numbers.append(words.setdefault(head, len(words)))
            numbers.append(names.setdefault(relation, len(names)))
            numbers.append(words.setdefault(tail, len(words)))
            weights.append(weight)
    if not weights:
        cure = f" All {dropped:,} hold a phrase: keep them with `--multi-word true`." if dropped else ""
        raise KgError(f"{source} has no English edges to index.{cure}")
    if len(names) > MAX_RELATIONS:
        raise KgError(f"{source} has {len(names):,} relations; the limit is {MAX_RELATIONS:,}. Check its columns.")

    spelling, word_ranks = _sort(words)
    relations, relation_ranks = _sort(names)
    rows = np.frombuffer(numbers, np.int32).reshape(-1, 3)
    arrays = _adjacency(
        word_ranks[rows[:, 0]],
        relation_ranks[rows[:, 1]].astype(np.uint16),
        word_ranks[rows[:, 2]],
        np.frombuffer(weights, np.float32).clip(np.finfo(np.float16).tiny, np.finfo(np.float16).max),
        np.array([relation in SYMMETRIC for relation in relations]),
    )
    arrays["spelling"] = np.frombuffer("".join(spelling).encode(), np.uint8)
    arrays["spelling_starts"] = np.cumsum([0, *(len(word.encode()) for word in spelling)])
    arrays["frequencies"] = _frequencies(spelling)
    arrays = {name: np.asarray(arrays[name], dtype) for name, dtype in DTYPES.items()}
    digest = hashlib.sha256(json.dumps(relations).encode())
    for values in arrays.values():
        digest.update(values.data)
    about = {
        "fingerprint": digest.hexdigest()[:16],
        "relations": relations,
        "longest_phrase": 1 + max(word.count(" ") for word in spelling),
    }
    return Indexed(Graph(arrays, about), dropped)


def _sort(numbers: dict[str, int]) -> tuple[list[str], np.ndarray]:
    """The keys in order, and each number's place in that order. Empties `numbers`, the largest thing in memory."""
    keys = sorted(numbers)
    ranks = np.empty(len(keys), np.int32)
    ranks[np.fromiter(map(numbers.get, keys), np.int32)] = np.arange(len(keys))
    numbers.clear()
    return keys, ranks


def _frequencies(terms: list[str]) -> np.ndarray:
    """How often people use each term. A phrase counts as a tenth of its rarest word."""
    known = wordfreq.get_frequency_dict("en", "small")  # Down to one in a million.

    def frequency(term: str) -> float:
        return known.get(term, 0) if " " not in term else min(known.get(word, 0) for word in term.split()) / 10

    return np.maximum(1e6 * np.fromiter(map(frequency, terms), float), RAREST)


def _adjacency(
    heads: np.ndarray, relations: np.ndarray, tails: np.ndarray, weights: np.ndarray, symmetric: np.ndarray
) -> dict[str, np.ndarray]:
    """List each edge under both of its words. Of edges that differ only in sense or weight, the heaviest stays."""
    columns = {
        "owners": np.concatenate([heads, tails]),
        "others": np.concatenate([tails, heads]),
        "relations": np.tile(relations, 2),
        "incoming": np.concatenate([np.zeros(len(heads), bool), ~symmetric[relations]]),
        "weights": np.tile(weights.astype(np.float16), 2),
    }
    keys = ("incoming", "relations", "others", "owners")
    order = np.lexsort([-columns["weights"], *(columns[name] for name in keys)])
    first = np.zeros(len(order), bool)
    first[0] = True
    for name in keys:
        values = columns[name][order]
        first[1:] |= values[1:] != values[:-1]
    order = order[first]
    columns = {name: values[order] for name, values in columns.items()}
    columns["edge_starts"] = np.concatenate([[0], np.cumsum(np.bincount(columns.pop("owners")))])
    return columns
