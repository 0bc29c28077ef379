"""Users' own dialogues: `kg_file --kg-file PATH`."""

import hashlib
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.utils import logging

from parlai_kg.corpora.jsonl import read_dialogues
from parlai_kg.corpora.splitting import SPLITS, divide, proportions
from parlai_kg.dialogue import Dialogue
from parlai_kg.errors import KgError
from parlai_kg.files import read_text
from parlai_kg.tasks.teacher import GroundedTeacher


class DefaultTeacher(GroundedTeacher):
    task = "kg_file"

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        group = parser.add_argument_group("Your own dialogues")
        group.add_argument(
            "--kg-file", help="A JSON Lines file, or a folder with train.jsonl, valid.jsonl, test.jsonl."
        )
        group.add_argument("--kg-split", help="Divide one file by dialogue into train, valid and test: 80,10,10.")
        return super().add_cmdline_args(parser, partial_opt)

    @cached_property
    def path(self) -> Path:
        if not self.opt.get("kg_file"):
            raise KgError("-t kg_file needs --kg-file PATH.")
        return Path(self.opt["kg_file"]).expanduser()

    @cached_property
    def splits(self) -> dict[str, list[Dialogue]]:
        """The dialogues by split, or all of them under `whole`."""
        if self.path.is_dir():
            if self.opt.get("kg_split"):
                raise KgError(f"--kg-split divides one file, and {self.path} is a folder.")
            files = {file.name.lower(): file for file in self.path.iterdir()}
            return {split: read_dialogues(files[f"{split}.jsonl"]) for split in SPLITS if f"{split}.jsonl" in files}
        dialogues = read_dialogues(self.path)
        if self.scores_training_data and self.split != "train" and not self._in_training_run():
            logging.warning(f"The model was trained on all of {self.path.name}, so this is no fair test.")
        return divide(dialogues, self.shares) if self.shares else {"whole": dialogues}

    @cached_property
    def fingerprint(self) -> str | None:
        """Of one file's text, by which a model knows it under another name."""
        return None if self.path.is_dir() else hashlib.sha256(read_text(self.path).encode()).hexdigest()[:16]

    @cached_property
    def _trained_with(self) -> dict[str, Any] | None:
        """The model's options, if it was trained on this file."""
        stored = self.stored
        same_name = Path(stored.get("kg_file") or "").name == self.path.name
        same_text = stored.get("kg_settings", {}).get(self.task, {}).get("data") == self.fingerprint
        return stored if self.fingerprint and (same_name or same_text) else None

    @cached_property
    def shares(self) -> str | None:
        """A model is scored on its own division, since any other holds some of its training data."""
        given, own = self.opt.get("kg_split"), (self._trained_with or {}).get("kg_split")
        if given and own and proportions(given) != proportions(own):
            raise KgError(f"--kg-split {given}: the model was trained on this file with {own}. Leave the flag out.")
        return given or own

    @property
    def scores_training_data(self) -> bool:
        return self._trained_with is not None and not self._trained_with.get("kg_split")

    def provenance(self) -> dict[str, Any]:
        return {"data": self.fingerprint} if self.fingerprint else {}

    def read(self, split: str) -> list[Dialogue]:
        held_out = split != "train" and self._in_training_run()
        dialogues = self.splits.get(split) or ([] if held_out else self.splits.get("whole", []))
        if any(dialogue.replies for dialogue in dialogues):
            return dialogues
        if dialogues:
            reason = f"{self.path} has no assistant message in it"
        elif "whole" in self.splits:
            reason = f"all of {self.path} is training data. Hold some out with --kg-split 80,10,10"
        else:
            reason = f"{self.path / split}.jsonl is missing" if self.path.is_dir() else "--kg-split gives it no share"
        if not held_out:
            raise KgError(f"kg_file has no {split} split: {reason}.")
        logging.warning(f"No {split} score: {reason}.")
        return []

    def _in_training_run(self) -> bool:
        """Whether `train_model` is training on this file, as against only validating on it."""
        if not self.opt.get("evaltask"):
            return "evaltask" in self.opt
        return self.opt["task"] in self.opt.get("override", {}).get("task", self.opt["task"]).split(",")

    def all_texts(self) -> Iterable[str]:
        return (u.text for dialogues in self.splits.values() for dialogue in dialogues for u in dialogue.utterances)

    def defaults(self) -> dict[str, Any]:
        """Judged over all splits, so that they get the same setting."""
        dialogues = [dialogue for each in self.splits.values() for dialogue in each]
        if any(u.used for dialogue in dialogues for u in dialogue.utterances if u.assistant):
            return {"knowledge": "gold"}
        return {"knowledge": "select" if any(dialogue.has_candidates for dialogue in dialogues) else "gold"}
