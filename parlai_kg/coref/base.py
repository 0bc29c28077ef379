"""What every resolver offers."""

from collections.abc import Hashable
from typing import NamedTuple, Protocol

lazy from spacy.tokens import Doc

TOPIC = -1
"""The `message` of a mention that is the dialogue's topic."""


class Mention(NamedTuple):
    """Characters `start` to `end` of the dialogue's utterance number `message`."""

    message: int
    start: int
    end: int


class Link(NamedTuple):
    mention: Mention
    antecedent: Mention


class Tracker(Protocol):
    """One dialogue's state."""

    def add(self, utterance: Doc) -> list[Link]:
        """Resolve the next utterance, once. Each link leads from a mention in it to an earlier one, in text order."""


class Resolver(Hashable, Protocol):
    @property
    def fingerprint(self) -> str:
        """Changes whenever the links could: part of the cache key and of a figure's setting."""

    def start(self, topic: str = "") -> Tracker: ...
