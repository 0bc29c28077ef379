"""The study's web application. Every request for data needs a rater's own token or the owner's key."""

import logging
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Depends, FastAPI, Header, Request, Response
from fastapi.responses import FileResponse, PlainTextResponse, RedirectResponse
from pydantic import BaseModel, Field, StrictInt

from parlai_kg.crowd.bots import Responder
from parlai_kg.crowd.progress import progress
from parlai_kg.crowd.raters import PROLIFIC, enrol
from parlai_kg.crowd.study import Study
from parlai_kg.crowd.work import Desk, Refusal, Shift
from parlai_kg.errors import KgError
from parlai_kg.web.serving import new_app, refusal

STATIC = Path(__file__).parent / "static"
MAX_MESSAGE_CHARS = 500
PROLIFIC_QUERY = "PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"


class Place(BaseModel):
    page: int = Field(ge=0, lt=2**31)
    turn: int = Field(ge=0, lt=2**31)


class Submission(Place):
    answers: list[dict[str, StrictInt]]


class Message(Place):
    text: str = Field(max_length=MAX_MESSAGE_CHARS)


class Step(BaseModel):
    step: Literal["consented", "trained", "more"]


def _bearer(authorization: Annotated[str, Header()] = "") -> str:
    return authorization.removeprefix("Bearer ")


Token = Annotated[str, Depends(_bearer)]


def _matches(given: str, key: str) -> bool:
    return secrets.compare_digest(given.encode(), key.encode())


def study_app(study: Study, shift: Shift, bots: Mapping[str, Responder], prolific_code: str | None) -> FastAPI:
    app = new_app(STATIC)

    @contextmanager
    def desk_of(token: str) -> Iterator[Desk]:
        """The transaction ends before the response is sent, so what is acknowledged is on disk."""
        with study.transaction() as db:
            yield Desk(study, db, token, shift)

    @app.exception_handler(Refusal)
    def refuse(request: Request, error: Refusal) -> Response:
        return refusal(error.status, str(error))

    @app.exception_handler(KgError)
    def apologise(request: Request, error: KgError) -> Response:
        """Such as a full disk. The cause names the owner's files, so it goes only to the log."""
        logging.getLogger(__name__).error("%s", error)
        return refusal(503, "The study cannot save your work just now. Try again in a few minutes.")

    @app.get("/")
    def rater_page() -> Response:
        return FileResponse(STATIC / "index.html")

    @app.get("/progress")
    def owner_page() -> Response:
        return FileResponse(STATIC / "progress.html")

    @app.get("/prolific")
    def arrive(key: str = "", PROLIFIC_PID: str = "", SESSION_ID: str = "") -> Response:
        if not prolific_code or not _matches(key, study.prolific_key):
            return PlainTextResponse("This link is not valid.", 401)
        if not all(re.fullmatch(r"[\w-]{1,64}", value, re.ASCII) for value in (PROLIFIC_PID, SESSION_ID)):
            return PlainTextResponse("This link lacks your Prolific IDs. Open the study from Prolific.", 422)
        with study.transaction() as db:
            rater = enrol(db, PROLIFIC, PROLIFIC_PID, SESSION_ID, prolific_code)
        # Participants all have the key, and may learn one another's IDs. Only the session's ID is theirs alone.
        if not _matches(SESSION_ID, rater["session"]):
            return PlainTextResponse("This Prolific ID has already joined the study, in another session.", 403)
        return RedirectResponse(f"./#{rater['token']}", 303)

    @app.get("/api/progress")
    def owner_view(token: Token) -> Any:
        if not _matches(token, study.owner_key):
            raise Refusal(401, "This page needs the link that `parlai-kg crowd serve` prints.")
        return progress(study)

    @app.get("/api/wording")
    def wording(token: Token) -> Any:
        with desk_of(token):
            return study.wording | {"max_message": MAX_MESSAGE_CHARS}

    @app.get("/api/state")
    def state(token: Token) -> Any:
        with desk_of(token) as desk:
            return desk.state()

    @app.post("/api/step")
    def step(body: Step, token: Token) -> Any:
        with desk_of(token) as desk:
            if body.step == "more":
                desk.carry_on()
            else:
                desk.reach(body.step)
            return desk.state()

    @app.post("/api/answers")
    def answer(body: Submission, token: Token) -> Any:
        with desk_of(token) as desk:
            desk.answer(body.page, body.turn, body.answers)
            return desk.state()

    @app.post("/api/message")
    def say(body: Message, token: Token) -> Any:
        if not (text := body.text.strip()):
            raise Refusal(422, "Type a message first.")
        with desk_of(token) as desk:
            before = desk.chat_before(body.page, body.turn)
        if before:
            system, topic, history = before
            try:
                reply = bots[system](topic, history, text)  # Outside the transaction: others need not wait.
            except Exception as error:  # Its text may name the model.
                logging.getLogger(__name__).exception("%s could not reply.", system)
                raise Refusal(503, "The program could not reply. Try again, or try another message.") from error
            with desk_of(token) as desk:
                desk.add_turn(body.page, body.turn, text, reply)
        return state(token)

    return app
