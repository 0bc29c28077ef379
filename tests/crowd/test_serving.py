"""The server as raters' browsers use it."""

import json
import shutil
import sqlite3
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient

from parlai_kg.crowd import raters
from parlai_kg.crowd.progress import progress
from parlai_kg.crowd.ratings import from_study
from parlai_kg.crowd.server import study_app
from parlai_kg.crowd.study import SCALES, Study
from parlai_kg.crowd.work import Shift

TWOS = dict.fromkeys(SCALES, 2)


class Rater:
    def __init__(self, client, token, script):
        self.client, self.script, self.headers = client, script, {"Authorization": f"Bearer {token}"}

    def state(self):
        return self.client.get("/api/state", headers=self.headers).json()

    def post(self, path, **body):
        return self.client.post(f"/api/{path}", json=body, headers=self.headers)

    def begin(self):
        self.post("step", step="consented")
        return self.post("step", step="trained").json()

    def answer(self, page, answers=None, **manner):
        answers = answers or [self.script.scores(text, **manner) for text in page["replies"]]
        return self.post("answers", page=page["id"], turn=page["turn"], answers=answers)

    def finish(self, **manner):
        state = self.begin()
        while state["stage"] == "work":
            state = self.answer(state["page"], **manner).json()
        return state


@pytest.fixture
def invite(script):
    def invite(study, count, bots=None, **shift):
        client = TestClient(study_app(study, Shift(**shift), bots or {}, "C0DE"))
        with study.transaction() as db:
            return [Rater(client, raters.enrol(db, raters.INVITATION)["token"], script) for _ in range(count)]

    return invite


@pytest.fixture
def later(monkeypatch):
    def later(minutes):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + 60 * minutes)

    return later


def test_fifty_raters_at_once_give_each_item_its_number(make_study, serve, script):
    study = make_study(items=30, raters=5)
    server, gate = serve("serve", study.path, "--invitations", 50), threading.Barrier(50)

    def work(token):
        gate.wait()
        return Rater(client, token, script).finish()["stage"]

    with httpx.Client(base_url=server.url, timeout=120, trust_env=False) as client, ThreadPoolExecutor(50) as pool:
        assert set(pool.map(work, server.tokens)) == {"done"}
    rows = [row for row in from_study(study).rows if row.system == "sys-alpha"]
    assert Counter(row.item for row in rows) == {f"i{n}": 5 for n in range(30)}
    assert len({(row.item, row.rater) for row in rows}) == 150


def test_an_acknowledged_rating_survives_kill_9_and_a_double_submit_counts_once(make_study, serve, script):
    study = make_study(check_every=0)
    first = serve("serve", study.path)
    assert first.url.startswith("http://127.0.0.1:")
    with httpx.Client(base_url=first.url, timeout=60, trust_env=False) as client, ThreadPoolExecutor(4) as pool:
        rater = Rater(client, first.tokens[0], script)
        page = rater.begin()["page"]
        states = [reply.json() for reply in pool.map(lambda _: rater.answer(page, [TWOS] * 2), range(4))]
        first.process.kill()
    first.process.wait()
    assert states == [states[0]] * 4
    assert [row.scores for row in from_study(study).rows] == [TWOS] * 2

    second = serve("serve", study.path)
    assert second.tokens == first.tokens
    with httpx.Client(base_url=second.url, timeout=60, trust_env=False) as rater.client:
        assert rater.answer(page, [dict.fromkeys(SCALES, 1)] * 2).json() == states[0]
    assert [row.scores for row in from_study(study).rows] == [TWOS] * 2


def test_a_rater_is_told_to_try_again_while_the_study_cannot_be_written(make_study, invite, caplog):
    study = make_study()
    (rater,) = invite(study, 1)
    away = study.path.rename(study.path.with_name("away"))
    refused = rater.post("step", step="consented")
    assert refused.status_code == 503 and "Try again" in refused.text and str(study.path) not in refused.text
    assert str(study.path) in caplog.text
    away.rename(study.path)
    assert rater.post("step", step="consented").json() == {"stage": "training"}


def test_no_work_before_consent_and_practice(make_study, invite):
    (rater,) = invite(make_study(), 1)
    assert rater.state() == {"stage": "consent"}
    assert rater.post("step", step="trained").status_code == 409
    assert rater.post("step", step="consented").json() == {"stage": "training"}
    assert rater.begin()["page"] == rater.state()["page"]


