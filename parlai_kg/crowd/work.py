"""Handing out items and taking answers. One `Desk` is one rater's dealings within one transaction."""

import json
import random
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from sqlite3 import Connection, Row
from typing import Any

from parlai_kg.crowd.raters import PROLIFIC
from parlai_kg.crowd.study import CHECK, KNOWLEDGE_SCALES, PREFERENCE, Study
from parlai_kg.flags import Flags, flag

PROLIFIC_ITEMS = 20
Answers = Sequence[Mapping[str, int]]
"""For each reply on a page, its score on each scale."""

# An item's places are held by the raters who are not excluded, and have finished it or still have time to.
HELD = """(SELECT count(*) FROM assignments held JOIN raters ON raters.id = held.rater
    WHERE held.item = items.id AND raters.excluded IS NULL AND (held.finished IS NOT NULL OR held.expires > :now))"""
ASSIGNMENTS = f"""SELECT assignments.*, context, replies, expected,
        expected IS NOT NULL OR expires > :now OR {HELD} < :places AS workable
    FROM assignments JOIN items ON items.id = assignments.item WHERE assignments.rater = :rater"""
FREE_ITEMS = f"""SELECT items.*, {HELD} AS taken FROM items WHERE expected IS NULL AND taken < :places
    AND NOT EXISTS (SELECT 1 FROM assignments WHERE rater = :rater AND item = items.id)"""


@dataclass(frozen=True)
class Shift(Flags):
    minutes: float = flag(20.0, "An item that is left untouched for this long is handed out again.", low=0.001)
    items_per_rater: int | None = flag(
        None,
        f"The most items for one rater. Unset, it is {PROLIFIC_ITEMS} from Prolific, and no limit by invitation.",
        type=int,
        low=1,
    )


