"""Distinct-n, the one metric whose counts do not add: an n-gram may be new to each of two turns."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np


class Variety:
    """A set of n-grams and how many were said. Adding takes constant time, since the union waits for `value`."""

    __slots__ = ("_grams", "_parts", "total")

    def __init__(self, grams: Collection[Hashable], total: int, parts: tuple[Variety, ...] = ()) -> None:
        self._grams, self.total, self._parts = grams, total, parts

    def __add__(self, other: Variety) -> Variety:
        return Variety((), self.total + other.total, (self, other))

    def __reduce__(self) -> tuple[Any, ...]:
        """Ranks send metrics to one another, and a long chain of parts would pass the recursion limit."""
        return Variety, (self.grams, self.total)

    @property
    def grams(self) -> Collection[Hashable]:
        if self._parts:
            union: set[Hashable] = set()
            waiting = [self]
            while waiting:
                part = waiting.pop()
                union.update(part._grams)
                waiting += part._parts
            self._grams, self._parts = union, ()
        return self._grams

    def value(self) -> float:
        return len(self.grams) / max(self.total, 1)


def additive_rows(varieties: Sequence[Variety | None], dialogues: Sequence[Hashable]) -> np.ndarray:
    """Rows (credit, n-grams said) whose ratio is distinct-n, and which can be resampled by dialogue.

    Counting again in a resample would not do: it holds copies of dialogues, so its value lies far under the corpus's.
    A dialogue is credited with the n-grams that would go if it were left out, and an even share of the rest. The
    bootstrap of that has the jackknife's variance, about the true value.
    """
    said: dict[Hashable, set[Hashable]] = defaultdict(set)
    first_turn: dict[Hashable, int] = {}
    rows = np.zeros((len(dialogues), 2))
    for turn, (variety, dialogue) in enumerate(zip(varieties, dialogues, strict=True)):
        first_turn.setdefault(dialogue, turn)
        if variety is not None:
            said[dialogue].update(variety.grams)
            rows[turn, 1] = variety.total
    spread = Counter(gram for grams in said.values() for gram in grams)
    own = {gram for gram, count in spread.items() if count == 1}
    for dialogue, turn in first_turn.items():
        rows[turn, 0] = len(said[dialogue] & own) + (len(spread) - len(own)) / len(first_turn)
    return rows
