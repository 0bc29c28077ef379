"""`multiprocessing_train` and `multiprocessing_eval`.

ParlAI's need NCCL and a GPU, listen on every interface, hang when a rank dies, and cannot be started by torchrun.
"""

import os
import random
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

lazy import numpy as np
lazy import torch
lazy from parlai.scripts.eval_model import eval_model
lazy from parlai.scripts.train_model import TrainLoop
lazy from parlai.utils import logging
lazy from torch.nn.parallel import DistributedDataParallel

from parlai_kg.errors import KgError
from parlai_kg.patches.command import mistakes_named
from parlai_kg.patches.registry import around, patches
lazy from parlai_kg.distributed import gather, own_seed, rank, ranks
lazy from parlai_kg.launch import launch

PRELOADED = ["torch._dynamo", "pandas", "bs4", "parlai_kg.agents.grounded", "parlai_kg.tasks.teacher"]
"""What each rank would import for itself."""


@patches("parlai.scripts.multiprocessing_train")
def train_on_ranks(module: Any) -> None:
    module.launch_and_train = lambda opt, port=None: _launch(_train, opt)


@patches("parlai.scripts.multiprocessing_eval")
def evaluate_on_ranks(module: Any) -> None:
    module.launch_and_eval = lambda opt, port=None: _launch(_evaluate, opt)
    module.MultiProcessEval.run = lambda self: module.launch_and_eval(self.opt)  # It opens a port for nothing.


def _launch(script: Callable[[Any], Any], opt: Any) -> Any:
    gpus = 0 if opt.get("no_cuda") else torch.cuda.device_count()
    count = opt.get("override", {}).get("distributed_world_size", opt["distributed_world_size"] or None)
    if not gpus and opt["ddp_backend"] != "ddp":
        raise KgError(f"--ddp-backend {opt['ddp_backend']} needs GPUs. Leave the flag out.")
    if script is _train and "ordered" in opt["datatype"]:
        raise KgError(f"-dt {opt['datatype']} would give every rank the same batches. Use train or train:stream.")
    return launch(partial(_as_rank, script, opt, gpus), count, gpus, PRELOADED)


def _as_rank(script: Callable[[Any], Any], opt: Any, gpus: int) -> Any:
    gpu = torch.cuda.current_device() if gpus else -1
    opt.update(rank=rank(), distributed_world_size=ranks(), gpu=gpu, multiprocessing=True)
    opt["override"] = {**opt.get("override", {}), "gpu": gpu}  # Not the one in the model file.
    if not gpus:
        _allow_cpu_replicas()
    seed = own_seed(random.random() if opt.get("seed") is None else opt["seed"])
    for start in (random.seed, np.random.seed, torch.manual_seed):  # Stock teachers draw their dialogues at random.
        start(seed)
    logging.set_log_level(opt.get("loglevel", "info").upper())
    with ExitStack() as stack, mistakes_named():
        if rank() and not opt.get("verbose"):  # ParlAI's `override_print` replaces `print`, so numba cannot load.
            logging.disable()
            stack.enter_context(redirect_stdout(stack.enter_context(Path(os.devnull).open("w", encoding="utf-8"))))
        logging.info(f"{ranks()} ranks, each with batches of {opt['batchsize']}, on {'GPUs' if gpus else 'CPUs'}.")
        return script(opt)


def _allow_cpu_replicas() -> None:
    """Stock agents name a GPU to DistributedDataParallel even when they have none."""

    @around(DistributedDataParallel, "__init__")
    def _(original: Any, self: Any, module: Any, device_ids: Any = None, **kwargs: Any) -> None:
        original(self, module, **kwargs)


def _train(opt: Any) -> Any:
    if opt.get("model_file"):
        _require_one_folder(Path(opt["model_file"]).parent)
    return TrainLoop(opt).train()


def _require_one_folder(folder: Path) -> None:
    """Every rank reads the model back when training ends, which is too late to learn that it cannot."""
    with ExitStack() as stack:
        probe = ""
        try:
            if not rank():
                folder.mkdir(parents=True, exist_ok=True)
                probe = stack.enter_context(tempfile.NamedTemporaryFile(dir=folder, prefix=".")).name
        except OSError as error:
            raise KgError(f"-mf: cannot write in {folder}: {error.strerror}.") from error
        seen = gather((folder / Path(gather(probe)[0]).name).exists())
    if not all(seen):
        raise KgError(f"-mf: rank {seen.index(False)} has another {folder}. Name a folder that all machines share.")


def _evaluate(opt: Any) -> Any:
    if opt["num_examples"] > 0:  # Or each rank scores that many.
        opt["num_examples"] = len(range(rank(), opt["num_examples"], ranks())) or 1
    return eval_model(opt)
