"""The output layer, fused with its loss."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional

from parlai_kg.models.dropout import Dropout
from parlai_kg.models.precision import Preparing, working_type
from parlai_kg.models.products import Halving, packed, padded, product

WORDS = 1024
"""Of the vocabulary at a time."""
TOKENS = 256
"""Scored at a time at inference."""


class _WeightGradient(torch.autograd.Function):
    """Stands for the weight in the graph. Its gradient is large, so it is taken last, when all else has been freed."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor) -> Tensor:
        ctx.shape = weight.shape
        return weight.new_zeros(())

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> Tensor:
        by_weight = torch.empty(ctx.shape)
        inputs, blocks = ctx.__dict__.pop("factors")
        for by_words, by_logits in zip(by_weight.split(WORDS), blocks, strict=True):
            by_words.copy_(product(by_logits.T, inputs))
        return by_weight


class _CrossEntropy(torch.autograd.Function):
    """A block of the vocabulary at a time. It keeps one number a logit, where autograd's passes make five."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, weight: Tensor, bias: Tensor, targets: Tensor, late: Tensor) -> Tensor:
        """`weight` is detached, and `late` is its `_WeightGradient`."""
        ctx.late = late.grad_fn
        dtype, count = working_type(features.device), len(features)
        inputs, ctx.blocks = padded(features, dtype), []
        block, place = targets // WORDS, (targets % WORDS)[:, None]
        peaks, sums, chosen = [], [], []
        for words, offsets in zip(weight.split(WORDS), bias.split(WORDS), strict=True):
            kept = product(inputs, words.to(dtype).T)
            logits = kept[:count].float().add_(offsets)
            chosen.append(logits.gather(1, place.clamp_max(len(words) - 1)))
            peaks.append(logits.amax(1, keepdim=True))
            # torch's exp2 is four times as fast as its exp on AMD's processors.
            sums.append(logits.sub_(peaks[-1]).mul_(math.log2(math.e)).exp2_().sum(1, keepdim=True))
            kept[:count] = logits
            ctx.blocks.append(kept)
        peak = torch.cat(peaks, 1)  # (tokens, blocks)
        total = (peak + torch.cat(sums, 1).log()).logsumexp(1)
        nll = total - torch.cat(chosen, 1).gather(1, block[:, None])[:, 0]
        ctx.save_for_backward(inputs, weight, (peak - total[:, None]).exp(), nll, block, place)
        return nll

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, Tensor, None, Tensor]:
        inputs, weight, shares, nll, block, place = ctx.saved_tensors
        blocks, count = ctx.__dict__.pop("blocks"), len(nll)
        by_inputs = grad.new_zeros(inputs.shape)
        by_target = (grad * (-nll).expm1()).to(inputs.dtype)[:, None]  # p - 1 is taken before it is rounded.
        scales, by_bias = (shares * grad[:, None]).to(inputs.dtype), []
        for number, (words, kept) in enumerate(zip(weight.split(WORDS), blocks, strict=True)):
            by_logits, column = kept[:count].mul_(scales[:, number, None]), place.clamp_max(len(words) - 1)
            by_logits.scatter_(1, column, by_target.where(block[:, None] == number, by_logits.gather(1, column)))
            by_bias.append(by_logits.sum(0))
            by_inputs += product(kept, words.to(kept.dtype))
        if ctx.late:
            ctx.late.factors = inputs, blocks
        return by_inputs[:count], None, torch.cat(by_bias).float(), None, grad.new_zeros(())


class Vocabulary(nn.Sequential, Preparing, Halving):
    """From features to logits: dropout, then a linear layer."""

    def __init__(self, size: int, words: int, dropout: float) -> None:
        super().__init__(Dropout(dropout), nn.Linear(size, words))

    def forward(self, features: Tensor) -> Tensor:
        if self.training or torch.is_grad_enabled() or not features.is_cpu:
            return super().forward(features)
        dtype, rows = working_type(features.device), features.flatten(0, -2)
        weight, bias = self[1].parameters()
        layer = self.prepared(dtype, lambda dtype: packed(weight.to(dtype), halved=self.halved))
        logits = layer(rows if self.halved else padded(rows, dtype))[: len(rows)]
        return logits.float().add_(bias).unflatten(0, features.shape[:-1])


def token_nll(output: nn.Module, features: Tensor, targets: Tensor) -> Tensor:
    """(tokens,): the cross-entropy of `output`'s logits, from (tokens, size) and (tokens,)."""
    if isinstance(output, Vocabulary) and features.is_cpu and torch.is_grad_enabled():
        weight, bias = output[1].parameters()
        late = _WeightGradient.apply(weight)
        if late.grad_fn:
            late.grad_fn._set_sequence_nr(0)  # Of the nodes that are ready, autograd runs the highest first.
        return _CrossEntropy.apply(output[0](features), weight.detach(), bias, targets, late)
    count = len(targets) if torch.is_grad_enabled() else TOKENS
    pairs = zip(features.split(count), targets.split(count), strict=True)
    return torch.cat([functional.cross_entropy(output(rows).float(), said, reduction="none") for rows, said in pairs])
