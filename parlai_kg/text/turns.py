"""A turn's texts as a model's input."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from parlai_kg.dialogue import Sentence, Triple
from parlai_kg.models.base import Tokens, Turn
from parlai_kg.text.readable import Span, readable
from parlai_kg.text.tokenizer import Tokenizer

LONGEST_PHRASE = 16
"""Tokens kept of a triple's head, relation or tail."""


class TurnText(NamedTuple):
    utterances: Sequence[str]
    """The last few, ending with the user's, which is empty if the assistant opens. The topic comes first of all."""
    knowledge: Sequence[str] = ()
    earlier_knowledge: Sequence[str] = ()
    triples: Sequence[Triple] = ()
    cited: Sequence[Sentence] = ()
    """`knowledge`, with each sentence's title and source where they are known."""
    topic: str = ""
    voice: str = "assistant"
    """See `prompts.VOICES`."""

    @property
    def sources(self) -> list[str]:
        """What a reply may copy from, the best spelled first."""
        return [*self.knowledge, *reversed(self.utterances), *dict.fromkeys(tail for _, _, tail in self.triples)]


@dataclass(frozen=True)
class TurnEncoder:
    """Each limit counts the framing tokens. A dialogue keeps its end, and knowledge and replies their start."""

    tokenizer: Tokenizer
    text_limit: int
    knowledge_limit: int
    reply_limit: int

    def turn(self, text: TurnText) -> Turn:
        encode = self.tokenizer.encode
        triples = [tuple(encode(part)[:LONGEST_PHRASE] for part in (h, _words(r), t)) for h, r, t in text.triples]
        return Turn(
            dialogue=self._dialogue(text.utterances[-2:]),
            knowledge=self._knowledge(text.knowledge),
            earlier_knowledge=self._knowledge(text.earlier_knowledge),
            triples=[(head, relation, tail) for head, relation, tail in triples if tail],
            utterances=[self._dialogue([utterance]) for utterance in text.utterances],
        )

    def reply(self, text: str) -> Tokens:
        """A reply that is cut has no end token, so the model never learns to stop in mid-sentence."""
        return (self.tokenizer.start, *self.tokenizer.join([text])[: self.reply_limit - 1])

    def spans(self, tokens: Sequence[int], text: TurnText) -> list[Span]:
        """A reply to `text`, less its framing, as it is shown."""
        return readable(self.tokenizer, tokens, text.sources)

    def _dialogue(self, utterances: Sequence[str]) -> Tokens:
        return (self.tokenizer.start, *self.tokenizer.join(utterances)[1 - self.text_limit :])

    def _knowledge(self, sentences: Sequence[str]) -> Tokens:
        tokens = self.tokenizer.join(sentence for sentence in sentences if self.tokenizer.encode(sentence))
        return (self.tokenizer.start, *tokens[: self.knowledge_limit - 1]) if tokens else ()


@lru_cache(maxsize=1024)
def _words(relation: str) -> str:
    """`IsA` as `Is A`, whose subwords mean something."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", relation)
