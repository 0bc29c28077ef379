"""From a task and some systems to the items of a study."""

import random
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, zip_longest

from parlai_kg.corpora.partitions import clean_test_tasks
from parlai_kg.crowd.bots import chat_system
from parlai_kg.crowd.study import MAX_SYSTEMS, PREFERENCE, Design, Item, System
from parlai_kg.errors import KgError
from parlai_kg.knowledge.messages import NO_KNOWLEDGE, strings
from parlai_kg.metrics.turns import Turn
from parlai_kg.report import replies
from parlai_kg.report.tasks import Task

Sample = dict[str, list[Turn]]
"""The chosen turns of each task."""


def make_items(
    design: Design, texts: Sequence[str], task: str, flags: Sequence[str], *, only: bool, limit: int | None
) -> tuple[list[System], list[Item]]:
    """`texts` name the systems, and `flags` are ParlAI's. With `only`, the task's other split is left alone."""
    systems = _parse(texts, design.kind)
    files = {system.name: system.model_file(flags) for system in systems if system.kind == "model"}
    flags = [*_own_division(files.values(), task, flags), *flags]
    dialogues: set[str] = set()  # Filled once the sample is drawn; models then reply to these alone.
    loader = replies.Loader(flags, lambda turns: dialogues)
    names = [task] if only else _clean_for_all(files, task)
    tasks = [loader.task(name) for name in names]
    if tasks[0].unknown_flags and not files:
        raise KgError(f"Unknown flags: {' '.join(tasks[0].unknown_flags)}.")
    by_name = {each.name: each for each in tasks}
    sample = _sample({name: each.outline for name, each in by_name.items()}, design, limit)
    dialogues.update(turn.dialogue for turns in sample.values() for turn in turns)
    if design.kind == "chat":
        models = [chat_system(each, flags, tasks[0].unknown_flags, list(map(_split, sample))) for each in systems]
        return models, _chat_items(sample, models)

    loaded: dict[str, dict[str, replies.Replies]] = defaultdict(dict)
    for system in systems:
        if system.kind == "file":  # ParlAI logs each split to a file of its own, so files may share a name.
            found = loader.load(system, names[0], only=only)
        else:
            found = [loader.load(system, name, only=True)[0] for name in sample]
        for each in found:
            if loaded[system.name].setdefault(each.task, each) is not each:
                raise KgError(f"Two files called {system.name} have replies for {each.task}. Name them as NAME=FILE.")
    for name, by_task in loaded.items():
        if missing := [each for each in sample if each not in by_task]:
            raise KgError(
                f"{name} has no replies for {missing[0]}. Add that split's file as {name}=FILE, "
                f"or study one split with -t {next(iter(by_task))} --only."
            )
    sample = {name: _with_knowledge(by_name[name], turns) for name, turns in sample.items()}
    described = [System(name, {_split(t): loaded[name][t].setting for t in sample}) for name in loaded]
    return described, _rated_items(sample, loaded, design)


def _with_knowledge(task: Task, turns: Sequence[Turn]) -> list[Turn]:
    """Selecting it is slow, so it waits for the sample."""
    numbers = {turn.key: number for number, turn in enumerate(task.outline)}
    return task.some_turns([numbers[turn.key] for turn in turns])


def _own_division(models: Iterable[str], task: str, flags: Sequence[str]) -> list[str]:
    """The `--kg-split` of a model that was trained on this `--kg-file`: contexts must come from its test share."""
    if not task.startswith("kg_file"):
        return []
    shares = (Task(task, [*flags, "--triples", "none"], model).teacher.shares for model in models)
    return next((["--kg-split", each] for each in shares if each), [])


