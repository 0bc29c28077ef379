"""`parlai-kg demo`: the whole job in small, by the commands that a user would type."""

import argparse
import shlex
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

lazy from parlai.core.script import superscript_main
lazy from parlai.utils.logging import logger

from parlai_kg.chat import CHAT_MODEL
from parlai_kg.corpora.demo import DOCUMENTS

TRAINING = "-m cntf -o kg/tiny -t kg_demo --knowledge select -eps 12 --seed 1 --skip-generation true"
SCRIPT = ("What do sea otters eat?", "How do they stay warm?", "Who first described the emperor penguin?", "[EXIT]")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--folder", help="Keep the model that it trains here. By default it is thrown away.")


def run(args: argparse.Namespace) -> None:
    with nullcontext(args.folder) if args.folder else tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model")
        _parlai(f"train_model {TRAINING} -mf", model)
        for task in ("kg_demo", "kg_demo:unseen"):
            _parlai(f"eval_model -t {task} -dt test -bs 16 --kg-metrics knowledge_f1 -mf", model)
    print("\nNow the shipped chat model, which downloads 1.2 GB on first use. It has pages on sea otters,")
    print(f'emperor penguins and octopuses. Try "{SCRIPT[0]}", and [EXIT] to leave.')
    with nullcontext() if sys.stdin and sys.stdin.isatty() else patch("builtins.input", _scripted()):
        _parlai(f"interactive -mf {CHAT_MODEL} --graph demo --documents", DOCUMENTS)


def _parlai(command: str, *paths: str | Path) -> None:
    """In this process, since ParlAI takes seconds to import."""
    arguments = [*command.split(), *map(str, paths)]
    print(f"\n$ parlai {shlex.join(arguments)}", flush=True)
    logger.setLevel("ERROR")  # ParlAI would list all of its options.
    superscript_main([*arguments, "--loglevel", "error"])


def _scripted() -> object:
    lines = iter(SCRIPT)

    def answer(prompt: str) -> str:
        print(prompt + (line := next(lines)))
        return line

    return answer
