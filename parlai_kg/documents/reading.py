"""One file into sentences, by the reader for its type."""

import json
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from parlai_kg.dialogue import Sentence
from parlai_kg.documents.blocks import Document, Unreadable, clean
from parlai_kg.documents.outline import outline
from parlai_kg.documents.plain import read_plain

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
        yield from _records(_decode(path), clean(name), title, problems)
        return
    unit, name = "page" if kind == "pdf" else "line", clean(name)
    for (text, place), heading in outline(_document(path, kind, problems), title):
        yield Sentence(text, heading, f"{name}, {unit} {place}" if place else name)


def _document(path: Path, kind: str, problems: list[str]) -> Document:
    """The libraries are imported only when a file needs them, so that a stored index opens quickly."""
    if kind == "text":
        return read_plain(_decode(path))
    if kind == "pdf":
        from parlai_kg.documents.pdf import read_pdf

        return read_pdf(path, problems)
    from parlai_kg.documents.markup import read_html, read_markdown

    return read_html(_decode(path, html=True)) if kind == "html" else read_markdown(_decode(path))


def _decode(path: Path, *, html: bool = False) -> str:
    from bs4.dammit import EncodingDetector, UnicodeDammit

    data = path.read_bytes()
    declared = EncodingDetector.find_declared_encoding(data, is_html=True) if html else None
    # Browsers read a declared Latin-1 as Windows-1252, and a declaration that is legible is not in UTF-16.
    own = [declared] if declared and not re.match("iso-8859-1$|latin|utf|.*ascii", declared) else []
    first = [*own, "utf-8"] if own and data.isascii() else ["utf-8", *own]
    text = (data and UnicodeDammit(data, user_encodings=[*first, "windows-1252"]).unicode_markup) or ""
    if "\0" in text:
        raise Unreadable("not a text file; save it as UTF-8 text")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _records(text: str, name: str, title: str, problems: list[str]) -> Iterator[Sentence]:
    """JSON Lines. A bad line costs only itself."""
    bad: dict[str, list[int]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            fields = _fields(line)
        except Unreadable as cause:
            bad.setdefault(str(cause), []).append(number)
            continue
        document = read_plain(fields.get("text") or fields["content"])._replace(title=clean(fields.get("title", "")))
        source = clean(fields.get("source") or fields.get("url", "")) or f"{name}, line {number}"
        yield from (Sentence(piece.text, heading, source) for piece, heading in outline(document, title))
    for fault, numbers in bad.items():
        more = f" and {len(numbers) - 8:,} more" if numbers[8:] else ""
        problems.append(f"{fault} on line {', '.join(map(str, numbers[:8]))}{more}")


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
