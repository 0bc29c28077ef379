"""A ParlAI model's replies to a task, generated once and then kept."""

import copy
import dataclasses
import gc
import inspect
import random
from abc import ABC
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

lazy import torch
lazy from parlai.core.agents import create_agent, create_agent_from_shared
lazy from parlai.core.loader import load_agent_module
lazy from parlai.core.opt import Opt
lazy from tqdm import tqdm

from parlai_kg.errors import KgError
from parlai_kg.logs import unlogged
from parlai_kg.metrics.turns import Reply
from parlai_kg.report.kept import digest, file_digests, kept
from parlai_kg.report.tasks import Task, parlai_to_stderr


def generate(task: Task, wanted: Sequence[int]) -> tuple[list[Reply], dict[str, Any]]:
    """The replies to the turns numbered `wanted`, which are whole episodes, and how the model made them."""
    opt = copy.deepcopy(task.opt)
    # A model is often stored with generation switched off, which made its validation quick.
    switches = {"skip_generation": False, "token_origins": True}
    opt["override"] = {**{name: value for name, value in switches.items() if name in opt}, **opt["override"]}
    with parlai_to_stderr():
        messages = task.messages(wanted)
        made = kept("replies", _dependencies(opt, messages), lambda: _run(opt, messages))
    replies = [
        Reply(**{**row, "candidates": tuple(row["candidates"]), "origins": tuple(map(tuple, row["origins"]))})
        for row in made["replies"]
    ]
    return replies, made["setting"]


def _dependencies(opt: Any, messages: Sequence[Any]) -> dict[str, Any]:
    """The messages stand for the corpus, the graph, the documents and the mutators. `kept` adds the library's code."""
    model = Path(opt["model_file"])
    beside = [
        path for path in model.parent.iterdir() if path.name.startswith((f"{model.name}.dict", f"{model.name}.opt"))
    ]
    agent = load_agent_module(Opt.load(f"{model}.opt")["model"])
    folders = {Path(inspect.getfile(base)).parent for base in agent.__mro__ if base not in (object, ABC)}
    sources = [path for folder in folders for path in folder.glob("*.py")]
    return {
        "model": file_digests([model, *filter(Path.is_file, beside)]),
        "code": sorted(file_digests(sources)),
        "flags": {name: value for name, value in opt["override"].items() if name not in ("model_file", "loglevel")},
        "messages": digest([digest(message) for message in messages]),
        "platform": [*map(version, ("parlai", "torch", "transformers")), torch.cuda.is_available()],
    }


def _run(opt: Any, messages: Sequence[Any]) -> dict[str, Any]:
    with unlogged("Overriding opt"):  # ParlAI warns of each flag that differs from training's, and we set several.
        agent = create_agent(opt, requireModelExists=True)
    random.seed(0)
    torch.manual_seed(0)
    replies = {}
    label = f"{Path(opt['model_file']).name} on {opt['task']}"
    for number, action in tqdm(_converse(agent, messages, opt["batchsize"]), label, len(messages), disable=None):
        replies[number] = Reply.from_message(action)
    agent.shutdown()
    if all(reply.text is None for reply in replies.values()) and not opt["override"].get("skip_generation"):
        raise KgError(f"{opt['model_file']} gave no replies. A report scores models that generate text.")
    return {"replies": [dataclasses.asdict(replies[n]) for n in range(len(messages))], "setting": _setting(agent)}


def _converse(agent: Any, messages: Sequence[Any], batch_size: int) -> Iterator[tuple[int, Any]]:
    """Each message's number and the action on it. A copy of the agent holds one episode at a time, as in a world."""
    episodes: deque[deque[int]] = deque()
    for number in range(len(messages)):
        if not number or messages[number - 1]["episode_done"]:
            episodes.append(deque())
        episodes[-1].append(number)
    seats = [(create_agent_from_shared(agent.share()), deque[int]()) for _ in range(min(batch_size, len(episodes)))]
    while True:
        for _, waiting in seats:
            if episodes and not waiting:
                waiting += episodes.popleft()
        batch = [(clone, waiting.popleft()) for clone, waiting in seats if waiting]
        if not batch:
            return
        observations = [clone.observe(messages[number].copy()) for clone, number in batch]
        if hasattr(agent, "batch_act"):
            actions = agent.batch_act(observations)
            for (clone, _), action in zip(batch, actions, strict=True):
                clone.self_observe(action)
        else:
            actions = [clone.act() for clone, _ in batch]
        gc.collect(0)  # A report makes collection rare, and a cycle here may hold large tensors.
        yield from zip((number for _, number in batch), actions, strict=True)


def _setting(agent: Any) -> dict[str, Any]:
    """Our agents state theirs. A stock agent's is read from its options."""
    if hasattr(agent, "setting"):
        return agent.setting
    precision = "fp16" if getattr(agent, "fp16", False) else "fp32"
    return {"tokenizer": agent.opt.get("dict_tokenizer"), "decoding": _decoding(agent.opt), "precision": precision}


def _decoding(options: Mapping[str, Any]) -> str | None:
    """The method, and the flags that it reads."""
    method = options.get("inference")
    names = [name for name in options if name.startswith("beam_")]
    if method not in ("beam", "greedy"):
        names += ["topk" if method == "topk" else "topp", "temperature"]
    idle = (
        "beam_delay",
        "beam_block_full_context",
        *(("beam_size", "beam_length_penalty") if method == "greedy" else ()),
    )
    used = [f"{name}={options[name]}" for name in names if options.get(name) not in (None, -1) and name not in idle]
    return method and " ".join([method, *used])
