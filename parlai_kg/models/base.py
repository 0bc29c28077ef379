"""What a model is given, and what it offers to the agents and to the search."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from parlai_kg.models.copying import Prediction
from parlai_kg.models.packing import indices, length_mask, pad
from parlai_kg.models.products import Halving

Tokens = Sequence[int]


@dataclass(frozen=True)
class Turn:
    """One turn in token ids. Each text is framed as BERT's are, and is empty where there is none."""

    dialogue: Tokens
    """The last reply, or the topic at first, and the user's message."""
    knowledge: Tokens = ()
    earlier_knowledge: Tokens = ()
    triples: Sequence[tuple[Tokens, Tokens, Tokens]] = ()
    """Not framed."""
    utterances: Sequence[Tokens] = ()
    """The last few one by one, ending with the user's."""
    carried: Any = None
    """What `Scored.carried` gave for the turn before."""
    seed: int = 0
    """For whatever is sampled at inference, so that a reply does not depend on its batch."""


class Scored(NamedTuple):
    by_head: Tensor
    """(rows, steps, heads): the log of what each of `Generator.heads` adds to each reply token's probability."""
    mask: Tensor
    """(rows, steps)"""
    carried: Sequence[Any]

    @property
    def nll(self) -> Tensor:
        """(rows,): summed over each reply."""
        return -(self.by_head.logsumexp(-1) * self.mask).sum(1)


def longest_first(replies: Sequence[Tokens]) -> list[int]:
    return sorted(range(len(replies)), key=lambda row: -len(replies[row]))


class Generator(nn.Module, ABC):
    heads: tuple[str, ...]
    """Where a token can come from."""
    samples = False
    """Whether `Turn.seed` changes the model's distribution."""
    embedding: nn.Embedding

    @abstractmethod
    def score(self, turns: Sequence[Turn], replies: Sequence[Tokens]) -> Scored:
        """Teacher forcing. A reply begins with the start token, which is not scored."""

    @abstractmethod
    def begin(self, turns: Sequence[Turn]) -> Any:
        """The state before the first token. Its `select(rows)` keeps, repeats and reorders rows."""

    @abstractmethod
    def advance(self, state: Any, said: Tensor, lengths: Sequence[int]) -> tuple[Prediction, Any]:
        """Feed the last `lengths[0]` tokens of `said`, (rows, tokens), and predict what follows each.

        `lengths` does not rise, and gives how many of those tokens are real in each row.
        """

    def force(self, state: Any, replies: Sequence[Tokens]) -> tuple[Tensor, Tensor, Any]:
        """`Scored.by_head`, `Scored.mask` and the last state. A state's rows are in the order of `longest_first`."""
        order = longest_first(replies)
        lengths = [len(replies[row]) - 1 for row in order]
        tokens, mask = pad([replies[row] for row in order], self.device), length_mask(lengths, self.device)
        prediction, state = self.advance(state, tokens[:, :-1], lengths)
        places = indices(order, self.device).argsort()
        return prediction.by_head(tokens[:, 1:], mask)[places], mask[places], state

    def stepping(self) -> Iterable[nn.Module]:
        """The modules that run at each step of a search, or more."""
        return self.modules()

    def halve_weights(self) -> None:
        """At inference on a CPU, read the largest weights in fp16. The arithmetic stays fp32."""
        for module in self.stepping():
            if isinstance(module, Halving):
                module.halved = True

    @property
    def device(self) -> torch.device:
        return self.embedding.weight.device
