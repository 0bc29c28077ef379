"""One hop's work on each slot of a packed memory (eq. 1-3 and 16-19 of the CNTF paper), and its gradients.

Row `r` has the slots from `starts[r]` to `starts[r + 1]`. `projected` is W_2 times the keys. `queries` and `controls`
are (rows, parts, size), and the last part of each is W_1 times the query that addresses the slots. The first two parts
of `controls` are the logits of forget and add. `weights` holds each score's bonus on the way in. `work` is scratch
space, (rows, 5, size). An `operand` is a copy of a result, in the type of the matrix product that takes it next.
"""

import numpy as np
from numba import prange

from parlai_kg.models.kernels.base import (
    ONE,
    ZERO,
    Array,
    full_vectors,
    narrow,
    parallel_kernel,
    part,
    sigmoid,
    tanh,
    wide,
)

FORGET, ADD, BY_FORGET, BY_ADD, BY_QUERY = range(5)


@part
def _address(starts: Array, projected: Array, queries: Array, scorer: Array, weights: Array, row: int) -> None:
    """Eq. 1 and 2."""
    full_vectors()
    slots, best, total = range(starts[row], starts[row + 1]), np.float32(-np.inf), ZERO
    for slot in slots:
        score = ZERO
        for at in range(len(scorer)):
            score += scorer[at] * tanh(wide(projected[slot, at]) + wide(queries[row, -1, at]))
        weights[slot] += score
        best = weights[slot] if weights[slot] > best else best
    for slot in slots:
        weights[slot] = np.exp(weights[slot] - best)
        total += weights[slot]
    for slot in slots:
        weights[slot] /= total


@part
def _address_backward(
    starts: Array,
    projected: Array,
    queries: Array,
    scorer: Array,
    weights: Array,
    by_weights: Array,
    by_projected: Array,
    by_scorer: Array,
    work: Array,
    row: int,
) -> None:
    """Turns `by_weights` into the scores' gradient, and the query into its own. Fills `by_projected`."""
    full_vectors()
    slots, mean = range(starts[row], starts[row + 1]), ZERO
    for slot in slots:
        mean += weights[slot] * by_weights[slot]
    for at in range(len(scorer)):
        work[row, BY_QUERY, at] = ZERO
    for slot in slots:
        by_score = by_weights[slot] = weights[slot] * (by_weights[slot] - mean)
        for at in range(len(scorer)):
            squashed = tanh(wide(projected[slot, at]) + wide(queries[row, -1, at]))
            by_scorer[row, at] += by_score * squashed
            grad = by_score * scorer[at] * (ONE - squashed * squashed)
            work[row, BY_QUERY, at] += grad
            by_projected[slot, at] = narrow(grad, by_projected)
    for at in range(len(scorer)):
        queries[row, -1, at] = narrow(work[row, BY_QUERY, at], queries)


@part
def _sum_values(
    starts: Array, weights: Array, values: Array, source: int, contexts: Array, operand: Array, row: int
) -> None:
    """Eq. 3."""
    full_vectors()
    size = values.shape[1]
    for at in range(size):
        contexts[row, at] = ZERO
    for slot in range(starts[row], starts[row + 1]):
        weight, place = weights[slot], source + slot - starts[row]
        for at in range(size):
            contexts[row, at] += weight * values[place, at]
    for at in range(size):
        operand[row, at] = narrow(contexts[row, at], operand)


@part
def _sum_values_backward(
    starts: Array,
    weights: Array,
    values: Array,
    by_contexts: Array,
    by_operand: Array,
    by_weights: Array,
    by_values: Array,
    row: int,
) -> None:
    full_vectors()
    size = values.shape[1]
    for at in range(size):
        by_contexts[row, at] += wide(by_operand[row, at])
    for slot in range(starts[row], starts[row + 1]):
        weight, by_weight = weights[slot], ZERO
        for at in range(size):
            by_weight += by_contexts[row, at] * values[slot, at]
            by_values[slot, at] += weight * by_contexts[row, at]
        by_weights[slot] += by_weight


@part
def _open_gates(controls: Array, work: Array, row: int) -> None:
    """Eq. 17 and 19."""
    full_vectors()
    for gate in range(2):
        for at in range(work.shape[2]):
            work[row, gate, at] = sigmoid(wide(controls[row, gate, at]))


@part
def _rewrite(starts: Array, weights: Array, work: Array, keys: Array, operand: Array, row: int) -> None:
    """Eq. 16 and 18."""
    full_vectors()
    for slot in range(starts[row], starts[row + 1]):
        weight = weights[slot]
        for at in range(keys.shape[1]):
            key = keys[slot, at] + weight * (work[row, ADD, at] - keys[slot, at] * work[row, FORGET, at])
            keys[slot, at], operand[slot, at] = key, narrow(key, operand)


