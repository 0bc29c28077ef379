"""`parlai-kg triples FILE`."""

import argparse
import json
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

lazy from tqdm import tqdm

from parlai_kg.corpora.jsonl import Entry, read_entries
from parlai_kg.errors import KgError
from parlai_kg.files import atomic
from parlai_kg.flags import Flags, flag, flag_name
from parlai_kg.knowledge.settings import saw_answer
from parlai_kg.triples.settings import AllenNlpPaths, TripleSettings
lazy from parlai_kg.triples.builder import TripleBuilder
lazy from parlai_kg.triples.drawing import to_html
lazy from parlai_kg.triples.views import View, views

MAX_DRAWN_REPLIES = 2000
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class OutputFlags(Flags):
    html: str | None = flag(None, "Draw the chains and the graph on a self-contained page at this path.")
    first: int | None = flag(None, "Show only this many dialogues.", low=1, type=int)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="Dialogues as JSON Lines.")
    parser.add_argument("--json", action="store_true", help="Print a line of JSON for each assistant message.")
    OutputFlags.add_to(parser, "Output")
    TripleSettings.add_to(parser, "Triples")
    AllenNlpPaths.add_to(parser, "AllenNLP")


def run(args: argparse.Namespace) -> None:
    output = OutputFlags.read(vars(args))
    entries = read_entries(args.file)[: output.first]
    page = _page_path(output.html, args.file, entries) if output.html else None
    builder = TripleBuilder(TripleSettings.read(vars(args)), AllenNlpPaths.read(vars(args)))
    setting = _setting(builder)
    print(setting, file=sys.stderr)
    hide_bar = (args.json or not page) and sys.stdout.isatty()
    drawn = []
    for number, entry in enumerate(tqdm(entries, unit=" dialogues", delay=2, disable=hide_bar or None)):
        seen = list(views(entry, builder))
        if page:
            drawn.append((entry, seen))
        if args.json:
            for view in seen[:-1]:
                print(json.dumps(view.as_json(number)))
        elif not page:
            for line in _readable(number, entry, seen):
                print(_CONTROLS.sub(" ", line))  # A message must not be able to steer the terminal.
    if page:
        with atomic(page) as draft:
            draft.write_text(to_html(drawn, setting), encoding="utf-8")
        print(f"Wrote {page}", file=sys.stderr)


def _page_path(out: str, source: str, entries: Sequence[Entry]) -> Path:
    page, replies = Path(out).expanduser(), sum(len(entry.dialogue.replies) + 1 for entry in entries)
    if page.resolve() == Path(source).expanduser().resolve():
        raise KgError(f"--html {out} is the file of dialogues itself. Name a new file.")
    if replies > MAX_DRAWN_REPLIES:
        raise KgError(f"--html would draw {replies:,} graphs; the limit is {MAX_DRAWN_REPLIES:,}. Add `--first 20`.")
    return page


def _setting(builder: TripleBuilder) -> str:
    flags = " ".join(f"{flag_name(name)} {value}" for name, value in builder.settings.as_dict().items())
    sources = "".join(f"; {name.replace('_', ' ')} {value}" for name, value in builder.provenance.items() if value)
    leak = ". These triples saw the answer." if saw_answer(builder.settings.as_dict()) else ""
    return f"Setting: {flags}{sources}{leak}"


def _readable(number: int, entry: Entry, seen: Sequence[View]) -> Iterator[str]:
    before, last = {view.message: view for view in seen}, seen[-1]
    yield f"Dialogue {number}" + (f": {entry.dialogue.topic}" if entry.dialogue.topic else "")
    for utterance, parts in zip(entry.dialogue.utterances, entry.parts, strict=True):
        if utterance.assistant:
            yield from _known(before[parts[0].message], entry)
        for message, _, _ in parts:
            yield f"{message:3} {'assistant' if utterance.assistant else 'user'}: {entry.contents[message]}"
            if last.resolved[message] != entry.contents[message]:
                yield f"    resolved: {last.resolved[message]}"
    if not (entry.dialogue.utterances and entry.dialogue.utterances[-1].assistant):
        yield from _known(last, entry)
    yield ""


def _known(view: View, entry: Entry) -> Iterator[str]:
    """What the next reply is given. Triples that share a head and a relation share a line."""
    for name, mentions in view.chains:
        yield f"    | chain {name}: {', '.join(entry.contents[message][start:end] for message, start, end in mentions)}"
    if view.entities:
        yield f"    | entities: {'; '.join(view.entities)}"
    tails: dict[str, dict[str, list[str]]] = {}
    for head, relation, tail in view.triples:
        tails.setdefault(head, {}).setdefault(relation, []).append(tail)
    for head, relations in tails.items():
        yield from (f"    | {head} {relation} {'; '.join(words)}" for relation, words in relations.items())
    if not tails:
        yield "    | no triples"
