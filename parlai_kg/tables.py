"""One table value, and its forms. Whatever a cell's text holds, it stays text in each of them."""

import argparse
import csv
import html
import io
import json
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table as Grid
lazy from rich.text import Text

from parlai_kg.errors import KgError
from parlai_kg.files import atomic

VERSION = 1
MISSING = "\N{EN DASH}"


@dataclass(frozen=True)
class Number:
    """`Number(*estimate)` shows a figure with its interval. CSV and JSON keep every digit."""

    value: float
    low: float | None = None
    high: float | None = None
    spread: float | None = None
    digits: int = 1
    bold: bool = False

    @property
    def figure(self) -> str:
        return f"{self.value:z.{self.digits}f}" + ("" if self.spread is None else f" ± {self.spread:.{self.digits}f}")

    @property
    def interval(self) -> str:
        return "" if self.low is None else f"[{self.low:z.{self.digits}f}, {self.high:z.{self.digits}f}]"


Cell = str | int | Number | None


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()
    details: Sequence[Mapping[str, Any]] = ()
    """For each row, more fields, which only CSV and JSON have room for."""
    rules: Sequence[int] = ()
    """The rows that have a line above them."""

    def is_numeric(self, column: int) -> bool:
        return any(isinstance(row[column], int | Number) for row in self.rows)


def _shown(cell: Cell, escape: Callable[[str], str], bold: str, with_interval: str) -> str:
    """A cell for people to read. `bold` and `with_interval` are the form's templates."""
    if not isinstance(cell, Number):
        return escape(MISSING if cell is None else str(cell))
    figure = bold.format(escape(cell.figure)) if cell.bold else escape(cell.figure)
    return with_interval.format(figure, escape(cell.interval)) if cell.interval else figure


def _one_line(text: str) -> str:
    """Control characters would drive a terminal, or end a row."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+", " ", text)


def to_terminal(tables: Sequence[Table], colour: bool = False) -> str:
    def text(cell: Cell) -> Text:
        figure, _, interval = _shown(cell, _one_line, "{}", "{}\n{}").partition("\n")
        bold = isinstance(cell, Number) and cell.bold
        return Text.assemble((figure, "bold" if bold else ""), (interval and f"\n{interval}", "dim"))

    def grid(table: Table, columns: Sequence[int]) -> Grid:
        drawn = Grid(box=box.HORIZONTALS, pad_edge=False, padding=(0, 0, 0, 1))
        for column in columns:
            justify: Any = "right" if table.is_numeric(column) else "left"
            drawn.add_column(text(table.columns[column]), justify=justify, overflow="fold", max_width=44)
        for number, row in enumerate(table.rows):
            drawn.add_row(*(text(row[column]) for column in columns), end_section=number + 1 in table.rules)
        return drawn

    def pages(table: Table) -> Iterator[Grid]:
        """As many columns at a time as fit, each time after the first column."""
        columns, unbounded = [0], console.options.update_width(10_000)
        for column in range(1, len(table.columns)):
            width = console.measure(grid(table, [*columns, column]), options=unbounded).maximum
            if width > console.width and len(columns) > 1:
                yield grid(table, columns)
                columns = [0]
            columns.append(column)
        yield grid(table, columns)

    output = io.StringIO()
    console = Console(file=output, force_terminal=colour, width=shutil.get_terminal_size((160, 0)).columns)
    for table in tables:
        console.print(Text(_one_line(table.title), "bold"), *pages(table))
        for note in table.notes:
            console.print(text(note), soft_wrap=True)
        console.print()
    return output.getvalue()


def _markdown(text: str) -> str:
    """Also breaks up what a renderer would turn into a link, a list or a heading."""
    return re.sub(r"[\\`*_\[\]<>|&~$#@]|:(?=//)|(?<=www)\.|^[-+](?=\s)", r"\\\g<0>", _one_line(text).strip())


def to_markdown(tables: Sequence[Table]) -> str:
    def line(cells: Sequence[Cell]) -> str:
        return "| " + " | ".join(_shown(cell, _markdown, "**{}**", "{} {}") for cell in cells) + " |"

    blocks = []
    for table in tables:
        rule = "".join("|---:" if table.is_numeric(column) else "|---" for column in range(len(table.columns))) + "|"
        grid = "\n".join([line(table.columns), rule, *map(line, table.rows)])
        blocks += [f"### {_markdown(table.title)}", grid, *map(_markdown, table.notes)]
    return "\n\n".join(blocks) + "\n"


_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[]*"},  # These would be read as arguments of a `\\`.
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "†": r"\dag{}",
        MISSING: "--",
    }
)


def _latex(text: str) -> str:
    return _one_line(text).translate(_LATEX)


def to_latex(tables: Sequence[Table]) -> str:
    def line(cells: Sequence[Cell]) -> str:
        shown = (_shown(cell, _latex, r"\textbf{{{}}}", r"{} {{\scriptsize {}}}") for cell in cells)
        return " & ".join(shown) + r" \\"

    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    for table in tables:
        layout = "".join("r" if table.is_numeric(column) else "l" for column in range(len(table.columns)))
        lines += [
            r"\begin{table*}",
            r"\centering",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{layout}}}",
            r"\toprule",
            line(table.columns),
            *((r"\midrule " if n in (0, *table.rules) else "") + line(row) for n, row in enumerate(table.rows)),
            r"\bottomrule",
            r"\end{tabular}}",
            rf"\caption{{{_latex(' '.join([table.title.rstrip('.') + '.', *table.notes]))}}}",
            r"\end{table*}",
            "",
        ]
    return "\n".join(lines)


def _records(table: Table) -> Iterator[dict[str, Any]]:
    """Each row as flat fields: `F1`, and where they exist `F1 low`, `F1 high` and `F1 spread`."""
    for number, row in enumerate(table.rows):
        record: dict[str, Any] = {}
        for column, cell in zip(table.columns, row, strict=True):
            record[column] = cell.value if isinstance(cell, Number) else cell
            for part in ("low", "high", "spread"):
                if getattr(cell, part, None) is not None:
                    record[f"{column} {part}"] = getattr(cell, part)
        yield {**record, **(table.details[number] if table.details else {})}


def spreadsheet_text(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula. Numbers pass."""
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if isinstance(value, str) and re.match(r"[\t\r]|\s*[=+\-@]", value) else value


