"""`parlai-kg conceptnet build [PATH]`."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from parlai_kg.errors import KgError
from parlai_kg.files import remove_drafts
from parlai_kg.flags import Flags, flag
lazy from parlai_kg.conceptnet.graph import default_path
lazy from parlai_kg.conceptnet.indexing import index
lazy from parlai_kg.conceptnet.sources import OFFICIAL_DUMP, read_edges


@dataclass(frozen=True)
class IndexFlags(Flags):
    out: str | None = flag(None, "Where to write the index, for `--graph PATH`. Unset, it is `--graph conceptnet`.")
    multi_word: bool = flag(False, "Keep edges with phrases such as `ice cream`, which the paper drops.")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    summary = "Stream a graph into the index that triples are looked up in."
    build = parser.add_subparsers(required=True, metavar="ACTION").add_parser(
        "build", help=summary, description=summary
    )
    build.add_argument(
        "source",
        nargs="?",
        metavar="PATH",
        help="ConceptNet's assertions dump (.csv, .csv.gz or the address of one), a conceptnet-lite database, or your"
        " own table of head, relation and tail. Unset, the official dump is downloaded.",
    )
    IndexFlags.add_to(build, "Index")


def run(args: argparse.Namespace) -> None:
    flags = IndexFlags.read(vars(args))
    source = OFFICIAL_DUMP if args.source is None else args.source
    out = Path(flags.out).expanduser() if flags.out else default_path()
    if out.is_dir() or out.resolve() == Path(source).expanduser().resolve():
        raise KgError(f"--out {out} is a folder or the source itself. Name a new file.")
    graph, dropped = index(read_edges(source), source, multi_word=flags.multi_word)
    remove_drafts(out)
    graph.save(out)
    print(f"Indexed {graph.num_edges:,} edges, {graph.num_words:,} words and {len(graph.relations):,} relations.")
    if dropped:
        print(f"Left out {dropped:,} edges with a phrase; `--multi-word true` keeps them.")
    print(f"Wrote {out} (fingerprint {graph.fingerprint}).")
