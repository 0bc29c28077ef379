"""`parlai-kg crowd`."""

import argparse
import io
import json
import sys
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from parlai_kg.cli.arguments import accept_parlai_flags, add_task_arguments
from parlai_kg.crowd import mephisto, raters
from parlai_kg.crowd.bots import responders
from parlai_kg.crowd.ratings import load_ratings, to_csv
from parlai_kg.crowd.report import Report
from parlai_kg.crowd.sampling import make_items
from parlai_kg.crowd.study import Design, Study, refuse_overwrite
from parlai_kg.crowd.wording import CONSENT, attention_checks, wording
from parlai_kg.crowd.work import Shift
from parlai_kg.errors import KgError
from parlai_kg.files import atomic, read_text
from parlai_kg.flags import Flags, flag
from parlai_kg.plots import html_image
from parlai_kg.tables import add_output_arguments, emit, to_html
from parlai_kg.web.address import Address, listen, url_of
lazy from parlai_kg.crowd.server import PROLIFIC_QUERY, study_app
lazy from parlai_kg.web import serving

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


@dataclass(frozen=True)
class Contexts(Flags):
    limit: int | None = flag(None, "Sample from only the first so many dialogues of each split.", type=int, low=1)
    consent: str | None = flag(None, "A text file with your own consent form.")


@dataclass(frozen=True)
class Links(Flags):
    invitations: int | None = flag(
        None,
        "Have at least this many invitation links. Unset, one for each rater of an item.",
        type=int,
        low=0,
        high=1000,
    )
    prolific: str | None = flag(None, "Admit raters from Prolific, and give them this, your study's completion code.")
    public_url: str | None = flag(None, "The address at which raters reach the server, if that is through a proxy.")


@dataclass(frozen=True)
class Units(Flags):
    items_per_unit: int = flag(10, "The items that a worker rates in one unit, besides an attention check.", low=1)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def action(name: str, function: Callable[[argparse.Namespace], None], study: str = "") -> argparse.ArgumentParser:
        command = actions.add_parser(name, help=function.__doc__, description=function.__doc__)
        command.add_argument("study", type=_path, metavar="STUDY", help=study or "The study's SQLite file.")
        command.set_defaults(action=function)
        return command

    creating = action("create", create)
    creating.epilog = "Any other flag goes to ParlAI, and follows the systems: --triples none, --kg-file PATH."
    creating.add_argument(
        "systems",
        nargs="+",
        metavar="[NAME=]SYSTEM",
        help="A model file, a zoo: model, a .jsonl file of world logs or replies, or parrot, echo or constant.",
    )
    add_task_arguments(creating)
    creating.add_argument("--serve", action="store_true", help="Then serve the study.")
    Design.add_to(creating, "Design")
    Contexts.add_to(creating, "Materials")
    accept_parlai_flags(creating)
    for command in (creating, action("serve", serve)):
        for settings, title in ((Address, "Server"), (Links, "Links"), (Shift, "Handing out items")):
            settings.add_to(command, title)

    reporting = action("report", report, "A study, or a CSV file of ratings.")
    reporting.add_argument("--json", action="store_true", help="Print the figures as one JSON object.")
    reporting.add_argument("--plot", type=_path, metavar="FILE", help=f"Draw the means: {', '.join(PLOT_SUFFIXES)}.")
    add_output_arguments(reporting)

    exporting = action("export", export)
    exporting.add_argument("--output", type=_path, metavar="FILE", help="Write this file instead of printing.")
    exporting.add_argument("--texts", action="store_true", help="Add each reply and the message before it.")

    excluding = action("exclude", exclude)
    excluding.add_argument("rater", metavar="RATER", help="A name such as r3, or an ID on Prolific or Mephisto.")
    excluding.add_argument("--reason", required=True, help="What the report says.")

    task = action("mephisto", export_mephisto)
    task.add_argument("folder", type=_path, metavar="FOLDER", help="A new folder for the task.")
    Units.add_to(task, "Units")
    action("import", import_mephisto).add_argument("results", type=_path, metavar="RESULTS", help="A results.jsonl.")


def run(args: argparse.Namespace) -> None:
    args.action(args)


def _path(text: str) -> Path:
    return Path(text).expanduser()


