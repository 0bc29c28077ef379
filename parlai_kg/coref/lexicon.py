"""What the resolver knows about a word out of context: a short vector, its likely class, and its usual letter case."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

CLASSES = (
    *("male_name", "female_name", "surname", "male_noun", "female_noun", "person"),
    *("animal", "work", "place", "group", "thing", "abstract", "time", "other"),
)
VECTOR_SIZE = 64


class Word(NamedTuple):
    vector: np.ndarray  # (VECTOR_SIZE,), of length 1
    classes: np.ndarray  # (len(CLASSES),), probabilities
    case: int
    """1: usually capitalised. -1: usually not. 0: too rare to tell."""

    @property
    def given_name(self) -> bool:
        return self.case >= 0 and self.classes[:2].sum() > 0.5

    @property
    def person(self) -> bool:
        return self.classes[:6].sum() > 0.5

    def as_common_noun(self) -> Word:
        """Rare words all look like surnames, so in a common noun that guess tells only that it is some thing."""
        classes = self.classes.copy()
        classes[CLASSES.index("thing")] += classes[2]
        classes[2] = 0
        return self._replace(classes=classes)


class Lexicon:
    """Tables over WordPieces, so that a rare word gets the mean of its pieces."""

    def __init__(self, tables: Mapping[str, np.ndarray]) -> None:
        pieces = tables["pieces"].tobytes().decode().split("\n")
        self._tokenizer = Tokenizer(models.WordPiece({piece: i for i, piece in enumerate(pieces)}, unk_token="[UNK]"))
        self._tokenizer.normalizer = normalizers.BertNormalizer(lowercase=True)
        self._tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        self._unknown = pieces.index("[UNK]")
        self._tables = tables
        self.look_up = lru_cache(maxsize=50_000)(self._look_up)

    def _look_up(self, word: str) -> Word:
        rows = self._tokenizer.encode(word).ids or [self._unknown]
        vector = self._tables["vectors"][rows].mean(0, dtype=np.float32)
        odds = np.exp(self._tables["class_logits"][rows].mean(0, dtype=np.float32))
        case = int(self._tables["cases"][rows[0]]) if len(rows) == 1 else 0
        return Word(vector / max(float(np.linalg.norm(vector)), 1e-6), odds / odds.sum(), case)
