"""A whole reply's multi-hop pass on a CPU, as one operation for autograd. `memory.Hop` says the same in plain torch.

Each hop is three matrix products with a kernel after each. Of all that is as large as the memory, only each step's
first keys are kept. The backward pass computes the rest again, and writes each gradient over the product that it
belongs to.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from parlai_kg.models.kernels import gru, hop
from parlai_kg.models.kernels.base import array, threads
from parlai_kg.models.kernels.table import Table
from parlai_kg.models.products import padded, product, rounded


class Weights(NamedTuple):
    """One hop's, joined where they share an input. All but `scorer` have the working type."""

    key: Tensor
    query: Tensor
    """The emulator's three gates, then W_1."""
    query_bias: Tensor
    context: Tensor
    context_bias: Tensor
    control: Tensor
    """W_3, W_4 and W_1."""
    control_bias: Tensor
    scorer: Tensor


class Plan(NamedTuple):
    rows: Sequence[int]
    """How many are still going at each step."""
    starts: Sequence[int]
    """Of each row's slots."""
    sources: Sequence[int]
    """Where each row's values begin."""
    learning: bool

    @property
    def slots(self) -> list[int]:
        return [self.starts[rows] for rows in self.rows]


class _Trail:
    """What one hop computes for each row at each step. The backward pass turns the products into gradients."""

    def __init__(self, weights: Weights, plan: Plan) -> None:
        self.weights, self.scorer = weights, array(weights.scorer)
        self.read, self.written = np.zeros((2, sum(plan.slots)), np.float32)
        self.context, self.emulated, self.from_context, self.controls, self.from_query = (
            Table(sum(plan.rows), len(self.scorer), weights.key.dtype, parts, step=plan.rows[0])
            for parts in (1, 1, 3, 3, 4)
        )


def _steps(plan: Plan) -> Iterator[tuple[int, int, int, int]]:
    """Each step's rows and slots, and how many of each all earlier steps have."""
    return zip(plan.rows, plan.slots, accumulate([0, *plan.rows]), accumulate([0, *plan.slots]), strict=False)


