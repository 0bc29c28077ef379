"""What every reader gives: paragraphs, headings, items and rows, with the line or page of their words."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

# A block stands under the latest open block of each lower level. Headings have the levels 1 to 6.
MINOR_HEADING, QUESTION, PARAGRAPH, ITEM = 7, 8, 9, 10

SHOWN = 5

_INVISIBLE = re.compile(
    "\x1b\\[[\\d;]*m|[\0-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u202a-\u202e\ufeff\ud800-\udfff]"
)
_LIGATURE = re.compile("[\ufb00-\ufb06]")


class Unreadable(Exception):
    """Why a file gives no sentences, in words that follow its name."""


class Piece(NamedTuple):
    text: str
    place: int
    """Its line or page, from 1. 0: not known."""


@dataclass(frozen=True, slots=True)
class Block:
    pieces: Sequence[Piece]
    """Clean, not empty, and read with a space between them."""
    level: int = PARAGRAPH
    kind: Literal["prose", "row", "code", "guess"] = "prose"
    """A row or code is not split at full stops. A guess may be a heading or a statement, and serves as both."""

    @property
    def text(self) -> str:
        return " ".join(piece.text for piece in self.pieces)


class Document(NamedTuple):
    blocks: Iterable[Block]
    title: str = ""
    """What the file declares, apart from its headings."""


def clean(text: str) -> str:
    """One line of printable text."""
    if not (text.isascii() and text.isprintable()):
        text = _LIGATURE.sub(lambda letters: unicodedata.normalize("NFKC", letters[0]), _INVISIBLE.sub("", text))
        text = unicodedata.normalize("NFC", text)  # A tokenizer reads an accent that stands apart as another word.
    return " ".join(text.split())


def some(names: Sequence[str]) -> str:
    """As much of a list as suits a message."""
    return ", ".join(names[:SHOWN]) + (f" and {len(names) - SHOWN:,} more" if len(names) > SHOWN else "")


def table_rows(rows: Sequence[tuple[Sequence[str], int]], names: Sequence[str] | None = None) -> Iterator[Block]:
    """Each row of cells, with its place, as `Plan: Basic; Price: $9`.

    With no `names` for the columns, a table of two is keys and values, and a wider one has them in its first row.
    """
    if names is None and len(rows) > 1 and len(rows[0][0]) > 2 and not any(map(_is_number, rows[0][0][1:])):
        names, rows = rows[0][0], rows[1:]
    for cells, place in rows:
        if cells == names:  # The header again, on the next page.
            continue
        if names and any(names) and len(cells) == len(names):
            fields = [_field(name, cell) for name, cell in zip(names, cells, strict=True) if cell]
        else:
            fields = [cell for cell in cells if cell]
            fields[:2] = [_field(*fields[:2])] if len(fields) > 1 else fields
        if fields:
            yield Block([Piece("; ".join(fields), place)], ITEM, "row")


def _field(name: str, value: str) -> str:
    if not name or name == value:
        return value
    return f"{name} {value}" if name.endswith((":", "?")) else f"{name}: {value}"


def _is_number(cell: str) -> bool:
    """A year may well name a column."""
    return bool(re.match(r"\W*\d", cell)) and not re.fullmatch(r"(?:19|20)\d\d", cell)
