"""How ranks share out data, downloads and reports."""

from contextvars import ContextVar
from typing import Any

from parlai_kg.patches.registry import around, patches
lazy from parlai_kg.distributed import gather, local_rank, rank, ranks

_taking_turn = ContextVar("taking_turn", default=False)


@patches("parlai.utils.distributed")
def objects_without_cuda(module: Any) -> None:
    """Reports and timers travel between ranks in CUDA tensors, a byte at a time."""
    module.all_gather_list = gather


def _in_turn(original: Any, *args: Any, **kwargs: Any) -> Any:
    """The first rank calls, then the first of each other machine, then the rest, which so find everything built."""
    if ranks() == 1 or _taking_turn.get():
        return original(*args, **kwargs)
    own = 2 if local_rank() else min(rank(), 1)
    for _ in range(own):
        gather(None)
    token = _taking_turn.set(True)
    result = original(*args, **kwargs)
    _taking_turn.reset(token)
    for _ in range(own, 3):
        gather(None)
    return result


@patches("parlai.core.worlds")
def tasks_built_once(module: Any) -> None:
    """All ranks would download and unpack a corpus into one folder at once."""
    around(module, "create_task")(_in_turn)


@patches("parlai.scripts.build_dict")
def dictionary_built_once(module: Any) -> None:
    """ParlAI refuses to build a stock agent's dictionary in a run with ranks, as they would all write it."""
    module.is_distributed = lambda: False
    around(module, "build_dict")(_in_turn)


@patches("parlai.core.teachers")
def dialogues_dealt_out(module: Any) -> None:
    """Only a `DialogTeacher` divides its dialogues, and only for evaluation.

    With any other, such as Wizard of Wikipedia's, each example counts once for each rank, and under `train:stream` all
    ranks train on the same batches. Reading `train:ordered`, as for a vocabulary, stays whole.
    """

    @around(module.FixedDialogTeacher, "next_episode_idx")
    def _(original: Any, self: Any, *args: Any, **kwargs: Any) -> int:
        if module.is_distributed() and not self.random and (self.cycle or not self.training):
            divided = getattr(getattr(self, "data", None), "is_distributed_and_is_eval", False)
            if not divided and not hasattr(self, "rank"):
                self.index.value += module.get_rank() if self.index.value < 0 else module.num_workers() - 1
        return original(self, *args, **kwargs)

    @around(module.StreamDialogData, "__init__")
    def _(original: Any, self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        self.is_distributed_and_is_eval |= self.cycle and self.num_workers > 1


@patches("parlai.core.worlds")
def ranks_with_no_dialogue(module: Any) -> None:
    """Dynamic batching fails on a rank that is dealt nothing."""

    @around(module, "create_task")
    def _(original: Any, *args: Any, **kwargs: Any) -> Any:
        world = original(*args, **kwargs)
        idle = rank() and isinstance(world, module.DynamicBatchWorld) and world.num_episodes() <= rank()
        return module.BatchWorld(world.opt, world.world) if idle else world


@patches("parlai.scripts.eval_model")
def one_report_file(module: Any) -> None:
    """All ranks write --report-filename at once, since ParlAI forgets to call `is_primary_worker`."""

    @around(module, "_save_eval_stats")
    def _(original: Any, *args: Any) -> None:
        if module.is_primary_worker():
            original(*args)
