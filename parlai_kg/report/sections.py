"""Sorts systems into sections. A section's rows were given the same turns and knowledge, so only they are ranked."""

import gc
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from parlai_kg.errors import KgError
from parlai_kg.metrics.measures import GROUPS, Measure, Scorer, choose
from parlai_kg.metrics.settings import ScoringSettings
from parlai_kg.metrics.text import split_tokens
from parlai_kg.metrics.turns import Turn
from parlai_kg.report.kept import digest
from parlai_kg.report.replies import BUILT_IN, Loader, Replies, System
from parlai_kg.report.scores import Figure, compare, over_seeds, score_runs
from parlai_kg.statistics import Comparison, Resampler
from parlai_kg.word_vectors import load_vectors


@dataclass(frozen=True)
class Row:
    name: str
    runs: list[Replies]
    """One for each seed."""
    figures: dict[str, Figure]

    @property
    def kind(self) -> str:
        return self.runs[0].kind

    @property
    def setting(self) -> dict[str, Any]:
        return self.runs[0].setting


class Pair(NamedTuple):
    first: Row
    second: Row
    tests: dict[str, Comparison]


@dataclass(frozen=True)
class Section:
    title: str
    turns: list[Turn]
    systems: list[Row]
    baselines: list[Row]
    human: Row
    pairs: list[Pair]
    ranked: bool
    """False for files that do not state their setting."""

    @property
    def rows(self) -> list[Row]:
        return [*self.systems, *self.baselines, self.human]


@contextmanager
def _rare_collection() -> Iterator[None]:
    """A report keeps millions of small objects, and Python's search for cycles in them took a sixth of its time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(500_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@_rare_collection()
def build_sections(
    systems: Sequence[System], task: str, loader: Loader, settings: ScoringSettings, *, only: bool = False
) -> list[Section]:
    measures = choose(settings.kg_metrics)
    if not measures:
        raise KgError("--kg-metrics none leaves nothing to report.")
    named = _named_apart([system for system in systems if system.source not in BUILT_IN])
    runs = [run for system in named or [System.parse("human")] for run in loader.load(system, task, only=only)]
    if not any(system.kind == "model" for system in named):
        runs[0].origin.refuse_unknown_flags()

    blocks = defaultdict(list)
    for run in runs:
        given = digest([(turn.key, turn.label, turn.selected) for turn in run.turns])
        blocks[run.task, _conditions(run.setting), given].append(run)
    everyone = {
        key: _with_built_ins(block, loader) for key, block in sorted(blocks.items(), key=lambda item: item[0][0])
    }
    vectors = cache(lambda: _vectors(settings.word_vectors, [run for block in everyone.values() for run in block]))
    sections, seen = [], Counter[str]()
    for (name, conditions, _), block in everyone.items():
        title = f"{name} ({block[0].setting['split']}), {conditions}"
        seen[title] += 1
        title += f", version {seen[title]} of the turns" if seen[title] > 1 else ""
        sections.append(_section(title, block, Scorer(measures, block[0].origin.rare_words, vectors)))
    return sections


def _named_apart(systems: Sequence[System]) -> list[System]:
    """A system that is given twice under one name counts once. Models that would share a name go by their paths."""
    systems = list({(Path(system.source).resolve(), system.name): system for system in systems}.values())
    names = Counter([*BUILT_IN, *(system.name for system in systems)])
    return [
        replace(system, name=system.source)
        if system.name in BUILT_IN or (names[system.name] > 1 and system.name == System.parse(system.source).name)
        else system
        for system in systems
    ]


def _conditions(setting: Mapping[str, Any]) -> str:
    """What a system was told of the answer. Triples built from the past tell it nothing that the dialogue does not."""
    parts = [f"knowledge {setting['knowledge'] or 'not stated'}"]
    if (setting["knowledge"], setting.get("selector")) == ("select", "tfidf"):
        parts.append("by TF-IDF")
    if setting.get("triples") != "none" and setting.get("triple_scope") in ("whole-dialogue", "given"):
        parts.append(f"{setting['triple_scope']} triples")
    if setting.get("trained_on_test"):
        parts.append("trained on these turns")
    return ", ".join(parts + ["saw the answer"] * setting["saw_answer"])


def _with_built_ins(block: list[Replies], loader: Loader) -> list[Replies]:
    first = block[0]
    setting = first.setting
    if first.kind == "file" and "graph" not in setting:  # No teacher logged it, so its turns are the task's own.
        setting = first.origin.setting
    built_in = [loader.built_in(System.parse(name), first.origin, first.turns, setting) for name in BUILT_IN]
    return [run for run in block if run.kind != "human"] + built_in


def _vectors(path: str | None, runs: Sequence[Replies]) -> Mapping[str, np.ndarray]:
    """GloVe's largest file has two million words, of which a report needs some thousands."""
    texts = {text or "" for run in runs for reply in run.replies for text in (reply.text, *reply.candidates)}
    return load_vectors(path, {token for text in texts for token in split_tokens(text)} if path else None)