@part
def _rewrite_backward(
    starts: Array,
    weights: Array,
    controls: Array,
    work: Array,
    keys: Array,
    by_keys: Array,
    by_operand: Array,
    by_weights: Array,
    row: int,
) -> None:
    full_vectors()
    size = keys.shape[1]
    for at in range(size):
        work[row, BY_FORGET, at] = work[row, BY_ADD, at] = ZERO
    for slot in range(starts[row], starts[row + 1]):
        weight, by_weight = weights[slot], ZERO
        for at in range(size):
            grad, key = by_keys[slot, at] + wide(by_operand[slot, at]), wide(keys[slot, at])
            forget = work[row, FORGET, at]
            by_weight += grad * (work[row, ADD, at] - key * forget)
            work[row, BY_FORGET, at] -= weight * grad * key
            work[row, BY_ADD, at] += weight * grad
            by_keys[slot, at] = grad - weight * grad * forget
        by_weights[slot] = by_weight
    for gate in range(2):
        for at in range(size):
            opened = work[row, gate, at]
            controls[row, gate, at] = narrow(work[row, BY_FORGET + gate, at] * opened * (ONE - opened), controls)


@part
def _join(starts: Array, from_read: Array, from_write: Array, total: Array, row: int) -> None:
    full_vectors()
    for slot in range(starts[row], starts[row + 1]):
        for at in range(total.shape[1]):
            total[slot, at] = narrow(wide(from_read[slot, at]) + wide(from_write[slot, at]), total)


@parallel_kernel
def read(
    starts: Array,
    projected: Array,
    queries: Array,
    scorer: Array,
    weights: Array,
    values: Array,
    sources: Array,
    contexts: Array,
    operand: Array,
) -> None:
    """Fills `weights` and `contexts`. A row's values begin at its `sources`, so that beams can share them."""
    for number in prange(len(starts) - 1):
        row = np.int64(number)
        _address(starts, projected, queries, scorer, weights, row)
        _sum_values(starts, weights, values, sources[row], contexts, operand, row)


@parallel_kernel
def write(
    starts: Array,
    projected: Array,
    controls: Array,
    scorer: Array,
    weights: Array,
    keys: Array,
    operand: Array,
    work: Array,
) -> None:
    """Fills `weights`, and rewrites `keys`."""
    for number in prange(len(starts) - 1):
        row = np.int64(number)
        _address(starts, projected, controls, scorer, weights, row)
        _open_gates(controls, work, row)
        _rewrite(starts, weights, work, keys, operand, row)


@part
def _replay(starts: Array, weights: Array, keys: Array, following: Array, work: Array, row: int) -> None:
    full_vectors()
    for slot in range(starts[row], starts[row + 1]):
        weight = weights[slot]
        for at in range(keys.shape[1]):
            key = wide(keys[slot, at])
            following[slot, at] = narrow(key + weight * (work[row, ADD, at] - key * work[row, FORGET, at]), following)


@parallel_kernel
def replay(starts: Array, controls: Array, weights: Array, keys: Array, following: Array, work: Array) -> None:
    """Fills `following` with what `write` made of `keys`."""
    for number in prange(len(starts) - 1):
        row = np.int64(number)
        _open_gates(controls, work, row)
        _replay(starts, weights, keys, following, work, row)


@parallel_kernel
def write_backward(
    starts: Array,
    projected: Array,
    controls: Array,
    scorer: Array,
    weights: Array,
    keys: Array,
    by_keys: Array,
    by_operand: Array,
    by_scores: Array,
    by_projected: Array,
    by_scorer: Array,
    work: Array,
) -> None:
    """Takes `by_keys` back to before the write, as `keys` are, and replaces `controls` by their gradient."""
    for number in prange(len(starts) - 1):
        row = np.int64(number)
        _open_gates(controls, work, row)
        _rewrite_backward(starts, weights, controls, work, keys, by_keys, by_operand, by_scores, row)
        _address_backward(starts, projected, controls, scorer, weights, by_scores, by_projected, by_scorer, work, row)


@parallel_kernel
def read_backward(
    starts: Array,
    projected: Array,
    queries: Array,
    scorer: Array,
    weights: Array,
    values: Array,
    by_contexts: Array,
    by_operand: Array,
    by_weights: Array,
    by_values: Array,
    from_write: Array,
    from_read: Array,
    by_scorer: Array,
    work: Array,
) -> None:
    """Replaces `projected` by its gradient, with the write's part, and `by_weights` by that of the scores."""
    for number in prange(len(starts) - 1):
        row = np.int64(number)
        _sum_values_backward(starts, weights, values, by_contexts, by_operand, by_weights, by_values, row)
        _address_backward(starts, projected, queries, scorer, weights, by_weights, from_read, by_scorer, work, row)
        _join(starts, from_read, from_write, projected, row)
