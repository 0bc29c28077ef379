"""Storage that matrix products and kernels take turns on."""

import torch
from torch import Tensor

from parlai_kg.models.kernels.base import array
from parlai_kg.models.products import rounded


class Table:
    """Rows for every step, as a `tensor` and as an `array`.

    A padded product runs over into the rows of later steps, which are written again in their turn, or into spare rows
    at the end, as many as the widest `step` has.
    """

    def __init__(self, rows: int, size: int, dtype: torch.dtype, parts: int = 1, step: int = 0) -> None:
        self.tensor = torch.empty(max(rounded(rows), rows + rounded(step)), parts * size, dtype=dtype)
        self.array = array(self.tensor).reshape(-1, parts, size) if parts > 1 else array(self.tensor)

    def whole(self, rows: int) -> Tensor:
        """The first `rows`, padded with zeros."""
        whole = self.tensor[: rounded(rows)]
        whole[rows:] = 0
        return whole
