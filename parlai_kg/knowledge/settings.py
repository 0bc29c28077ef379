"""The flags that decide what a model may read, and where their values come from."""

import argparse
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from parlai_kg.flags import Flags, flag
from parlai_kg.triples.settings import AllenNlpPaths, TripleSettings


@dataclass(frozen=True)
class KnowledgeSettings(Flags):
    knowledge: str | None = flag(
        None,
        "A turn's sentences: the gold one, up to two that --selector chooses from the dialogue so far (select), the "
        "two most like the reply (oracle, which shows the model the answer), or none. Unset, it is the model's, and "
        "else the task's.",
        choices=("gold", "select", "oracle", "none"),
    )
    selector: str = flag(
        "learned",
        "How select chooses: with a learned scorer, which may choose nothing, or by TF-IDF, as in the CNTF paper.",
        choices=("learned", "tfidf"),
    )
    documents: str | None = flag(
        None,
        "A file or a folder of text, Markdown, HTML, PDF or JSON Lines, whose sentences are the candidates at every "
        "turn. It is indexed once, and again when a file changes.",
    )


LOCAL_FLAGS = ("documents", "coref_python", "coref_archive")
"""Name files and programs of one machine, so they are never taken from a model."""
LISTING = "kg_listing"
"""Set in a teacher's options by a reader that will say which dialogues it wants."""


def add_knowledge_flags(parser: argparse.ArgumentParser) -> None:
    """Teachers, agents and mutators all declare these, unset, so that none of them hides another's default."""
    for settings in (KnowledgeSettings, TripleSettings, AllenNlpPaths):
        settings.add_to(parser, "Knowledge", unset=True)


def stored_setting(stored: Mapping[str, Any], task: str = "") -> dict[str, Any]:
    """The knowledge flags that a model was trained with: on `task` if it was, and else on its first task."""
    by_task: Mapping[str, Mapping[str, Any]] = stored.get("kg_settings") or {}
    same = (setting for name, setting in by_task.items() if name.split(":")[0] == task.split(":")[0])
    setting = next(same, None) or next(iter(by_task.values()), stored)
    if setting.get("knowledge") in ("select", "oracle"):  # A model that names no selector gets TF-IDF.
        setting = {"selector": "tfidf", **setting}
    names = ("knowledge", "selector", *TripleSettings.__dataclass_fields__)
    return {name: setting[name] for name in names if setting.get(name) not in (None, "given")}


def saw_answer(setting: Mapping[str, Any]) -> bool:
    """Whether a setting lets the reply reach the model."""
    whole = setting.get("triple_scope") == "whole-dialogue" and setting.get("triples") != "none"
    return whole or setting.get("knowledge") == "oracle"


def other_graph(stored: Mapping[str, Any], fingerprint: str | None) -> str | None:
    """The graph that a model was trained on, if it is now given another."""
    graphs = {each.get("graph_fingerprint") for each in stored.get("kg_settings", {}).values()} - {None}
    return min(graphs) if graphs and fingerprint not in (None, *graphs) else None
