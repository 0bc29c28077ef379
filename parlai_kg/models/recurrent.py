"""A GRU over sequences of different lengths, with no work on their padding."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from parlai_kg.models import kernels
from parlai_kg.models.packing import Steps
from parlai_kg.models.precision import Preparing, in_fp32, working_type
from parlai_kg.models.products import linear
lazy from parlai_kg.models.kernels.recurrence import Recurrence


class Gru(nn.GRU, Preparing):
    """One layer. Calling it runs torch's own."""

    def run(self, inputs: Tensor, steps: Steps, first: Tensor | None = None) -> Tensor:
        """(tokens, inputs) to (tokens, directions * hidden), packed as `steps` says. `first` is (rows, hidden)."""
        first = inputs.new_zeros(steps.rows, self.hidden_size, dtype=torch.float) if first is None else first
        if steps.width == 1 and not (self.bidirectional or torch.is_grad_enabled()):  # A step of the search.
            with in_fp32(inputs.device):
                return torch.gru_cell(inputs, first, *self.parameters()).float()
        if not kernels.suit(inputs.device, self.hidden_size):
            # cuDNN's mixed precision is fp16, whose gradients would need scaling.
            with torch.autocast("cuda" if inputs.is_cuda else "cpu", enabled=False):
                sequences = PackedSequence(inputs.float(), torch.tensor(steps.sizes))
                return self(sequences, first.float().repeat(1 + self.bidirectional, 1, 1))[0].data
        weights = self.prepared(working_type(inputs.device), lambda dtype: [w.to(dtype) for w in self.parameters()])
        states = _direction(inputs, steps, first, weights[:4])
        if not self.bidirectional:
            return states
        backwards = _direction(inputs.index_select(0, steps.mirrored), steps, first, weights[4:])
        return torch.cat([states, backwards.index_select(0, steps.mirrored)], 1)


def _direction(inputs: Tensor, steps: Steps, first: Tensor, weights: Sequence[Tensor]) -> Tensor:
    for_input, for_state, input_bias, state_bias = weights
    return Recurrence.apply(steps.sizes, linear(inputs, for_input, input_bias), first.float(), for_state, state_bias)
