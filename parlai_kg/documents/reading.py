"""One file into sentences, by the reader for its type."""

import json
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from parlai_kg.dialogue import Sentence
from parlai_kg.documents.blocks import Document, Unreadable, clean, some
from parlai_kg.documents.outline import outline
from parlai_kg.documents.plain import read_plain
from parlai_kg.errors import KgError
from parlai_kg.files import read_text

TYPES = {
    **dict.fromkeys(("", ".txt", ".text", ".rst"), "text"),
    **dict.fromkeys((".md", ".markdown", ".mdx"), "markdown"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".jsonl", ".ndjson"), "records"),
    ".pdf": "pdf",
}
MAX_FILE_BYTES = 50_000_000
MAX_PDF_BYTES = 500_000_000


def type_of(name: str, size: int, default: str | None = None) -> str:
    """The reader for a file. It is not opened, so a refusal is quick."""
    kind = TYPES.get(PurePosixPath(name).suffix.lower(), default)
    if not kind:
        raise Unreadable("not text, Markdown, HTML, PDF or JSON Lines, by its extension")
    limit = MAX_PDF_BYTES if kind == "pdf" else MAX_FILE_BYTES
    if size > limit:
        raise Unreadable(f"larger than the limit of {limit // 10**6} MB; split it")
    return kind


def read_file(path: Path, name: str, kind: str, problems: list[str]) -> Iterator[Sentence]:
    """`name` is how sources call the file. What is wrong with a part of it is added to `problems`."""
    stem = path.parent.name if path.stem.lower() in ("index", "readme") else path.stem
    title = clean(re.sub(r"_|(?<=[^\W\d])-(?=[^\W\d])", " ", stem))
    if kind == "records":
        yield from _records(_text(path), clean(name), title, problems)
        return
    unit, name = "page" if kind == "pdf" else "line", clean(name)
    for (text, place), heading in outline(_document(path, kind, problems), title):
        yield Sentence(text, heading, f"{name}, {unit} {place}" if place else name)


def _document(path: Path, kind: str, problems: list[str]) -> Document:
    """The libraries are imported only when a file needs them, so that a stored index opens quickly."""
    if kind == "text":
        return read_plain(_text(path))
    if kind == "pdf":
        from parlai_kg.documents.pdf import read_pdf

        return read_pdf(path, problems)
    from parlai_kg.documents.markup import read_html, read_markdown

    return read_html(_page(path)) if kind == "html" else read_markdown(_text(path))


def _text(path: Path) -> str:
    try:
        return read_text(path)
    except KgError as error:  # Its message holds the path, and files are listed together by their cause.
        raise error.__cause__ or Unreadable("not a text file; save it as UTF-8 text") from None


def _page(path: Path) -> str:
    """An HTML file. The charset that it declares counts where `read_text` does not already cover it."""
    from bs4.dammit import EncodingDetector, UnicodeDammit

    data = path.read_bytes()
    declared = EncodingDetector.find_declared_encoding(data, is_html=True)
    if not declared or re.fullmatch("utf.*|.*ascii|iso-8859-1|latin-?1", declared):
        return _text(path)
    return UnicodeDammit(data, user_encodings=["utf-8", declared]).unicode_markup or ""


def _records(text: str, name: str, title: str, problems: list[str]) -> Iterator[Sentence]:
    """JSON Lines. A bad line costs only itself."""
    bad: dict[str, list[str]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            fields = _fields(line)
        except Unreadable as cause:
            bad.setdefault(str(cause), []).append(str(number))
            continue
        document = read_plain(fields.get("text") or fields["content"])._replace(title=clean(fields.get("title", "")))
        source = clean(fields.get("source") or fields.get("url", "")) or f"{name}, line {number}"
        yield from (Sentence(piece.text, heading, source) for piece, heading in outline(document, title))
    problems += [f"{fault} on line {some(numbers)}" for fault, numbers in bad.items()]


def _fields(line: str) -> dict[str, str]:
    try:
        record = json.loads(line.lstrip("\ufeff"), strict=False, parse_int=str, parse_float=str)
    except (ValueError, RecursionError) as error:
        raise Unreadable("broken JSON") from error
    pairs = record.items() if isinstance(record, dict) else ()
    fields = {key.strip().lower(): value for key, value in pairs if isinstance(value, str) and value.strip()}
    if "text" not in fields and "content" not in fields:
        raise Unreadable('no "text" or "content" string')
    return fields
