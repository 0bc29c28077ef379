"""Who the raters are: invited, sent by a platform, or excluded."""

import secrets
from sqlite3 import Connection, Row

from parlai_kg.crowd.study import new_token
from parlai_kg.errors import KgError

INVITATION = "invitation"
PROLIFIC = "prolific"


def rater_name(rater: int) -> str:
    """What reports and exports call a rater, in place of their ID on a platform."""
    return f"r{rater}"


def origin(rater: Row) -> str:
    return " ".join(filter(None, (rater["platform"], rater["participant"])))


def enrol(db: Connection, platform: str, participant: str | None = None, session: str = "", code: str = "") -> Row:
    """The platform's rater with that participant ID, who is added if new. Without an ID, always a new rater."""
    known = db.execute("SELECT * FROM raters WHERE platform = ? AND participant = ?", (platform, participant))
    if rater := known.fetchone():
        return rater
    added = db.execute(
        "INSERT INTO raters (token, code, platform, participant, session) VALUES (?, ?, ?, ?, ?)",
        (new_token(), code or secrets.token_hex(4).upper(), platform, participant, session),
    )
    return db.execute("SELECT * FROM raters WHERE id = ?", (added.lastrowid,)).fetchone()


def invitations(db: Connection) -> list[Row]:
    return db.execute("SELECT * FROM raters WHERE platform = ? AND excluded IS NULL", (INVITATION,)).fetchall()


def exclude(db: Connection, name: str, reason: str) -> None:
    """Their ratings stay in the file but leave the analysis, and their items are handed out again."""
    raters = db.execute("SELECT id, participant FROM raters").fetchall()
    found = [rater["id"] for rater in raters if name == rater_name(rater["id"])]  # First, as an ID may be `r3` too.
    found += [rater["id"] for rater in raters if name == rater["participant"]]
    if not found:
        raise KgError(f"The study has no rater {name}. The progress page lists them, as r1, r2 and so on.")
    db.execute("UPDATE raters SET excluded = ? WHERE id = ?", (reason, found[0]))
