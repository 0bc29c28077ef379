"""The data that is timed, written into a scratch folder."""

import json
import random
import tarfile
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

from parlai_kg.conceptnet.indexing import load_graph
from parlai_kg.corpora.cmu_dog import split_file
from parlai_kg.corpora.jsonl import json_lines
from parlai_kg.errors import KgError
from parlai_kg.text.tokenizer import Tokenizer

BERT = "google-bert/bert-base-uncased"
COPIES = 12
"""Enough that no dialogue is met twice in a run."""
Conversations = dict[str, dict[str, Any]]


class Workloads:
    def __init__(self, folder: Path, data: str | None, datapath: str | None) -> None:
        self.folder = folder
        self.data, self.datapath = (Path(each).expanduser() if each else None for each in (data, datapath))

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer.pretrained(BERT)

    @cached_property
    def speed_dialogues(self) -> Path:
        """A batch of 37 turns needs 37 dialogues, and the file has 12. It is repeated, each time in other words.

        A copy swaps every token for another, so its lengths and its repeats within a dialogue are the file's, but no
        cache and no sharing of work across a batch can find one copy's texts or triples in another.
        """
        if not self.data or not (source := self.data / "speed-dialogues.jsonl").exists():
            raise KgError("name the folder that has speed-dialogues.jsonl with --data or PARLAI_KG_TEST_DATA.")
        records = [record for _, record in json_lines(source)]
        copies = [self._reworded(record, seed) for seed in range(1, COPIES) for record in records]
        path = self.folder / source.name
        path.write_text("".join(json.dumps(record) + "\n" for record in (*records, *copies)))
        return path

    @cached_property
    def _pieces(self) -> list[str]:
        return [self.tokenizer.backend.id_to_token(index) for index in range(len(self.tokenizer))]

    @cached_property
    def _words(self) -> list[str]:
        return [piece for piece in self._pieces if piece.isascii() and piece.isalpha()]

    def _reworded(self, record: dict[str, Any], seed: int) -> dict[str, Any]:
        shift = random.Random(seed).randrange(len(self._words))

        def swap(text: str) -> str:
            return " ".join(self._words[(token + shift) % len(self._words)] for token in self.tokenizer.encode(text))

        def message(fields: dict[str, Any]) -> dict[str, Any]:
            triples = [[swap(head), relation, swap(tail)] for head, relation, tail in fields.get("triples", ())]
            knowledge = [swap(sentence) for sentence in fields.get("knowledge", ())]
            return {**fields, "content": swap(fields["content"]), "knowledge": knowledge, "triples": triples}

        return {"messages": [message(fields) for fields in record["messages"]]}

    def dictionary(self, size: int) -> Path:
        """For a stock agent: as many words as our agent has subwords."""
        path = self.folder / f"{size}.dict"
        path.write_text("".join(f"{piece}\t1\n" for piece in self._pieces[:size]))
        return path

    @cached_property
    def _cmu_dog(self) -> Path:
        load_graph("conceptnet")  # Its error says how to build the index.
        if self.datapath and (self.datapath / "cmu_dog" / ".built").exists():
            return self.datapath.resolve() / "cmu_dog"
        if not self.data or not (packed := self.data / "parlai-datapath.tar.xz").exists():
            raise KgError(
                "name a ParlAI data folder that has CMU_DoG with --datapath or PARLAI_DATAPATH. "
                "`parlai display_data -t cmu_dog --datapath FOLDER` downloads it."
            )
        with tarfile.open(packed) as archive:
            archive.extractall(self.folder / "unpacked", filter="data")
        return self.folder / "unpacked" / "cmu_dog"

    @cached_property
    def conversations(self) -> Conversations:
        """CMU_DoG's training set."""
        return json.loads(split_file(self._cmu_dog, "train").read_bytes())

    def sample(self, every: int) -> Conversations:
        return dict(list(self.conversations.items())[::every])

    def chains(self, count: int, length: int) -> tuple[Conversations, Conversations]:
        """The same talks apart, and joined end to end: `count` chains of `length` about one film each."""
        by_film = defaultdict(list)
        for name, talk in self.conversations.items():
            if len(talk["whoSawDoc"]) == 2:
                by_film[talk["wikiDocumentIdx"]].append((name, talk))
        groups = [dict(talks[:length]) for talks in by_film.values() if len(talks) >= length][:count]
        joined = {
            min(group): {**group[min(group)], "history": [said for talk in group.values() for said in talk["history"]]}
            for group in groups
        }
        return {name: talk for group in groups for name, talk in group.items()}, joined

    def datapath_of(self, name: str, train: Conversations) -> Path:
        """A ParlAI data folder whose CMU_DoG has only these. Its other splits are the last 20 of them."""
        folder = self.folder / name / "cmu_dog"
        if not folder.exists():
            (folder / "conversations").mkdir(parents=True)
            for file in (".built", "wiki_data.json"):
                (folder / file).symlink_to(self._cmu_dog / file)
            few = dict(list(train.items())[-20:])
            for split, talks in (("train", train), ("valid", few), ("test", few)):
                split_file(folder, split).write_text(json.dumps(talks))
        return folder.parent
