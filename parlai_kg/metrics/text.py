"""The two ways in which metrics split a text."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

_PUNCTUATION = str.maketrans(dict.fromkeys("!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~", " "))
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")
_TOKEN = re.compile(r"\w+|[^\w\s]")


def split_words(text: str) -> list[str]:
    """ParlAI's `normalize_answer`: lower case, without ASCII punctuation or articles."""
    text = text.lower().translate(_PUNCTUATION)
    if text.isascii() and text.isprintable():  # Only spaces are left to bound a word, and this is quicker.
        return [word for word in text.split() if word not in {"a", "an", "the"}]
    return _ARTICLE.sub(" ", text).split()


def split_tokens(text: str) -> list[str]:
    """Lower-cased words and punctuation marks. `don't` and a tokenizer's `don ' t` come out the same."""
    return _TOKEN.findall(text.lower())


class Grams:
    """A sequence and its n-grams. Each order's are collected when they are first asked for."""

    __slots__ = ("_repeated", "_sets", "items")

    def __init__(self, items: Sequence[str]) -> None:
        self.items = items
        self._sets: dict[int, set] = {}
        self._repeated: dict[int, dict] = {}

    def __len__(self) -> int:
        return len(self.items)

    def total(self, order: int) -> int:
        return len(self.items) - order + 1 if len(self.items) >= order else 0

    def grams(self, order: int) -> Iterable:
        return self.items if order == 1 else zip(*[self.items[start:] for start in range(order)], strict=False)

    def distinct(self, order: int) -> set:
        if order not in self._sets:
            self._sets[order] = set(self.grams(order))
        return self._sets[order]

    def repeated(self, order: int) -> dict:
        """The counts of those that stand more than once."""
        if order not in self._repeated:
            self._repeated[order] = {gram: count for gram, count in Counter(self.grams(order)).items() if count > 1}
        return self._repeated[order]

    def shared(self, other: Grams, order: int) -> int:
        """The n-grams that both have, each as often as the side with fewer has it."""
        if self is other:
            return self.total(order)
        ours, theirs = self.distinct(order), other.distinct(order)
        once = len(ours & theirs)
        if not once or len(ours) == self.total(order) or len(theirs) == other.total(order):
            return once
        counts = other.repeated(order)
        return once + sum([min(count, counts.get(gram, 1)) - 1 for gram, count in self.repeated(order).items()])


class Text:
    def __init__(self, raw: str) -> None:
        self.raw = raw

    @cached_property
    def words(self) -> Grams:
        return Grams(split_words(self.raw))

    @cached_property
    def tokens(self) -> Grams:
        return Grams(split_tokens(self.raw))

    @cached_property
    def bare_tokens(self) -> Grams:
        """Tokens without the punctuation."""
        return Grams([token for token in self.tokens.items if token[0].isalnum()])


analysed = lru_cache(maxsize=512)(Text)
"""A turn's label and knowledge come back for each system, and a document's section for each of its turns."""
