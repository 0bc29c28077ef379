"""Turn each utterance into nodes: its phrases, with all that the model may know of each one alone."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import numpy as np
from spacy.tokens import Doc, Token

from parlai_kg.coref.base import TOPIC, Mention
from parlai_kg.coref.lexicon import CLASSES, VECTOR_SIZE, Lexicon
from parlai_kg.coref.names import NameBook
from parlai_kg.coref.phrases import PRONOUNS, Kind, Phrase, find_phrases
from parlai_kg.coref.tags import OUTLINE_SIZE, context_word, is_plural, outline, role, tags
from parlai_kg.language import english

PLAIN_SIZE = 3 * len(CLASSES) + OUTLINE_SIZE
DENSE_SIZE = PLAIN_SIZE + 2 * VECTOR_SIZE
MAX_TOPIC_CHARS = 200
PRONOUN_CLASSES = ("he", "she", "it", "they")
_FIT = np.array(
    # How well each of CLASSES goes with he, she, it and they, in the singular.
    [
        [1, 0, 0.6, 1, 0, 0.6, 0.4, 0, 0, 0, 0, 0, 0, 0.1],
        [0, 1, 0.5, 0, 1, 0.5, 0.3, 0, 0, 0, 0, 0, 0, 0.1],
        [0.1, 0.1, 0.3, 0, 0, 0, 1, 1, 1, 1, 1, 1, 0.3, 0.7],
        [0, 0, 0.1, 0, 0, 0.2, 0.3, 0, 0.1, 1, 0.1, 0, 0, 0.1],
    ]
)


@dataclass(eq=False, slots=True)
class Node:
    """Positions count tokens, and sentences are numbered, from the start of the dialogue."""

    mention: Mention
    kind: Kind
    key: str
    """Shared by the names or nouns that mean one entity."""
    lemma: str
    pronoun: int
    """The place in PRONOUN_CLASSES of the pronoun that it is, or could be replaced by."""
    fit: list[float]
    """How well it goes with each of PRONOUN_CLASSES."""
    role: str
    sentence: int
    position: int
    extent: range
    ancestors: tuple[int, ...]
    governor: str
    tags: list[str]
    dense: np.ndarray  # (DENSE_SIZE,): three rows of classes, the outline, the head's vector, the context's vector
    same_as: Node | None = None
    """What the syntax says it is, as in "the director, Ang Lee" or "Heat is a thriller"."""

    @property
    def is_anaphor(self) -> bool:
        return self.kind in (Kind.PRONOUN, Kind.DEFINITE)


class Reader:
    """Reads one dialogue."""

    def __init__(self, lexicon: Lexicon, topic: str = "") -> None:
        self._lexicon, self._names = lexicon, NameBook(lexicon)
        self._message = self._sentences = self._tokens = 0
        self._topic_lemmas = ""
        self.topic: Node | None = None
        self._read_topic(topic)

    def read(self, doc: Doc) -> list[Node]:
        phrases = find_phrases(doc, self._names.find(doc))
        sentences = (np.cumsum([bool(token.is_sent_start) for token in doc]) + self._sentences).tolist()
        nodes = [self._node(phrase, self._key(phrase), sentences[phrase.head.i]) for phrase in phrases]
        by_head = {p.head.i: node for p, node in zip(phrases, nodes, strict=True) if p.kind != Kind.GROUP}
        for head, node in by_head.items():
            _equate(node, by_head.get(_equal_to(doc[head])))
        self._message += 1
        self._sentences = sentences[-1] if sentences else self._sentences
        self._tokens += len(doc)
        return nodes

    def _read_topic(self, topic: str) -> None:
        title, hint = _parse_topic(topic[:MAX_TOPIC_CHARS])
        if not any(character.isalnum() for character in title.text):
            return
        span = title[:]
        node = self._node(Phrase(Kind.TOPIC, span, span.root), self._names.enter(span, topic=True), 0)
        node.mention = Mention(TOPIC, 0, len(topic))
        if hint:
            node.dense[2 * len(CLASSES) : 3 * len(CLASSES)] = self._lexicon.look_up(hint).classes
        self.topic, self._topic_lemmas = node, node.key.removesuffix("s")

    def _key(self, phrase: Phrase) -> str:
        if phrase.kind == Kind.PRONOUN:
            return f"{self._message}:{phrase.head.i}"
        if phrase.kind == Kind.NAME:
            key = self._names.enter(phrase.span)
        elif phrase.kind == Kind.GROUP:
            key = phrase.span.text.lower()
        else:
            compounds = [token.lower_ for token in phrase.head.lefts if token.dep_ == "compound"]
            key = " ".join([*compounds, phrase.head.lemma_.lower()])
        if not self.topic:
            return key
        # "sea otters" and "a red hair" speak of the topics "Sea otter" and "Red hair".
        words = " ".join(token.lower_ for token in phrase.span if token.pos_ not in ("DET", "PRON", "PUNCT"))
        return self.topic.key if self._topic_lemmas in (key.removesuffix("s"), words.removesuffix("s")) else key

    def _node(self, phrase: Phrase, key: str, sentence: int) -> Node:
        kind, span, head = phrase
        named = kind in (Kind.NAME, Kind.TOPIC)
        first_token = next((token for token in span if token.pos_ != "DET"), head)
        # A surname alone takes the given name of its bearer, which tells more.
        first = self._lexicon.look_up(key.split()[0] if named else first_token.lower_)
        word, context = self._lexicon.look_up(head.lower_), self._lexicon.look_up(context_word(head).lower_)
        if not named and word.case < 1:
            word = word.as_common_noun()
        fit = (_FIT @ (first.classes if named and first.classes[:5].sum() > 0.5 else word.classes)).tolist()
        pronoun = 3 if is_plural(phrase) else int(np.argmax(fit[:3]))
        if kind == Kind.PRONOUN:
            pronoun = PRONOUN_CLASSES.index(PRONOUNS[head.lower_])
            fit = [float(pronoun == other) for other in range(4)]
        elif pronoun == 3:
            fit = [0.0, 0.0, 0.5 * named, 1.0]
        # Names give no vector, so that the model cannot learn the training set's names by heart.
        vector = np.zeros(VECTOR_SIZE) if named else word.vector
        plain = np.concatenate([word.classes, first.classes, np.zeros(len(CLASSES)), outline(phrase, pronoun, fit)])
        offset = self._tokens
        return Node(
            mention=Mention(self._message, span.start_char, span.end_char),
            kind=kind,
            key=key,
            lemma=head.lemma_.lower(),
            pronoun=pronoun,
            fit=fit,
            role=role(head),
            sentence=sentence,
            position=offset + head.i,
            extent=range(offset + head.left_edge.i, offset + head.right_edge.i + 1),
            ancestors=tuple(offset + token.i for token in islice(head.ancestors, 8)),
            governor=context_word(head).lemma_,
            tags=[*tags(phrase, fit), f"case={word.case},{first.case},{named}"],
            dense=np.concatenate([plain, vector, context.vector], dtype=np.float32),
        )


@lru_cache(maxsize=256)
def _parse_topic(topic: str) -> tuple[Doc, str]:
    """The title, and the last word of what Wikipedia adds in brackets, as in "Heat (1995 film)"."""
    match = re.fullmatch(r"(.+)\(.*?(\w+)\)", topic.strip())
    return english()(" ".join((match[1] if match else topic).split())), match[2] if match else ""


def _equal_to(head: Token) -> int:
    """The position of the noun that `head` renames, or -1."""
    parent = head.head
    if head.dep_ == "appos":
        return parent.i
    if head.dep_ == "oprd" and parent.dep_ == "acl" and parent.lemma_ in ("call", "name", "title"):
        return parent.head.i
    if head.dep_ == "attr" and not any(child.dep_ == "neg" for child in parent.children):
        return next((child.i for child in parent.children if child.dep_ == "nsubj"), -1)
    return -1


def _equate(node: Node, other: Node | None) -> None:
    """Let the noun of a pair stand for its partner, and let a name take the noun's class."""
    if other is None:
        return
    noun, partner = (other, node) if node.kind == Kind.NAME else (node, other)
    if noun.kind not in (Kind.NOUN, Kind.DEFINITE) or partner.same_as is noun:
        return
    noun.kind, noun.same_as = Kind.NOUN, partner
    noun.tags.append("renames")
    partner.dense[2 * len(CLASSES) : 3 * len(CLASSES)] = noun.dense[: len(CLASSES)]
