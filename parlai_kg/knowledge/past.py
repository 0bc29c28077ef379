"""What a selector is, and what it may know of a dialogue."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from parlai_kg.dialogue import Sentence

KEPT = 2
"""The most sentences that a selector gives."""
REACH = 40
"""How many messages back a selector reads, and so how long it remembers that a sentence was said."""


class Said(NamedTuple):
    text: str
    resolved: str
    """With names in the place of pronouns."""
    assistant: bool


class Past(NamedTuple):
    """The dialogue before a reply."""

    topic: str
    messages: Sequence[Said]

    @property
    def last(self) -> Said:
        """What the reply answers. It is empty where the assistant opens."""
        return self.messages[-1] if self.messages and not self.messages[-1].assistant else Said("", "", False)

    def earlier(self, *, assistant: bool) -> list[str]:
        """One side's resolved messages before `last`, the newest first."""
        messages = self.messages if assistant else self.messages[:-1]
        return [said.resolved for said in reversed(messages) if said.assistant == assistant]

    def exchanges(self) -> list[tuple[str, str]]:
        """Each of the assistant's earlier replies after the message that it answered, the newest first."""
        prompts = ["", *(said.resolved for said in self.messages)]
        return [(prompts[n], said.resolved) for n, said in enumerate(self.messages) if said.assistant][::-1]


class Selector(Protocol):
    def prepare(self, messages: Sequence[str]) -> None:
        """Read in one batch what later turns will need."""

    def select(self, past: Past, candidates: tuple[Sentence, ...]) -> list[Sentence]:
        """At most `KEPT` of the candidates and the selector's documents, best first."""
