"""`--inference guided`: a beam that is rewarded for the words which the model expects a reply to hold.

Consensus can only choose among its samples. Here a few samples give each word's chance of being said, and the beam
builds a reply from the likely words, so it aims at word overlap far more directly, and for less work.
"""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor
lazy from wordfreq import zipf_frequency

from parlai_kg.metrics.text import split_words
from parlai_kg.text.tokenizer import Tokenizer

PLAUSIBLE = 0.1
"""The beam passes over a token under this share of the likeliest one's probability, or it would only list words."""
PASSED_OVER = 1e-20
MOST_WORTH = 5.0


class Step(NamedTuple):
    """The live hypotheses of all turns, a row each."""

    probabilities: Tensor
    """(rows, vocabulary)"""
    said: Tensor
    """(rows, tokens)"""
    turns: list[int]
    draws: list[int]


class Expectation:
    """How often each token is said. It sums the samples' distributions, which vary far less than their tokens."""

    def __init__(self, turns: int, samples: int, tokenizer: Tokenizer, device: torch.device) -> None:
        self.counts, self.samples = torch.zeros(turns, tokenizer.size, device=device), samples

    def __call__(self, step: Step) -> Tensor:
        shares = self.counts.new_tensor(step.draws)[:, None] / self.samples
        self.counts.index_add_(0, step.said.new_tensor(step.turns), step.probabilities * shares)
        return step.probabilities


class Guide:
    """The first time that a word is said, its log-probability gains its worth times its chance times `weight`."""

    def __init__(self, counts: Tensor, tokenizer: Tokenizer, weight: float) -> None:
        chances = -torch.expm1(-counts)  # Of standing at least once, were the counts Poisson's.
        self.factors = (weight * worths(tokenizer).to(counts.device) * chances).exp()

    def __call__(self, step: Step) -> Tensor:
        factors = self.factors[step.turns].scatter_(1, step.said, 1.0)
        plausible = step.probabilities >= PLAUSIBLE * step.probabilities.amax(1, keepdim=True)
        return step.probabilities * factors.where(plausible, PASSED_OVER)


@lru_cache(maxsize=8)
def worths(tokenizer: Tokenizer) -> Tensor:
    """(vocabulary,): 1 for a word that is a hundredth of English, and 1 more for each tenfold rarer, up to a limit.

    Marks, articles and the later pieces of a word have none. Only a word's first piece gives two words when doubled.
    """
    doubled = map(split_words, tokenizer.backend.decode_batch([[token] * 2 for token in range(tokenizer.size)]))
    words = [found[0] if len(found) == 2 and found[0].isalnum() else "" for found in doubled]
    return torch.tensor([min(8 - zipf_frequency(word, "en"), MOST_WORTH) if word else 0.0 for word in words])
