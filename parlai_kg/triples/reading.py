"""Reads a dialogue one utterance at a time: parse, resolve, rewrite, then find entities and concepts."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

lazy from spacy.tokens import Doc

from parlai_kg.coref.base import Resolver
from parlai_kg.dialogue import MAX_MESSAGE_CHARS
from parlai_kg.errors import KgError
from parlai_kg.language import english
from parlai_kg.triples.concepts import Concept, ConceptFinder
from parlai_kg.triples.names import Name, NameFinder, topic_name
from parlai_kg.triples.rewriting import Edit, Parsed, Rewriter, rewrite


class Turn(NamedTuple):
    """One utterance, read. Offsets count in the original `text`; what an edit brought has the edit's."""

    text: str
    edits: tuple[Edit, ...] = ()
    names: tuple[Name, ...] = ()
    concepts: tuple[Concept, ...] = ()

    @property
    def resolved(self) -> str:
        return rewrite(self.text, self.edits)


class Reader:
    """One dialogue's state. Blank utterances must be left out: they would count as messages for the resolver."""

    def __init__(self, topic: str, resolver: Resolver, concepts: ConceptFinder | None) -> None:
        self._names, self._concepts = NameFinder(), concepts
        topic = _checked(topic)
        parsed = self._parse_topic(topic_name(topic))
        self.topic = Turn(topic, (), tuple(parsed.names), tuple(parsed.concepts))
        self.rewriter = Rewriter(parsed)
        self._tracker = resolver.start(topic if parsed.names else "")

    def add(self, doc: Doc) -> Turn:
        names = self._names.find(doc)
        concepts = self._concepts.find(doc, names) if self._concepts else []
        edits = self.rewriter.add(Parsed(doc, names, concepts), self._tracker.add(doc))
        # "That movie" gives way to the film's name, but "movie" was said, and so stays a concept.
        replaced = {position for edit in edits for position in range(edit.start, edit.end)}
        brought = [name._replace(start=start, end=end) for start, end, _, phrase in edits for name in phrase.names]
        concepts += [word._replace(start=start, end=end) for start, end, _, phrase in edits for word in phrase.concepts]
        names = brought + [name for name in names if name.start not in replaced]  # In order of first mention.
        return Turn(doc.text, tuple(edits), tuple(names), tuple(sorted(concepts)))

    def _parse_topic(self, topic: str) -> Parsed:
        """The topic is an entity. Its words are read in lower case, in which "Otters" has the lemma "otter"."""
        if not any(map(str.isalnum, topic)):
            return Parsed(english().make_doc(""), [], [])
        doc = english()(topic.lower())
        name = Name(0, len(topic), self._names.learn(english().make_doc(topic)[:], topic=True))
        return Parsed(doc, [name], self._concepts.find(doc, []) if self._concepts else [])


def parse(texts: Iterable[str]) -> Iterator[Doc]:
    """Each text is parsed apart from the others, but a batch of them takes half the time."""
    return english().pipe(map(_checked, texts), batch_size=32)


def _checked(text: str) -> str:
    if len(text) > MAX_MESSAGE_CHARS:
        raise KgError(f"A message has {len(text):,} characters; the limit is {MAX_MESSAGE_CHARS:,}.")
    return text.encode(errors="replace").decode()  # Half a surrogate pair would stop spaCy.
