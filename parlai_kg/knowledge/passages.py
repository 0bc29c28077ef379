"""Candidates as the learned selector reads them: each in its place, and with its subject."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np

from parlai_kg.dialogue import Sentence
from parlai_kg.documents.terms import terms
from parlai_kg.knowledge.minilm import SIZE, embedder

LOOK_BACK = 8
"""Sentences. All that stand later than this in their passage count as equally late."""
OPENING = 6
"""The words of a sentence in which its page's name is looked for."""
VECTORS_KEPT = 2**16

_PRONOUN = re.compile(r"(?:[^,]{1,40}, |(?:In|By|From) \d+ )?(?:it|its|he|his|she|her|they|their)\b", re.IGNORECASE)
_SUBJECT = re.compile(r"(?:[^\s,(:]+ ){0,5}?[^\s,(:]+(?=[,:]| \(| (?:is|are|was|were|has|have|had|can|[a-z]+ed)\b)")
_KINDS = (r"\d", r"\b(?:1\d|20)\d\d", r"\w [A-Z][a-z]", r"^[^:.]{1,30}: ", r"^.{0,80}\b(?:is|are|was) (?:an?|the)\b")
"""A number, a year, a name, a `Key: value` line, a definition."""
_DEFINES = re.compile(r".{0,120}?\b(?:(?:is|are|was) (?:an?|the|any|one of)|refers to)\b")
_vectors: dict[str, np.ndarray] = {}


class Sentences(Protocol):
    """In reading order."""

    def __len__(self) -> int: ...

    def __getitem__(self, number: int, /) -> Sentence: ...


def page_of(sentence: Sentence) -> str:
    """The title less its headings, as in `Pump manual: Care`."""
    return sentence.title.partition(": ")[0]


def is_heading(sentence: Sentence) -> bool:
    """It tells nothing that the title of the sentences after it does not."""
    return sentence.text == sentence.title


class Passage(NamedTuple):
    sentence: Sentence
    number: int
    place: int
    """How many sentences stand before it on its page."""
    subject: str
    """What the sentence before speaks of, if this one opens with a pronoun."""

    @classmethod
    def at(cls, sentences: Sentences, number: int) -> Passage:
        sentence, before = sentences[number], list[str]()
        for earlier in map(sentences.__getitem__, range(number - 1, max(number - LOOK_BACK, 0) - 1, -1)):
            if page_of(earlier) != page_of(sentence) or is_heading(earlier):
                break
            before.append(earlier.text)
        named = next((text for text in before if not _PRONOUN.match(text)), "") if _PRONOUN.match(sentence.text) else ""
        subject = _SUBJECT.match(named)
        return cls(sentence, number, len(before), subject[0] if subject else " ".join(named.split()[:4]))

    @property
    def text(self) -> str:
        """What the pretrained models read."""
        subject = "" if self.subject in self.sentence.title else self.subject
        return ": ".join(filter(None, (self.sentence.title, subject, self.sentence.text)))


def vectors(texts: Sequence[str]) -> np.ndarray:
    """(texts, SIZE). Each text is embedded once, and a blank one is zero."""
    found = {text: _vectors.get(text) if text.strip() else np.zeros(SIZE, np.float32) for text in texts}
    if new := [text for text, vector in found.items() if vector is None]:
        remember(dict(zip(new, embedder().embed(new), strict=True)), found)
    return np.array([found[text] for text in texts], np.float32).reshape(-1, SIZE)


def remember(new: dict[str, np.ndarray], *also: dict) -> None:
    for table in (_vectors, *also):
        table.update(new)
    for text in list(islice(_vectors, max(len(_vectors) - VECTORS_KEPT, 0))):
        _vectors.pop(text, None)


@lru_cache(maxsize=2**14)
def term_set(text: str) -> tuple[str, ...]:
    return tuple(sorted(set(terms(text))))


