"""Lines with no markup, from a text file or a PDF, as blocks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby

lazy from wordfreq import zipf_frequency

from parlai_kg.documents.blocks import ITEM, MINOR_HEADING, PARAGRAPH, Block, Document, Piece, clean, table_rows
from parlai_kg.documents.terms import STOP_WORDS
from parlai_kg.knowledge.sentences import BULLET, FIELD, is_finished, unwrap

_HEADING = re.compile(r"(#{1,6})[ \t]+(\S.*)")
_RULE = re.compile(r"[-=~*_+|:─ \t]{3,}")
_UNDERLINE = re.compile(r"([=~-])\1{2,}")
_GAP = re.compile(r"\s{3,}|\s?\t\s?")
_NUMBERED = re.compile(r"\d+(?:\.\d+)*\.? ")


def read_plain(text: str) -> Document:
    return Document(plain_blocks(Piece(line, number) for number, line in enumerate(text.split("\n"), 1)))


def plain_blocks(lines: Iterable[Piece], *, guess_headings: bool = True) -> list[Block]:
    """Blank lines part paragraphs, tabs, bars or wide gaps part cells, and `#` or an underline marks a heading."""
    runs = groupby(lines, key=lambda line: bool(line.text.strip()))
    paragraphs = [blocks for filled, run in runs if filled and (blocks := list(_paragraph(list(run))))]
    blocks = [block for paragraph in paragraphs for block in paragraph]
    edges = set(accumulate(map(len, paragraphs), initial=0))
    for number in reversed(range(len(blocks) - 1 if guess_headings else 0)):  # A title is told by the heading after it.
        before, block, after = blocks[number - 1] if number else None, blocks[number], blocks[number + 1]
        opens = not before or number in edges or is_finished(before.text)
        listed = block.level >= ITEM and (after.level >= ITEM or (before and before.level >= ITEM))
        led = before and before.text.endswith((":", "?"))
        alone = number in edges and number + 1 in edges
        if opens and not listed and not led and _heads(block, after, alone=alone):
            words = _NUMBERED.sub("", block.text, count=1).split()
            sure = all(word[0].isalpha() for word in words) and (
                len(words) <= 2 or all(word[0].isupper() or word in STOP_WORDS for word in words)
            )
            level = 1 if alone and not before else MINOR_HEADING
            blocks[number] = replace(block, level=level, kind="prose" if sure else "guess")
    return blocks


def _heads(block: Block, after: Block, *, alone: bool) -> bool:
    """Whether a block is a short line that introduces prose, fields, a list or a table."""
    text = block.text
    if block.level < PARAGRAPH or block.kind == "row" or len(text) > 60 or len(text.split()) > 8:
        return False
    if is_finished(text) or text.endswith((",", ";", ":")) or FIELD.match(text) or text[0].islower():
        return False
    if after.level < PARAGRAPH:
        return alone
    prose = is_finished(after.text) or after.text.endswith(":") or ". " in after.text
    return prose or after.level >= ITEM or bool(FIELD.match(after.text))


def _paragraph(lines: list[Piece]) -> Iterator[Block]:
    lines = lines[1:] if _RULE.fullmatch(lines[0].text) else lines
    if lines[1:] and (rule := _UNDERLINE.fullmatch(lines[1].text.strip())) and len(_cells(lines[0].text)) == 1:
        lines[0] = lines[0]._replace(text=f"{'#' if rule[1] == '=' else '##'} {lines[0].text.lstrip('#')}")
    lines = [line for line in lines if clean(line.text) and not _RULE.fullmatch(line.text)]
    prose: list[Piece] = []
    for kind, group in groupby(lines, key=_kind):
        run = list(group)
        if kind == "prose" or (kind == "row" and len(run) == 1):
            prose += run
            continue
        yield from _prose(prose)
        prose = []
        if kind == "row":
            yield from table_rows([(_cells(line.text), line.place) for line in run])
            continue
        for line in run:
            marks, title = line.text.split(maxsplit=1)
            if title := clean(re.sub(r" #+$", "", clean(title))):
                yield Block([Piece(title, line.place)], len(marks))
    yield from _prose(prose)


def _kind(line: Piece) -> str:
    return "heading" if _HEADING.match(line.text) else "row" if len(_cells(line.text)) > 1 else "prose"


def _cells(line: str) -> list[str]:
    line = line.strip()
    if BULLET.match(line):
        return [line]
    if "|" in line:
        return [clean(cell) for cell in line.removeprefix("|").removesuffix("|").split("|")]
    return [clean(cell) for cell in _GAP.split(line)] if "\t" in line or "   " in line else [line]


def _prose(lines: Sequence[Piece]) -> Iterator[Block]:
    for group in unwrap([line.text for line in lines]):
        first, *others = lines[group]
        level = PARAGRAPH
        if bullet := BULLET.match(first.text):
            level = ITEM + len(first.text) - len(first.text.lstrip())
            first = first._replace(text=first.text[bullet.end() :])
        pieces = [first]
        for line in others:
            pieces[-1:] = _mend(pieces[-1], line)
        if pieces := [Piece(text, piece.place) for piece in pieces if (text := clean(piece.text))]:
            yield Block(pieces, level)


def _mend(line: Piece, following: Piece) -> tuple[Piece, Piece]:
    """Two lines, with a word that a hyphen breaks between them made whole on the first."""
    text = line.text.rstrip()
    if not text.endswith(("-", "\xad")) or not (head := re.search(r"(\w+).$", text[-40:])):
        return line, following
    tail, _, rest = following.text.strip().partition(" ")
    if tail in ("and", "or"):  # As in "pre- and post-war".
        return line, following
    keep = text[-1] == "-" and _is_compound(head[1], re.split(r"\W", tail)[0])
    return line._replace(text=(text if keep else text[:-1]) + tail), following._replace(text=rest)


def _is_compound(head: str, tail: str) -> bool:
    """Whether the hyphen belongs to the word, as in well-known, or only to the line's end, as in warran-ty."""
    if not (head + tail).isalpha() or (tail[:1].isupper() and not head.isupper()):
        return True
    whole, first, second = (zipf_frequency(word, "en") for word in (head + tail, head, tail))
    return whole < 2 and min(first, second) > 3 and min(len(head), len(tail)) > 2
