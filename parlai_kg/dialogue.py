"""What every corpus is read into."""

from dataclasses import dataclass
from typing import NamedTuple

Triple = tuple[str, str, str]
"""Head, relation, tail."""

MAX_MESSAGE_CHARS = 100_000


class Sentence(NamedTuple):
    """A piece of knowledge, with the title of the page or section that it comes from."""

    text: str
    title: str = ""
    source: str = ""
    """Where a reader finds it, as in `manuals/pump.pdf, page 3`."""


@dataclass(frozen=True, slots=True)
class Utterance:
    """All that one side says before the other speaks. The assistant's utterances are the labels."""

    text: str
    assistant: bool
    used: tuple[Sentence, ...] | None = None
    """The gold knowledge. None: the corpus does not say. Empty: the speaker used none."""
    candidates: tuple[Sentence, ...] = ()
    """What a selector chooses among for this reply."""
    triples: tuple[Triple, ...] | None = None
    """Given by the file, in place of built ones."""
    reference: str | None = None
    """What knowledge F1 is scored against, where that is not `used`."""


@dataclass(frozen=True, slots=True)
class Dialogue:
    """Utterances whose speakers alternate."""

    utterances: tuple[Utterance, ...]
    topic: str = ""
    background: tuple[Sentence, ...] = ()
    """Knowledge for the whole dialogue."""
    id: str = ""

    @property
    def replies(self) -> list[int]:
        """The positions of the assistant's utterances."""
        return [position for position, utterance in enumerate(self.utterances) if utterance.assistant]

    @property
    def has_gold(self) -> bool:
        return bool(self.background) or any(utterance.used is not None for utterance in self.utterances)

    @property
    def has_candidates(self) -> bool:
        return bool(self.background) or any(utterance.candidates for utterance in self.utterances)
