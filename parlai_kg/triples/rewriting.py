"""Coreference chains, and the rewrite that puts a chain's best name in place of its other mentions (section 3.4)."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

lazy from spacy.tokens import Doc, Span, Token

from parlai_kg.coref.base import TOPIC, Link, Mention
from parlai_kg.triples.concepts import Concept
from parlai_kg.triples.names import Name, tokens_at

_THIRD_PERSON = frozenset("he him his she her hers it its they them their theirs this that these those".split())  # noqa: SIM905
_POSSESSIVES = frozenset(("his", "hers", "its", "their", "theirs"))
_RELATIVE_DETERMINERS = frozenset("a an my your our his her its their this that these those some".split())  # noqa: SIM905
_CONTRACTIONS = {"s": "is", "re": "are", "ll": "will", "ve": "have", "d": "would"}
_TITLE_VERBS = frozenset(("watch", "rewatch", "see", "call", "name", "title"))
_MAX_PHRASE_TOKENS = 8


class Parsed(NamedTuple):
    """An utterance as it was written."""

    doc: "Doc"  # noqa: UP037 - NamedTuple reads its annotations, which would import spaCy
    names: Sequence[Name]
    concepts: Sequence[Concept]


class Kind(IntEnum):
    """A mention gives way only to a better kind, or to a fuller form of the same name."""

    PRONOUN = 0
    DESCRIPTION = 1
    NAME = 2


class Phrase(NamedTuple):
    """What a mention says. Its entities and concepts go wherever it is put, so a name is never cut a second time."""

    kind: Kind
    text: str
    names: tuple[Name, ...] = ()
    concepts: tuple[Concept, ...] = ()
    plural: bool = False

    def outranks(self, other: Phrase) -> bool:
        if self.kind == other.kind == Kind.NAME:
            return set(other.text.lower().split()) < set(self.text.lower().split())
        return self.kind > other.kind


class Edit(NamedTuple):
    """Characters `start` to `end` become `text`, which is `phrase` fitted to its place."""

    start: int
    end: int
    text: str
    phrase: Phrase


@dataclass(eq=False)
class Chain:
    mentions: list[Mention]
    best: Phrase


class Rewriter:
    """One dialogue's chains. An utterance is rewritten once, when it is added, so nothing later can change it."""

    def __init__(self, topic: Parsed) -> None:
        self.chains: list[Chain] = []
        self._parsed = {TOPIC: topic}
        self._chain_of: dict[Mention, Chain] = {}

    def add(self, parsed: Parsed, links: Sequence[Link]) -> list[Edit]:
        """The edits that resolve the next utterance, in text order."""
        self._parsed[len(self._parsed) - 1] = parsed
        edits: list[Edit] = []
        for mention, antecedent in sorted(links, key=lambda link: (link.mention.start, -link.mention.end)):
            if mention in self._chain_of:
                continue
            chain = self._chain_of.get(antecedent) or self._start_chain(antecedent)
            chain.mentions.append(mention)
            self._chain_of[mention] = chain
            phrase = self._phrase(mention)
            if phrase.outranks(chain.best):
                chain.best = phrase
            elif chain.best.outranks(phrase) and not _overlap(mention, antecedent):
                edit = _edit(parsed, mention, phrase, chain.best)
                if edit and (not edits or edits[-1].end <= edit.start):
                    edits.append(edit)
        return edits

    def _start_chain(self, mention: Mention) -> Chain:
        chain = self._chain_of[mention] = Chain([mention], self._phrase(mention))
        self.chains.append(chain)
        return chain

    def _phrase(self, mention: Mention) -> Phrase:
        parsed = self._parsed[mention.message]
        if mention.message == TOPIC:
            topic = parsed.names[0]
            return Phrase(Kind.NAME, topic.text, (topic,), tuple(parsed.concepts), parsed.doc[-1].tag_ == "NNS")
        span = _span(parsed.doc, mention)
        name = _name_of(span, parsed.names) or _name_given(span.root, parsed.names)
        if name:
            plural = tokens_at(parsed.doc, name.start, name.end)[-1].tag_ in ("NNS", "NNPS")
            return Phrase(Kind.NAME, name.text, (name,), _inside(parsed.concepts, name.start, name.end), plural)
        function_word = span.root.is_stop and (len(span) == 1 or span.root.pos_ in ("PRON", "DET"))
        if function_word or span.text.lower() in _THIRD_PERSON:
            return Phrase(Kind.PRONOUN, span.text)
        if len(span) > _MAX_PHRASE_TOKENS:
            span = parsed.doc[max(span.start, span.root.i + 1 - _MAX_PHRASE_TOKENS) : span.root.i + 1]
        names, concepts = (_inside(items, span.start_char, span.end_char) for items in parsed[1:])
        if _is_missed_title(span):
            return Phrase(Kind.NAME, span.text, (Name(span.start_char, span.end_char, span.text),), concepts)
        return Phrase(Kind.DESCRIPTION, _definite(span, names), names, concepts, span.root.tag_ == "NNS")


def rewrite(text: str, edits: Sequence[Edit], start: int = 0, end: int | None = None) -> str:
    """`text[start:end]`, with the edits that begin there."""
    end = len(text) if end is None else end
    pieces, position = [], start
    for edit in edits:
        if start <= edit.start < end:
            pieces += [text[position : edit.start], edit.text]
        if edit.start < end:
            position = max(position, edit.end)
    return "".join([*pieces, text[position:end]])


