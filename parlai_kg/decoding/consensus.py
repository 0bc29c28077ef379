"""Choosing the sample that agrees best with the others (minimum Bayes risk; Eikema and Aziz, 2020).

A model's likeliest reply recites its knowledge, or says little. The reply that shares most with what else the model
might have said does neither.
"""

from collections.abc import Sequence

from parlai_kg.metrics.habits import echoes, repeats, unfinished
from parlai_kg.metrics.overlap import f1
from parlai_kg.metrics.text import Text

PAIRS = 0.5
"""The weight of shared word pairs against shared words. It favours the more fluent of two samples."""


def agreement(one: Text, other: Text) -> float:
    shared = one.words.shared(other.words, 2)
    return f1(one.words, other.words) + (shared and PAIRS * 2 * shared / (one.words.total(2) + other.words.total(2)))


def ranking(replies: Sequence[str], counts: Sequence[int], user: str, anchor: str = "", weight: float = 0) -> list[int]:
    """The replies' positions, best first. Each was drawn `counts` times. Those with a fault come last.

    `anchor` cannot be chosen, but has a say as if it had been drawn `weight` times.
    """
    texts, heard = [Text(reply) for reply in replies], Text(user)
    support = [(count - 1) * agreement(text, text) for text, count in zip(texts, counts, strict=True)]
    for one, text in enumerate(texts):
        for other in range(one):
            shared = agreement(text, texts[other])
            support[one] += counts[other] * shared
            support[other] += counts[one] * shared
    if weight:
        fixed = Text(anchor)
        support = [own + weight * agreement(text, fixed) for own, text in zip(support, texts, strict=True)]
    faults = [2 * bool(repeats(text) or echoes(text, heard)) + unfinished(text) for text in texts]
    return sorted(range(len(texts)), key=lambda row: (faults[row], -support[row]))
