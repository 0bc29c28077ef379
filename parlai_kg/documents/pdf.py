"""A PDF's lines, with their size and place, through PDFium."""

import re
from contextlib import closing
from pathlib import Path

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from parlai_kg.documents.blocks import Document, Unreadable, clean, some
from parlai_kg.documents.layout import Line, Span, page_blocks

_LINE = re.compile("[^\r\n\x02\ufffe]+[\x02\ufffe]?")
"""For a hyphen at the end of a line PDFium gives one of two marks, and no line break."""
_WORD = re.compile(r"\S+")
_MADE_UP_TITLE = re.compile(
    r"(?i)untitled|^microsoft \w+ - |\.\w{3,4}$|^about:|^(?:document|slide) ?\d*$|presentation$"
)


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
        problems.append(f"only pictures on page {some(scans)}; run OCR if they hold text")
    return Document(page_blocks([page for page in pages if page]), "" if _MADE_UP_TITLE.search(title) else title)


def _read_page(pdf: pdfium.PdfDocument, index: int) -> list[Line] | None:
    """None for a page with pictures and no text."""
    with closing(pdf[index]) as page, closing(page.get_textpage()) as letters:
        codes = (raw.FPDFText_GetUnicode(letters, number) for number in range(letters.count_chars()))
        text = "".join(chr(code) if code < 0x110000 else " " for code in codes)
        _, bottom, _, top = page.get_bbox()
        lines = []
        for line in _LINE.finditer(text):
            if words := list(_WORD.finditer(text, line.start(), line.end())):
                size = min(_size(letters, words[number].start()) for number in (0, len(words) // 2, -1))
                y = letters.get_charbox(words[0].start(), loose=True)[1]
                inset = min(y - bottom, top - y) / max(top - bottom, 1)
                lines.append(Line(_spans(letters, words, size), index + 1, size, y, inset))
        return lines if lines or not any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])) else None


def _size(letters: pdfium.PdfTextPage, index: int) -> float:
    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(letters, index, matrix)
    return round(raw.FPDFText_GetFontSize(letters, index) * abs(complex(matrix.c, matrix.d)), 1)


def _spans(letters: pdfium.PdfTextPage, words: list[re.Match[str]], size: float) -> tuple[Span, ...]:
    spans: list[Span] = []
    for word in words:
        left, right = (
            letters.get_charbox(word.start(), loose=True)[0],
            letters.get_charbox(word.end() - 1, loose=True)[2],
        )
        text = re.sub("[\x02\ufffe]", "-", word[0]).encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
        if spans and left - spans[-1].right < 0.9 * size:
            spans[-1] = Span(f"{spans[-1].text} {text}", spans[-1].left, right)
        else:
            spans.append(Span(text, left, right))
    return tuple(spans)
