"""How much perplexity a turn's triples can take off a model that was trained without them.

At each word the model gives a fixed share of its probability to the tails that the turn's text lacks, the first
tails getting most. The share is chosen on validation data. No seed differs between rows, as it does between two
trainings, so gains far under a percent can be seen. The model must have a WordPiece tokenizer.
"""

import argparse
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from parlai.core.agents import create_agent
from parlai.core.message import Message
from triples_coverage import ranked, read

from parlai_kg.dialogue import Triple
from parlai_kg.report.tasks import Task
from parlai_kg.statistics import bootstrap
from parlai_kg.tables import Number, Table, to_markdown
from parlai_kg.triples.builder import TripleBuilder
from parlai_kg.triples.ranking import PAST, WHOLE_DIALOGUE, Ranker
from parlai_kg.triples.settings import TripleSettings

RARER = replace(PAST, commonness=0.25, vagueness=1.0)
ROWS = {
    "Default": (PAST, 64),
    "8 triples": (PAST, 8),
    "200 triples": (PAST, 200),
    "Rarer tails": (RARER, 64),
    "Rarer tails, 200 triples": (RARER, 200),
    "Whole dialogue (sees the answer)": (WHOLE_DIALOGUE, 64),
}
SHARES = np.geomspace(1e-4, 0.2, 24)


class Word(NamedTuple):
    text: str
    tokens: int
    log_probability: float


class Reply(NamedTuple):
    dialogue: int
    read: set[str]
    words: list[Word]


@torch.no_grad()
def scored(agent: Any, task: Task, dialogues: int) -> Iterator[Reply]:
    """The labels of the first `dialogues`, word by word."""
    agent.model.eval()
    for dialogue, replies in enumerate(task.teacher.corpus.replies[:dialogues]):
        for number in range(len(replies)):
            example = agent.observe(task.teacher.get(dialogue, number))["kg_example"]
            found = agent.model.score(agent.turns([example]), [example.label])
            agent.carry(example, found.carried[0])
            agent.self_observe(Message())
            words: list[Word] = []
            for token, score in zip(example.label[1:], found.by_head[0].logsumexp(-1).tolist(), strict=True):
                piece = agent.tokenizer.backend.id_to_token(token)
                start = words.pop() if piece.startswith("##") else Word("", 0, 0.0)
                words.append(Word(start.text + piece.removeprefix("##"), start.tokens + 1, start[2] + score))
            texts = " ".join([*example.text.utterances, *example.text.knowledge]).lower()
            yield Reply(dialogue, set(re.findall(r"\w+", texts)), words)


def gains(replies: Sequence[Reply], triples: Sequence[Sequence[Triple]]) -> np.ndarray:
    """(replies, shares): the log-probability that each gains. Every token pays the share, since any may end a word."""
    rows = []
    for reply, offered in zip(replies, triples, strict=True):
        tails = dict.fromkeys(word for *_, tail in offered for word in tail.lower().split() if word not in reply.read)
        weights = {word: (place + 3) ** -0.5 for place, word in enumerate(tails)}
        copied = np.array([[weights.get(word.text, 0)] for word in reply.words]) / (sum(weights.values()) or 1)
        tokens, own = np.array([word[1:] for word in reply.words]).T[:, :, None]
        rows.append(np.log((1 - SHARES) ** tokens + SHARES * copied * np.exp(-own)).sum(0))
    return np.array(rows)


def measure(model_file: str, split: str, limit: int) -> tuple[list[Reply], dict[str, np.ndarray]]:
    task = Task("kg_wow", ["--datatype", split, "--precision", "fp32"], model_file)
    replies = list(scored(create_agent(task.opt, requireModelExists=True), task, limit))
    builder, dialogues = TripleBuilder(TripleSettings()), task.teacher.corpus.dialogues[:limit]
    samples, found = [read(dialogue, builder) for dialogue in dialogues], {}
    for name, (ranking, budget) in ROWS.items():
        ranker = Ranker(builder.graph, ranking)
        triples = [each[:budget] for sample in samples for each in ranked(sample, ranker)]
        found[name] = gains(replies, triples)
        if name == "Default":
            found["Control: another dialogue's triples"] = gains(replies, triples[20:] + triples[:20])
    return replies, found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model_file", help="A model trained on kg_wow with --triples none.")
    parser.add_argument("--limit", type=int, default=250, help="How many dialogues of each split to score.")
    args = parser.parse_args()
    _, valid = measure(args.model_file, "valid", args.limit)
    replies, test = measure(args.model_file, "test", args.limit)
    tokens = [sum(word.tokens for word in reply.words) for reply in replies]
    rows: list[list[str | Number]] = []
    for name, gained in test.items():
        best = valid[name].sum(0).argmax()
        nats = bootstrap(np.c_[gained[:, best], tokens], [reply.dialogue for reply in replies])
        rows.append([name, Number(100 * SHARES[best]), Number(*(-100 * np.expm1(-np.array(nats))))])
    print(to_markdown([Table("kg_wow:seen (test)", ["Triples", "Share, %", "Fall in perplexity, %"], rows, [])]))


if __name__ == "__main__":
    main()
