"""The index: a graph's adjacency lists in one memory-mapped safetensors file."""

import json
import unicodedata
from bisect import bisect_left
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy from safetensors.numpy import save

from parlai_kg.errors import KgError
from parlai_kg.files import atomic, home

FORMAT = "parlai-kg-graph"
VERSION = 1
DTYPES = {
    "spelling": np.uint8,  # The words, sorted, in UTF-8, end to end.
    "spelling_starts": np.int64,  # (words + 1,)
    "frequencies": np.float16,  # (words,), in a million words of English.
    "edge_starts": np.int64,  # (words + 1,)
    "others": np.int32,  # From here on, (2 * edges,): an edge is listed under both of its words.
    "relations": np.uint16,
    "incoming": np.bool_,
    "weights": np.float16,
}
_MAX_HEADER_BYTES = 1 << 24


class Edge(NamedTuple):
    head: str
    relation: str
    tail: str
    weight: float = 1.0


class Neighbours(NamedTuple):
    """One word's edges. `incoming` marks those of which it is the tail; a symmetric relation has none such."""

    others: np.ndarray
    relations: np.ndarray
    incoming: np.ndarray
    weights: np.ndarray


def default_path() -> Path:
    return home() / "conceptnet.index"


def normalize(term: str) -> str:
    """A word or phrase as the index spells it. ConceptNet writes `ice_cream` for both `ice cream` and `ice-cream`."""
    term = unicodedata.normalize("NFC", term)
    return " ".join(term.replace("_", " ").replace("-", " ").replace("\u2019", "'").lower().split())


class Graph:
    """Words are numbered in sorted order, so a look-up is a binary search and opening reads nothing."""

    def __init__(self, arrays: Mapping[str, np.ndarray], about: Mapping[str, Any]) -> None:
        self._arrays, self._about = dict(arrays), dict(about)
        self._spelling, self._spelling_starts = arrays["spelling"].data, arrays["spelling_starts"].data
        self.fingerprint: str = about["fingerprint"]
        self.relations: list[str] = about["relations"]
        self.longest_phrase: int = about["longest_phrase"]
        self.frequencies = arrays["frequencies"]
        self.num_words = len(arrays["edge_starts"]) - 1
        self.num_edges = len(arrays["others"]) // 2

    def word(self, number: int) -> str:
        return str(self._spelling[self._spelling_starts[number] : self._spelling_starts[number + 1]], "utf-8")

    def find(self, term: str) -> int | None:
        """The number of a word or phrase, if the graph has it."""
        term = normalize(term)
        number = bisect_left(range(self.num_words), term, key=self.word)
        return number if number < self.num_words and self.word(number) == term else None

    def neighbours(self, number: int) -> Neighbours:
        start, end = self._arrays["edge_starts"][number : number + 2]
        return Neighbours(*(self._arrays[name][start:end] for name in Neighbours._fields))

    def edges(self, term: str) -> list[Edge]:
        """All that the graph says of a word, which is the head wherever the relation is symmetric."""
        number = self.find(term)
        if number is None:
            return []
        edges = []
        for other, relation, incoming, weight in zip(*self.neighbours(number), strict=True):
            head, tail = (other, number) if incoming else (number, other)
            edges.append(Edge(self.word(head), self.relations[relation], self.word(tail), float(weight)))
        return edges

    def save(self, path: Path) -> None:
        about = {"format": FORMAT, "version": str(VERSION), "about": json.dumps(self._about)}
        with atomic(path) as draft:
            draft.write_bytes(save(self._arrays, about))

    @classmethod
    def open(cls, path: Path) -> Graph:
        """Map an index. The safetensors library would copy the arrays, so we read its header ourselves."""
        build = "parlai-kg conceptnet build" + ("" if path == default_path() else f" [PATH] --out {path}")
        if not path.exists():
            raise KgError(
                f"There is no commonsense index at {path}. Build it with `{build}`, or do without by `--triples none`."
            )
        try:
            data = np.asarray(np.memmap(path, np.uint8, mode="r"))
            body = 8 + min(int.from_bytes(data[:8].tobytes(), "little"), _MAX_HEADER_BYTES)
            header = json.loads(data[8:body].tobytes())
            stored = header["__metadata__"]
            if (stored["format"], stored["version"]) != (FORMAT, str(VERSION)):
                raise KgError(f"{path} is an index of version {stored['version']}, not {VERSION}. Run `{build}`.")
            spans = {name: header[name]["data_offsets"] for name in DTYPES}
            arrays: dict[str, np.ndarray] = {
                name: np.frombuffer(data, DTYPES[name], header[name]["shape"][0], body + start)
                for name, (start, _) in spans.items()
            }
            return cls(arrays, json.loads(stored["about"]))
        except OSError as error:
            raise KgError(f"Cannot read the index {path}: {error.strerror}.") from error
        except (ValueError, LookupError, TypeError) as error:
            raise KgError(
                f"{path} is not a whole commonsense index. `parlai-kg conceptnet build [PATH] [--out INDEX]` makes one"
                " from ConceptNet or from a file of triples."
            ) from error
