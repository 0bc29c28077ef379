"""A request for a chat completion, and the dialogue that it holds. Fields that are not named here are ignored."""

import hashlib
import json
from itertools import groupby
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field

from parlai_kg.serve.limits import Limits
from parlai_kg.serve.refusals import Refusal, Text, check_length

MAX_CHOICES = 8
MAX_STOPS = 4
KNOWLEDGE_ROLES = ("system", "developer")
REPLAYED_CHARS = 10_000
"""The most of a history that is read. No model takes in as much, and parsing more would hold up the queue."""


def _parts(content: Any) -> Any:
    if not isinstance(content, str | list | None):
        raise ValueError("Input should be a string or a list of parts")
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _stops(stop: Any) -> Any:
    return [] if stop is None else [stop] if isinstance(stop, str) else stop


class Part(BaseModel):
    type: Literal["text", "refusal"]
    text: Text = ""
    refusal: Text = ""


class Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: Annotated[list[Part], BeforeValidator(_parts)] = []

    @property
    def text(self) -> str:
        return _joined([part.text or part.refusal for part in self.content], self.role)


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class Format(BaseModel):
    type: Literal["text"]


class Transcript(NamedTuple):
    knowledge: str
    history: list[str]
    """The user, the assistant, the user and so on, ending with the assistant. A user who said nothing has ""."""
    text: str
    """What is to be answered."""

    def recent(self, exchanges: int) -> list[str]:
        """The end of the history, in whole exchanges."""
        kept: list[str] = []
        left = REPLAYED_CHARS
        for text in reversed(self.history[-2 * exchanges :]):
            if not left and len(kept) % 2 == 0:
                break
            kept.append(text[max(len(text) - left, 0) :])
            left -= len(kept[-1])
        return kept[::-1]

    def digest(self, *more: str) -> bytes:
        """Of all that a conversation has been told by the end of the history, and of `more` after it."""
        return hashlib.sha256(json.dumps([self.knowledge, *self.history, *more]).encode()).digest()


class CompletionRequest(BaseModel):
    messages: list[Message] = Field(min_length=1)
    n: int | None = Field(None, ge=1, le=MAX_CHOICES)
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    stop: Annotated[list[Text], BeforeValidator(_stops), Field(max_length=MAX_STOPS)] = []
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    # A client that asks for what these rule out would fail on a reply in plain text, and further from the cause.
    response_format: Format | None = None
    tool_choice: Literal["none", "auto"] | None = None
    function_call: Literal["none", "auto"] | None = None
    logprobs: Literal[False] | None = None
    modalities: list[Literal["text"]] | None = None

    def transcript(self, limits: Limits) -> Transcript:
        """As in users' own dialogues, the assistant may start, and messages in a row from one role are joined."""
        knowledge = _joined([each.text for each in self.messages if each.role in KNOWLEDGE_ROLES], "system")
        check_length(knowledge, limits.max_knowledge_chars, "The text of the system messages", "messages")
        spoken = [each for each in self.messages if each.role not in KNOWLEDGE_ROLES]
        runs = groupby(spoken, key=lambda each: each.role)
        texts = [_joined([each.text for each in run], role) for role, run in runs]
        if spoken and spoken[0].role == "assistant":
            texts.insert(0, "")
        if len(texts) % 2 == 0:  # The user has not spoken last, so the assistant opens or goes on.
            return Transcript(knowledge, texts, "")
        if not texts[-1]:
            raise Refusal(400, "invalid_value", "The last user message is empty.", "messages")
        check_length(texts[-1], limits.max_message_chars, "The last user message", "messages")
        return Transcript(knowledge, texts[:-1], texts[-1])


def _joined(texts: list[str], role: str) -> str:
    """Pieces of knowledge stay apart, as paragraphs, or two with no full stop would become one sentence."""
    return ("\n\n" if role in KNOWLEDGE_ROLES else " ").join(filter(None, map(str.strip, texts)))
