"""Lines with no markup, from a text file or a PDF, as blocks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from parlai_kg.documents.blocks import ITEM, MINOR_HEADING, PARAGRAPH, Block, Document, Piece, clean, table_rows
from parlai_kg.knowledge.sentences import BULLET, FIELD, is_finished, unwrap

_HEADING = re.compile(r"(#{1,6})[ \t]+(\S.*)")
_RULE = re.compile(r"[-=~*_+|:─ \t]{3,}")
_NUMBERED = re.compile(r"\d+(?:\.\d+)*\.? ")


def read_plain(text: str) -> Document:
    return Document(plain_blocks(Piece(line, number) for number, line in enumerate(text.split("\n"), 1)))


def plain_blocks(lines: Iterable[Piece], *, guess_headings: bool = True) -> list[Block]:
    """Blank lines part paragraphs, tabs or bars part cells, and `#` or an underline marks a heading."""
    runs = groupby(lines, key=lambda line: bool(line.text.strip()))
    paragraphs = [blocks for filled, run in runs if filled and (blocks := list(_paragraph(list(run))))]
    for number, blocks in enumerate(paragraphs if guess_headings else ()):
        after = blocks[1:2] or (paragraphs[number + 1] if number + 1 < len(paragraphs) else [])
        if after and _heads(blocks[0], after[0], alone=len(blocks) == 1):
            words = _NUMBERED.sub("", blocks[0].text, count=1).split()
            sure = not re.search(r"\b\d", " ".join(words)) and not any(w.islower() and len(w) > 3 for w in words[2:])
            level = 1 if number == 0 and len(blocks) == 1 else MINOR_HEADING
            blocks[0] = replace(blocks[0], level=level, kind="prose" if sure else "guess")
    return [block for blocks in paragraphs for block in blocks]


def _heads(block: Block, after: Block, *, alone: bool) -> bool:
    """Whether a paragraph's first block is a short line that introduces prose, fields, a list or a table."""
    text = block.text
    if block.level != PARAGRAPH or len(text) > 60 or len(text.split()) > 8 or len(block.pieces) > 1:
        return False
    if is_finished(text) or text.endswith((",", ";", ":")) or FIELD.match(text) or text[0].islower():
        return False
    body = after.level >= ITEM or is_finished(after.text) or after.text.endswith(":") or FIELD.match(after.text)
    return bool(body) or (alone and after.level < PARAGRAPH) or (alone and len(text.split()) <= 4)


def _paragraph(lines: list[Piece]) -> Iterator[Block]:
    if len(lines) > 1 and re.fullmatch(r"={3,}|-{3,}|~{3,}", rule := lines[-1 if len(lines) == 2 else 1].text.strip()):
        lines = [lines[0]._replace(text=f"{'#' if rule[0] == '=' else '##'} {lines[0].text}"), *lines[2:]]
    lines = [line for line in lines if clean(line.text) and not _RULE.fullmatch(line.text)]
    prose: list[Piece] = []
    for columns, group in groupby(lines, key=lambda line: 0 if _HEADING.match(line.text) else len(_cells(line.text))):
        run = list(group)
        if columns == 1 or (columns and len(run) == 1):
            prose += run
            continue
        yield from _prose(prose)
        prose = []
        if columns:
            yield from table_rows([(_cells(line.text), line.place) for line in run])
        for line in () if columns else run:
            marks, title = line.text.split(maxsplit=1)
            if title := clean(re.sub(r"\s#+\s*$", "", title)):
                yield Block([Piece(title, line.place)], len(marks))
    yield from _prose(prose)


def _cells(line: str) -> list[str]:
    line = line.strip()
    if ("\t" not in line and "|" not in line) or BULLET.match(line):
        return [line]
    return [clean(cell) for cell in re.split(r"\t+|\|", line.strip("|"))]


def _prose(lines: Sequence[Piece]) -> Iterator[Block]:
    for numbers in unwrap([line.text for line in lines]):
        first, *others = (lines[number] for number in numbers)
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
    from wordfreq import zipf_frequency

    if not (head + tail).isalpha() or (tail[:1].isupper() and not head.isupper()):
        return True
    whole, first, second = (zipf_frequency(word, "en") for word in (head + tail, head, tail))
    return whole < 2 and min(first, second) > 3 and min(len(head), len(tail)) > 2
