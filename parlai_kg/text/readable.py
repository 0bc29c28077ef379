"""A reply's tokens as a person would write them.

WordPiece drops spacing, and often case and accents. They are taken back from the texts that the model read, and set
by English convention for the other words.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from tokenizers.models import WordPiece
lazy from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from parlai_kg.text.tokenizer import Tokenizer

APOSTROPHES = ("'", "\N{RIGHT SINGLE QUOTATION MARK}")
CLITICS = ("s", "t", "m", "d", "re", "ve", "ll")
CLOSERS = (*".,!?;:%)]}-/”", *APOSTROPHES)
OPENERS = tuple("([{$£€#-/“")
STOPS = ("", ".", "!", "?")


class Span(NamedTuple):
    text: str
    """With the space before it, if any."""
    token: int
    """The position of its first token in the reply."""


class _Spelling:
    """How the sources write each word, alone and after the word before it. Earlier sources win."""

    def __init__(self, tokenizer: Tokenizer, sources: Sequence[str]) -> None:
        self.after: dict[tuple[str, str], tuple[str, bool]] = {}
        inside: dict[str, str] = {}
        opening: dict[str, str] = {}
        for source in sources:
            previous, previous_end = "", 0
            for word, start, end in _source_words(tokenizer, source):
                (opening if previous in STOPS else inside).setdefault(word, source[start:end])
                self.after.setdefault((previous, word), (source[start:end], start > previous_end))
                previous, previous_end = word, end
        self.alone = {word: text for word, text in (opening | inside).items() if word not in ENGLISH_STOP_WORDS}


def readable(tokenizer: Tokenizer, tokens: Sequence[int], sources: Sequence[str] = ()) -> list[Span]:
    if not isinstance(tokenizer.backend.model, WordPiece):
        return _decoded(tokenizer, tokens)
    spelling, words = _Spelling(tokenizer, sources), _reply_words(tokenizer, tokens)
    plain = ["", "", *(word for word, _ in words), ""]
    spans: list[Span] = []
    quotes = 0
    for index, (word, position) in enumerate(words):
        earlier, previous, _, following = plain[index : index + 4]
        quotes += word == '"'
        convention = spelling.alone.get(word, word), _spaced(earlier, previous, word, following, quotes % 2 == 1)
        text, spaced = spelling.after.get((previous, word), convention)
        abbreviated = previous == "." and len(earlier) == 1 and earlier.isalpha()
        if word == "i" or not spans or (previous in STOPS and spaced and not abbreviated):
            text = text[:1].upper() + text[1:] if text.islower() else text
        spans.append(Span(" " * (spaced and bool(spans)) + text, position))
    return spans


def _spaced(earlier: str, previous: str, word: str, following: str, quoting: bool) -> bool:
    if '"' in (word, previous):  # An opening quote holds to the word after it, and a closing one to the word before.
        return quoting if word == '"' else not quoting and word not in CLOSERS
    if previous in APOSTROPHES:
        return word not in CLITICS and word not in CLOSERS
    if earlier.isdigit() and word.isdigit() and (previous in (".", ":") or (previous == "," and len(word) == 3)):
        return False
    if previous == "." and len(earlier) == len(word) == 1 and following == ".":  # As in U.S.
        return False
    return word not in CLOSERS and previous not in OPENERS


def _reply_words(tokenizer: Tokenizer, tokens: Sequence[int]) -> list[tuple[str, int]]:
    words: list[tuple[str, int]] = []
    for position, piece in enumerate(tokenizer.backend.id_to_token(token) or "" for token in tokens):
        if piece.startswith("##") and words:
            words[-1] = words[-1][0] + piece[2:], words[-1][1]
        else:
            words.append((piece.removeprefix("##"), position))
    return words


def _source_words(tokenizer: Tokenizer, source: str) -> Iterator[tuple[str, int, int]]:
    encoding = tokenizer.backend.encode(source, add_special_tokens=False)
    for _, group in groupby(zip(encoding.word_ids, encoding.tokens, encoding.offsets, strict=True), lambda x: x[0]):
        _, pieces, offsets = zip(*group, strict=True)
        yield "".join(piece.removeprefix("##") for piece in pieces), offsets[0][0], offsets[-1][1]


def _decoded(tokenizer: Tokenizer, tokens: Sequence[int]) -> list[Span]:
    """Byte-level vocabularies lose nothing. A token that ends inside a character waits for the next."""
    spans, written = [], 0
    for position in range(len(tokens)):
        text = tokenizer.backend.decode(list(tokens[: position + 1])).lstrip().rstrip("\N{REPLACEMENT CHARACTER}")
        spans.append(Span(text[written:], position))
        written = len(text)
    return spans