def test_an_abandoned_item_goes_to_another_and_late_work_counts_only_if_it_has_not(make_study, invite, later):
    study = make_study(items=2, raters=1, check_every=0)
    slow, slower, prompt = invite(study, 3, items_per_rater=1)
    pages = {rater: rater.begin()["page"] for rater in (slow, slower)}
    assert prompt.state() == {"stage": "full"}
    later(21)
    assert slow.answer(pages[slow]).json()["stage"] == "done"
    taken = prompt.begin()["page"]
    assert taken["history"] == pages[slower]["history"]
    assert slower.answer(pages[slower]).status_code == 409
    prompt.answer(taken)
    assert {row.rater for row in from_study(study).rows} == {"r1", "r3"}
    assert progress(study)["complete"] == 2


def test_the_code_stays_on_view_when_an_item_comes_free(make_study, invite, later):
    quitter, stayer = invite(make_study(items=2, raters=1), 2)
    quitter.begin()
    done = stayer.finish()
    later(21)
    assert not done["more"] and stayer.state() == done | {"more": True}
    assert stayer.post("step", step="more").json()["stage"] == "work"


def test_a_rater_who_fails_the_check_is_excluded_and_replaced(make_study, invite, summary, crowd, script):
    study = make_study(raters=1)
    careless, careful = invite(study, 2)
    assert careless.finish(rater=1, attentive=False)["code"]
    careful.finish()
    found = summary(study.path)
    assert found["excluded"] == [{"rater": "r1", "origin": "invitation", "reason": "failed 1 of 1 attention checks"}]
    assert found["means"]["sys-alpha"] == script.means(0, range(4), [0])
    assert "failed 1 of 1 attention checks" in crowd("report", study.path)

    crowd("exclude", study.path, "r2", "--reason", "withdrew")
    assert progress(study)["done"] == 0
    assert "r2 is excluded: withdrew" in crowd("report", study.path, fails=True)
    assert "no rater r9" in crowd("exclude", study.path, "r9", "--reason", "x", fails=True)


def test_a_participant_id_that_looks_like_a_name_takes_nobodys_exclusion(make_study, invite, crowd):
    study = make_study(raters=1)
    with study.transaction() as db:
        for participant in ("r3", "r4"):
            raters.enrol(db, raters.PROLIFIC, participant)
    careless, _ = invite(study, 2)
    careless.finish(attentive=False)
    crowd("exclude", study.path, "r4", "--reason", "withdrew")
    assert [each["name"] for each in progress(study)["raters"] if "excluded" in each["status"]] == ["r3", "r4"]


def test_checks_recur_and_one_slip_in_many_is_forgiven(make_study, invite):
    study = make_study(items=9, raters=1, check_every=2)
    (rater,) = invite(study, 1)
    state, checks = rater.begin(), []
    while state["stage"] == "work":
        if len(state["page"]["replies"]) == 1:
            checks.append(state["done"])
        state = rater.answer(state["page"], attentive=state["done"] != 7).json()
    assert checks == [1, 3, 5, 7, 9]
    assert [(each["checks"], each["status"]) for each in progress(study)["raters"]] == [("4 of 5", "finished")]


def test_systems_are_shuffled_and_never_named(make_study, invite):
    (rater,) = invite(make_study(items=40, check_every=0), 1)
    state, firsts = rater.begin(), set()
    sent = rater.client.get("/api/wording", headers=rater.headers).text
    while state["stage"] == "work":
        sent += json.dumps(state)
        firsts.add(state["page"]["replies"][0][:8])
        state = rater.answer(state["page"]).json()
    assert firsts == {"Answer 0", "Answer 1"}
    assert "sys-" not in sent and "unseen" not in sent


def test_a_rater_reaches_only_their_own_work(make_study, invite, script):
    study = make_study()
    one, other = invite(study, 2)
    page = one.begin()["page"]
    other.begin()
    assert other.answer(page).status_code == 404
    assert other.post("message", page=page["id"], turn=0, text="Hi").status_code == 404
    assert one.client.get("/api/progress", headers=one.headers).status_code == 401
    for path in ("state", "wording", "progress"):
        assert one.client.get(f"/api/{path}").status_code == 401
    assert from_study(study).rows == []
    owner = one.client.get("/api/progress", headers={"Authorization": f"Bearer {study.owner_key}"})
    assert owner.json()["in_hand"] == 2


@pytest.mark.parametrize(
    "answers",
    [[TWOS], [TWOS, {}], *([TWOS, TWOS | wrong] for wrong in ({"fluency": 3}, {"fluency": "2"}, {"existence": 0}))],
)
def test_malformed_answers_are_refused_whole(make_study, invite, answers):
    study = make_study()
    (rater,) = invite(study, 1)
    assert rater.answer(rater.begin()["page"], answers).status_code == 422
    assert from_study(study).rows == []


