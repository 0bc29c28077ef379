"""The `parlai-kg` command. Each subcommand is a module here, with `add_arguments(parser)` and `run(args)`."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from parlai_kg.errors import KgError

COMMANDS = {
    "demo": "Train a tiny CNTF on the embedded task, evaluate it and chat with it.",
    "serve": "Serve a model as a web chat, a JSON API and an OpenAI-compatible API.",
    "conceptnet": "Build the commonsense index.",
    "triples": "Show the triples of your dialogues.",
    "report": "Score models beside the baselines, with intervals.",
    "crowd": "Create, serve and analyse a study with human raters.",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="parlai-kg", description="Knowledge-grounded dialogue for ParlAI.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in argv[:1]:  # Only the chosen command pays for its imports.
            module = importlib.import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    try:
        args.run(args)
        sys.stdout.flush()
    except KgError as error:
        print(f"parlai-kg: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As in `parlai-kg triples FILE | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
