"""HTML as blocks. Markdown is rendered to HTML and read in the same way."""

# ruff: noqa: SIM905 - Lists of tags read best as text.

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

import yaml
from lxml import etree
from markdown_it import MarkdownIt

from parlai_kg.documents.blocks import (
    ITEM,
    MINOR_HEADING,
    PARAGRAPH,
    Block,
    Document,
    Piece,
    Unreadable,
    clean,
    table_rows,
)
from parlai_kg.knowledge.sentences import is_finished, unwrap

Element = Any

_NOT_TEXT = frozenset("title script style noscript template nav svg iframe select textarea rt".split())
_NOT_TEXT_ROLES = frozenset(("navigation", "search", "menu", "menubar"))
_NAVIGATION = re.compile(r"(?:^|\s)(?:nav(?:bar|igation|header|footer)?|breadcrumbs?|headerlink|skip-link)(?:\s|$)")
_INLINE = frozenset(
    """a abbr acronym b bdi bdo big cite code data del dfn em font i img ins kbd label mark nobr q ruby s samp small
    span strike strong sub sup time tt u var wbr""".split()
)
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(?=[\w\"#-])(.*?\n)(?:\1|\.\.\.)[ \t]*(?:\n|$)", re.DOTALL)
_LAST_LINE = 65_535
"""libxml2 counts no further."""


def read_html(text: str) -> Document:
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    # A browser shows what follows </html> too.
    root = etree.fromstring(re.sub(r"(?i)</(?:body|html)>", "", text).encode(errors="replace") or b" ", parser)
    if fatal := parser.error_log.filter_from_fatals():
        raise Unreadable(f"broken HTML ({clean(fatal[0].message).partition(',')[0]})")
    if root is None:
        return Document([])
    title = clean(root.findtext("head/title") or "")
    for element in [element for element in root.iter() if _is_furniture(element)]:
        element.clear(keep_tail=True)
    return Document(_Walk().blocks(root), title)


def read_markdown(text: str) -> Document:
    title = ""
    if (matter := _FRONT_MATTER.match(text)) and (fields := _front_matter(matter[2])) is not None:
        title = clean(fields["title"]) if isinstance(fields.get("title"), str) else ""
        # The description is text about the subject. The other fields are for a site's generator.
        about = clean(fields["description"]) if isinstance(fields.get("description"), str) else ""
        text = about + "\n" * matter[0].count("\n") + text[matter.end() :]
    document = read_html(_rendered(text))
    return document._replace(title=title or document.title)


def _rendered(text: str) -> str:
    """Markdown as HTML whose blocks know their lines."""
    markdown = MarkdownIt("commonmark", {"breaks": True, "maxNesting": 100}).enable(["table", "strikethrough"])
    tokens = markdown.parse(text)
    for token in tokens:
        if token.map:
            token.attrSet("data-line", token.map[0] + 1)
        if token.map and token.type == "html_block":
            token.content = f'<span data-line="{token.map[0] + 1}"></span>{token.content}'
        for child in token.children or ():
            if child.type == "html_inline" and not _is_tag(child.content):
                child.type = "text"
    return markdown.renderer.render(tokens, markdown.options, {})


def _front_matter(text: str) -> dict[str, Any] | None:
    """None for text between two rules."""
    with suppress(yaml.YAMLError, RecursionError):
        if isinstance(fields := yaml.load(text, yaml.BaseLoader), dict):
            return fields
    pairs = re.findall(r"(?m)^(\w+) *[:=] *[\"']?(.*?)[\"']?$", text)  # TOML, or YAML with a slip in it.
    return dict(pairs) if pairs else None


def _is_tag(markup: str) -> bool:
    """Tells `<b>` from the placeholder in "run open <file>"."""
    name = re.match(r"</?([\w-]+)", markup)
    return not name or name[1].lower() in {*_INLINE, "br", "p", "div", "ul", "ol", "li", "details", "summary"}


def _is_furniture(element: Element) -> bool:
    """Code, navigation, and text that is struck out."""
    if element.tag in _NOT_TEXT or element.tag in ("del", "s", "strike"):
        return True
    if not element.attrib or element.tag in ("html", "body"):
        return False
    if element.tag == "a" and element.get("href", "").startswith("#"):
        # A footnote's mark, a heading's permalink, or a table of contents.
        parent = element.getparent()
        entry = parent.tag == "li" and not f"{parent.text or ''}{element.tail or ''}".strip()
        if (
            parent.tag == "sup"
            or _text(element) in ("#", "¶", "§", "🔗")
            or (entry and not _text(element).endswith("?"))
        ):
            return True
    names = f"{element.get('class', '')} {element.get('id', '')}"
    return element.get("role") in _NOT_TEXT_ROLES or bool(_NAVIGATION.search(names))


class _Walk:
    """Gathers inline text until a block's edge. It does not recurse, because unclosed tags nest deeply."""

    def __init__(self) -> None:
        self.lines: list[list[Piece]] = [[]]
        """The open block's text, a list for each `<br>`."""
        self.levels = [PARAGRAPH]
        self.line = 0
        self.shift = 0
        """From a line of rendered Markdown to the line of its source."""

    def blocks(self, root: Element) -> Iterator[Block]:
        walk = etree.iterwalk(root, events=("start", "end"))
        for event, element in walk:
            tag, opening = element.tag, event == "start"
            if tag not in _INLINE and tag != "br":
                yield from self._flush(None if opening else element)
            if not opening:
                self.levels.pop()
                self._add(element.tail)
                continue
            self._locate(element)
            self.levels.append(self._level(element))
            if tag == "br":
                self.lines.append([])
            elif tag == "pre":
                walk.skip_subtree()
                yield from self._code(element)
            elif tag == "table" and _holds_data(element):
                walk.skip_subtree()
                yield from self._table(element)
            else:
                self._add(f"^{element.text}" if tag == "sup" and (element.text or "").isdigit() else element.text)

    def _locate(self, element: Element) -> int:
        line = element.sourceline or 0
        if (given := element.get("data-line", "")).isdecimal():
            self.shift, self.line = int(given) - line, int(given)
        else:
            self.line = line + self.shift if line < _LAST_LINE else 0
        return self.line

    def _level(self, element: Element) -> int:
        outer = self.levels[-1]
        if element.tag in ("li", "dd"):
            return max(outer + 1, ITEM)
        return _HEADINGS.get(element.tag, outer)

    def _add(self, text: str | None) -> None:
        for number, part in enumerate(text.split("\n") if text else ()):
            self.line += bool(number and self.line)
            self.lines[-1].append(Piece(f" {part}" if number else part, self.line))

    def _flush(self, closed: Element | None) -> Iterator[Block]:
        lines = [pieces for line in self.lines if (pieces := _words(line))]
        self.lines = [[]]
        if not lines:
            return
        level, last = self.levels[-1], lines[-1][-1]
        if closed is not None and closed.tag == "dt" and not last.text.endswith(("?", ":")):
            lines[-1][-1] = last._replace(text=f"{last.text}:")
        texts = [" ".join(piece.text for piece in line) for line in lines]
        if closed is not None and level == PARAGRAPH and _is_label(closed, texts[0]):
            yield Block(lines[0], MINOR_HEADING, "guess" if re.search(r"\d|(?: \S+){4}", texts[0]) else "prose")
            lines, texts = lines[1:], texts[1:]
        for group in unwrap(texts) if level >= PARAGRAPH else [slice(None)]:
            if pieces := [piece for line in lines[group] for piece in line]:
                yield Block(pieces, level)

    def _code(self, element: Element) -> Iterator[Block]:
        code = element.find("code")
        if code is not None and code.get("data-line"):  # A fence, whose text starts on the next line.
            self.line = self._locate(code) + 1
        for line_break in element.iter("br"):
            line_break.text = "\n"
        self._add("".join(element.itertext()))
        pieces, self.lines = _words(self.lines[-1]), [[]]
        if pieces:
            yield Block(pieces, max(self.levels[-1] + 1, ITEM), "code")

    def _table(self, table: Element) -> Iterator[Block]:
        if caption := _text(table.find("caption")):
            yield Block([Piece(f"{caption.rstrip(':.')}:", self.line)])
        rows: list[tuple[list[str], int]] = []
        names: list[str] | None = None
        for row, cells in _grid(table):
            marked = row.getparent().tag == "thead" or not any(_text(cell) for cell in row.iterchildren("td"))
            if len(set(cells)) == 1 and (len(cells) > 1 or marked):  # One cell across the table heads what follows.
                yield from table_rows(rows, names)
                rows = []
                if cells[0]:
                    yield Block([Piece(f"{cells[0].rstrip(':')}:", self._locate(row))])
            elif marked and not rows:
                above = [*(names or ()), *[""] * len(cells)]
                names = [" ".join(dict.fromkeys(pair)).strip() for pair in zip(above, cells, strict=False)]
            else:
                rows.append(([*cells, *[""] * (len(names or ()) - len(cells))], self._locate(row)))
        yield from table_rows(rows, names) if rows or not names else table_rows([(names, self.line)], [])


def _words(line: list[Piece]) -> list[Piece]:
    """A clean piece for each line of the source."""
    runs = groupby(line, key=lambda piece: piece.place)
    return [Piece(text, place) for place, run in runs if (text := clean("".join(piece.text for piece in run)))]


def _is_label(element: Element, line: str) -> bool:
    """Whether a paragraph's first line is a heading in all but its tag."""
    if len(line) > 80 or is_finished(line) or line.endswith(":"):
        return False
    return element.tag == "summary" or (
        len(element) > 0 and element[0].tag in ("b", "strong") and _text(element[0]) == line
    )


def _holds_data(table: Element) -> bool:
    """Old pages and e-mail use tables for layout."""
    if table.get("role") == "presentation" or next(table.iterdescendants("table", "h1", "h2"), None) is not None:
        return False
    rows = list(table.iter("tr"))
    cells = [*table.findall("caption")[:1], *(cell for row in rows for cell in row.iterchildren("td", "th"))]
    if "".join(map(_text, cells)).replace(" ", "") != _text(table).replace(" ", ""):  # Text outside the cells.
        return False
    if table.find(".//th") is not None:
        return bool(rows)
    return any(len(row) > 1 for row in rows) and all(len(_text(cell)) < 300 for cell in table.iter("td"))


def _grid(table: Element) -> Iterator[tuple[Element, list[str]]]:
    """Each row with its cells' texts. A cell is repeated in every row and column that it spans."""
    hanging: dict[int, tuple[str, int]] = {}  # For a column, the text from above and the last row that it reaches.
    for number, row in enumerate(table.iter("tr")):
        cells = {column: text for column, (text, last) in hanging.items() if last >= number}
        column = 0
        for cell in row.iterchildren("td", "th"):
            text = _text(cell)
            for _ in range(_span(cell, "colspan")):
                while column in cells:
                    column += 1
                cells[column] = text
                hanging[column] = (text, number + _span(cell, "rowspan") - 1)
        yield row, [cells.get(column, "") for column in range(max(cells, default=-1) + 1)]


def _span(cell: Element, name: str) -> int:
    value = cell.get(name, "").strip()
    return max(int(value), 1) if value.isdecimal() and len(value) <= 3 else 1


def _text(element: Element | None) -> str:
    if element is None:
        return ""
    parts = []
    for event, inner in etree.iterwalk(element, events=("start", "end")):
        text = inner.text if event == "start" else inner is not element and inner.tail
        parts += ["" if inner.tag in _INLINE else " ", text or ""]
    return clean("".join(parts))
