"""Replies that take no model. A score means something only beside theirs."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
lazy from scipy.sparse import csr_matrix

from parlai_kg.errors import KgError
from parlai_kg.metrics.text import split_words
from parlai_kg.metrics.turns import Turn

BASELINES = ("parrot", "echo", "constant")


def baseline_reply(baseline: str, turn: Turn, constant: str = "") -> str:
    return {"parrot": " ".join(turn.selected), "echo": turn.user_text, "constant": constant}[baseline]


def best_constant(replies: Sequence[str]) -> str:
    """The reply with the highest mean F1 against them all; of equals, the first.

    Count "the second `it`" as a feature of its own. Two replies then have F1 = 2 * shared features / their lengths,
    so a table of features by length scores every reply exactly, without meeting each pair.
    """
    if not replies:
        raise KgError("The task has no training replies to choose a constant from. Give --constant-text.")
    features: dict[tuple[str, int], int] = {}
    columns, starts = [], [0]
    for reply in replies:
        for word, count in Counter(split_words(reply)).items():
            columns += [features.setdefault((word, nth), len(features)) for nth in range(count)]
        starts.append(len(columns))
    holds = csr_matrix((np.ones(len(columns)), columns, starts), shape=(len(replies), max(len(features), 1)))
    lengths, kind = np.unique(np.diff(starts), return_inverse=True)
    by_length = holds.T @ csr_matrix((np.ones(len(replies)), kind, np.arange(len(replies) + 1)))  # (features, lengths)
    scores = np.zeros(len(replies))
    for number, length in enumerate(lengths):
        scores[kind == number] = holds[kind == number] @ (by_length @ (2 / np.maximum(length + lengths, 1)))
    return replies[int(np.argmax(scores.round(9)))]
