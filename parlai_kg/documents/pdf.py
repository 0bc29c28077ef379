"""A PDF's text as blocks. Headings, paragraphs and cells are told from the size and place of its letters."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from parlai_kg.documents.blocks import Document, Piece, Unreadable, clean
from parlai_kg.documents.plain import plain_blocks
from parlai_kg.knowledge.sentences import is_finished

_PAGE_NUMBER = re.compile(r"(?i)\W*(?:page )?(?:\d{1,4}|[ivx]{1,5})(?: ?(?:of|/) ?\d+)?\W*")
_CONTENTS = re.compile(r"(?:\. ?){5}\s*\w{1,4}$")
_MADE_UP_TITLE = re.compile(
    r"(?i)untitled|^microsoft \w+ - |\.\w{3,4}$|^about:|^(?:document|slide) ?\d*$|presentation$"
)


class Line(NamedTuple):
    text: str
    page: int
    size: float
    """The font's, in points."""
    y: float
    """Its height on the page, in points."""
    margin: bool
    """Whether it lies in the top or bottom eighth of the page."""


def read_pdf(path: Path, problems: list[str]) -> Document:
    try:
        with path.open("rb") as file, closing(pdfium.PdfDocument(file)) as pdf:
            title = clean(pdf.get_metadata_value("Title"))
            pages = [_read_page(pdf, number) for number in range(len(pdf))]
    except pdfium.PdfiumError as error:
        locked = "password" in str(error) or "security" in str(error)
        cause = "an encrypted PDF; save a copy with no password" if locked else "a broken PDF, or not a PDF"
        raise Unreadable(cause) from error
    if not any(pages):
        raise Unreadable("a PDF with no text, such as a scan; run OCR on it")
    if scans := [str(number) for number, page in enumerate(pages, 1) if page is None]:
        listed = ", ".join(scans[:8]) + (f" and {len(scans) - 8} more" if scans[8:] else "")
        problems.append(f"only pictures on page {listed}; run OCR if they hold text")
    lines = list(_body([page for page in pages if page]))
    return Document(plain_blocks(_typed(lines), guess_headings=False), "" if _MADE_UP_TITLE.search(title) else title)


def _read_page(pdf: pdfium.PdfDocument, index: int) -> list[Line] | None:
    """None for a page with pictures and no text."""
    with closing(pdf[index]) as page, closing(page.get_textpage()) as letters:
        codes = (raw.FPDFText_GetUnicode(letters, number) for number in range(letters.count_chars()))
        text = "".join(chr(code) if code < 0x110000 else " " for code in codes)
        _, bottom, _, top = page.get_bbox()
        lines = []
        # PDFium puts one of two marks, and no line break, for a hyphen at the end of a line.
        for line in re.finditer("[^\r\n\x02\ufffe]+[\x02\ufffe]?", text):
            words = list(re.compile(r"\S+").finditer(text, line.start(), line.end()))
            if not words:
                continue
            size = min(_size(letters, word.start()) for word in (words[0], words[len(words) // 2], words[-1]))
            parts = [words[0][0]]
            for word, following in zip(words, words[1:], strict=False):
                gap = letters.get_charbox(following.start(), True)[0] - letters.get_charbox(word.end() - 1, True)[2]
                parts += ["\t" if gap > size else " ", following[0]]
            y = letters.get_charbox(words[0].start(), True)[1]
            whole = "".join(parts).encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
            margin = min(y - bottom, top - y) < (top - bottom) / 8
            lines.append(Line(re.sub("[\x02\ufffe]", "-", whole), index + 1, size, y, margin))
        return lines if lines or not any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])) else None


def _size(letters: pdfium.PdfTextPage, index: int) -> float:
    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(letters, index, matrix)
    return round(raw.FPDFText_GetFontSize(letters, index) * abs(complex(matrix.c, matrix.d)), 1)


def _body(pages: list[list[Line]]) -> Iterator[Line]:
    """The lines, less page numbers, a table of contents, and running headers and footers after their first time."""
    edges = [_edges(page) for page in pages]
    seen: defaultdict[tuple[str, int], set[int]] = defaultdict(set)
    for line in (line for edge in edges for line in edge):
        for key in _keys(line):
            seen[key].add(line.page)
    for page, edge in zip(pages, edges, strict=True):
        for line in page:
            repeats = max((seen[key] for key in _keys(line)), key=len) if line in edge else set()
            if (line in edge and _PAGE_NUMBER.fullmatch(line.text)) or _CONTENTS.search(line.text[-40:]):
                continue
            if len(repeats) < 2:
                yield line
            elif line.page == min(repeats):  # It may be the only place that names the product or the phone number.
                yield line._replace(size=0)


def _edges(page: list[Line]) -> set[Line]:
    lines = sorted(page, key=lambda line: line.y)
    return {line for line in lines[:2] + lines[-2:] if line.margin}


def _keys(line: Line) -> list[tuple[str, int]]:
    """What a running line has in common with its repeats: its words, but for a number that goes up with the page."""
    numbered = [
        (f"{line.text[: number.start()]}#{int(number[0]) - line.page}{line.text[number.end() :]}", round(line.y))
        for number in re.finditer(r"\b\d{1,4}\b", line.text[:200])
        if not is_finished(line.text)
    ]
    return [(line.text, round(line.y)), *numbered]


def _typed(lines: list[Line]) -> Iterator[Piece]:
    """The lines as they would be typed: `#` before a heading, and a blank line between paragraphs."""
    running = [line for line in lines if not line.size]
    lines = [line for line in lines if line.size]
    letters: Counter[float] = Counter()
    for line in lines:
        letters[line.size] += len(line.text)
    body = max(letters, key=letters.__getitem__, default=0)
    large = sorted((size for size in letters if size > 1.12 * body), reverse=True)
    steps = [a.y - b.y for a, b in zip(lines, lines[1:], strict=False) if a.size == b.size == body and a.y > b.y]
    spacing = min(median(steps or [0]), 2.4 * body)
    for line in running:
        yield from (Piece(line.text, line.page), Piece("", 0))
    paragraphs: list[list[Line]] = []
    for last, line in zip([None, *lines], lines, strict=False):
        if last is None or _apart(last, line, spacing * max(line.size / body, 1), large):
            paragraphs.append([])
        paragraphs[-1].append(line)
    for paragraph in paragraphs:
        first, text = paragraph[0], " ".join(line.text for line in paragraph)
        if first.size in large and len(text) < 150 and not text.endswith("."):
            yield Piece(f"{'#' * min(large.index(first.size) + 1, 6)} {text}", first.page)
        else:
            yield from (Piece(line.text, line.page) for line in paragraph)
        yield Piece("", 0)


def _apart(last: Line, line: Line, spacing: float, large: list[float]) -> bool:
    if last.size != line.size and (last.size in large or line.size in large):
        return True
    if "\t" in last.text and "\t" in line.text:  # A table's rows stand further apart than lines.
        return False
    if line.page != last.page or line.y > last.y + line.size:  # The next page or column.
        return is_finished(last.text) or line.size in large
    return last.y - line.y > 1.25 * spacing
