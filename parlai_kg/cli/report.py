"""`parlai-kg report`."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from parlai_kg.cli.arguments import accept_parlai_flags, add_task_arguments
from parlai_kg.corpora.partitions import clean_test_tasks
from parlai_kg.errors import KgError
from parlai_kg.flags import flag
from parlai_kg.metrics.settings import ConstantSettings, ScoringSettings
from parlai_kg.metrics.turns import Turn
from parlai_kg.report.layout import section_tables
from parlai_kg.report.page import render_page
from parlai_kg.report.replies import Loader, System
from parlai_kg.report.sections import build_sections
from parlai_kg.report.stored import write_turns
from parlai_kg.tables import add_output_arguments, emit
from parlai_kg.word_vectors import SPACY_VECTORS


@dataclass(frozen=True)
class ReportSettings(ScoringSettings, ConstantSettings):
    limit: int | None = flag(None, "Score only the first so many dialogues of each split.", type=int, low=1)
    examples: int = flag(50, "How many dialogues of each split the HTML report shows.", low=0)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Any other flag goes to ParlAI's teacher and models: --knowledge select, "
        "--triples none, --kg-file PATH, --beam-size 1, --num-candidates 10, -bs 32, -dt valid."
    )
    parser.add_argument(
        "systems",
        nargs="*",
        metavar="[NAME=]SYSTEM",
        help="A model file, a zoo: model, or a .jsonl file of replies or of ParlAI's world logs.",
    )
    add_task_arguments(parser)
    parser.add_argument(
        "--write-turns", type=Path, metavar="FILE", help="Write the turns as a file of replies to fill in, and stop."
    )
    ReportSettings.add_to(parser, "Scoring")
    add_output_arguments(parser)
    accept_parlai_flags(parser)


def run(args: argparse.Namespace) -> None:
    settings = ReportSettings.read(vars(args))
    systems = [System.parse(text) for text in args.systems]
    inputs = {Path(system.source).resolve() for system in systems}
    if overwritten := [path for path in args.output if path.resolve() in inputs]:
        raise KgError(f"--output {overwritten[0]} is one of the systems. Name another file.")

    def first_dialogues(turns: Sequence[Turn]) -> list[str]:
        return list(dict.fromkeys(turn.dialogue for turn in turns))[: settings.limit]

    loader = Loader(args.flags, first_dialogues, settings.constant_text)
    if args.write_turns:
        return _write_turns(args, loader)
    sections = build_sections(systems, args.task, loader, settings, only=args.only)
    vectors = Path(settings.word_vectors or SPACY_VECTORS).name
    tables = [table for section in sections for table in section_tables(section, vectors)]
    if not tables:
        raise KgError(f"--kg-metrics {settings.kg_metrics}: no system has any of these.")
    emit(tables, args, lambda: render_page(sections, vectors, settings.examples))


def _write_turns(args: argparse.Namespace, loader: Loader) -> None:
    if args.write_turns.exists():
        raise KgError(f"--write-turns {args.write_turns} exists, and may hold replies. Name a new file.")
    tasks = [loader.task(name) for name in ([args.task] if args.only else clean_test_tasks(args.task, None))]
    tasks[0].refuse_unknown_flags()
    turns = {task.name: task.some_turns(loader.chosen(task)) for task in tasks}
    stated = {name: value for name in ("knowledge", "selector") if (value := tasks[0].setting[name])}
    write_turns(args.write_turns, turns, stated)
    print(f"Wrote {sum(map(len, turns.values())):,} turns to {args.write_turns}", file=sys.stderr)