def _parse(texts: Sequence[str], kind: str) -> list[replies.System]:
    systems = [replies.System.parse(text) for text in texts]
    if kind == "chat" and (others := [system.source for system in systems if system.kind != "model"]):
        raise KgError(f"--kind chat needs model files, and {others[0]} is not one.")
    wants_human = kind == "scales" or (kind == PREFERENCE and len({system.name for system in systems}) == 1)
    if wants_human and all(system.kind != "human" for system in systems):
        systems.append(replies.System.parse("human"))
    for name, count in Counter(system.name.casefold() for system in systems).items():
        namesakes = [system for system in systems if system.name.casefold() == name]
        if count > 1 and any(each.kind != "file" or each.name != namesakes[0].name for each in namesakes):
            raise KgError(f"Two systems are called {namesakes[0].name}. Name them as NAME={namesakes[0].source}.")
    count = len({system.name for system in systems})
    if kind == PREFERENCE and count != 2:
        raise KgError(f"--kind preference compares two systems, or one with the human reply, not {count}.")
    if count > MAX_SYSTEMS:
        raise KgError(
            f"A study takes {MAX_SYSTEMS} systems at most, counting the human reply, not {count}. Divide them."
        )
    return systems


def _clean_for_all(models: Mapping[str, str], task: str) -> list[str]:
    clean = [clean_test_tasks(task, file) for file in models.values()] or [clean_test_tasks(task, None)]
    if not clean[0] or any(names != clean[0] for names in clean):
        raise KgError(
            f"No test split of {task} is clean for all of {', '.join(models)}: between them "
            "they were trained on both of its partitions. Compare models that were trained on the same one."
        )
    return clean[0]


def _split(task: str) -> str:
    return task.partition(":")[2] or ("seen" if len(clean_test_tasks(task, None)) > 1 else "test")


def _sample(turns: Sample, design: Design, limit: int | None) -> Sample:
    """Take from each split in turn. No dialogue gives a second context until all of its split have given one."""
    queues = []
    for task, all_turns in turns.items():
        chance = random.Random(f"{design.seed} {_split(task)}")
        by_dialogue: dict[str, list[Turn]] = defaultdict(list)
        for turn in all_turns:
            if turn.history and turn.history[-1].strip():  # An opening line has nothing to be adequate to.
                by_dialogue[turn.dialogue].append(turn)
        allowed = list(dict.fromkeys(turn.dialogue for turn in all_turns))[:limit]
        groups = [chance.sample(by_dialogue[name], len(by_dialogue[name])) for name in allowed]
        chance.shuffle(groups)
        queues.append([(task, turn) for turn in chain(*zip_longest(*groups)) if turn])
    chosen = [pair for pair in chain(*zip_longest(*queues)) if pair][: design.contexts]
    if not chosen:
        raise KgError(f"{', '.join(turns)} has no reply that follows a user's message, so there is nothing to rate.")
    if len(chosen) < design.contexts:
        print(f"There are only {len(chosen)} contexts, not {design.contexts}. The study has them all.", file=sys.stderr)
    sample: Sample = defaultdict(list)
    for task, turn in chosen:
        sample[task].append(turn)
    return dict(sample)


def _rated_items(sample: Sample, loaded: dict[str, dict[str, replies.Replies]], design: Design) -> list[Item]:
    items, chance = [], random.Random(design.seed)
    for task, turns in sample.items():
        texts = {
            name: {turn.key: reply.text or "" for turn, reply in zip(found.turns, found.replies, strict=True)}
            for name, found in ((name, by_task[task]) for name, by_task in loaded.items())
        }
        for turn in turns:
            knowledge = [text for text in strings(turn.gold) or turn.selected if text != NO_KNOWLEDGE]
            context = {"topic": turn.topic, "history": turn.history, "knowledge": knowledge * design.show_knowledge}
            shuffled = [(name, texts[name][turn.key]) for name in chance.sample(list(texts), len(texts))]
            items.append(Item(turn.key, _split(task), turn.dialogue, context, shuffled))
    return items


def _chat_items(sample: Sample, systems: Sequence[System]) -> list[Item]:
    """One for each system and context. The context's first message shows the rater how one might begin."""
    items = []
    for task, turns in sample.items():
        for turn in turns:
            context = {"topic": turn.topic, "opener": turn.history[0], "history": [], "knowledge": []}
            items += [Item(turn.key, _split(task), turn.dialogue, context, [(each.name, "")]) for each in systems]
    return items
