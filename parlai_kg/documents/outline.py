"""Blocks into sentences, each titled with the headings, question and lead-in that it stands under."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, takewhile

from parlai_kg.documents.blocks import ITEM, PARAGRAPH, QUESTION, Block, Document, Piece
from parlai_kg.documents.lists import regroup
from parlai_kg.knowledge.sentences import sentence_spans

MAX_SENTENCE_CHARS = 500
MAX_HEADING_CHARS = 120
MAX_TITLE_PARTS = 4

_SPEAKER = re.compile(r"^(?:Q\d*[:.)]|A\d*:|Question:|Answer:) ")
_BARE_ANSWER = re.compile(r"(?:A: )?(?:Yes|No|Sure|Of course|Absolutely|Not yet)[.!]")


@dataclass
class _Heading:
    text: str
    level: int
    sentences: list[Piece]
    said: bool
    """Whether its words are in a sentence or a title yet."""


def outline(document: Document, name: str) -> Iterator[tuple[Piece, str]]:
    """Each sentence with its title. `name` is the title of a document that has none."""
    blocks = list(regroup(document.blocks))
    top = [block.text for block in blocks if block.level == 1]
    name = (document.title or (top[0] if len(top) == 1 else name))[:MAX_HEADING_CHARS]
    above: list[_Heading] = []
    for block in [*blocks, Block([], level=0)]:
        sentences = _sentences(block)
        questions = list(takewhile(lambda piece: piece.text.endswith("?"), sentences if block.kind == "prose" else ()))
        level = QUESTION if questions and block.level == PARAGRAPH else block.level
        while above and above[-1].level >= level:
            if not (closed := above.pop()).said:  # Nothing stood under it, and no text may be lost.
                yield from _titled(closed.sentences, name, above)
        before, heading, after = _divide(block, sentences, len(questions)) if sentences else ([], None, [])
        yield from _titled(before, name, above)
        above += [heading] if heading else []
        yield from _titled(after, name, above)


def _divide(block: Block, sentences: list[Piece], questions: int) -> tuple[list[Piece], _Heading | None, list[Piece]]:
    """The heading that a block opens, if any, between the block's sentences that precede it and that it heads."""
    level = block.level
    if level <= QUESTION:
        start, end = 0, len(sentences)
    elif questions:  # In front of its answer, a question heads only that.
        start, end = 0, questions
        level = QUESTION if level == PARAGRAPH and end == len(sentences) else level
    elif block.kind == "prose" and sentences[-1].text.endswith(":"):
        start, end = len(sentences) - 1, len(sentences)
    elif level >= ITEM and block.kind != "code":
        # An item heads the items inside it. A long row's first cell heads the row's other parts.
        end = len(sentences) if block.kind == "prose" else 1
        subject = sentences[0].text.partition("; ")[0][:MAX_HEADING_CHARS]
        return sentences[:end], _Heading(subject, level, [], said=True), sentences[end:]
    else:
        return sentences, None, []
    head = sentences[start:end]
    text = " ".join(piece.text for piece in head)
    states = block.kind == "guess" or (block.level == QUESTION and questions < len(head))
    said = states or len(text) > MAX_HEADING_CHARS
    return sentences[: end if said else start], _Heading(text[:MAX_HEADING_CHARS], level, head, said), sentences[end:]


def _titled(sentences: list[Piece], name: str, above: list[_Heading]) -> list[tuple[Piece, str]]:
    if not sentences:
        return []
    parts = [name]
    for heading in above:
        heading.said = True
        text = heading.text.rstrip(":")
        if len(parts) == 1 and _holds(text, name):
            parts = [text]
        elif not (heading.level == 1 and _holds(name, text)) and text != parts[-1]:
            parts.append(text)
    parts[1 : 1 - MAX_TITLE_PARTS] = []
    title = ": ".join(part for part in parts if part)
    if above and above[-1].text.endswith("?") and _BARE_ANSWER.fullmatch(sentences[0].text):
        sentences = [sentences[0]._replace(text=f"{parts[-1]} {sentences[0].text}"), *sentences[1:]]
    return [(sentence, title) for sentence in sentences]


def _holds(whole: str, part: str) -> bool:
    return f" {part.casefold()} " in f" {whole.casefold()} "


def _sentences(block: Block) -> list[Piece]:
    text = block.text
    starts = list(accumulate((len(piece.text) + 1 for piece in block.pieces), initial=0))
    spans: list[tuple[int, int]] = []
    for start, end in [(0, len(text))] if block.kind in ("row", "code") else sentence_spans(text):
        if spans and _BARE_ANSWER.fullmatch(text[slice(*spans[-1])].strip()):  # "Yes." needs the sentence after it.
            start = spans.pop()[0]
        spans.append((start, end))
    return [
        Piece(sentence, block.pieces[bisect_right(starts, start) - 1].place)
        for span in spans
        for start, end in _cut(text, *span)
        if re.search(r"[^\W_]", sentence := _SPEAKER.sub("", text[start:end].strip()))
    ]


def _cut(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """A span in parts that a model can read, cut after a clause if there is one, or else after a word."""
    while end - start > MAX_SENTENCE_CHARS:
        limit = start + MAX_SENTENCE_CHARS
        breaks = (text.rfind(mark, limit - MAX_SENTENCE_CHARS // 2, limit) for mark in ("; ", ". ", ", ", " "))
        cut = next((text.index(" ", place) + 1 for place in breaks if place > 0), limit)
        yield start, cut
        start = cut
    yield start, end
