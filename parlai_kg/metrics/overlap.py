"""Metrics of the words that two texts share."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
lazy from sacrebleu.metrics import BLEU

from parlai_kg.metrics.text import Grams, split_words

ORDERS = (1, 2, 3, 4)


def f1(reply: Grams, reference: Grams) -> float:
    shared = reply.shared(reference, 1)
    return shared and 2 * shared / (len(reply.items) + len(reference.items))


def rare_words(corpus: Iterable[str]) -> frozenset[str]:
    """ParlAI's rule: the corpus's words that are rarer than those that make up half of it."""
    counts: Counter[str] = Counter()
    for written, count in Counter(chain.from_iterable(map(str.split, corpus))).items():  # Each is split only once.
        for word in split_words(written):
            counts[word] += count
    covered, half = 0, counts.total() / 2
    for _, cutoff in counts.most_common():
        covered += cutoff
        if covered > half:
            return frozenset(word for word, count in counts.items() if count < cutoff)
    return frozenset()


def common_subsequence(first: Sequence[str], second: Sequence[str]) -> int:
    """The length of the longest one, with a row of the table held as the bits of an integer (Hyyrö, 2004)."""
    if first is second:
        return len(first)
    places: dict[str, int] = {}
    for position, item in enumerate(first):
        places[item] = places.get(item, 0) | 1 << position
    row = full = (1 << len(first)) - 1
    for item in second:
        if item in places:
            matched = row & places[item]
            row = ((row + matched) | (row - matched)) & full
    return len(first) - row.bit_count()


def rouge_l(reply: Grams, label: Grams) -> float:
    common = common_subsequence(label.items, reply.items)
    return common and 2 * common / (len(reply) + len(label))


def matches(reply: Grams, label: Grams) -> list[int]:
    """Shared n-grams of each order. An order with none leaves none for the next, which is then never counted."""
    found = [0] * len(ORDERS)
    for order in ORDERS:
        found[order - 1] = reply.shared(label, order)
        if not found[order - 1]:
            break
    return found


def bleu_counts(reply: Grams, label: Grams) -> tuple[int, ...]:
    return (len(reply), len(label), *matches(reply, label), *map(reply.total, ORDERS))


def corpus_bleu(sums: np.ndarray, order: int) -> np.ndarray:
    """sacreBLEU's unsmoothed score, from 0 to 1, for summed `bleu_counts` of shape (..., 10)."""
    scores = [
        BLEU.compute_bleu(row[2:6], row[6:], row[0], row[1], smooth_method="none", max_ngram_order=order).score
        for row in np.rint(sums).astype(int).reshape(-1, sums.shape[-1]).tolist()
    ]
    return np.reshape(scores, sums.shape[:-1]) / 100


def parlai_bleu(reply: Grams, label: Grams) -> float:
    """ParlAI's `bleu-4`: NLTK's sentence BLEU, in which an order without a match counts 1e-12 matches."""
    found = matches(reply, label)
    if not found[0]:
        return 0.0
    precisions = [(found[order - 1] or 1e-12) / max(reply.total(order), 1) for order in ORDERS]
    return min(1, math.exp(1 - len(label) / len(reply))) * math.prod(precisions) ** 0.25


def dual_wgan_bleu(reply: Grams, label: Grams) -> float:
    """The dual-WGAN paper's eq. 9: no smoothing, and the ratio of the lengths as the brevity penalty."""
    if label.distinct(4).isdisjoint(reply.grams(4)):
        return 0.0
    found = matches(reply, label)
    return min(1, len(reply) / len(label)) * (math.prod(found) / math.prod(map(reply.total, ORDERS))) ** 0.25
