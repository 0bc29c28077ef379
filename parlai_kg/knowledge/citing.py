"""Which of the sentences that a model read its reply came from."""

from collections.abc import Sequence

from parlai_kg.dialogue import Sentence
from parlai_kg.documents.terms import terms

ADMISSION = "I don't know."
"""How the chat model begins when its sentences do not hold the answer."""
FEWEST_MORE = 2
"""A second sentence is cited if the reply has this many terms from it alone."""


def drawn_on(reply: str, user: str, sentences: Sequence[Sentence]) -> list[Sentence]:
    """By shared terms, of which those that the user did not say count first."""
    if reply.startswith(ADMISSION):
        return []
    said, asked = set(terms(reply)), set(terms(user))
    shared = {sentence: said.intersection(terms(sentence.text)) for sentence in sentences}
    cited: list[Sentence] = []
    for sentence in sorted(shared, key=lambda each: (-len(shared[each] - asked), -len(shared[each]))):
        if len(shared[sentence] & said) >= (FEWEST_MORE if cited else 1):
            cited.append(sentence)
            said -= shared[sentence] | asked
    return cited


def citation(sentences: Sequence[Sentence]) -> str:
    return " | ".join(f"{each.source}: {each.text}" if each.source else each.text for each in sentences)