class Overlap(NamedTuple):
    """(passages,) each: the weight of the terms that a text and a passage share, as a share of one side's."""

    of_text: np.ndarray
    of_text_with_title: np.ndarray
    of_sentence: np.ndarray
    of_title: np.ndarray


class Pool:
    """One turn's candidates, with all that can be known of them before the dialogue."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self.passages, size = passages, len(passages)
        texts = [each.text for each in passages] + [each.sentence.title for each in passages]
        self.vectors, self.title_vectors = np.split(vectors(texts), 2)
        sentences = [term_set(each.sentence.text) for each in passages]
        titles = [term_set(f"{each.sentence.title} {each.subject}") for each in passages]
        every = dict.fromkeys(term for row in (*sentences, *titles) for term in row)
        self._rows = {term: row for row, term in enumerate(every)}
        holds = np.zeros((2, len(every), size), np.float32)
        for kind, lists in enumerate((sentences, titles)):
            for column, found in enumerate(lists):
                holds[kind, [self._rows[term] for term in found], column] = 1
        either = holds.max(0)
        self._idf, self._unknown_idf = _idf(either.sum(1), size), _idf(np.zeros(()), size)
        self._weights = np.stack([holds[0], either, holds[1]], 1) * self._idf[:, None, None]  # (terms, 3, passages)
        self._totals = self._weights.sum(0).clip(1e-6)
        pages = np.unique([page_of(each.sentence) for each in passages], return_inverse=True)[1]
        self.same_page = (pages[:, None] == pages).astype(np.float32)
        self.pages = int(pages.max()) + 1
        self.scattered = max(sum(each.place == 0 for each in passages) - self.pages, 0) / size
        """Near zero where each page's sentences stand together, and near one where their places say nothing."""
        numbers = np.array([each.number for each in passages])
        self._follows = (np.diff(numbers, prepend=-2) == 1) & np.array([each.place > 0 for each in passages])

    @cached_property
    def traits(self) -> np.ndarray:
        """(traits, passages)."""

        def of(passage: Passage) -> list[float]:
            text, place = passage.sentence.text, passage.place
            kinds = [bool(re.search(pattern, text)) for pattern in _KINDS]
            length = np.log(np.clip(len(text.split()), 2, 60))
            return [place == 0, place == 1, np.log1p(place), length, bool(_PRONOUN.match(text)), *kinds]

        return np.array([of(each) for each in self.passages], np.float32).T

    @cached_property
    def leads(self) -> np.ndarray:
        """(3, passages): signs of a page's opening sentence that hold in whatever order the candidates come."""

        def of(sentence: Sentence) -> list[float]:
            page, opening = term_set(page_of(sentence).partition(" (")[0]), " ".join(sentence.text.split()[:OPENING])
            named = len(set(page).intersection(term_set(opening))) / max(len(page), 1)
            return [named, named * bool(_DEFINES.match(re.sub(r"\s*\(.*\)", "", sentence.text)))]

        named, defines = np.array([of(each.sentence) for each in self.passages], np.float32).T
        return np.array([named, defines, defines / (self.same_page @ defines).clip(1)])

    def before(self, values: np.ndarray) -> np.ndarray:
        """For each passage, the value of the sentence before it, if that is here."""
        return np.roll(values, 1) * self._follows

    def overlap(self, text: str) -> Overlap:
        found = term_set(text)
        rows = [self._rows[term] for term in found if term in self._rows]
        whole = max(self._idf[rows].sum() + self._unknown_idf * (len(found) - len(rows)), 1e-6)
        sentence, either, title = self._weights[rows].sum(0)
        return Overlap(sentence / whole, either / whole, sentence / self._totals[0], title / self._totals[2])

    def unknown(self, text: str) -> int:
        """How many of a text's terms no passage has."""
        return sum(term not in self._rows for term in term_set(text))


def _idf(counts: np.ndarray, size: int) -> np.ndarray:
    """BM25's."""
    return np.log1p((size - counts + 0.5) / (counts + 0.5)).astype(np.float32)
