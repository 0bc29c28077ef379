"""One file into sentences, by the reader for its type."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from bs4.dammit import EncodingDetector, UnicodeDammit

from parlai_kg.dialogue import Sentence
from parlai_kg.documents.blocks import Document, Unreadable, clean, some
from parlai_kg.documents.markup import read_html, read_markdown
from parlai_kg.documents.outline import outline
from parlai_kg.documents.pdf import read_pdf
from parlai_kg.documents.plain import read_plain
from parlai_kg.errors import KgError
from parlai_kg.files import read_text

_MARKUP = re.compile(r"\*\*|\]\(|`|</\w+>|<br ?/?>|&#?\w+;")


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
    if kind == "text":
        return read_plain(_text(path))
    if kind == "pdf":
        return read_pdf(path, problems)
    return read_html(_page(path)) if kind == "html" else read_markdown(_text(path))


def _text(path: Path) -> str:
    try:
        return read_text(path).replace("\xa0", " ")  # Markdown's marks need a plain space.
    except KgError as error:  # Its message holds the path, and files are listed together by their cause.
        raise error.__cause__ or Unreadable("not a text file; save it as UTF-8 text") from None


def _page(path: Path) -> str:
    """An HTML file. The charset that it declares counts where `read_text` does not already cover it."""
    data = path.read_bytes()
    declared = EncodingDetector.find_declared_encoding(data, is_html=True)
    if not declared or re.fullmatch("utf.*|.*ascii|iso-8859-1|latin-?1", declared):
        return _text(path)
    return UnicodeDammit(data, user_encodings=["utf-8", declared]).unicode_markup or ""


def _records(text: str, name: str, title: str, problems: list[str]) -> Iterator[Sentence]:
    """JSON Lines. A bad line costs only itself."""
    if re.match(r"\s*\[\s*{", text):
        raise Unreadable("a JSON array; save it with one object a line")
    bad: dict[str, list[str]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            fields = _fields(line)
        except Unreadable as cause:
            bad.setdefault(str(cause), []).append(str(number))
            continue
        body = fields.get("text") or fields["content"]
        document = (read_markdown if _MARKUP.search(body) else read_plain)(body)
        document = document._replace(title=clean(fields.get("title", "")) or document.title)
        source = clean(fields.get("source") or fields.get("url", "")) or f"{name}, line {number}"
        yield from (Sentence(piece.text, heading, source) for piece, heading in outline(document, title))
    problems += [f"{fault} on line {some(numbers)}" for fault, numbers in bad.items()]


def _fields(line: str) -> dict[str, str]:
    try:
        record = json.loads(line.lstrip("\ufeff"), strict=False, parse_int=str, parse_float=str)
    except (ValueError, RecursionError) as error:
        raise Unreadable("not one whole JSON object") from error
    pairs = record.items() if isinstance(record, dict) else ()
    fields = {key.strip().lower(): value for key, value in pairs if isinstance(value, str) and value.strip()}
    if "text" not in fields and "content" not in fields:
        raise Unreadable('no "text" or "content" string')
    return fields
