"""The written dialogues as `kg_file` data, each reply with sentences such as a selector would have given it.

python -m parlai_kg.zoo.chat.examples FOLDER
"""

import argparse
import json
import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from parlai_kg.dialogue import Sentence
from parlai_kg.documents.terms import terms
from parlai_kg.knowledge.passages import vectors
from parlai_kg.knowledge.past import KEPT
from parlai_kg.knowledge.tfidf import TfidfIndex
from parlai_kg.zoo.chat.written import Document, Exchange, read_written

COPIES = 2
"""Of each training dialogue. Each draws its sentences anew."""
HELD_OUT = 28
"""Every so many documents, one is kept for validation."""
WITHHELD = 0.25
"""The share of answerable questions that lose their sentence, so that the same question is met with both replies."""
BARE_ADMISSION = "I don't know. I can't find that in the documents."
QUESTION = re.compile(r"\b(what|when|where|who|whose|which|why|how)\b", re.IGNORECASE)
OPEN_REQUEST = re.compile(r"\b(else|more|about)\b|what(?:'s| is| are| was)( \S+){1,3}$", re.IGNORECASE)
"""Any sentence may answer one of these."""


def write_examples(folder: Path) -> None:
    documents, dice = read_written(), random.Random(0)
    valid = documents[::HELD_OUT]
    train = [document for document in documents if document not in valid] * COPIES
    folder.mkdir(parents=True, exist_ok=True)
    for name, part in (("train", train), ("valid", valid), ("test", valid[:1])):
        records = [{"messages": list(_messages(d, each, dice))} for d in part for each in d.dialogues]
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records), "utf-8")


def _messages(document: Document, dialogue: list[Exchange], dice: random.Random) -> Iterator[dict[str, Any]]:
    titled, past = dice.random() < 0.85, []
    for exchange in dialogue:
        past.append(exchange.user)
        rivals = _rivals([each for each in document.sentences if each not in exchange.used], past, dice)
        asks = QUESTION.search(exchange.user) and not OPEN_REQUEST.search(exchange.user)
        told = set(terms(exchange.reply)) - set(terms(f"{exchange.user} {document.title}"))
        if exchange.used and asks and not any(told & set(terms(s.text)) for s in rivals) and dice.random() < WITHHELD:
            exchange = Exchange(exchange.user, BARE_ADMISSION, (), True)
        knowledge = [{"text": s.text, "title": s.title * titled} for s in _selected(exchange, rivals, dice)]
        yield {"role": "user", "content": exchange.user}
        yield {"role": "assistant", "content": exchange.reply, "knowledge": knowledge}


def _rivals(others: list[Sentence], past: list[str], dice: random.Random) -> Sequence[Sentence]:
    """The wrong sentences that look most right, by their words or by their meaning."""
    if dice.random() < 0.5:
        return TfidfIndex(others).select(past)
    likeness = vectors([each.text for each in others]) @ vectors(past)[-1]
    return [others[row] for row in (-likeness).argsort()[:KEPT]]


def _selected(exchange: Exchange, rivals: Sequence[Sentence], dice: random.Random) -> Sequence[Sentence]:
    if exchange.used:
        chosen = [*exchange.used, *rivals[: dice.random() < 0.8]][:2]
        return chosen if dice.random() < 0.75 else chosen[::-1]
    counts = (0.15, 0.15, 0.7) if exchange.admits else (0.55, 0.1, 0.35)
    return rivals[: dice.choices(range(3), counts)[0]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    write_examples(parser.parse_args().folder)
