"""The model-written documents and dialogues in written/. README.md gives their format."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from parlai_kg.dialogue import Sentence

FOLDER = Path(__file__).parent / "written"
ADMISSION, SMALL_TALK = "-", "."


class Exchange(NamedTuple):
    user: str
    reply: str
    used: tuple[Sentence, ...]
    """Empty in an admission and in small talk."""
    admits: bool


@dataclass
class Document:
    title: str
    sentences: list[Sentence] = field(default_factory=list)
    dialogues: list[list[Exchange]] = field(default_factory=list)


def read_written() -> list[Document]:
    texts = [path.read_text("utf-8") for path in sorted(FOLDER.glob("*.txt"))]
    return [_document(part) for text in texts for part in re.split(r"^# ", text, flags=re.MULTILINE)[1:]]


def _document(text: str) -> Document:
    (title, *body), *dialogues = ([line for line in part.splitlines() if line] for part in text.split("\n=\n"))
    heading, numbered = title, {}
    for mark, _, line in (line.partition(" ") for line in body):
        if mark == "##":
            heading = f"{title}: {line}"
        else:
            numbered[mark] = Sentence(line, heading)

    def exchange(user: str, answer: str) -> Exchange:
        mark, _, reply = answer.partition(" ")
        used = () if mark in (ADMISSION, SMALL_TALK) else tuple(numbered[number] for number in mark.split(","))
        return Exchange(user.removeprefix("U "), reply, used, mark == ADMISSION)

    exchanges = [list(map(exchange, lines[::2], lines[1::2], strict=False)) for lines in dialogues]
    return Document(title, list(numbered.values()), exchanges)
