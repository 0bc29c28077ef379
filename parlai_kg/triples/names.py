"""Named entities: the names that the resolver's finder sees (spaCy's, with titles kept whole), and years."""

import re
from typing import NamedTuple, cast

lazy from spacy.tokens import Doc, Span

from parlai_kg.coref.loading import shipped_lexicon
lazy from parlai_kg.coref.names import NameBook, name_key

_YEAR = re.compile(r"(1\d|20)\d\ds?")


class Name(NamedTuple):
    """Characters `start` to `end` of an utterance name the entity `text`."""

    start: int
    end: int
    text: str
    person: bool = False


def tokens_at(doc: Doc, start: int, end: int) -> Span:
    """The tokens that these characters touch."""
    return cast("Span", doc.char_span(start, end, alignment_mode="expand"))


def topic_name(topic: str) -> str:
    """A page's title, less what tells it from its namesakes: `Heat (1995 film)` is Heat."""
    return " ".join(re.sub(r"(?<=\S) \([^()]*\)\s*$", "", topic).split())


class NameFinder:
    """Finds one dialogue's names. A name keeps its first spelling, and once met is found again in lower case."""

    def __init__(self) -> None:
        self._book = NameBook(shipped_lexicon())
        self._spellings: dict[str, str] = {}

    def learn(self, span: Span, *, topic: bool = False) -> str:
        self._book.enter(span, topic=topic)
        return self._spellings.setdefault(name_key(span), " ".join(span.text.split()))

    def find(self, doc: Doc) -> list[Name]:
        spans = [span for span in self._book.find(doc) if self._is_sure(span)]
        names = [
            Name(span.start_char, span.end_char, self.learn(span), span.root.ent_type_ == "PERSON") for span in spans
        ]
        taken = {token.i for span in spans for token in span}
        years = [token for token in doc if token.ent_type_ == "DATE" and _YEAR.fullmatch(token.text)]
        return sorted(names + [Name(t.idx, t.idx + len(t), t.text) for t in years if t.i not in taken])

    def _is_sure(self, span: Span) -> bool:
        """The resolver wants every possible name. As entities, "war" and "army" would make false triples."""
        if name_key(span) in self._spellings:
            return True
        if span[0].is_sent_start and all(token.is_stop or token.tag_.startswith("VB") for token in span):
            return False
        full_name = len(span) > 1 and self._book.lexicon.look_up(span[0].lower_).given_name
        return full_name or not span.text.islower() or bool(span.root.ent_type_ and span.root.pos_ == "PROPN")
