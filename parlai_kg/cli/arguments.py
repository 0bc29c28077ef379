"""The arguments that several subcommands share."""

import argparse
import re
from collections.abc import Sequence
from typing import Any


def add_task_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-t", "--task", required=True, help="kg_wow, kg_cmu_dog, kg_file or kg_demo.")
    parser.add_argument("--only", action="store_true", help="Take the task as named, not both seen and unseen.")


def accept_parlai_flags(parser: argparse.ArgumentParser) -> None:
    """Make a subcommand keep the flags that it does not know in `args.flags`."""
    parse = parser.parse_known_args

    def keep_the_rest(arguments: Sequence[str], namespace: Any = None) -> tuple[argparse.Namespace, list[str]]:
        """Left to argparse, the value of a flag that it does not know would be taken for a system."""
        ours, theirs, awaits_value = list[str](), list[str](), False
        for argument in arguments:
            name = argument.partition("=")[0]
            is_flag = bool(re.fullmatch(r"--?[a-zA-Z][\w-]*", name))
            foreign = name not in parser._option_string_actions if is_flag else awaits_value
            (theirs if foreign else ours).append(argument)
            awaits_value = foreign and is_flag and name == argument
        namespace, rest = parse(ours, namespace)
        namespace.flags = theirs
        return namespace, rest

    parser.parse_known_args = keep_the_rest  # type: ignore[assignment, method-assign]