def _section(title: str, runs: list[Replies], scorer: Scorer) -> Section:
    turns = runs[0].turns
    resampler = Resampler([turn.dialogue for turn in turns])
    scores = score_runs(scorer, turns, [run.replies for run in runs], resampler)
    rows = [
        Row(name, [runs[n] for n in members], over_seeds([scores[n] for n in members], resampler))
        for name, members in _seed_groups(runs)
    ]
    if twice := [name for name, count in Counter(row.name for row in rows).items() if count > 1]:
        raise KgError(f"Two rows of {title} are named {twice[0]}. Give each its own NAME=, or each file a seed.")
    systems = [row for row in rows if row.kind in ("model", "file")]
    baselines = [row for row in rows if row.kind == "baseline"]
    (human,) = (row for row in rows if row.kind == "human")
    pairs = list(combinations(systems, 2))
    ranked = runs[0].setting["knowledge"] is not None
    if ranked and "f1" in human.figures:
        strongest = max(baselines, key=lambda row: row.figures["f1"].estimate.value)
        pairs += [(row, strongest) for row in systems]
    tested = [Pair(a, b, _tests(a, b, resampler)) for a, b in pairs]
    return Section(title, turns, systems, baselines, human, tested, ranked)


def _seed_groups(runs: Sequence[Replies]) -> Iterator[tuple[str, list[int]]]:
    """A model and its own checkpoint share a recipe and a seed, and stay apart."""
    alike = defaultdict(list)
    for number, run in enumerate(runs):
        alike[run.recipe or run.name, digest({**run.setting, "seed": None})].append(number)
    for members in alike.values():
        seeds = {str(runs[n].setting["seed"]) for n in members if runs[n].setting.get("seed") is not None}
        if len(members) > 1 and len(seeds) == len(members):
            names = [runs[n].name for n in members]
            columns = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
            shared = "".join(letters[0] for letters in columns)
            stem = shared if len(set(names)) == 1 else shared.removesuffix("seed").rstrip("-_./ ") or ", ".join(names)
            yield f"{stem} ({len(members)} seeds)", members
        else:
            yield from ((runs[n].name, [n]) for n in members)


def comparable(measure: Measure, rows: Sequence[Row]) -> bool:
    """Perplexities compare only if they are over the same tokens, or the same words."""
    if measure.name not in ("ppl", "word_ppl"):
        return True
    sizes = [row.figures[measure.name].rows[:, 1] for row in rows]
    same_tokenizer = measure.name == "word_ppl" or len({str(row.setting.get("tokenizer")) for row in rows}) == 1
    return same_tokenizer and all(np.array_equal(sizes[0], each) for each in sizes)


def _tests(first: Row, second: Row, resampler: Resampler) -> dict[str, Comparison]:
    return {
        measure.name: compare(measure, first.figures[measure.name], second.figures[measure.name], resampler)
        for measure in GROUPS["main"]
        if measure.name in first.figures and measure.name in second.figures and comparable(measure, [first, second])
    }