def test_bodies_are_limited_and_pages_confined_to_our_host(make_study, invite):
    (rater,) = invite(make_study(), 1)
    assert rater.post("step", step="x" * 70_000).status_code == 413
    assert rater.client.post("/api/step", content=iter([b"{}"])).status_code == 411
    assert rater.client.get("/").headers["content-security-policy"].startswith("default-src 'self';")
    assert rater.client.get("/docs").status_code == 404


def test_prolific_raters_resume_by_their_session_and_get_the_studys_code(make_study, invite, script):
    study = make_study(items=25)
    client = invite(study, 1)[0].client

    def arrive(**changes):
        query = {"key": study.prolific_key, "PROLIFIC_PID": "5f1a", "STUDY_ID": "s", "SESSION_ID": "77"} | changes
        return client.get("/prolific", params=query, follow_redirects=False)

    link = arrive().headers["location"]
    assert arrive().headers["location"] == link != arrive(PROLIFIC_PID="5f1b").headers["location"]
    wrong = ({"key": "é"}, {"SESSION_ID": "78"}, {"PROLIFIC_PID": "{{%PROLIFIC_PID%}}"})
    assert [arrive(**changes).status_code for changes in wrong] == [401, 403, 422]
    done = Rater(client, link.partition("#")[2], script).finish()
    assert (done["code"], done["prolific"], progress(study)["done"]) == ("C0DE", True, 20)
    closed = TestClient(study_app(study, Shift(), {}, None))
    assert closed.get("/prolific", params={"key": study.prolific_key}).status_code == 401


def test_a_chat_is_rated_turn_by_turn_and_counts_once_finished(make_study, invite):
    study = make_study(items=1, systems=["sys-alpha"], kind="chat", turns=2, check_every=0)
    heard = []

    def bot(topic, history, message):
        if message == "Fail":
            raise RuntimeError("sys-alpha broke")
        heard.append((topic, history, message))
        return f"Reply {len(heard)}"

    (rater,) = invite(study, 1, {"sys-alpha": bot})
    page = rater.begin()["page"]

    def say(turn, text):
        return rater.post("message", page=page["id"], turn=turn, text=text)

    assert rater.answer(page, [TWOS]).status_code == 409
    assert [say(0, text).status_code for text in (" ", "x" * 501, "Fail")] == [422, 422, 503]
    assert "sys-alpha" not in say(0, "Fail").text
    assert say(0, "One").json() == say(0, "One").json()
    assert say(1, "Too soon").status_code == 409
    rater.answer(rater.state()["page"], [TWOS])
    assert from_study(study).rows == [] and "not finished" in from_study(study).notes[0]
    assert rater.answer(say(1, "Two").json()["page"], [TWOS]).json()["stage"] == "done"
    assert say(2, "Three").status_code == 409
    assert heard == [("Otters", [], "One"), ("Otters", ["One", "Reply 1"], "Two")]
    assert [(row.message, row.reply) for row in from_study(study).rows] == [("One", "Reply 1"), ("Two", "Reply 2")]


def test_a_version_1_study_opens_and_carries_on(tmp_path, summary, script):
    path = tmp_path / "old.sqlite"
    with closing(sqlite3.connect(path)) as db:
        db.executescript(Path(__file__).with_name("study-version-1.sql").read_text())
    assert summary(path)["means"]["sys-beta"] == script.means(1, range(2), [0])
    assert Rater(TestClient(study_app(Study(path), Shift(), {}, None)), "second", script).finish(rater=1)["code"]
    assert summary(path)["means"]["sys-beta"] == script.means(1, range(2), [0, 1])


def test_other_files_are_named_for_what_they_are(make_study, tmp_path, crowd):
    newer, cut, other = (tmp_path / name for name in ("newer", "cut", "other"))
    shutil.copy(make_study().path, newer)
    cut.write_bytes(newer.read_bytes()[:5000])
    for path, statement in ((newer, "PRAGMA user_version = 2"), (other, "CREATE TABLE t (x)")):
        with closing(sqlite3.connect(path)) as db:
            db.execute(statement)
    assert "version 2" in crowd("serve", newer, fails=True)
    assert "malformed" in crowd("serve", cut, fails=True)
    assert "is not a study" in crowd("serve", other, fails=True)
    assert "No such file" in crowd("serve", tmp_path / "missing", fails=True)
