"""Blocks into sentences, each titled with the headings, question and lead-in that it stands under."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, groupby

from parlai_kg.documents.blocks import ITEM, PARAGRAPH, QUESTION, Block, Document, Piece
from parlai_kg.knowledge.sentences import is_finished, sentence_spans

MAX_SENTENCE_CHARS = 500
MAX_HEADING_CHARS = 120
MAX_TITLE_PARTS = 4

_SPEAKER = re.compile(r"^(?:Q\d*[:.)]|A\d*:|Question:|Answer:) ")
_BARE_ANSWER = re.compile(r"(?:A: )?(?:Yes|No|Sure|Of course|Absolutely|Not yet)[.!]")


@dataclass
class _Heading:
    piece: Piece
    level: int
    said: bool
    """Whether its words are in a sentence or a title yet."""


def outline(document: Document, name: str) -> Iterator[tuple[Piece, str]]:
    """Each sentence with its title. `name` is the title of a document that has none."""
    blocks = list(_join_lists(document.blocks))
    top = [block for block in blocks if block.level == 1]
    name = document.title or (top[0].text if len(top) == 1 else name)
    above: list[_Heading] = []
    for block in [*blocks, None]:
        sentences = _sentences(block) if block else []
        level = block.level if block else 0
        asks = level == PARAGRAPH and bool(sentences) and sentences[0].text.endswith("?")
        level = QUESTION if asks else level
        while above and above[-1].level >= level:
            if not (heading := above.pop()).said:  # Nothing stood under it, and no text may be lost.
                yield from _titled([heading.piece], name, above)
        if not block or not sentences:
            continue
        if block.level < QUESTION and len(block.text) <= MAX_HEADING_CHARS:
            whole = Piece(block.text, block.pieces[0].place)
            yield from _titled([whole] if block.kind == "guess" else [], name, above)
            above.append(_Heading(whole, level, block.kind == "guess"))
            continue
        if block.kind == "prose" and sentences[0].text.endswith("?") and len(sentences[0].text) <= MAX_HEADING_CHARS:
            # A question alone heads all up to the next one. One that opens a paragraph heads only that.
            above.append(_Heading(sentences.pop(0), max(level, PARAGRAPH) if sentences else level, False))
        elif block.kind == "row" and sentences[1:]:
            yield from _titled(sentences[:1], name, above)
            above.append(_Heading(Piece(sentences.pop(0).text.partition("; ")[0], 0), level, True))
        elif sentences[-1].text.endswith(":") and len(sentences[-1].text) <= MAX_HEADING_CHARS:
            yield from _titled(sentences[:-1], name, above)
            above.append(_Heading(sentences[-1], level, False))
            continue
        elif level >= ITEM and block.kind == "prose":  # An item heads the items inside it.
            yield from _titled(sentences, name, above)
            above.append(_Heading(sentences[0], level, True))
            continue
        yield from _titled(sentences, name, above)


def _titled(sentences: list[Piece], name: str, above: list[_Heading]) -> list[tuple[Piece, str]]:
    if not sentences:
        return []
    parts = [name]
    for heading in above:
        heading.said = True
        text = heading.piece.text.rstrip(":")
        if len(parts) == 1 and _holds(text, name):
            parts = [text]
        elif not (heading.level == 1 and _holds(name, text)) and text != parts[-1]:
            parts.append(text)
    parts[1 : 1 - MAX_TITLE_PARTS] = []
    title = ": ".join(part[:MAX_HEADING_CHARS] for part in parts if part)
    return [(sentence, title) for sentence in sentences]


def _holds(whole: str, part: str) -> bool:
    return f" {part.casefold()} " in f" {whole.casefold()} "


def _join_lists(blocks: Iterable[Block]) -> Iterator[Block]:
    """A short list is one sentence with its lead-in, as in `In the box: kettle; base`: a reply needs all of it."""
    held: list[Block] = []
    for listed, group in groupby(blocks, key=lambda block: block.level >= ITEM and block.kind != "row"):
        run = list(group)
        if listed:
            lead = [held.pop()] if held and held[-1].level == PARAGRAPH and held[-1].text.endswith(":") else []
            if _is_short_list(run, led=bool(lead)):
                items = [Piece("; ".join(block.text.rstrip(",;") for block in run), run[0].pieces[0].place)]
                run = [replace(lead[0], pieces=[*lead[0].pieces, *items]) if lead else replace(run[0], pieces=items)]
            else:
                run = lead + run
        yield from held
        held = run
    yield from held


def _is_short_list(items: list[Block], *, led: bool) -> bool:
    texts = [block.text for block in items]
    if sum(map(len, texts)) > MAX_SENTENCE_CHARS // 2 or len({block.level for block in items}) > 1:
        return False
    if any(is_finished(text) or ". " in text for text in texts):
        return False
    return led or all(len(text.split()) <= 4 and ":" not in text for text in texts)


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
