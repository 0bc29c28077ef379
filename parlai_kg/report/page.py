"""The report as one HTML file that loads nothing."""

import json
import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

lazy import jinja2

from parlai_kg import plots, tables
from parlai_kg.knowledge.messages import strings
from parlai_kg.metrics.measures import MEASURES
from parlai_kg.report.layout import label, scaled, section_tables
from parlai_kg.report.sections import Section

HEADS = ("vocabulary", "dialogue", "knowledge", "triples")
PLOTTED = ("f1", "rare_word_f1", "corpus_bleu_4", "greedy_matching", "word_ppl", "knowledge_f1", "distinct_2", "copy")
CURVES = {
    "Training loss": ("train_reports", "loss", 1),
    "Validation perplexity": ("valid_reports", "ppl", 1),
    "Validation F1": ("valid_reports", "f1", 100),
}


def render_page(sections: Sequence[Section], vectors: str, examples: int) -> str:
    template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    shown = [
        {
            "title": section.title,
            "tables": [
                tables.html_fragment(
                    replace(table, title=table.title.removeprefix(section.title).strip(": ").capitalize() or "Scores")
                )
                for table in section_tables(section, vectors)
            ],
            "plot": _intervals(section),
            "dialogues": list(_dialogues(section, examples)),
        }
        for section in sections
    ]
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    page = environment.from_string(template)
    return page.render(sections=shown, curves=_training_curves(sections), heads=HEADS, style=tables.HTML_STYLE)


def _intervals(section: Section) -> str:
    """People are left out where they are scored against themselves."""
    panels = {
        measure.title: {
            label(row): scaled(measure, row.figures[name].estimate)
            for row in section.rows
            if name in row.figures and not (row.kind == "human" and measure.better)
        }
        for name, measure in ((name, MEASURES[name]) for name in PLOTTED)
    }
    if not (panels := {title: estimates for title, estimates in panels.items() if estimates}):
        return ""
    muted = [label(row) for row in (*section.baselines, section.human)]
    return plots.html_image(plots.interval_plot(panels, muted), f"Scores with intervals: {section.title}")


def _training_curves(sections: Sequence[Section]) -> str:
    runs = (run for section in sections for row in section.systems for run in row.runs if run.kind == "model")
    models = {run.source: run.name for run in runs}
    panels: dict[str, dict[str, list[tuple[float, float]]]] = {title: {} for title in CURVES}
    for source, name in models.items():
        history = _history(source)
        name = source if list(models.values()).count(name) > 1 else name
        for title, (reports, metric, scale) in CURVES.items():
            points = [(each.get("train_steps"), each.get(metric)) for each in history.get(reports, ())]
            if points := [(x, y * scale) for x, y in points if x is not None and y is not None and math.isfinite(y)]:
                panels[title][name] = points
    panels = {title: curves for title, curves in panels.items() if curves}
    return plots.html_image(plots.curve_plot(panels, "training steps"), "Training curves") if panels else ""


def _history(model_file: str) -> dict[str, Any]:
    try:
        return json.loads(Path(f"{model_file}.trainstats").read_bytes())
    except OSError, ValueError:  # A model may travel without it.
        return {}


def _dialogues(section: Section, count: int) -> Iterator[dict[str, Any]]:
    """A seeded random sample, so that nobody picked the examples."""
    episodes = defaultdict(list)
    for number, turn in enumerate(section.turns):
        episodes[turn.episode].append(number)
    for numbers in sorted(random.Random(0).sample(list(episodes.values()), min(count, len(episodes)))):
        first = section.turns[numbers[0]]
        yield {"id": first.episode, "topic": first.topic, "turns": [_turn(section, number) for number in numbers]}


def _turn(section: Section, number: int) -> dict[str, Any]:
    turn = section.turns[number]
    answers = [
        {
            "name": name,
            "kind": row.kind,
            "reply": run.replies[number],
            "triples": run.turns[number].triples if row.kind != "baseline" else (),
        }
        for row in (*section.systems, *section.baselines)
        for run in row.runs
        for name in [label(row) + (f", seed {run.setting['seed']}" if len(row.runs) > 1 else "")]
    ]
    # CMU_DoG's `gold` is a whole section, and no speaker's choice.
    missed = strings(turn.gold) if turn.selected_gold is False else []
    return {"turn": turn, "gold": missed, "answers": answers}
