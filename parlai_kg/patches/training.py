"""The training loop."""

import copy
import json
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

from parlai_kg.files import atomic
from parlai_kg.patches.registry import around, patches
lazy from parlai_kg import checkpoint

COUNTS = ("parleys", "_train_steps", "impatience", "best_valid")


@patches("parlai.nn.lr_scheduler")
def plateau_scheduler(module: Any) -> None:
    """The default scheduler passes `verbose=`, which torch has removed, so no agent can train."""

    def __init__(self: Any, optimizer: Any, patience: int, decay: float, *warmup: Any) -> None:
        module.ParlAILRScheduler.__init__(self, *warmup)
        self.scheduler = module.optim.lr_scheduler.ReduceLROnPlateau(optimizer, "min", factor=decay, patience=patience)

    module.ReduceOnPlateauLRScheduler.__init__ = __init__


@patches("parlai.scripts.train_model")
def atomic_statistics(module: Any) -> None:
    """A run killed while it writes .trainstats leaves a file that stops every resume."""

    @around(module.TrainLoop, "_save_train_stats")
    def _(original: Any, self: Any, suffix: str | None = None) -> None:
        model_file = self.opt.get("model_file")
        if not model_file or "://" in model_file or not module.is_primary_worker():
            return original(self, suffix)
        with atomic(f"{model_file}{suffix or ''}.trainstats", sole_writer=True) as draft:
            stand_in = copy.copy(self)
            stand_in.opt = {"model_file": str(draft).removesuffix(".trainstats")}
            original(stand_in)


@patches("parlai.scripts.train_model")
def interrupt_after_saving(module: Any) -> None:
    """Ctrl-C during a save is swallowed, and training goes on."""

    @around(module.TrainLoop, "save_model")
    def _(original: Any, self: Any, suffix: str | None = None) -> None:
        pressed = []
        before = signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
        try:
            original(self, suffix)
        finally:
            signal.signal(signal.SIGINT, before)
        if pressed:
            signal.raise_signal(signal.SIGINT)


@patches("parlai.scripts.train_model")
def no_validation_data(module: Any) -> None:
    """Validating on no examples, as with one whole --kg-file, ends in a KeyError."""

    @around(module.TrainLoop, "validate")
    def _(original: Any, self: Any) -> bool:
        self.valid_worlds = self.valid_worlds or module.load_eval_worlds(self.agent, self.opt, "valid")
        if any(module.all_gather_list(any(world.num_examples() != 0 for world in self.valid_worlds))):
            return original(self)
        self.validate_time.reset()
        if self.opt.get("save_after_valid"):
            self.save_model(".checkpoint")
        return False


def _best_score(model_file: str) -> float | None:
    """A model file that holds no counts has them in its .trainstats."""
    counts = checkpoint.load(model_file, "progress").get("progress")
    with suppress(FileNotFoundError):
        counts = counts or json.loads(Path(f"{model_file}.trainstats").read_bytes())
    return (counts or {}).get("best_valid")


@patches("parlai.scripts.train_model")
def keep_the_best(module: Any) -> None:
    """End a run of one of our agents with the best weights in the model file and the last in the checkpoint.

    ParlAI drops the steps after the last validation, lets a resumed run overwrite the best model with a worse
    one, and gives a resumed run's final scores for the checkpoint in place of the model.
    """

    class TrainLoop(module.TrainLoop):
        saved: bool
        best_valid: float | None
        validating = False

        def __init__(self, opt: Any) -> None:
            super().__init__(opt)
            if self.ours:
                for name in self.agent.progress.keys() & {*COUNTS, "_preempted_epochs"}:
                    setattr(self, name, self.agent.progress[name])
                self.train_time.total = self.agent.progress.get("seconds", self.train_time.total)
                if Path(model_file := opt.get("model_file") or "").is_file():  # It may be better than the checkpoint.
                    scores = [each for each in (self.best_valid, _best_score(model_file)) if each is not None]
                    self.best_valid = max(scores, key=lambda score: self.valid_optim * score, default=None)

        @property
        def ours(self) -> bool:
            return getattr(self.agent, "keeps_best", False)

        def validate(self) -> bool:
            self.validating = True
            stop = super().validate()
            self.validating = False
            self._last_valid_steps = self._train_steps
            self.saved = self.saved and not self.ours  # So that the run's end calls `save_model`.
            return stop

        def save_model(self, suffix: str | None = None) -> None:
            if suffix or self.validating or not self.ours:
                return self._save(suffix)
            self.opt["load_from_checkpoint"] = False
            if self.best_valid is not None and self._last_valid_steps != self._train_steps:
                self.validate()
            if self.best_valid is None or not Path(self.opt["model_file"]).exists():
                self._save()
            if self.opt["save_after_valid"] or Path(f"{self.opt['model_file']}.checkpoint").exists():
                self._save(".checkpoint")

        def _save(self, suffix: str | None = None) -> None:
            """The counts go with the weights, since a kill may fall between them and .trainstats."""
            if self.ours:
                self.agent.progress = {name: getattr(self, name) for name in COUNTS} | {
                    "_preempted_epochs": max(self._total_epochs, self._preempted_epochs),
                    "seconds": self.train_time.time(),
                }
            super().save_model(suffix)

    module.TrainLoop = TrainLoop
