"""What the ranks of a run tell one another. In a single process each function leaves things as they are.

DistributedDataParallel is not used, since it expects one forward and one backward pass a step, and the dual-WGAN's
critics take several, through a gradient of a gradient.
"""

import os
import random
from collections.abc import Iterable
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def ranks() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def local_rank() -> int:
    """Among those on this machine."""
    return int(os.environ.get("LOCAL_RANK", rank()))


def own_seed(*parts: object) -> int:
    """The same for the same `parts`, and another on each rank."""
    return random.Random(str((rank(), *parts))).getrandbits(32)


def gather[T](value: T) -> list[T]:
    """Each rank's `value`, in their order."""
    values: list[Any] = [value] * ranks()
    if ranks() > 1:
        dist.all_gather_object(values, value)
    return values


def mean_over_ranks(count: Tensor) -> Tensor:
    """Divide a rank's summed loss by this, and its averaged gradient is that of one batch with every rank's rows."""
    if ranks() == 1:
        return count
    total = count.to(torch.float32, copy=True)
    dist.all_reduce(total)
    return total / ranks()


def share_weights(model: nn.Module) -> None:
    """Give every rank the first one's."""
    if ranks() > 1:
        for tensor in model.state_dict().values():
            dist.broadcast(tensor, 0)


def average_gradients(parameters: Iterable[Tensor], weight: float = 1) -> None:
    """A rank that did not use a parameter adds zeros. One that no rank used keeps no gradient, and takes no step."""
    if ranks() == 1:
        return
    parameters = list(parameters)
    weights, used = zip(*gather((weight, [each.grad is not None for each in parameters])), strict=True)
    shared = [each for each, *by_rank in zip(parameters, *used, strict=True) if any(by_rank)]
    if not shared:
        return
    flat = torch.cat([(torch.zeros_like(each) if each.grad is None else each.grad).flatten() for each in shared])
    dist.all_reduce(flat.mul_(weight / sum(weights)))
    for each, gradient in zip(shared, flat.split([each.numel() for each in shared]), strict=True):
        each.grad = gradient.view_as(each)
