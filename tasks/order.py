"""The order in which a teacher gives its dialogues."""

import json
import random
from functools import lru_cache
from pathlib import Path
from typing import Any

from parlai.core.opt import Opt
from parlai.core.teachers import FixedDialogTeacher

from parlai_kg.distributed import rank, ranks


class OrderedTeacher(FixedDialogTeacher):
    def __init__(self, opt: Opt, shared: dict[str, Any] | None = None) -> None:
        super().__init__(opt, shared)
        self.resumed_after: float = shared["resumed_after"] if shared else self._epochs_done()
        """Epochs of the run that this one resumes."""

    def share(self) -> dict[str, Any]:
        return {**super().share(), "resumed_after": self.resumed_after}

    def _epochs_done(self) -> float:
        model_file, init_model = self.opt.get("model_file"), self.opt.get("init_model")
        statistics = Path(f"{init_model if init_model == f'{model_file}.checkpoint' else model_file}.trainstats")
        if not (self.cycle and statistics.exists()):
            return 0.0
        return json.loads(statistics.read_bytes()).get("total_epochs", 0.0)

    def next_episode_idx(self, num_eps: int | None = None, loop: bool | None = None) -> int:
        """Training meets each dialogue once an epoch. Ranks and workers share them, and a resumed run goes on."""
        if not self.cycle:
            return super().next_episode_idx(num_eps, loop=False)  # `patches.sharing` deals these out.
        self.index.value += 1
        worker = self.opt.get("background_index")
        count = self.index.value if worker is None else self.index.value * self.opt["num_workers"] + worker
        count = count * ranks() + rank()
        epoch, place = divmod(int(self.resumed_after * self.num_episodes()) + count, self.num_episodes())
        seed = f"{self.opt.get('seed')} {self.opt.get('teacher_seed')} {epoch}"
        return _shuffled(self.num_episodes(), seed)[place] if self.random else place


@lru_cache(maxsize=8)
def _shuffled(size: int, seed: str) -> list[int]:
    return random.Random(seed).sample(range(size), size)
