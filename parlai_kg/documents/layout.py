"""A PDF's lines as they would be typed. Headings, paragraphs and tables are told from size and place."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise, takewhile
from statistics import median
from typing import NamedTuple

from parlai_kg.documents.blocks import Block, Piece
from parlai_kg.documents.plain import plain_blocks
from parlai_kg.knowledge.sentences import BULLET, is_finished

HEADING_SCALE = 1.12
"""A heading's font is more than this much larger than the body's."""

_PAGE_NUMBER = re.compile(r"(?i)\W*(?:page )?(?:\d{1,4}|[ivx]{1,5})(?: ?(?:of|/) ?\d+)?\W*")
_CONTENTS = re.compile(r"(?:\. ?){5}\s*\w{1,4}$")


class Span(NamedTuple):
    """Words with no wide gap between them. Lengths are in points."""

    text: str
    left: float
    right: float


class Line(NamedTuple):
    spans: tuple[Span, ...]
    page: int
    size: float
    y: float
    """From the foot of the page."""
    inset: float
    """From the nearer of the page's head and foot, as a share of its height."""

    @property
    def text(self) -> str:
        return " ".join(span.text for span in self.spans)


def page_blocks(pages: list[list[Line]]) -> list[Block]:
    letters: Counter[float] = Counter()
    for line in (line for page in pages for line in page):
        letters[line.size] += len(line.text)
    body = max(letters, key=letters.__getitem__)
    large = sorted((size for size in letters if size > HEADING_SCALE * body), reverse=True)
    lines, running = _without_furniture(pages, large)
    typed = [piece for line in running for piece in (Piece(line.text, line.page), Piece("", 0))]
    # Where only the title is larger, the headings are short lines in bold, as in a text file.
    return plain_blocks([*typed, *_typed(lines, body, large)], guess_headings=len(large) < 2)


def _without_furniture(pages: list[list[Line]], large: list[float]) -> tuple[list[Line], list[Line]]:
    """The lines less page numbers, contents, headers and footers; and the last two once, as they may hold a phone."""
    edges = [edge for page in pages for edge in _edges(page)]
    seen: defaultdict[tuple[str, int], set[int]] = defaultdict(set)
    for line in (line for edge in edges for line in edge):
        for key in _keys(line):
            seen[key].add(line.page)

    def repeats(line: Line) -> set[int]:
        return max((seen[key] for key in _keys(line)), key=len)

    def is_furniture(line: Line) -> bool:
        if _PAGE_NUMBER.fullmatch(line.text):
            return line.inset < 1 / 10 or len(repeats(line)) > 1
        return line.inset < 1 / 8 and len(repeats(line)) > 1

    furniture = [line for edge in edges for line in takewhile(is_furniture, edge)]
    first = {line: 0 for line in furniture if line.page == min(repeats(line)) and not _PAGE_NUMBER.fullmatch(line.text)}
    dropped = {line for line in furniture if line not in first or line.size not in large}
    lines = [line for page in pages for line in page if line not in dropped and not _CONTENTS.search(line.text[-40:])]
    texts = {line.text for line in lines}
    return lines, [line for line in first if line.text not in texts]


def _edges(page: list[Line]) -> Iterator[list[Line]]:
    """Up to three lines at the foot, and at the head, that a gap sets off from the rest. The outermost is first."""
    lines = sorted(page, key=lambda line: line.y)
    for side in (lines[:4], lines[:-5:-1]):
        gaps = [n for n, (a, b) in enumerate(pairwise(side), 1) if abs(a.y - b.y) > 1.8 * min(a.size, b.size)]
        yield side[: max(gaps, default=len(lines) == 1)]


def _keys(line: Line) -> list[tuple[str, int]]:
    """What a running line has in common with its repeats: all but a number that goes up with the page."""
    text, height = line.text, round(line.y)
    numbers = () if is_finished(text) else re.finditer(r"\b\d{1,4}\b", text[:200])
    numbered = [f"{text[: each.start()]}#{int(each[0]) - line.page}{text[each.end() :]}" for each in numbers]
    return [(key, height) for key in (text, *numbered)]


def _typed(lines: list[Line], body: float, large: list[float]) -> Iterator[Piece]:
    """`#` before a heading, bars between cells, and a blank line between paragraphs."""
    steps = [a.y - b.y for a, b in pairwise(lines) if a.size == b.size == body and a.y > b.y + body / 2]
    spacing = min(median(steps or [0]), 2.4 * body)
    start = 0
    while start < len(lines):
        first = lines[start]
        end, rows = _table(lines, start, large)
        if rows:
            yield from rows
        else:
            end = start + 1
            while end < len(lines) and not _apart(
                lines[end - 1], lines[end], spacing * max(first.size / body, 1), large
            ):
                if _table(lines, end, large)[1]:
                    break
                end += 1
            text = " ".join(line.text for line in lines[start:end])
            if first.size in large and len(text) < 150 and not text.endswith("."):
                yield Piece(f"{'#' * min(large.index(first.size) + 1, 6)} {text}", first.page)
            else:  # A `#` in the body's font opens a comment in code. Indented, it marks no heading.
                yield from (Piece(re.sub("^#", " #", line.text), line.page) for line in lines[start:end])
        yield Piece("", 0)
        start = end


def _apart(last: Line, line: Line, spacing: float, large: list[float]) -> bool:
    if last.size != line.size and (last.size in large or line.size in large):
        return True
    if line.page != last.page or line.y > last.y + line.size:  # The next page or column.
        return is_finished(last.text) or line.size in large
    return last.y - line.y > 1.25 * spacing


def _table(lines: list[Line], start: int, large: list[float]) -> tuple[int, list[Piece]]:
    """Where the table that starts here ends, and its rows, if there is one.

    A PDF draws cell after cell, so a wrapped cell stays in its column, and a step to the left starts a row.
    """
    columns = lines[start].spans
    if len(columns) < 2 or BULLET.match(lines[start].text):
        return start, []
    rows: list[tuple[list[str], int]] = []
    end, count, column, low = start, 0, len(columns), lines[start]
    for number in range(start, len(lines)):
        line = lines[number]
        met = [sum(_overlap(span, each) > 0 for each in columns) for span in line.spans]
        gap = low.y - line.y if line.page == low.page else 0
        aligned = len(met) > 1 and set(met) == {1}  # Beside a tall cell, a row's first line lies far below the last.
        if line.size in large or (len(met) == 1 and met[0] > 1) or gap > (6 if aligned else 3.5) * line.size:
            break
        places = [max(range(len(columns)), key=lambda n: _overlap(span, columns[n])) for span in line.spans]
        if (places == [0] and count < len(rows) and gap > 1.5 * line.size) or len(places) > len(columns):
            break
        for span, place in zip(line.spans, places, strict=True):
            if place < column:
                rows.append(([""] * len(columns), line.page))
            rows[-1][0][place] += f" {span.text.replace('|', '¦')}"
            column = place
        if column:  # Lines in the first column alone may be the text after the table.
            end, count = number + 1, len(rows)
        low = line if gap >= 0 else low
    return end, [Piece(f"|{'|'.join(cells)}|", page) for cells, page in rows[:count] if count > 1]


def _overlap(one: Span, other: Span) -> float:
    return min(one.right, other.right) - max(one.left, other.left)
