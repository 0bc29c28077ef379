"""A turn's texts as the one prompt that a pretrained backbone reads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from parlai_kg.dialogue import Sentence
from parlai_kg.models.base import Tokens, Turn
from parlai_kg.text.readable import Span, readable
from parlai_kg.text.turns import TurnEncoder, TurnText

VOICES = {
    "assistant": "Answer, if the context says:",
    "wizard": "Chat on:",
    "viewer": "Film chat:",
}
"""What closes the prompt. People in the corpora make things up, and this keeps that habit out of the assistant."""
TASK_VOICES = {
    **dict.fromkeys(("kg_wow", "wizard_of_wikipedia", "self_chat"), "wizard"),
    **dict.fromkeys(("kg_cmu_dog", "cmu_dog"), "viewer"),
}
LONGEST_TITLE = 32
"""Tokens, of a topic too."""


@dataclass(frozen=True)
class PromptEncoder(TurnEncoder):
    """`Turn.knowledge` is the prompt's start and `Turn.dialogue` its end."""

    def turn(self, text: TurnText) -> Turn:
        *earlier, last = text.utterances
        if len(earlier) % 2 and earlier[0] == text.topic:
            del earlier[0]
        speakers = [("User:", "Bot:")[age % 2] for age in range(len(earlier), -1, -1)]
        lines = [self._words(f"{who} {said}") for who, said in zip(speakers, [*earlier, last], strict=True) if said]
        topic = self._words(f"Topic: {text.topic}")[:LONGEST_TITLE] if text.topic else ()
        said = [token for line in lines for token in line][-self.text_limit :]
        closing = (*self._words(VOICES[text.voice]), self.tokenizer.end)
        return replace(
            super().turn(TurnText([last], triples=text.triples)),
            dialogue=(*topic, *said, *closing),
            knowledge=self._context(text.cited, text.topic),
        )

    def reply(self, text: str) -> Tokens:
        return super().reply(" " + " ".join(text.split()))

    def _words(self, text: str) -> Tokens:
        """A byte-level vocabulary spells a word after a space otherwise, so every text is given one."""
        return self.tokenizer.encode(" " + " ".join(text.split()))

    def _context(self, sentences: Sequence[Sentence], title: str) -> Tokens:
        tokens: list[int] = []
        for sentence in sentences:
            if sentence.title != title and (title := sentence.title):
                tokens += [*self._words(f"({title}")[:LONGEST_TITLE], *self.tokenizer.encode(")")[-1:]]
            tokens += self._words(sentence.text)
        return (*self._words("Context:"), *tokens)[: self.knowledge_limit] if tokens else ()

    def spans(self, tokens: Sequence[int], text: TurnText) -> list[Span]:
        """T5 has one token for all that it cannot spell, such as `Ł` or `{`. The prompt says what each stood for."""
        spans, unknown = readable(self.tokenizer, tokens), self.tokenizer.unknown
        if unknown not in tokens:
            return spans
        backend = self.tokenizer.backend
        sources = [*(f"{each.text} {each.title}" for each in text.cited), *text.sources]
        known = [
            (_around(encoding.ids, at), source[start:end].strip())
            for source, encoding in zip(sources, backend.encode_batch(sources, add_special_tokens=False), strict=True)
            for at, (start, end) in enumerate(encoding.offsets)
            if encoding.ids[at] == unknown
        ]

        def spelled(at: int) -> str:
            here = _around(tokens, at)
            best = max(known, key=lambda pair: sum(map(tuple.__eq__, pair[0], here, strict=False)), default=((), ""))
            return best[1]

        return [Span(text + (spelled(at) if tokens[at] == unknown else ""), at) for text, at in spans]


def _around(tokens: Sequence[int], at: int) -> tuple[tuple[int, ...], ...]:
    """The one to three tokens before a place, and those after it."""
    return tuple(tuple(side) for n in (1, 2, 3) for side in (tokens[max(at - n, 0) : at], tokens[at + 1 : at + n + 1]))