class MultiHop(torch.autograd.Function):
    """`queries` and `bonus` are packed step by step, and so are the last hop's contexts and weights that it returns."""

    @staticmethod
    def forward(
        ctx: Any, plan: Plan, queries: Tensor, keys: Tensor, values: Tensor, bonus: Tensor | None, *joined: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        (tokens, size), dtype, width = queries.shape, joined[0].dtype, len(Weights._fields)
        trails = [_Trail(Weights(*joined[first : first + width]), plan) for first in range(0, len(joined), width)]
        operands = padded(queries, dtype)
        for trail in trails:
            w = trail.weights
            product(operands, w.query.T, w.query_bias, out=trail.from_query.tensor[: len(operands)])
        if bonus is not None:
            trails[-1].read[:] = trails[-1].written[:] = array(bonus)
        current, projection = (Table(len(keys), size, dtype) for _ in range(2))
        current.tensor[: len(keys)], kept = keys, []
        keys, contexts = keys.clone(), torch.empty(tokens, size)
        key_rows, value_rows, query_rows, context_rows = map(array, (keys, values, queries, contexts))
        all_starts, sources = np.array(plan.starts), np.array(plan.sources)
        work, emulated = np.empty((plan.rows[0], 5, size), np.float32), np.empty((plan.rows[0], size), np.float32)
        with threads():
            for rows, slots, token, slot in _steps(plan):
                starts, now = all_starts[: rows + 1], slice(token, token + rounded(rows))
                key_operand, projected = current.tensor[: rounded(slots)], projection.tensor[: rounded(slots)]
                if plan.learning:
                    kept.append(key_operand[:slots].clone())
                for trail in trails:
                    w, from_query, context = trail.weights, trail.from_query.array[now], trail.context.array[now]
                    product(key_operand, w.key.T, out=projected)
                    hop.read(
                        *(starts, projection.array, from_query, trail.scorer, trail.read[slot:]),
                        *(value_rows, sources, context_rows[token:], context),
                    )
                    product(trail.context.tensor[now], w.context.T, w.context_bias, out=trail.from_context.tensor[now])
                    gru.cell(  # Eq. 15.
                        *(trail.from_context.array[now], from_query, query_rows[token : token + rows]),
                        *(emulated, trail.emulated.array[now]),
                    )
                    product(trail.emulated.tensor[now], w.control.T, w.control_bias, out=trail.controls.tensor[now])
                    hop.write(
                        *(starts, projection.array, trail.controls.array[now], trail.scorer, trail.written[slot:]),
                        *(key_rows, current.array, work),
                    )
        ctx.save_for_backward(queries, values)
        ctx.plan, ctx.trails, ctx.operands, ctx.bonus = plan, trails, operands, bonus is not None
        ctx.kept = kept
        return contexts, torch.from_numpy(trails[-1].read), keys

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, by_contexts: Tensor, by_weights: Tensor, by_keys: Tensor) -> tuple[Tensor | None, ...]:
        (queries, values), plan, trails = ctx.saved_tensors, ctx.plan, ctx.__dict__.pop("trails")
        (tokens, size), dtype, hops, most = queries.shape, ctx.operands.dtype, len(trails), plan.rows[0]
        by_keys, by_values = by_keys.clone(memory_format=torch.contiguous_format), torch.zeros_like(values)
        by_queries, by_scorers = torch.zeros(hops, tokens, size), torch.zeros(hops, most, size)
        by_context, by_read = torch.zeros(hops, tokens, size), torch.zeros(hops, len(by_weights))
        by_context[-1], by_read[-1], by_written = by_contexts, by_weights, torch.empty(hops, len(by_weights))
        by_operand, from_write, from_read, projection, *keys = (
            Table(len(by_keys), size, dtype) for _ in range(4 + hops)
        )
        by_projections = torch.zeros(hops, size, size)
        by_operand.tensor.zero_()
        by_product, all_starts = Table(most, size, dtype), np.array(plan.starts)
        work, cell_work = np.empty((most, 5, size), np.float32), np.empty((4, size), np.float32)
        key_grads, value_grads, value_rows, query_rows = map(array, (by_keys, by_values, values, queries))
        by_hop = map(array, (by_queries, by_scorers, by_context, by_read, by_written))
        grads = list(zip(trails, keys, by_projections, *by_hop, strict=True))
        with threads():
            for rows, slots, token, slot in reversed(list(_steps(plan))):
                starts, now, here = all_starts[: rows + 1], slice(token, token + rounded(rows)), slice(rounded(slots))
                returned, operand = by_product.tensor[: rounded(rows)], by_operand.tensor[here]
                projected = projection.array
                keys[0].tensor[:slots] = ctx.kept.pop()
                for trail, (before, after) in zip(trails, pairwise(keys), strict=False):
                    hop.replay(starts, trail.controls.array[now], trail.written[slot:], before.array, after.array, work)
                for trail, key, by_projection, by_query, by_scorer, context_grads, read_grads, written_grads in grads[
                    ::-1
                ]:
                    w, from_query = trail.weights, trail.from_query.array[now]
                    key.array[slots : here.stop] = 0
                    product(key.tensor[here], w.key.T, out=projection.tensor[here])
                    hop.write_backward(
                        *(starts, projected, trail.controls.array[now], trail.scorer, trail.written[slot:]),
                        *(key.array, key_grads, by_operand.array, written_grads[slot:]),
                        *(from_write.array, by_scorer, work),
                    )
                    product(trail.controls.tensor[now], w.control, out=returned)
                    gru.cell_backward(
                        *(trail.from_context.array[now], from_query, query_rows[token : token + rows]),
                        *(by_query[token:], by_product.array, cell_work),
                    )
                    product(trail.from_context.tensor[now], w.context, out=returned)
                    hop.read_backward(
                        *(starts, projected, from_query, trail.scorer, trail.read[slot:], value_rows),
                        *(context_grads[token:], by_product.array, read_grads[slot:], value_grads),
                        *(from_write.array, from_read.array, by_scorer, work),
                    )
                    product(projection.tensor[here], w.key, out=operand)
                    by_projection += product(projection.tensor[here].T, key.tensor[here])
                by_operand.array[slots : len(operand)] = 0  # The step before may have more slots.
        by_query, by_joined = by_queries.sum(0), []
        for trail, by_projection, by_scorer in zip(trails, by_projections, by_scorers, strict=True):
            by_joined.append(by_projection)
            products = trail.from_query.whole(tokens), trail.from_context.whole(tokens), trail.controls.whole(tokens)
            for grad, inputs in zip(
                products, (ctx.operands, trail.context.whole(tokens), trail.emulated.whole(tokens)), strict=True
            ):
                by_joined += [product(grad.T, inputs), grad.sum(0)]
            by_joined.append(by_scorer.sum(0))
            by_query += product(products[0], trail.weights.query)[:tokens]
        by_keys += by_operand.tensor[: len(by_keys)]
        return None, by_query, by_keys, by_values, by_read[-1] + by_written[-1] if ctx.bonus else None, *by_joined
