"""A GRU cell's gates, between its matrix products.

`from_input` and `from_state` are (rows, 3, size): the two products with their biases, in torch's order of reset,
update and new. Gates are indexed apart from their units, or numba's check for a negative index stops vectorisation.
"""

from typing import Any

from parlai_kg.models.kernels.base import ONE, Array, full_vectors, inlined, kernel, narrow, sigmoid, tanh, wide


@inlined
def _gates(from_input: Array, from_state: Array, row: int, at: int) -> Any:
    reset = sigmoid(wide(from_input[row, 0, at]) + wide(from_state[row, 0, at]))
    update = sigmoid(wide(from_input[row, 1, at]) + wide(from_state[row, 1, at]))
    recalled = wide(from_state[row, 2, at])
    return reset, update, recalled, tanh(wide(from_input[row, 2, at]) + reset * recalled)


@kernel
def cell(from_input: Array, from_state: Array, state: Array, result: Array, operand: Array) -> None:
    """Fills `result`, in fp32, and `operand`, its copy for the next product."""
    full_vectors()
    rows, size = state.shape
    for row in range(rows):
        for at in range(size):
            _, update, _, new = _gates(from_input, from_state, row, at)
            result[row, at] = new + update * (state[row, at] - new)
        for at in range(size):
            operand[row, at] = narrow(result[row, at], operand)


@kernel
def cell_backward(
    from_input: Array, from_state: Array, state: Array, by_result: Array, by_operand: Array, work: Array
) -> None:
    """Replaces both products by their gradients, and `by_result` by the gradient that goes straight to `state`.

    `work` is (4, size).
    """
    full_vectors()
    rows, size = state.shape
    for row in range(rows):
        for at in range(size):
            work[0, at], work[1, at], work[2, at], work[3, at] = _gates(from_input, from_state, row, at)
        for at in range(size):
            reset, update, recalled, new = work[0, at], work[1, at], work[2, at], work[3, at]
            grad = by_result[row, at] + wide(by_operand[row, at])
            by_new = grad * (ONE - update) * (ONE - new * new)
            by_result[row, at] = grad * update
            work[0, at] = by_new * recalled * reset * (ONE - reset)
            work[1, at] = grad * (state[row, at] - new) * update * (ONE - update)
            work[2, at], work[3, at] = by_new * reset, by_new
        for gate in range(3):
            source = 3 if gate == 2 else gate
            for at in range(size):
                from_state[row, gate, at] = narrow(work[gate, at], from_state)
                from_input[row, gate, at] = narrow(work[source, at], from_input)
