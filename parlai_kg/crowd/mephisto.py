"""Export a five-scale study as a Mephisto task, and import its results. Mephisto runs under its own Python."""

import json
import random
import shutil
from collections import Counter
from pathlib import Path
from sqlite3 import Connection, Row
from typing import Any

from parlai_kg.corpora.jsonl import json_lines
from parlai_kg.crowd.progress import raters_by_item
from parlai_kg.crowd.raters import enrol
from parlai_kg.crowd.study import Study
from parlai_kg.crowd.work import Desk, Refusal, Shift
from parlai_kg.errors import KgError
from parlai_kg.files import atomic

VERSION = 1
HERE = Path(__file__).parent


def export_task(study: Study, folder: Path, items_per_unit: int) -> int:
    """Write the items that still lack raters, and return the number of assignments. No file names a system."""
    if study.design.kind != "scales":
        raise KgError(f"{study.path} is a {study.design.kind} study. Only --kind scales can run on Mephisto.")
    if folder.exists():
        raise KgError(f"{folder} exists, and may hold results. Choose another folder, or delete it.")
    with study.transaction(write=False) as db:
        lacking = {item: study.design.raters - count for item, count in raters_by_item(db).items()}
        stored = db.execute("SELECT * FROM items").fetchall()
    items = [item for item in stored if lacking.get(item["id"], 0) > 0]
    checks = [item for item in stored if item["expected"] and study.design.check_every]
    if not items:
        raise KgError(f"Every item of {study.path} has its raters already.")
    chance = random.Random(study.design.seed)
    chance.shuffle(items)
    units = []
    for start in range(0, len(items), items_per_unit):
        batch = items[start : start + items_per_unit]
        if checks:
            batch.insert(chance.randint(1, len(batch)), chance.choice(checks))
        units.append({"study": study.id, "pages": [_page(item) for item in batch]})
    task = {"version": VERSION, "name": f"parlai-kg-{study.id[:8]}", "raters": max(lacking.values()), "units": units}
    with atomic(folder) as draft:
        shutil.copytree(HERE / "mephisto_task", draft, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copytree(HERE.parent / "web" / "static", draft / "page" / "web")
        shutil.copytree(
            HERE / "static", draft / "page" / "static", ignore=shutil.ignore_patterns("*.html", "served.js")
        )
        (draft / "page" / "wording.json").write_text(json.dumps(study.wording))
        (draft / "task.json").write_text(json.dumps(task))
    return len(units)


def _page(item: Row) -> dict[str, Any]:
    """An item's replies were shuffled when the study was made, so their order tells nothing."""
    return {
        "id": item["id"],
        **json.loads(item["context"]),
        "replies": [text for _, text in json.loads(item["replies"])],
    }


def import_results(study: Study, path: Path) -> Counter[str]:
    """Add each unit that the study does not have yet, and count what became of the units and their items."""
    outcome: Counter[str] = Counter()
    with study.transaction() as db:
        for line, unit in json_lines(path):
            try:
                if unit["version"] != VERSION or unit["study"] != study.id:
                    raise KgError(f"{path}, line {line}: this is no result of a task exported from {study.path}.")
                worker, pages, answers = str(unit["worker"]), [int(page) for page in unit["pages"]], unit["answers"]
                key = f"mephisto {unit['unit']}"
            except KeyError, TypeError, ValueError:
                raise KgError(f"{path}, line {line}: not a line of the results.jsonl that run.py writes.") from None
            if not db.execute("INSERT OR IGNORE INTO study VALUES (?, 'null')", (key,)).rowcount:
                outcome["units imported before"] += 1
                continue
            db.execute("SAVEPOINT unit")
            try:
                outcome += _add_unit(study, db, worker, pages, answers)
            except Refusal, TypeError, ValueError, AttributeError:  # A worker's browser can send anything.
                db.execute("ROLLBACK TO unit")
                outcome[f"unit of {worker} on line {line} left out, as its answers are malformed"] += 1
            db.execute("RELEASE unit")
    return outcome


def _add_unit(study: Study, db: Connection, worker: str, pages: list[int], answers: Any) -> Counter[str]:
    desk = Desk(study, db, enrol(db, "mephisto", worker)["token"], Shift())
    for milestone in ("consented", "trained", "finished"):
        desk.reach(milestone)
    outcome: Counter[str] = Counter()
    for page, scores in zip(pages, answers, strict=True):
        item = db.execute("SELECT * FROM items WHERE id = ?", (page,)).fetchone()
        if not desk.record(item, scores):
            outcome["items left out, as they had all their raters or this one already"] += 1
        elif not item["expected"]:
            outcome["items added"] += 1
    return outcome
