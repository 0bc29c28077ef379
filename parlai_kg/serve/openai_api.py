"""`/v1/chat/completions` and `/v1/models`, in which the client keeps the conversation and sends it each time."""

import json
import re
import time
import uuid
from collections.abc import Iterator
from itertools import cycle, islice
from typing import Any, NamedTuple

from cachetools import TTLCache
from fastapi import APIRouter, Response

from parlai_kg.chat import Conversation, Question, Reply
from parlai_kg.serve.batching import Batcher
from parlai_kg.serve.limits import Limits
from parlai_kg.serve.model import Served, grounds
from parlai_kg.serve.openai_request import CompletionRequest
from parlai_kg.serve.refusals import Refusal


class Choice(NamedTuple):
    text: str
    finish_reason: str


def openai_api(served: Served, batcher: Batcher, limits: Limits) -> APIRouter:
    api = APIRouter(prefix="/v1")
    card = {"id": served.name, "object": "model", "created": served.started, "owned_by": "parlai-kg"}
    recent: TTLCache[bytes, Conversation] = TTLCache(limits.max_conversations, 60 * limits.idle_minutes)

    @api.get("/models")
    async def models() -> Any:
        return {"object": "list", "data": [card]}

    @api.get("/models/{name:path}")
    async def model(name: str) -> Any:
        if name != served.name:
            raise Refusal(404, "model_not_found", f"This server has one model, {served.name}.", "model")
        return card

    @api.post("/chat/completions")
    async def complete(request: CompletionRequest) -> Any:
        transcript = request.transcript(limits)
        history = transcript.recent(served.bot.remembered)
        # It leaves the cache while it is in use, so two clients with one history never share a conversation.
        kept = recent.pop(transcript.digest(), None)
        conversation = kept or served.bot.conversation("", history, transcript.knowledge, exact=False)
        try:
            reply = await batcher.ask(Question(conversation, transcript.text, candidates=request.n or 1))
        except Refusal:
            if kept:  # A client that tries again must not add a replay to a busy server's work.
                recent[transcript.digest()] = kept
            raise
        recent[transcript.digest(transcript.text, reply["text"].strip())] = conversation

        choices = [_shortened(choice, request, served) for choice in _choices(reply, request.n or 1, served)]
        read = sum(len(served.token_ends(text)) for text in (transcript.knowledge, *history, transcript.text))
        written = sum(len(served.token_ends(choice.text)) for choice in choices)
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": served.name}
        if not request.stream:
            whole = [
                _choice(index, reason, message={"role": "assistant", "content": text, "refusal": None})
                for index, (text, reason) in enumerate(choices)
            ]
            return {**head, "object": "chat.completion", "choices": whole, "usage": usage, **grounds(reply)}
        chunks = list(_chunks(choices, grounds(reply)))
        if request.stream_options and request.stream_options.include_usage:
            chunks = [*({**chunk, "usage": None} for chunk in chunks), {"choices": [], "usage": usage}]
        events = [json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
        return Response("".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]), media_type="text/event-stream")

    return api


def _choices(reply: Reply, count: int, served: Served) -> Iterator[Choice]:
    """The reply and then the model's other candidates, again from the start if it has too few."""
    found = {reply["text"]: bool(reply.get("cut_off"))}
    for text in reply.get("text_candidates") or ():
        found.setdefault(text, len(served.token_ends(text)) >= served.longest_reply)
    return islice(cycle(Choice(text, "length" if cut else "stop") for text, cut in found.items()), count)


def _shortened(choice: Choice, request: CompletionRequest, served: Served) -> Choice:
    """Cut where a model that wrote token by token would have met `max_tokens` or a `stop`."""
    ends, most = served.token_ends(choice.text), request.max_completion_tokens or request.max_tokens
    if most and len(ends) > most:
        choice = Choice(choice.text[: ends[most - 1]], "length")
    places = [choice.text.find(stop) for stop in request.stop if stop and stop in choice.text]
    return Choice(choice.text[: min(places)], "stop") if places else choice


def _choice(index: int, finish_reason: str | None, **content: Any) -> dict[str, Any]:
    return {"index": index, **content, "logprobs": None, "finish_reason": finish_reason}


def _chunks(choices: list[Choice], grounding: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The search picks a whole reply before any word of it is known, so this is the finished reply, word by word."""
    for index, (text, reason) in enumerate(choices):
        yield {"choices": [_choice(index, None, delta={"role": "assistant", "content": ""})]}
        for word in re.findall(r"\s*\S+|\s+", text):
            yield {"choices": [_choice(index, None, delta={"content": word})]}
        yield {"choices": [_choice(index, reason, delta={})], **(grounding if index == 0 else {})}
