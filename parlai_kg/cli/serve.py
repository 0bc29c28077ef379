"""`parlai-kg serve`."""

import argparse
from pathlib import Path

from parlai_kg.chat import CHAT_MODEL, Bot
from parlai_kg.cli.arguments import accept_parlai_flags
from parlai_kg.errors import KgError
from parlai_kg.report.tasks import parlai_to_stderr
from parlai_kg.serve.access import Access
from parlai_kg.serve.app import chat_app
from parlai_kg.serve.batching import Batcher
from parlai_kg.serve.limits import Limits
from parlai_kg.serve.model import Served
from parlai_kg.web import serving
from parlai_kg.web.address import Address, listen, url_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Any other flag is one of `parlai interactive`, such as --triples none or --inference greedy."
    parser.add_argument("source", nargs="?", metavar="MODEL", help=f"A model file or zoo: name. Unset, {CHAT_MODEL}.")
    parser.add_argument("-mf", "--model-file", "--model_file", metavar="MODEL", help="The same as MODEL.")
    parser.add_argument("-m", "--model", metavar="AGENT", help="An agent that needs no file, such as kg_baseline.")
    parser.add_argument("--documents", metavar="PATH", help="The file or folder that the model draws on.")
    Address.add_to(parser, "Server")
    Access.add_to(parser, "Access")
    Limits.add_to(parser, "Limits")
    accept_parlai_flags(parser)


def run(args: argparse.Namespace) -> None:
    address, access, limits = Address.read(vars(args)), Access.read(vars(args)), Limits.read(vars(args))
    if args.source and args.model_file:
        raise KgError(f"Name one model, not both {args.source} and -mf {args.model_file}.")
    if any(word.partition("=")[0] == "--outfile" for word in args.flags):
        raise KgError("--outfile is not supported: the server writes no conversation to disk.")
    if args.documents and not Path(args.documents).expanduser().exists():
        raise KgError(f"--documents {args.documents} does not exist.")
    with listen(address) as listener:
        access = access.on(listener.getsockname()[0])
        served = _load(args)
        batcher, url = Batcher(served.bot, limits), url_of(listener)
        print(f"Chat: {url}#{access.key}" if access.key else f"Chat: {url}")
        print(f"OpenAI clients: base URL {url}v1, " + (f"API key {access.key}" if access.key else "any API key"))
        print(f"Serving {served.name}. Ctrl-C stops.", flush=True)
        serving.run(chat_app(served, batcher, access), listener, batcher.stop)


def _load(args: argparse.Namespace) -> Served:
    source = args.source or args.model_file or (None if args.model else CHAT_MODEL)
    documents = ["--documents", args.documents] if args.documents else []
    with parlai_to_stderr():
        bot = Bot(source, *args.flags, *documents, **({"model": args.model} if args.model else {}))
        served = Served(bot, _name(source) if source else args.model)
        bot.conversation().say("Hello, who are you?")  # Or the first visitor would wait for what loads on first use.
    return served


def _name(source: str) -> str:
    """Visitors see it, so it is not the file's whole path."""
    if source.startswith("zoo:"):
        return source
    path = Path(source).expanduser().resolve()
    return path.parent.name if path.name == "model" else path.name
