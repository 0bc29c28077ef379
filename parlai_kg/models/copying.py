"""Copy heads and the gates that mix them with the vocabulary (eq. 9-14 of the CNTF paper). Both models use these."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from parlai_kg.models.packing import MASKED
from parlai_kg.models.precision import in_fp32
from parlai_kg.models.vocabulary import token_nll

NO_TOKEN = -1
FLOOR = 1e-30
"""Stands for a copy probability of zero, whose logarithm has no gradient."""


class CopyHead(NamedTuple):
    tokens: Tensor
    """(rows, steps or 1, slots): what each slot would emit."""
    weights: Tensor
    """(rows, steps, slots): attention, all zero in a row with no slots."""
    gate: Tensor
    """(rows, steps): the logit of using this head in place of all that come before it."""


class Gate(nn.Linear):
    """Eq. 9, 11 or 13."""

    def __init__(self, size: int) -> None:
        super().__init__(2 * size, 1)

    def logit(self, states: Tensor, context: Tensor) -> Tensor:
        with in_fp32(states.device):
            return self(torch.cat([states, context], -1)).squeeze(-1)


class Prediction(NamedTuple):
    """The next token's distribution, in parts. Training never has to spread the copy heads over the vocabulary."""

    features: Tensor
    """(rows, steps, size)"""
    output: nn.Module
    """From `features` to the vocabulary's logits."""
    copies: Sequence[CopyHead]

    def log_shares(self) -> Tensor:
        """(rows, steps, 1 + copy heads): how the gates divide the probability. A head with no slots gets none."""
        rest = self.features.new_zeros(self.features.shape[:2], dtype=torch.float)
        shares = []
        for head in reversed(self.copies):
            gate = head.gate.float().masked_fill(head.weights.sum(-1) == 0, MASKED)
            shares.append(rest + functional.logsigmoid(gate))
            rest = rest + functional.logsigmoid(-gate)
        return torch.stack([rest, *reversed(shares)], -1)

    def by_head(self, targets: Tensor, mask: Tensor) -> Tensor:
        """(rows, steps, 1 + copy heads): the log of each head's part in the probability of `targets`."""
        # Finding the real tokens would make a GPU wait, so it scores the padding too.
        real = mask.flatten().nonzero()[:, 0] if mask.is_cpu else torch.arange(mask.numel(), device=mask.device)
        nll = token_nll(self.output, self.features.flatten(0, 1).index_select(0, real), targets.flatten()[real])
        generated = nll.new_zeros(mask.numel()).index_copy(0, real, -nll).view(mask.shape) * mask
        copied = [(head.weights * (head.tokens == targets[..., None])).sum(-1) for head in self.copies]
        return self.log_shares() + torch.stack([generated, *(p.clamp_min(FLOOR).log() for p in copied)], -1)

    def distribution(self) -> Tensor:
        """(rows, steps, vocabulary)"""
        shares = self.log_shares().exp()
        mixture = self.output(self.features).softmax(-1, dtype=torch.float)
        mixture = mixture * shares[..., :1] if mixture.requires_grad else mixture.mul_(shares[..., :1])
        for number, head in enumerate(self.copies, 1):
            mixture.scatter_add_(-1, head.tokens.expand_as(head.weights), head.weights * shares[..., number, None])
        return mixture


def last_tokens(tokens: Tensor, count: int) -> Tensor:
    """(rows, length) to (rows, length, count): each token with those before it, oldest first."""
    return functional.pad(tokens, (count - 1, 0), value=NO_TOKEN).unfold(1, count, 1)


class Continuation(nn.Module):
    """Learned bonuses, to a slot's score and to the gate, for going on with the phrase that is being copied.

    Neither paper has this. A tail of several tokens needs it to be copied whole, and it teaches a small model to
    copy a phrase in order from far less data.
    """

    REACH = 3
    GAIN = 10.0
    """Adam moves each number by about the learning rate a step, which is too slow for a lone logit."""

    def __init__(self) -> None:
        super().__init__()
        self.score = nn.Parameter(torch.tensor([2.0, 3.0, 4.0]) / self.GAIN)
        self.gate = nn.Parameter(torch.zeros(self.REACH))

    @classmethod
    def matched(cls, source: Tensor, said: Tensor, steps: int) -> Tensor:
        """(rows, steps, slots): how many tokens just before each slot are the ones just said, up to `REACH`."""
        before = last_tokens(functional.pad(source, (1, -1), value=NO_TOKEN), cls.REACH)[:, None]
        recent = last_tokens(said, cls.REACH)[:, -steps:, None]
        same = ((before[..., n] == recent[..., n]) & (recent[..., n] != NO_TOKEN) for n in range(cls.REACH))
        return reduce(lambda run, goes_on: (run + 1) * goes_on, same, source.new_zeros((), dtype=torch.uint8)).long()

    def score_bonus(self, matched: Tensor) -> Tensor:
        return self._bonus(self.score, matched)

    def gate_bonus(self, matched: Tensor, weights: Tensor) -> Tensor:
        return (weights * self._bonus(self.gate, matched)).sum(-1)

    def _bonus(self, table: Tensor, matched: Tensor) -> Tensor:
        bonuses = functional.pad(table * self.GAIN, (1, 0))
        return bonuses.index_select(0, matched.clamp_max(self.REACH).flatten()).view(matched.shape)
