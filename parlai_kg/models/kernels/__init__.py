"""Loops for the CPU, compiled by numba on first use and then kept on disk. Import its modules only where they suit."""

import torch

SMALLEST = 64
"""A narrower model, such as kg/tiny's, has trained by the time that they would be compiled."""


def suit(device: torch.device, size: int) -> bool:
    """Else plain torch runs in their place. A model takes the same path in every run, so that its results repeat."""
    return device.type == "cpu" and size >= SMALLEST
