"""A task's turns, read through its ParlAI teacher so that a report scores what `eval_model` does."""

import sys
from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import cached_property
from pathlib import Path
from typing import Any

lazy from parlai.core.loader import load_teacher_module
lazy from parlai.core.opt import Opt
lazy from parlai.core.params import ParlaiParser
lazy from parlai.core.teachers import create_task_agent_from_taskname
lazy from parlai.utils import logging

from parlai_kg.checkpoint import stored_options
from parlai_kg.errors import KgError
from parlai_kg.knowledge.settings import LISTING
from parlai_kg.metrics.baselines import best_constant
from parlai_kg.metrics.overlap import rare_words
from parlai_kg.metrics.turns import Turn
from parlai_kg.report.kept import kept

DOWNLOADS = {"kg_wow": "wizard_of_wikipedia", "kg_cmu_dog": "cmu_dog"}
"""The folders of the corpora that are slow to read whole."""
BATCH_SIZE = 16


@contextmanager
def parlai_to_stderr() -> Iterator[None]:
    """ParlAI logs to standard output, where the table goes. Its logger keeps the stream that it was imported with."""
    with redirect_stdout(sys.stderr):
        yield


class Task:
    """One split of one task, as the model in `model_file` is to be given it. With no model, it has no triples."""

    def __init__(self, name: str, flags: Sequence[str] = (), model_file: str | None = None) -> None:
        with parlai_to_stderr():
            self.opt, self.unknown_flags = _options(name, flags, model_file)
            if model_file and self.unknown_flags:
                raise KgError(f"Neither {name} nor {model_file} takes {' '.join(self.unknown_flags)}.")
            self.teacher = create_task_agent_from_taskname(Opt({**self.opt, "batchsize": 1, LISTING: True}))[0]
        self.setting: dict[str, Any] = dict(self.teacher.corpus.setting)
        self.name: str = self.setting["task"]

    def refuse_unknown_flags(self) -> None:
        """For a report with no model that could take them."""
        if self.unknown_flags:
            raise KgError(f"Neither the report nor {self.name} takes {' '.join(self.unknown_flags)}.")

    @cached_property
    def outline(self) -> list[Turn]:
        """Every turn, without its knowledge and triples, which may be slow to make."""
        return self._turns(())

    @cached_property
    def turns(self) -> list[Turn]:
        return self._turns(None)

    def some_turns(self, numbers: Sequence[int]) -> list[Turn]:
        turns = self._turns({self.outline[number].dialogue for number in numbers})
        return [turns[number] for number in numbers]

    def _turns(self, wanted: Container[str] | None) -> list[Turn]:
        """As the teacher has them before any mutator."""
        self.teacher.want(wanted)
        turns, sides = [], Counter[str]()
        for index, dialogue in enumerate(self.teacher.corpus.dialogues):
            sides[dialogue.id] += 1
            episode = dialogue.id + "+" * (sides[dialogue.id] - 1)
            texts = tuple(utterance.text for utterance in dialogue.utterances)
            for number, position in enumerate(dialogue.replies):
                message = self.teacher.get(index, number)
                place = {"dialogue": dialogue.id, "episode": episode, "number": number, "history": texts[:position]}
                triples = tuple(map(tuple, message["triples"]))
                turns.append(Turn.from_message(message, first=not number, triples=triples, **place))
        return turns

    def messages(self, numbers: Sequence[int]) -> list[Any]:
        """What an agent observes at those turns."""
        self.teacher.want({self.outline[number].dialogue for number in numbers})
        messages = list(self.teacher)
        places = [(message.get("kg_dialogue"), message.get("kg_turn"), *message["eval_labels"]) for message in messages]
        if places != [(turn.dialogue, turn.number, turn.label) for turn in self.outline]:
            raise KgError(
                f"--mutators {self.opt.get('mutators')} changes the turns or the labels of {self.name}, so the model "
                "cannot stand beside others. Give --mutators with only those that change the input, or ''."
            )
        return [messages[number] for number in numbers]

    @cached_property
    def trains_on_itself(self) -> bool:
        """One undivided --kg-file is every split at once."""
        return "whole" in getattr(self.teacher, "splits", ())

    def rare_words(self) -> list[str]:
        return self._of_corpus("rare-words", lambda: sorted(rare_words(self.teacher.all_texts())))

    @cached_property
    def best_constant(self) -> str:
        def choose() -> str:
            try:
                dialogues = self.teacher.read("train")
            except KgError as error:
                raise KgError(f"{error} The constant baseline is chosen there: give --constant-text.") from None
            return best_constant([each.utterances[place].text for each in dialogues for place in each.replies])

        return self._of_corpus("constant", choose)

    def _of_corpus(self, kind: str, compute: Callable[[], Any]) -> Any:
        if not (folder := DOWNLOADS.get(self.name.split(":")[0])):
            return compute()
        files = sorted(Path(self.opt["datapath"], folder).resolve().rglob("*.json"))
        stamps = [(path, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
        variant = self.opt.get("add_missing_turns"), getattr(self.teacher, "variant", None)
        return kept(kind, [stamps, variant], compute)


def parse_flags(arguments: Sequence[str]) -> tuple[Any, list[str]]:
    """ParlAI's options, and the flags that it does not know. Its own lenient parser misses the likes of `-bs`."""

    class Lenient(ParlaiParser):
        def parse_known_args(self, *args: Any, **kwargs: Any) -> tuple[Any, list[str]]:
            namespace, self.unknown = super().parse_known_args(*args, **kwargs)
            return namespace, []

    parser = Lenient(add_parlai_args=True, add_model_args=True)
    return parser.parse_args(list(arguments)), parser.unknown


def _options(task: str, flags: Sequence[str], model_file: str | None) -> tuple[Any, list[str]]:
    try:
        ours = "," not in task and hasattr(load_teacher_module(task), "all_texts")
    except ImportError, AttributeError:
        ours = False
    if not ours:
        raise KgError(f"-t {task}: a report needs one of the tasks kg_wow, kg_cmu_dog, kg_file and kg_demo.")

    arguments = ["--task", task, "--datatype", "test", "--loglevel", "warn"]
    if model_file:
        arguments += ["--model-file", model_file, "--batchsize", str(BATCH_SIZE)]
        # A stock model that was trained with `kg_prepend` has no knowledge without it.
        if mutators := stored_options(model_file).get("mutators"):
            arguments += ["--mutators", mutators]
    arguments += [*flags, *(() if model_file else ("--triples", "none"))]
    opt, unknown = parse_flags(arguments)
    if opt["datatype"] not in ("valid", "test"):
        raise KgError(f"--datatype {opt['datatype']}: a report scores the test or the valid split.")
    if opt["task"] != task or opt["model_file"] != model_file or "model" in opt["override"]:
        raise KgError("A report takes no -m, -mf or preset that sets them. Name each model file as a system.")
    logging.set_log_level(opt["loglevel"].upper())
    return opt, unknown
