"""The faults that overlap with the label does not show."""

import operator
import re
from collections.abc import Sequence

from parlai_kg.metrics.overlap import common_subsequence, f1
from parlai_kg.metrics.text import Text

ECHO_F1 = 0.8
COPIED_SHARE = 0.9
SHORTEST_COPY = 4  # Words. To say a name or a year is not to copy a sentence.

_SENTENCE_END = re.compile(r"[.!?…][\s\"'\u201d\u2019)\]]*$")


def repeats(reply: Text) -> bool:
    """A word twice in a row, or three words in a row twice."""
    words = reply.bare_tokens
    return len(words.distinct(3)) < words.total(3) or any(map(operator.eq, words.items, words.items[1:], strict=False))


def unfinished(reply: Text) -> bool:
    return not _SENTENCE_END.search(reply.raw.rstrip()[-20:])


def echoes(reply: Text, user: Text) -> bool | None:
    return f1(reply.words, user.words) >= ECHO_F1 if len(user.words) else None


def copies(reply: Text, knowledge: Sequence[Text]) -> bool | None:
    sentences = [text.words for text in knowledge if len(text.words) >= SHORTEST_COPY]
    if not sentences:
        return None
    return any(
        reply.words.shared(words, 1) >= (needed := COPIED_SHARE * len(words))  # Quick, and it rules most out.
        and common_subsequence(reply.words.items, words.items) >= needed
        for words in sentences
    )
