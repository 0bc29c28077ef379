"""A system's replies to a task: the people's, a baseline's, a model's, or those in a file."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

lazy from parlai.core.build_data import modelzoo_path

from parlai_kg.chat import ZOO_PREFIXES
from parlai_kg.checkpoint import stored_options
from parlai_kg.corpora.partitions import clean_test_tasks
from parlai_kg.errors import KgError
from parlai_kg.knowledge.settings import other_graph, saw_answer, stored_setting
from parlai_kg.metrics.baselines import BASELINES, baseline_reply
from parlai_kg.metrics.turns import CANDIDATES, Reply, Turn
from parlai_kg.report.generation import generate
from parlai_kg.report.kept import digest
from parlai_kg.report.stored import Stored, StoredFile
from parlai_kg.report.tasks import Task, parlai_to_stderr, parse_flags

BUILT_IN = ("human", *BASELINES)
AGENT_SETTING = ("tokenizer", "decoding", "precision")
OF_KNOWLEDGE = ("knowledge", "selector", "selector_version")
NOT_THE_RECIPE = {
    *("seed", "teacher_seed", "override", "starttime"),
    *("model_file", "dict_file", "dict_loaded", "load_from_checkpoint"),
    *("datapath", "parlai_home", "download_path", "loglevel", "tensorboard_logdir", "wandb_name", "gpu", "rank"),
}
OPTIONAL_FIELDS: dict[str, Callable[[Reply], bool]] = {
    '"nll"': lambda reply: reply.nll is not None,
    '"tokens"': lambda reply: reply.tokens is not None,
    '"cut_off"': lambda reply: reply.cut_off is not None,
    f'{CANDIDATES} "candidates"': lambda reply: reply.has_candidates,
}
Choice = Callable[[Sequence[Turn]], Collection[str]]
"""Picks, from a task's turns, the dialogues to score."""


@dataclass(frozen=True)
class System:
    name: str
    kind: str
    """human, baseline, model or file."""
    source: str

    @classmethod
    def parse(cls, text: str) -> System:
        """`[NAME=]SOURCE`."""
        name, _, source = text.partition("=") if "=" in text and not Path(text).exists() else ("", "", text)
        if source in BUILT_IN:
            return cls(name or source, "human" if source == "human" else "baseline", source)
        path = Path(source).expanduser()
        if source.startswith(ZOO_PREFIXES) or (path.is_file() and Path(f"{path}.opt").is_file()):
            plain = path.resolve().parent.name if path.name == "model" else path.name
            return cls(name or plain, "model", str(path))
        if not path.is_file():
            raise KgError(
                f"{source} is not a file. A system is a model file, a .jsonl file of replies or world logs, or one of "
                f"{', '.join(BUILT_IN)}."
            )
        if path.suffix.lower() not in (".jsonl", ".json", ".ndjson"):
            raise KgError(
                f"{source} is neither a model, which has {path.name}.opt beside it, nor a .jsonl file. Replies need "
                "their turns' ids or labels beside them: `parlai-kg report --write-turns FILE` writes one to fill in."
            )
        return cls(name or path.stem, "file", str(path))

    def model_file(self, flags: Sequence[str]) -> str:
        """Where a model lies. ParlAI's `flags` may move the data folder, into which it downloads its zoo."""
        if Path(self.source).is_file():
            return self.source
        with parlai_to_stderr():
            datapath = parse_flags(flags)[0]["datapath"]
            try:
                path = modelzoo_path(datapath, self.source)
            except ImportError:
                path = ""
        if not Path(f"{path}.opt").is_file():
            raise KgError(f"{self.source} is not in the zoo.")
        return path


@dataclass(frozen=True)
class Replies:
    name: str
    kind: str
    task: str
    setting: dict[str, Any]
    """`knowledge` is None for a file that does not state it."""
    turns: list[Turn]
    replies: list[Reply]
    origin: Task = field(repr=False)
    source: str = ""
    recipe: str | None = None
    """Equal for systems that differ at most in their `seed`."""


