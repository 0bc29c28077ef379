"""The JSON API, in which the server keeps each conversation. The page uses it too."""

import secrets
from dataclasses import dataclass, field
from typing import Any

from cachetools import TTLCache
from fastapi import APIRouter
from pydantic import BaseModel

from parlai_kg.chat import Conversation, Question
from parlai_kg.serve.batching import Batcher
from parlai_kg.serve.limits import Limits
from parlai_kg.serve.model import Served, shown
from parlai_kg.serve.refusals import Refusal, Text, check_length


class Opening(BaseModel, extra="forbid"):
    topic: Text = ""
    knowledge: Text = ""


class Message(BaseModel, extra="forbid"):
    text: Text


@dataclass
class Visit:
    conversation: Conversation
    id: str = field(default_factory=lambda: secrets.token_urlsafe(18))
    """Whoever has it can read the conversation."""
    turns: list[dict[str, Any]] = field(default_factory=list)
    pending: str | None = None
    """The message that is being answered."""

    def view(self) -> dict[str, Any]:
        return {"id": self.id, "topic": self.conversation.topic, "turns": self.turns, "pending": self.pending}


def visitors_api(served: Served, batcher: Batcher, limits: Limits) -> APIRouter:
    """Every route is a coroutine, so that they take turns at `visits`."""
    api = APIRouter(prefix="/api")
    visits: TTLCache[str, Visit] = TTLCache(limits.max_conversations, 60 * limits.idle_minutes)

    def find(name: str) -> Visit:
        if not (visit := visits.get(name)):
            reason = f"This conversation has ended or never began. One ends after {limits.idle_minutes:g} idle minutes."
            raise Refusal(404, "conversation_not_found", reason)
        visits[name] = visit  # Its idle time starts again.
        return visit

    @api.get("/info")
    async def info() -> Any:
        return {**served.describe(), "limits": limits.as_dict()}

    @api.post("/conversations", status_code=201)
    async def start(opening: Opening | None = None) -> Any:
        opening = opening or Opening()
        check_length(opening.topic, limits.max_message_chars, "The topic", "topic")
        check_length(opening.knowledge, limits.max_knowledge_chars, "The knowledge", "knowledge")
        if len(visits) >= limits.max_conversations:  # The cache itself would drop another visitor's.
            reason = f"The server is full: it holds {limits.max_conversations:,} conversations at most. Try later."
            raise Refusal(429, "too_many_conversations", reason)
        visit = Visit(served.bot.conversation(opening.topic.strip(), knowledge=opening.knowledge.strip()))
        visits[visit.id] = visit
        return visit.view()

    @api.get("/conversations/{name}")
    async def read(name: str) -> Any:
        return find(name).view()

    @api.delete("/conversations/{name}")
    async def end(name: str) -> Any:
        del visits[find(name).id]
        return {"id": name, "deleted": True}

    @api.post("/conversations/{name}/messages")
    async def say(name: str, message: Message) -> Any:
        visit, text = find(name), message.text.strip()
        check_length(text, limits.max_message_chars, "The message", "text")
        if not text:
            raise Refusal(400, "invalid_value", "The message is empty.", "text")
        if visit.pending:
            raise Refusal(409, "reply_pending", "The last message has not been answered yet. Wait for its reply.")
        if len(visit.turns) >= limits.max_turns:
            reason = f"A conversation holds {limits.max_turns:,} messages at most. Start a new one."
            raise Refusal(409, "conversation_full", reason)
        visit.pending = text
        try:
            reply = shown(await batcher.ask(Question(visit.conversation, text)))
        finally:
            visit.pending = None
        visit.turns.append({"message": text, "reply": reply})
        return reply

    return api