class Refusal(Exception):
    """A rater's request that is not carried out, with its HTTP status and a reason for the rater."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Desk:
    def __init__(self, study: Study, db: Connection, token: str, shift: Shift) -> None:
        self.study, self.db, self.shift, self.now = study, db, shift, time.time()
        rater = db.execute("SELECT * FROM raters WHERE token = ?", (token,)).fetchone()
        if rater is None:
            raise Refusal(401, "This link is not valid. Open the whole link that you were given.")
        self.rater = dict(rater)

    def reach(self, milestone: str) -> None:
        """Note when the rater first `consented`, was `trained` or `finished`."""
        if milestone == "trained" and not self.rater["consented"]:
            raise Refusal(409, "Please give your consent first.")
        self._set(milestone, self.rater[milestone] or self.now)

    def carry_on(self) -> None:
        self._set("finished", None)

    def state(self) -> dict[str, Any]:
        """What the rater's browser shows next. It names no system."""
        done = self._count("finished IS NOT NULL AND expected IS NULL")
        left = self._items_left(done)
        if self.rater["trained"] and not self.rater["finished"] and not self.rater["excluded"]:
            assignment = self._check_due(done) or (left and self._next_item())
            if assignment:
                self._extend(assignment)
                return {"stage": "work", "page": self._page(assignment), "done": done, "total": done + left}
        if done or self.rater["trained"]:
            self.reach("finished")  # So that a reload shows the code again, even if an item has come free.
            prolific = self.rater["platform"] == PROLIFIC
            return {"stage": "done", "code": self.rater["code"], "prolific": prolific, "more": left > 0}
        if not left:
            return {"stage": "full"}
        return {"stage": "training" if self.rater["consented"] else "consent"}

    def answer(self, page: int, turn: int, answers: Answers) -> None:
        """Store a page's scores, or those of one turn of a chat. A second submission changes nothing."""
        assignment = self._own(page)
        if assignment["finished"] or turn < self._turns_rated(assignment):
            return
        self._claim(assignment)
        live = self._is_live(assignment)
        if turn != (len(self._turns(assignment)) - 1 if live else 0):
            raise Refusal(409, "There is no such reply to rate yet.")
        systems = json.loads(assignment["shown"])
        self._validate(answers, len(systems))
        scores = dict(zip(systems, answers, strict=True))
        self.db.executemany(
            "INSERT INTO ratings VALUES (?, ?, ?, ?, ?)",
            [(page, turn, system, scale, score) for system in systems for scale, score in scores[system].items()],
        )
        if not live or turn + 1 == self.study.design.turns:
            self.db.execute("UPDATE assignments SET finished = ? WHERE id = ?", (self.now, page))
        if assignment["expected"]:
            self._judge(page, json.loads(assignment["expected"]).items() <= scores[CHECK].items())

    def chat_before(self, page: int, turn: int) -> tuple[str, str, list[str]] | None:
        """The system, topic and utterances that a message for `turn` follows; None if it has its reply already."""
        assignment = self._own(page)
        turns = self._turns(assignment)
        if turn < len(turns):
            return None
        if assignment["finished"] or not self._is_live(assignment) or turn != self._turns_rated(assignment):
            raise Refusal(409, "This page does not take a message now.")
        self._claim(assignment)
        topic = json.loads(assignment["context"])["topic"]
        return json.loads(assignment["shown"])[0], topic, [text for pair in turns for text in pair]

    def add_turn(self, page: int, turn: int, message: str, reply: str) -> None:
        self.db.execute("INSERT OR IGNORE INTO turns VALUES (?, ?, ?, ?)", (page, turn, message, reply))

    def record(self, item: Row, answers: Answers) -> bool:
        """Store answers given elsewhere, in the order of the item's replies, if the item has a place for them."""
        if not item["expected"] and not self._query(f"{FREE_ITEMS} AND id = :id", id=item["id"]):
            return False
        self.answer(self._assign(item, shuffle=False)["id"], 0, answers)
        return True

    def _query(self, sql: str, **values: Any) -> list[Row]:
        common = {"now": self.now, "rater": self.rater["id"], "places": self.study.design.raters}
        return self.db.execute(sql, common | values).fetchall()

    def _set(self, column: str, value: float | str | None) -> None:
        if self.rater[column] != value:
            self.rater[column] = value
            self._query(f"UPDATE raters SET {column} = :value WHERE id = :rater", value=value)

    def _count(self, condition: str) -> int:
        return self._query(f"SELECT count(*) FROM ({ASSIGNMENTS}) WHERE {condition}")[0][0]

    def _items_left(self, done: int) -> int:
        if self.rater["excluded"]:
            return 0
        left = self._count("finished IS NULL AND expected IS NULL AND workable")
        left += self._query(f"SELECT count(*) FROM ({FREE_ITEMS})")[0][0]
        limit = self.shift.items_per_rater or (PROLIFIC_ITEMS if self.rater["platform"] == PROLIFIC else None)
        return left if limit is None else max(0, min(left, limit - done))

    def _check_due(self, done: int) -> Row | None:
        every = self.study.design.check_every
        if not every or self._count("passed IS NOT NULL") * every >= done:
            return None
        begun = self._query(f"{ASSIGNMENTS} AND finished IS NULL AND expected IS NOT NULL")
        checks = "SELECT * FROM items WHERE expected IS NOT NULL ORDER BY random()"
        return begun[0] if begun else self._assign(self._query(checks)[0])

    def _next_item(self) -> Row:
        """The item in hand, or else one with the fewest raters, so that the last places are on different items."""
        begun = self._query(f"{ASSIGNMENTS} AND finished IS NULL AND expected IS NULL AND workable ORDER BY -expires")
        return begun[0] if begun else self._assign(self._query(f"{FREE_ITEMS} ORDER BY taken, random() LIMIT 1")[0])

    def _assign(self, item: Row, shuffle: bool = True) -> Row:
        systems = [system for system, _ in json.loads(item["replies"])]
        if shuffle:
            random.SystemRandom().shuffle(systems)
        added = self.db.execute(
            "INSERT INTO assignments (item, rater, shown, started, expires) VALUES (?, ?, ?, ?, 0)",
            (item["id"], self.rater["id"], json.dumps(systems), self.now),
        )
        return self._own(added.lastrowid)

    def _own(self, page: int | None) -> Row:
        found = self._query(f"{ASSIGNMENTS} AND assignments.id = :page", page=page)
        if not found:
            raise Refusal(404, "You have no such page.")
        return found[0]

    def _claim(self, assignment: Row) -> None:
        """Late work is welcome as long as nobody else has taken its place."""
        if not assignment["workable"]:
            raise Refusal(409, "That page was open for too long, so it went to somebody else.")
        self._extend(assignment)

    def _extend(self, assignment: Row) -> None:
        expires = self.now + 60 * self.shift.minutes
        self.db.execute("UPDATE assignments SET expires = ? WHERE id = ?", (expires, assignment["id"]))

    def _is_live(self, assignment: Row) -> bool:
        return self.study.design.kind == "chat" and not assignment["expected"]

    def _turns(self, assignment: Row) -> list[Row]:
        return self._query("SELECT message, reply FROM turns WHERE assignment = :id ORDER BY turn", id=assignment["id"])

    def _turns_rated(self, assignment: Row) -> int:
        return self._query("SELECT count(DISTINCT turn) FROM ratings WHERE assignment = :id", id=assignment["id"])[0][0]

    def _page(self, assignment: Row) -> dict[str, Any]:
        page = {"id": assignment["id"], "turn": 0, **json.loads(assignment["context"])}
        if not self._is_live(assignment):
            texts = dict(json.loads(assignment["replies"]))
            return page | {"replies": [texts[system] for system in json.loads(assignment["shown"])]}
        said = [text for pair in self._turns(assignment) for text in pair]
        turn = self._turns_rated(assignment)
        history, unrated = said[: 2 * turn + 1], said[2 * turn + 1 :]
        return page | {"turn": turn, "turns": self.study.design.turns, "history": history, "replies": unrated}

    def _validate(self, answers: Answers, replies: int) -> None:
        scales = self.study.scales
        if len(answers) != replies or any(set(scores) != set(scales) for scores in answers):
            raise Refusal(422, f"Give each of the {replies} replies a score for {', '.join(scales)}.")
        if any(type(score) is not int or not 0 <= score <= 2 for scores in answers for score in scores.values()):
            raise Refusal(422, "A score is 0, 1 or 2.")
        if scales == (PREFERENCE,):
            if sum(scores[PREFERENCE] for scores in answers) != 2:
                raise Refusal(422, "Choose one reply, or a tie.")
        elif any(scores[scale] and not scores["existence"] for scores in answers for scale in KNOWLEDGE_SCALES):
            raise Refusal(422, "A reply that holds no knowledge gets 0 for correctness and relevance.")

    def _judge(self, page: int, passed: bool) -> None:
        self.db.execute("UPDATE assignments SET passed = ? WHERE id = ?", (passed, page))
        failed, taken = self._count("passed = 0"), self._count("passed IS NOT NULL")
        if failed > self.study.design.max_failed * taken and not self.rater["excluded"]:
            self._set("excluded", f"failed {failed} of {taken} attention checks")