class Loader:
    """Opens each task once for all the systems that have no model."""

    def __init__(self, flags: Sequence[str] = (), choose: Choice | None = None, constant: str | None = None) -> None:
        self.flags, self.constant = list(flags), constant
        self.choose: Choice = choose or (lambda turns: {turn.dialogue for turn in turns})
        self._tasks: dict[tuple[str, ...], Task] = {}

    def task(self, name: str, stated: Mapping[str, Any] | None = None) -> Task:
        """`stated` is what a file says of its system."""
        given = [f"--{flag}={stated[flag]}" for flag in ("knowledge", "selector") if stated and stated.get(flag)]
        if (name, *given) not in self._tasks:
            self._tasks[name, *given] = Task(name, [*self.flags, *given])
        return self._tasks[name, *given]

    def chosen(self, task: Task) -> list[int]:
        dialogues = set(self.choose(task.outline))
        return [number for number, turn in enumerate(task.outline) if turn.dialogue in dialogues]

    def load(self, system: System, task: str, *, only: bool = False) -> list[Replies]:
        """For each split of `task`'s family that is clean for the system, or with `only` for `task` itself."""
        model_file = system.model_file(self.flags) if system.kind == "model" else None
        names = clean_test_tasks(task, model_file)
        if not names:
            raise KgError(
                f"{system.source} was trained on both partitions of CMU_DoG, so no test split is clean for it."
            )
        if system.kind == "file":
            found = self._from_file(system, names, self.task(task).name if only else None)
        elif model_file:
            found = [
                self._from_model(system, Task(name, self.flags, model_file)) for name in ([task] if only else names)
            ]
        else:
            tasks = map(self.task, [task] if only else names)
            found = [self.built_in(system, each, each.some_turns(self.chosen(each)), each.setting) for each in tasks]
        return found

    def built_in(self, system: System, task: Task, turns: list[Turn], setting: dict[str, Any]) -> Replies:
        """The people's or a baseline's replies to the very `turns` that another system was given."""
        source, constant = system.source, ""
        setting = {name: setting.get(name) for name in ("task", "split", *OF_KNOWLEDGE)} | {"triples": "none"}
        setting["saw_answer"] = source == "parrot" and saw_answer(setting)
        if source == "constant":
            constant = setting["constant_text"] = task.best_constant if self.constant is None else self.constant
            setting["saw_answer"] = self.constant is None and task.trains_on_itself
        replies = [Reply(turn.label if source == "human" else baseline_reply(source, turn, constant)) for turn in turns]
        return Replies(system.name, system.kind, task.name, setting, turns, replies, task)

    def _from_model(self, system: System, task: Task) -> Replies:
        wanted, model_file = self.chosen(task), task.opt["model_file"]
        replies, made = generate(task, wanted)
        stored = stored_options(model_file)
        setting = {**task.setting, **{name: made.get(name) for name in AGENT_SETTING}, "seed": stored.get("seed")}
        setting["mutators"] = task.opt.get("mutators") or None
        trained = stored_setting(stored, task.name)
        for name in ("knowledge", "selector", "triples", "triple_scope"):
            if setting[name] not in (None, "given", trained.get(name, setting[name])):
                setting[f"trained_with_{name}"] = trained[name]
        if graph := other_graph(stored, setting["graph_fingerprint"]):
            setting["trained_on_graph"] = graph
        if task.teacher.scores_training_data:
            setting.update(saw_answer=True, trained_on_test=True)
        recipe = {name: value for name, value in stored.items() if name not in NOT_THE_RECIPE}
        if recipe.get("init_model") == f"{stored.get('model_file')}.checkpoint":  # A resumed run.
            recipe["init_model"] = None
        turns = task.some_turns(wanted)
        return Replies(system.name, "model", task.name, setting, turns, replies, task, model_file, digest(recipe))

    def _from_file(self, system: System, names: Sequence[str], only: str | None) -> list[Replies]:
        file = StoredFile(system.source)
        tasks = {task.name: task for task in (self.task(name, file.stated) for name in names)}
        found = file.align({name: task.outline for name, task in tasks.items()})
        if only and only not in found:
            raise KgError(f"{system.source} has no replies for {only}, only for {', '.join(found)}.")
        return [
            self._complete(system, tasks[name], found[name]) for name in tasks if name in found and only in (None, name)
        ]

    def _complete(self, system: System, task: Task, stored: Stored) -> Replies:
        numbers = self.chosen(task)  # A log of our teachers' has each turn's knowledge.
        turns = [task.outline[number] for number in numbers] if stored.turns else task.some_turns(numbers)
        if missing := [turn.key for turn in turns if turn.key not in stored.replies]:
            raise KgError(
                f"{system.source} has no reply to {len(missing):,} of the {len(turns):,} turns of {task.name}, the "
                f"first being {missing[0]}. Every system is scored on the same turns: add them, or use --limit."
            )
        if stored.setting.get("split", task.setting["split"]) != task.setting["split"]:
            raise KgError(
                f"{system.source} is of the {stored.setting['split']} split. Add -dt {stored.setting['split']}."
            )
        setting = {"knowledge": None, **stored.setting, "task": task.name, "split": task.setting["split"]}
        setting["saw_answer"] = bool(setting.get("saw_answer")) or saw_answer(setting)
        replies = [stored.replies[turn.key] for turn in turns]
        for name, given in OPTIONAL_FIELDS.items():
            if 0 < (count := sum(map(given, replies))) < len(replies):
                raise KgError(f"{system.source} has {name} for {count:,} of {len(replies):,} turns. Give all or none.")
        turns = [stored.turns.get(turn.key, turn) for turn in turns]
        return Replies(system.name, "file", task.name, setting, turns, replies, task, system.source, system.name)
