"""Ratings as rows: taken from a study, read from a CSV file, and written to one."""

import csv
import io
import json
import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import groupby, zip_longest
from pathlib import Path
from typing import NamedTuple

from parlai_kg.crowd.progress import raters_by_item
from parlai_kg.crowd.raters import origin, rater_name
from parlai_kg.crowd.study import KNOWLEDGE_SCALES, MAX_SYSTEMS, PREFERENCE, SCALES, Study, System, is_sqlite
from parlai_kg.delimited import Row, read_rows
from parlai_kg.errors import KgError
from parlai_kg.tables import spreadsheet_text

KEYS = ("item", "system", "rater")
NAMES = (*KEYS, "split", "dialogue")
NO_SCORE = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")


class Rating(NamedTuple):
    """One rater's scores for one reply."""

    item: str
    system: str
    rater: str
    split: str
    dialogue: str
    """The items of one dialogue are resampled together."""
    scores: dict[str, int]
    message: str = ""
    reply: str = ""


class Exclusion(NamedTuple):
    rater: str
    origin: str
    reason: str


@dataclass
class Ratings:
    scales: tuple[str, ...]
    systems: list[System]
    rows: list[Rating]
    excluded: list[Exclusion] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def load_ratings(path: Path) -> Ratings:
    ratings = from_study(Study(path)) if is_sqlite(path) else read_csv(path)
    if not any(row.scores for row in ratings.rows):
        excluded = "".join(f" {rater} is excluded: {reason}." for rater, _, reason in ratings.excluded)
        raise KgError(f"{path} holds no ratings yet.{excluded}")
    return ratings


def from_study(study: Study) -> Ratings:
    with study.transaction(write=False) as db:
        scores = db.execute(
            """SELECT ratings.*, rater, assignments.finished, name, split, dialogue, context, replies, message, reply
            FROM ratings JOIN assignments ON assignments.id = ratings.assignment
            JOIN items ON items.id = item JOIN raters ON raters.id = rater
            LEFT JOIN turns ON turns.assignment = ratings.assignment AND turns.turn = ratings.turn
            WHERE expected IS NULL AND excluded IS NULL ORDER BY item, system, rater, ratings.turn"""
        ).fetchall()
        excluded = db.execute("SELECT * FROM raters WHERE excluded IS NOT NULL").fetchall()
        coverage = raters_by_item(db)
    rows = []
    finished = (score for score in scores if score["finished"])
    for (_, turn, system), group in groupby(finished, key=lambda s: (s["assignment"], s["turn"], s["system"])):
        first, *_ = found = list(group)
        item, rater, texts = first["name"], rater_name(first["rater"]), (first["message"], first["reply"])
        if study.design.kind == "chat":
            item = f"{item}/{rater}/{turn + 1}"  # Nobody else saw this reply.
        else:
            texts = (json.loads(first["context"])["history"][-1], dict(json.loads(first["replies"]))[system])
        given = {score["scale"]: score["score"] for score in found}
        rows.append(Rating(item, system, rater, first["split"], first["dialogue"], given, *texts))
    notes = []
    if unfinished := len({score["assignment"] for score in scores if not score["finished"]}):
        notes.append(f"Chats that were begun and not finished, which are left out: {unfinished}.")
    if short := sum(count < study.design.raters for count in coverage.values()):
        notes.append(f"The study is not complete: {short} of {len(coverage)} items lack raters.")
    exclusions = [Exclusion(rater_name(rater["id"]), origin(rater), rater["excluded"]) for rater in excluded]
    return Ratings(study.scales, study.systems, rows, exclusions, notes)