def _overlap(one: Mention, other: Mention) -> bool:
    return one.message == other.message and one.start < other.end and other.start < one.end


def _inside(items: Sequence, start: int, end: int) -> tuple:
    return tuple(item for item in items if start <= item.start and item.end <= end)


def _span(doc: Doc, mention: Mention) -> Span:
    """The mention's tokens, less a possessive ending or a pronoun's contracted verb."""
    span = tokens_at(doc, mention.start, mention.end)
    contracted = len(span) == 2 and span[0].lower_ in _THIRD_PERSON and not span[0].whitespace_
    return span[:-1] if contracted or (len(span) > 1 and span[-1].tag_ == "POS") else span


def _name_of(span: Span, names: Sequence[Name]) -> Name | None:
    """The whole name of what the span refers to: in "Mann", "director Michael Mann" or "the film Heat"."""
    root = span.root
    if any(token.dep_ == "conj" and token.head == root for token in span):  # "Pacino and De Niro" is not Pacino.
        return next((name for name in names if name.start <= span.start_char and span.end_char <= name.end), None)
    for token in (root, *(token for token in span if token.dep_ == "appos" and token.head == root)):
        for name in names:
            if name.start <= token.idx < name.end:
                return name
    return None


def _name_given(subject: Token, names: Sequence[Name]) -> Name | None:
    """The name in "the director is Michael Mann" or "my favourite film is heat"."""
    if subject.dep_ != "nsubj" or subject.pos_ != "NOUN" or any(t.dep_ == "neg" for t in subject.head.children):
        return None
    for token in subject.head.rights:
        if token.dep_ == "attr":
            span = subject.doc[token.left_edge.i : token.i + 1]
            bare = token.tag_ in ("NN", "NNP") and all(word.dep_ == "compound" for word in token.lefts)
            favourite = any(word.lower_ in ("favourite", "favorite") for word in subject.lefts)
            missed = Name(span.start_char, span.end_char, span.text) if bare and favourite else None
            return _name_of(span, names) or missed
    return None


def _is_missed_title(span: Span) -> bool:
    """A bare singular that is referred to again, as in "Jaws is great" or "i watched heat": no capital gave it away."""
    root, verb = span.root, span.root.head
    if any(token.dep_ in ("det", "poss", "nummod", "conj") for token in root.children):
        return False
    if all(token.pos_ == "PROPN" for token in span):
        return True
    if root.dep_ in ("nsubj", "nsubjpass"):
        return all(token.is_title for token in span) and (root.tag_ != "NNS" or verb.lower_ in ("is", "was"))
    return root.tag_ != "NNS" and verb.lemma_.lower() in _TITLE_VERBS


def _definite(span: Span, names: Sequence[Name]) -> str:
    """The phrase as either speaker could say it later: "a dog" and "my dog" become "the dog"."""
    first, rest = span[0], span.text[len(span[0]) :]
    if first.lower_ in _RELATIVE_DETERMINERS and len(span) > 1:
        return "the" + rest
    is_name = bool(names) and names[0].start == first.idx
    return (first.lower_ if first.is_title and not is_name else first.text) + rest


def _edit(parsed: Parsed, mention: Mention, old: Phrase, new: Phrase) -> Edit | None:
    span = _span(parsed.doc, mention)
    first, end, text = span[0], span.end_char, new.text
    if old.kind == Kind.NAME:
        return Edit(old.names[0].start, old.names[0].end, text, new)
    if old.kind == Kind.DESCRIPTION and (span.root.dep_ in ("attr", "appos") or first.lower_ in ("a", "an")):
        return None  # "Heat is my favourite film" must not become "Heat is Heat".
    if old.kind == Kind.PRONOUN:
        if span.text.lower() not in _THIRD_PERSON:
            return None  # "I" and "you" depend on the speaker, and "Mann hurt Mann" is not "Mann hurt himself".
        after = first.nbor() if first.i + 1 < len(parsed.doc) else None
        if after is not None and not first.whitespace_ and (verb := _uncontracted(after)):
            text, end = f"{text} {verb}", after.idx + len(after)
        elif first.lower_ == "its" and after is not None and (first.dep_ != "poss" or after.pos_ == "DET"):
            text += " is"  # Chat's spelling of "it's".
        elif first.lower_ in _POSSESSIVES or first.tag_ == "PRP$":
            text += "'" if new.plural and text.endswith("s") else "'s"
    if first.text[0].isupper() and new.kind != Kind.NAME:
        text = text[0].upper() + text[1:]
    return Edit(span.start_char, end, text, new)


def _uncontracted(token: Token) -> str | None:
    """The verb of a contraction. Left as it is, "it's" would become the possessive "Heat's"."""
    verb = _CONTRACTIONS.get(token.lower_.lstrip("'\u2019"))
    perfect = token.head.tag_ in ("VBN", "VBD") and (
        token.dep_ == "aux" or any(child.dep_ == "dobj" for child in token.head.children)
    )
    return {"is": "has", "would": "had"}.get(verb, verb) if verb and perfect else verb
