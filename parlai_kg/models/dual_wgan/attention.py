"""The query-context, query-knowledge and context-knowledge attentions (eq. 3-6)."""

from typing import NamedTuple

from torch import Tensor, nn

from parlai_kg.models.packing import masked_softmax
from parlai_kg.models.products import Linear


class Rows(NamedTuple):
    """A matrix for each turn."""

    vectors: Tensor
    """(turns, rows, hidden)"""
    mask: Tensor
    """(turns, rows)"""


def _similarity(left: Tensor, right: Tensor) -> Tensor:
    """The scaled dot product. The paper's d is 300, half of its hidden size."""
    return left @ right.transpose(1, 2) / (left.shape[-1] / 2) ** 0.5


class GatedAttention(nn.Module):
    """Eq. 3, the first line of eq. 5, and eq. 6: add to each row what it attends to, and gate the sum."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.rows, self.attended, self.gate = (Linear(size, size, bias=False) for _ in range(3))

    def forward(self, rows: Rows, attended: Rows) -> Rows:
        scores = _similarity(self.rows(rows.vectors), self.attended(attended.vectors))
        mixed = masked_softmax(scores, attended.mask[:, None]) @ attended.vectors + rows.vectors
        return Rows(mixed * self.gate(mixed).sigmoid(), rows.mask)


def pool(rows: Rows, utterance: Rows) -> Tensor:
    """Eq. 4 and the second line of eq. 5, (turns, hidden): the rows, weighted by how well they fit the utterance."""
    scores = (_similarity(rows.vectors, utterance.vectors).tanh() * utterance.mask[:, None]).sum(-1)
    return (masked_softmax(scores, rows.mask)[:, None] @ rows.vectors)[:, 0]
