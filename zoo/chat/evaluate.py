"""Ask a model the questions in questions/, over their documents.

python -m parlai_kg.zoo.chat.evaluate valid|test [MODEL] [flags of parlai interactive]
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from parlai_kg.chat import Bot, Question, Reply
from parlai_kg.corpora.jsonl import json_lines
from parlai_kg.knowledge.citing import ADMISSION

FOLDER = Path(__file__).parent / "questions"
BATCH = 25


def is_right(record: dict[str, Any], reply: str) -> bool:
    """It holds one of the facts, or admits where there are none."""
    if reply.startswith(ADMISSION):
        return not record["facts"]
    return any(fact.casefold() in reply.casefold() for fact in record["facts"])


def ask(bot: Bot, records: Sequence[dict[str, Any]]) -> list[Reply]:
    """Each question has a conversation of its own, in which the model itself answers what comes `before`."""
    talks = [(bot.conversation(), [*record.get("before", ()), record["question"]]) for record in records]
    last: dict[int, Reply] = {}
    waiting = [(step, row) for row, (_, texts) in enumerate(talks) for step in range(len(texts))]
    for step in sorted({step for step, _ in waiting}):
        rows = [row for each, row in waiting if each == step]
        for batch in (rows[start : start + BATCH] for start in range(0, len(rows), BATCH)):
            for row, reply in zip(
                batch, bot.answer([Question(talks[r][0], talks[r][1][step]) for r in batch]), strict=True
            ):
                if isinstance(reply, Exception):
                    raise reply
                last[row] = reply
    return [last[row] for row in range(len(records))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", choices=("valid", "test"))
    parser.add_argument("model", nargs="?")
    args, flags = parser.parse_known_args()
    records = [record for _, record in json_lines(FOLDER / args.split / "questions.jsonl")]
    replies = ask(Bot(args.model, *flags, documents=FOLDER / args.split / "documents"), records)
    marks: dict[bool, list[bool]] = {True: [], False: []}
    for record, reply in zip(records, replies, strict=True):
        marks[bool(record["facts"])].append(right := is_right(record, reply["text"]))
        if not right:
            print(f"{record}\n  read: {reply['selected_knowledge']}\n  said: {reply['text']}")
    print(f"Answerable, with the right fact: {sum(marks[True])} of {len(marks[True])}")
    print(f"Unanswerable, with an admission: {sum(marks[False])} of {len(marks[False])}")


if __name__ == "__main__":
    main()