def to_csv(ratings: Ratings, texts: bool = False) -> str:
    """`dialogue` is written only if some dialogue has several items."""
    clustered = len({row.item for row in ratings.rows}) > len({row.dialogue for row in ratings.rows})
    columns = [*KEYS, *ratings.scales, "split", *["dialogue"] * clustered, *["message", "reply"] * texts]
    output = io.StringIO()
    output.write(",".join(columns) + "\n")
    writer = csv.writer(output, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row in ratings.rows:
        cells = row._asdict() | row.scores
        writer.writerow(spreadsheet_text(cells.get(column)) for column in columns)
    return output.getvalue()


def read_csv(path: Path) -> Ratings:
    rows = read_rows(path, len(KEYS) + 1)
    start, columns, scales = _header(path, rows)
    # The headings come again in files that were joined end to end.
    records = [_record(path, row, columns, scales) for row in rows[start + 1 :] if row.cells != rows[start].cells]
    spellings: dict[tuple[str, str], str] = {}
    for (column, name), _ in Counter(pair for _, names, _ in records for pair in names.items()).most_common():
        spellings.setdefault((column, _folded(name)), name)
    found: dict[tuple[str, ...], tuple[int, Rating]] = {}
    remarks: dict[str, list[int]] = defaultdict(list)
    for line, typed, scores in records:
        names = {column: spellings[column, _folded(name)] for column, name in typed.items()}
        if names != typed:
            remarks["A name in another letter case or Unicode form is read as its commonest spelling"].append(line)
        if scores.get("existence") == 0 and any(scores.get(scale) != 0 for scale in KNOWLEDGE_SCALES):
            rule = "Existence is 0 but correctness or relevance is not: a score is kept, and an empty cell counts as 0"
            remarks[rule].append(line)
            scores = dict.fromkeys(KNOWLEDGE_SCALES, 0) | scores
        item, system, rater = (names[key] for key in KEYS)
        rating = Rating(item, system, rater, names.get("split", ""), names.get("dialogue", item), scores)
        first_line, first = found.setdefault((item, system, rater, rating.split), (line, rating))
        if first != rating:
            raise KgError(
                f"{path}, lines {first_line} and {line}: {rater} rates {system} on item {item} twice, "
                "with different scores. Delete one of the two rows."
            )
        if first_line != line:
            remarks["A row repeats an earlier one, and counts once"].append(line)
    ratings = [rating for _, rating in found.values()]
    systems = [System(name, {}) for name in dict.fromkeys(rating.system for rating in ratings)]
    if len(systems) > MAX_SYSTEMS:
        raise KgError(f"{path} names {len(systems)} systems; the limit is {MAX_SYSTEMS}. Report on some at a time.")
    notes = [f"{remark} ({len(lines)} of the rows, first on line {lines[0]})." for remark, lines in remarks.items()]
    return Ratings(scales, systems, ratings, notes=notes)


def _header(path: Path, rows: list[Row]) -> tuple[int, list[str], tuple[str, ...]]:
    """Where the headings stand, what each column holds, and the scales. Titles may come before them."""
    wanted = f"A ratings file has the columns {', '.join((*KEYS, *SCALES))}, and may have split."
    for number, (line, cells) in enumerate(rows):
        columns = [re.sub(r"^knowledge[\s_-]*", "", cell.casefold()) for cell in cells]
        if len({*columns} & {*KEYS, *SCALES}) < 2:
            continue
        scales = (PREFERENCE,) if PREFERENCE in columns and not {*columns} & {*SCALES} else SCALES
        if missing := [column for column in (*KEYS, *scales) if column not in columns]:
            raise KgError(f"{path}, line {line}: no column {', '.join(missing)}. {wanted}")
        if repeated := [column for column in (*NAMES, *scales) if columns.count(column) > 1]:
            raise KgError(f"{path}, line {line}: two columns are called {repeated[0]}. Delete or rename one.")
        return number, columns, scales
    raise KgError(f"{path} is not a study, and has no row of headings. {wanted}")


def _record(
    path: Path, row: Row, columns: list[str], scales: tuple[str, ...]
) -> tuple[int, dict[str, str], dict[str, int]]:
    """A row's line, its names, and those of its scores that are not missing."""
    try:
        if len(row.cells) > len(columns):
            raise KgError(f"{len(row.cells)} cells under {len(columns)} headings. Quote a cell that holds a separator.")
        cells = dict(zip_longest(columns, row.cells, fillvalue=""))
        names = {column: _name(column, cells[column]) for column in NAMES if column in cells}
        return row.line, names, {scale: score for scale in scales if (score := _score(scale, cells[scale])) is not None}
    except KgError as error:
        raise KgError(f"{path}, line {row.line}: {error}") from None


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _name(column: str, cell: str) -> str:
    if not cell:
        raise KgError(f"the {column} is empty. Fill it in, or delete the row.")
    if spreadsheet_text(cell[1:]) == cell:  # The apostrophe that `to_csv` puts before a formula.
        cell = cell[1:]
    return cell.lower() if column == "split" else " ".join(cell.split())


def _score(scale: str, cell: str) -> int | None:
    if cell.casefold() in NO_SCORE:
        return None
    if not re.fullmatch(r"[012]([.,]0*)?", cell):
        raise KgError(f"{scale} is {cell[:40]!r}. A score is 0, 1 or 2, or empty if it is missing.")
    return int(cell[0])
