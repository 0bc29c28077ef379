"""What ParlAI imports and never uses."""

import sys
from collections.abc import Iterator

lazy import torch

from parlai_kg.patches.registry import while_importing

FSDP = "torch.distributed.fsdp"


@while_importing("parlai.utils.fsdp")
def no_sharding_without_gpus() -> Iterator[None]:
    """Every agent imports FSDP, and torch's compiler with it: a fifth of a chat's start-up. ParlAI can do without."""
    hidden = FSDP not in sys.modules and not torch.cuda.device_count()
    if hidden:
        sys.modules[FSDP] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        if hidden:
            del sys.modules[FSDP]
