"""One direction of a GRU over packed sequences on a CPU, as one operation for autograd."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from parlai_kg.models.kernels import gru
from parlai_kg.models.kernels.base import array
from parlai_kg.models.kernels.table import Table
from parlai_kg.models.products import product, rounded


class Recurrence(torch.autograd.Function):
    """`from_input` is the input's product at each token. It is packed step by step, as are the states returned."""

    @staticmethod
    def forward(
        ctx: Any, sizes: Sequence[int], from_input: Tensor, first: Tensor, weight: Tensor, bias: Tensor
    ) -> Tensor:
        tokens, size, dtype = len(from_input), first.shape[1], weight.dtype
        inputs, from_state = (Table(tokens, size, dtype, 3, step=len(first)) for _ in range(2))
        before, states = Table(tokens, size, dtype, step=len(first)), torch.empty(tokens, size)
        inputs.tensor[:tokens], before.tensor[: len(first)] = from_input, first
        state, results, transposed = array(first.contiguous()), array(states), weight.T
        for rows, token in zip(sizes, accumulate([0, *sizes]), strict=False):
            now = slice(token, token + rounded(rows))
            product(before.tensor[now], transposed, bias, out=from_state.tensor[now])
            gru.cell(inputs.array[now], from_state.array[now], state[:rows], results[now], before.array[token + rows :])
            state = results[now]
        ctx.save_for_backward(first, states, weight)
        ctx.sizes, ctx.tables = sizes, (inputs, from_state, before)
        return states

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, by_states: Tensor) -> tuple[None, Tensor, Tensor, Tensor, Tensor]:
        (first, states, weight), (inputs, from_state, before) = ctx.saved_tensors, ctx.__dict__.pop("tables")
        (tokens, size), dtype, count = states.shape, weight.dtype, len(first)
        # Each step adds to the gradient of the one before, and the first to that of `first`.
        grads, earlier = torch.cat([torch.zeros_like(first), by_states]), array(torch.cat([first, states]))
        by_operand, work, rows_grads = Table(count, size, dtype), np.empty((4, size), np.float32), array(grads)
        by_operand.tensor.zero_()
        starts = [0, *accumulate([count, *ctx.sizes])]
        for step, rows in reversed(list(enumerate(ctx.sizes))):
            previous, token, padded = slice(starts[step], starts[step] + rows), starts[step + 1], rounded(rows)
            now, grad = slice(token - count, token - count + padded), rows_grads[token : token + rows]
            gru.cell_backward(inputs.array[now], from_state.array[now], earlier[previous], grad, by_operand.array, work)
            rows_grads[previous] += grad
            product(from_state.tensor[now], weight, out=by_operand.tensor[:padded])
            by_operand.array[rows:padded] = 0  # The step before may have more rows.
        by_product = from_state.whole(tokens)
        by_weight = product(by_product.T, before.whole(tokens))
        return None, inputs.tensor[:tokens], grads[:count] + by_operand.tensor[:count], by_weight, by_product.sum(0)