def create(args: argparse.Namespace) -> None:
    """Sample contexts, gather each system's replies, and store them as a study."""
    design, contexts = Design.read(vars(args)), Contexts.read(vars(args))
    refuse_overwrite(args.study)  # Before the models spend minutes on their replies.
    consent = read_text(contexts.consent).strip() if contexts.consent else CONSENT
    if not consent:
        raise KgError(f"--consent {contexts.consent} is empty.")
    systems, items = make_items(design, args.systems, args.task, args.flags, only=args.only, limit=contexts.limit)
    Study.create(args.study, design, systems, [*items, *attention_checks(design.kind)], wording(design.kind, consent))
    names = ", ".join(system.name for system in systems)
    print(f"Wrote {args.study}: {len(items)} items for {design.raters} raters each, with the systems {names}.")
    if args.serve:
        serve(args)


def serve(args: argparse.Namespace) -> None:
    """Serve a study to its raters, and print their links and yours."""
    links, shift, study = Links.read(vars(args)), Shift.read(vars(args)), Study(args.study)
    listener = listen(Address.read(vars(args)))
    app = study_app(study, shift, responders(study.systems), links.prolific)
    url = links.public_url.rstrip("/") + "/" if links.public_url else url_of(listener)
    with study.transaction() as db:
        wanted = study.design.raters if links.invitations is None else links.invitations
        for _ in range(wanted - len(raters.invitations(db))):
            raters.enrol(db, raters.INVITATION)
        invited = raters.invitations(db)
    print(f"Progress, for you alone: {url}progress#{study.owner_key}")
    for rater in invited:
        print(f"Invitation for {raters.rater_name(rater['id'])}: {url}#{rater['token']}")
    if links.prolific:
        print(f"Study URL for Prolific: {url}prolific?key={study.prolific_key}&{PROLIFIC_QUERY}")
    print("Serving. Ctrl-C stops, and the same links work when you serve again.", flush=True)
    serving.run(app, listener)


def report(args: argparse.Namespace) -> None:
    """Print the CNTF paper's Table 2, with intervals, agreement and paired tests."""
    _protect(args.study, *args.output)
    if args.plot and args.plot.suffix.lower() not in PLOT_SUFFIXES:
        raise KgError(f"--plot {args.plot} must end in one of {', '.join(PLOT_SUFFIXES)}.")
    found = Report(load_ratings(args.study))
    if args.plot:
        with atomic(args.plot) as draft:
            found.plot().savefig(draft, dpi=200)
        print(f"Wrote {args.plot}", file=sys.stderr)
    tables = found.tables()
    with redirect_stdout(io.StringIO()) if args.json else nullcontext():
        emit(tables, args, lambda: to_html(tables, [html_image(found.plot(), "Mean ratings, with 95% intervals")]))
    if args.json:
        print(json.dumps(found.summary(), indent=1, allow_nan=False))


def export(args: argparse.Namespace) -> None:
    """Write the ratings that count as a CSV file, which `report` also reads."""
    text = to_csv(load_ratings(args.study), args.texts)
    if args.output is None:
        print(text, end="")
        return
    _protect(args.study, args.output)
    with atomic(args.output) as draft:
        draft.write_text(text, encoding="utf-8")
    print(f"Wrote {args.output}", file=sys.stderr)


def exclude(args: argparse.Namespace) -> None:
    """Leave a rater out of the analysis, and hand their items out again."""
    with Study(args.study).transaction() as db:
        raters.exclude(db, args.rater, args.reason.strip() or "no reason given")
    print(f"{args.rater} is excluded.")


def export_mephisto(args: argparse.Namespace) -> None:
    """Export a five-scale study as a Mephisto task."""
    count = mephisto.export_task(Study(args.study), args.folder, Units.read(vars(args)).items_per_unit)
    print(f"Assignments written: {count}. Launch them with Mephisto's Python: python {args.folder / 'run.py'}")


def import_mephisto(args: argparse.Namespace) -> None:
    """Add the results of a Mephisto task to its study."""
    outcome = mephisto.import_results(Study(args.study), args.results)
    print("\n".join(f"{count} {what}" for what, count in outcome.items()) or f"{args.results} has no results.")


def _protect(source: Path, *outputs: Path) -> None:
    if any(output.resolve() == source.resolve() for output in outputs):
        raise KgError(f"--output {source} would overwrite the ratings. Name another file.")
