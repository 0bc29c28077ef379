"""Fitting the scorers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

MEMBERS, HIDDEN, BATCH = 4, 48, 64
LEARNING_RATE, WEIGHT_DECAY, DROPOUT = 4e-3, 0.1, 0.1
NOTHING_WEIGHTS = {"unanswered": 0.1, "wizard, none": 0.3}
"""A question that the documents nearly answer is the generator's to judge, and a wizard's silence has no cue."""

Weights = dict[str, np.ndarray]


class Example(NamedTuple):
    kind: str
    features: np.ndarray
    shares: np.ndarray
    """Each passage's share of being right. They sum to less than one where the shortlist lost a right sentence."""
    nothing: bool


def fit(examples: Sequence[Example], epochs: int) -> Weights:
    """A `Scorer`'s, with a threshold of zero."""
    torch.manual_seed(0)
    every = torch.from_numpy(np.concatenate([each.features for each in examples]))
    mean, deviation = every.mean(0), every.std(0) + 0.02
    shapes = {"first": (len(mean), HIDDEN), "second": (HIDDEN, HIDDEN), "score": (HIDDEN, 1), "nothing": (HIDDEN, 1)}
    weights = {name: torch.randn(MEMBERS, *shape) / (2 * shape[0]) ** 0.5 for name, shape in shapes.items()}
    weights |= {f"{name}_bias": torch.zeros(MEMBERS, 1, shape[1]) for name, shape in shapes.items()}
    weights["first"][:, every.std(0) == 0] = 0  # A feature that never varied here must not sway the scorer later.
    optimizer = torch.optim.AdamW([each.requires_grad_() for each in weights.values()], weight_decay=WEIGHT_DECAY)
    steps = -(-len(examples) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=epochs * steps, pct_start=0.1)
    for _ in range(epochs):
        for rows in torch.randperm(len(examples)).split(BATCH):
            optimizer.zero_grad()
            _loss(weights, [examples[row] for row in rows], mean, deviation).backward()
            optimizer.step()
            schedule.step()
    fixed = {"mean": mean, "deviation": deviation, "threshold": torch.zeros(1)}
    return {name: weight.detach().numpy() for name, weight in (weights | fixed).items()}


def _loss(weights: dict[str, Tensor], batch: Sequence[Example], mean: Tensor, deviation: Tensor) -> Tensor:
    """As `Scorer.__call__`, on many turns' passages laid end to end. Each member has a loss of its own."""

    def layer(name: str, inputs: Tensor) -> Tensor:
        return inputs @ weights[name] + weights[f"{name}_bias"]

    lengths = torch.tensor([len(each.shares) for each in batch])
    mask, turn = torch.arange(int(lengths.max())) < lengths[:, None], torch.repeat_interleave(lengths)
    standard = (torch.from_numpy(np.concatenate([each.features for each in batch])) - mean) / deviation
    hidden = layer("second", layer("first", functional.dropout(standard, DROPOUT)).relu()).relu()
    scores = torch.full((MEMBERS, *mask.shape), -1e4).masked_scatter(mask, layer("score", hidden)).log_softmax(2)
    shares = pad_sequence([torch.from_numpy(each.shares) for each in batch], batch_first=True)
    best = torch.zeros(MEMBERS, len(batch), HIDDEN).index_add(
        1, turn, scores[:, mask].exp()[..., None].detach() * hidden
    )
    nothing = functional.binary_cross_entropy_with_logits(
        layer("nothing", best)[..., 0],
        torch.tensor([float(each.nothing) for each in batch]).expand(MEMBERS, -1),
        torch.tensor([NOTHING_WEIGHTS.get(each.kind, 1.0) for each in batch]),
    )
    return nothing - (shares * scores).sum(2).mean()