def to_csv(tables: Sequence[Table]) -> str:
    """One header for all the tables, so that the file loads as one data frame."""
    records = [{"table": table.title, **record} for table in tables for record in _records(table)]
    fields = list(dict.fromkeys(field for record in records for field in record))
    output = io.StringIO()
    # All text is quoted, since a spreadsheet that splits at semicolons would find a formula in `a;=1+1`.
    writer = csv.writer(output, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(spreadsheet_text, fields))
    writer.writerows([spreadsheet_text(record.get(field)) for field in fields] for record in records)
    return output.getvalue()


def to_json(tables: Sequence[Table]) -> str:
    content = [{"title": table.title, "rows": list(_records(table)), "notes": list(table.notes)} for table in tables]
    return json.dumps({"version": VERSION, "tables": content}, indent=1, ensure_ascii=False, allow_nan=False) + "\n"


HTML_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2330; background: #fff; max-width: 90rem; margin: 2rem auto;
  padding: 0 1.5rem }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; border-bottom: 1px solid #1c2330 }
th, td { padding: .3rem .6rem; text-align: left; vertical-align: top }
th { border-bottom: 1px solid #1c2330; vertical-align: bottom }
tbody tr:hover { background: #f1f4f9 }
tr.rule td { border-top: 1px solid #9aa3b2 }
.number { text-align: right }
td.number { white-space: nowrap }
td small { display: block; color: #5a6475; font-size: 11px }
.note { color: #5a6475; font-size: 13px; margin: .3rem 0 }
img { max-width: 100% }
"""


def html_fragment(table: Table) -> str:
    """For a page that includes `HTML_STYLE`."""
    classes = [' class="number"' if table.is_numeric(column) else "" for column in range(len(table.columns))]

    def line(cells: Sequence[Cell], tag: str, rule: bool = False) -> str:
        shown = (_shown(cell, html.escape, "<b>{}</b>", "{} <small>{}</small>") for cell in cells)
        content = "".join(f"<{tag}{kind}>{text}</{tag}>" for kind, text in zip(classes, shown, strict=True))
        return ('<tr class="rule">' if rule else "<tr>") + content + "</tr>\n"

    body = "".join(line(row, "td", number in table.rules) for number, row in enumerate(table.rows))
    notes = "".join(f'<p class="note">{html.escape(note)}</p>\n' for note in table.notes)
    return (
        f'<h3>{html.escape(table.title)}</h3>\n<div class="scroll"><table>\n'
        f"<thead>{line(table.columns, 'th')}</thead>\n<tbody>{body}</tbody></table></div>\n{notes}"
    )


def to_html(tables: Sequence[Table], images: Sequence[str] = ()) -> str:
    """A whole page. `images` are made by `plots.html_image`."""
    title = html.escape(tables[0].title) if tables else ""
    head = f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{title}</title><style>{HTML_STYLE}</style>'
    return "\n".join([head, *map(html_fragment, tables), *images, "</html>\n"])


FORMATS: dict[str, Callable[[Sequence[Table]], str]] = {
    "terminal": to_terminal,
    "markdown": to_markdown,
    "latex": to_latex,
    "csv": to_csv,
    "json": to_json,
    "html": to_html,
}
SUFFIXES = {".txt": "terminal", ".md": "markdown", ".tex": "latex", ".csv": "csv", ".json": "json", ".html": "html"}


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    def output(name: str) -> Path:
        if Path(name).suffix.lower() not in SUFFIXES:
            raise argparse.ArgumentTypeError(f"{name} must end in one of {', '.join(SUFFIXES)}")
        return Path(name).expanduser()

    group = parser.add_argument_group("Output")
    group.add_argument("--format", choices=FORMATS, default="terminal", help="The form that is printed.")
    group.add_argument(
        "--output",
        type=output,
        action="append",
        default=[],
        metavar="FILE",
        help=f"Also write this file, in the form that its ending names: {', '.join(SUFFIXES)}. May be repeated.",
    )


def emit(tables: Sequence[Table], args: argparse.Namespace, page: Callable[[], str] | None = None) -> None:
    """Write and print what `add_output_arguments` asked for. `page` makes a richer HTML form than `to_html`."""

    def render(form: str) -> str:
        return page() if form == "html" and page else FORMATS[form](tables)

    for path in args.output:
        if path.is_dir():
            raise KgError(f"--output {path} is a folder. Name a file.")
        text = render(SUFFIXES[path.suffix.lower()])
        with atomic(path) as draft:
            draft.write_text(text, encoding="utf-8")
        print(f"Wrote {path}", file=sys.stderr)
    print(to_terminal(tables, sys.stdout.isatty()) if args.format == "terminal" else render(args.format), end="")
