"""What each turn's search keeps: its live hypotheses, and those that have ended."""

import random
from abc import ABC, abstractmethod
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import exp, log
from typing import NamedTuple

from parlai_kg.decoding.consensus import ranking
from parlai_kg.decoding.settings import DecodingSettings
from parlai_kg.models.base import Tokens, Turn
from parlai_kg.text.tokenizer import Tokenizer

Options = Sequence[Sequence[tuple[int, float]]]
"""For each live hypothesis, the (token, log-probability) pairs that may follow it, best first."""


class Hypothesis(NamedTuple):
    tokens: tuple[int, ...]
    """From the start token on, and with the end token unless it was cut off."""
    log_probability: float
    draws: int = 1
    """How many samples came out as this."""


class Books(ABC):
    choices: int
    """How many options of each hypothesis `extend` needs."""

    def __init__(self, turn: Turn, tokenizer: Tokenizer, settings: DecodingSettings) -> None:
        self.turn, self.tokenizer, self.settings, self.end = turn, tokenizer, settings, tokenizer.end
        self.dice = random.Random(turn.seed)
        self.alive = [Hypothesis((tokenizer.start,), 0.0)]
        self.ended: list[Hypothesis] = []
        spellable = tokenizer.unknown is None or tokenizer.unknown in (*turn.knowledge, *turn.dialogue)
        self.unspellable = [] if spellable else [tokenizer.unknown]

    def blocked(self, said: Tokens) -> Iterator[int]:
        yield from self.unspellable  # type: ignore[misc]
        if len(said) <= self.settings.beam_min_length:
            yield self.end
        yield from _completions(said, said, self.settings.beam_block_ngram)
        yield from set(_completions(said, self.turn.dialogue, self.settings.beam_context_block_ngram)) - {self.end}

    @abstractmethod
    def extend(self, options: Options) -> list[int]:
        """Move on by one token. Returns the survivors' parents."""

    @abstractmethod
    def results(self) -> list[Hypothesis]:
        """Best first. A whole reply beats one that the length limit cut off."""


class Beam(Books):
    """Greedy search and sampling are beams of one."""

    def __init__(self, turn: Turn, tokenizer: Tokenizer, settings: DecodingSettings) -> None:
        super().__init__(turn, tokenizer, settings)
        self.width = settings.beam_size if settings.inference == "beam" else 1
        self.choices = self.width + 1  # One of a row's best may be the end token.

    def score(self, hypothesis: Hypothesis) -> float:
        return hypothesis.log_probability / (len(hypothesis.tokens) / 6) ** self.settings.beam_length_penalty

    def extend(self, options: Options) -> list[int]:
        extended = [
            (Hypothesis((*parent.tokens, token), parent.log_probability + log_probability), row)
            for row, (parent, choices) in enumerate(zip(self.alive, options, strict=True))
            for token, log_probability in choices
        ]
        extended.sort(key=lambda pair: -pair[0].log_probability)
        self.ended += [hypothesis for hypothesis, _ in extended[: self.width] if hypothesis.tokens[-1] == self.end]
        going = [pair for pair in extended if pair[0].tokens[-1] != self.end][: self.width]
        if going and len(self.ended) >= self.width and self.score(going[0][0]) <= max(map(self.score, self.ended)):
            going = []
        self.alive = [hypothesis for hypothesis, _ in going]
        return [row for _, row in going]

    def results(self) -> list[Hypothesis]:
        return [*sorted(self.ended, key=self.score, reverse=True), *self.alive][: self.width]


class Samples(Books):
    """Top-k samples that share one row for as long as they agree.

    A hypothesis's draws are spread evenly along its distribution, which varies less than drawing each alone.
    """

    STRAGGLERS = 0.1
    """The search does not wait for this share of the samples, since a step costs nearly as much for one as for all."""

    def __init__(self, turn: Turn, tokenizer: Tokenizer, settings: DecodingSettings) -> None:
        super().__init__(turn, tokenizer, settings)
        self.choices = settings.topk
        self.alive = [self.alive[0]._replace(draws=settings.consensus_samples)]

    def extend(self, options: Options) -> list[int]:
        going = []
        for row, (parent, choices) in enumerate(zip(self.alive, options, strict=True)):
            for choice, draws in self._draw([each for _, each in choices], parent.draws).items():
                token, log_probability = choices[choice]
                child = Hypothesis((*parent.tokens, token), parent.log_probability + log_probability, draws)
                if token == self.end:
                    self.ended.append(child)
                else:
                    going.append((child, row))
        if sum(child.draws for child, _ in going) <= self.STRAGGLERS * self.settings.consensus_samples:
            going = []
        self.alive = [child for child, _ in going]
        return [row for _, row in going]

    def _draw(self, log_probabilities: list[float], draws: int) -> Counter[int]:
        best, floor = log_probabilities[0], log(self.settings.consensus_floor or 1e-30)
        kept = [each - best for each in log_probabilities if each - best >= floor]
        mass = list(accumulate(exp(each / self.settings.temperature) for each in kept))
        offset = self.dice.random()
        return Counter(bisect(mass, (offset + draw) / draws * mass[-1], hi=len(mass) - 1) for draw in range(draws))

    def results(self) -> list[Hypothesis]:
        found = self.ended or self.alive
        replies = [self.tokenizer.plain(each.tokens) for each in found]
        user = self.tokenizer.plain(self.turn.utterances[-1]) if self.turn.utterances else ""
        draws = [each.draws for each in found]
        weight = self.settings.consensus_knowledge * sum(draws)
        return [found[row] for row in ranking(replies, draws, user, self.tokenizer.plain(self.turn.knowledge), weight)]


def _completions(said: Tokens, text: Tokens, size: int) -> Iterator[int]:
    """The tokens that would complete a run of `size` that `text` holds."""
    if size == 1:
        yield from text
    elif 1 < size <= len(said) + 1 and text.count(last := said[-1]) > (text is said):
        stem = tuple(said[1 - size :])
        ends = (at for at in range(size - 1, len(text)) if text[at - 1] == last)
        yield from (text[at] for at in ends if tuple(text[at - size + 1 : at]) == stem)
