"""The models of a live-chat study."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

lazy from parlai.scripts.interactive import setup_args

from parlai_kg.chat import Bot, Conversation
from parlai_kg.crowd.study import System
from parlai_kg.errors import KgError
from parlai_kg.report import replies
from parlai_kg.report.kept import file_digests
from parlai_kg.report.tasks import parlai_to_stderr

KEPT_CONVERSATIONS = 100
Responder = Callable[[str, Sequence[str], str], str]
"""From the topic, the earlier utterances and a message to the reply."""


def chat_system(
    system: replies.System, flags: Sequence[str], unclaimed: Sequence[str], splits: Sequence[str]
) -> System:
    """Record how to load the model, and load it once, so that a mistake shows before any rater comes.

    The model takes those of `flags` that it knows, which must include the `unclaimed`: those that the task does not.
    """
    with parlai_to_stderr():
        parser, arguments = setup_args(), ["--model-file", system.source, *flags]
        parser.add_extra_args(arguments)
        opt, unknown = parser.parse_and_process_known_args(arguments)
    if typos := [word for word in unknown if word in unclaimed]:
        raise KgError(f"Neither the task nor {system.source} takes {' '.join(typos)}.")
    given = {name: value for name, value in opt["override"].items() if name != "model_file"}
    if given.get("documents"):
        given["documents"] = str(Path(given["documents"]).expanduser().resolve())
    path = Path(system.source)
    model: dict[str, Any] = {"source": system.source, "flags": given, "sha256": None}
    if path.is_file():
        model |= {"source": str(path.resolve()), "sha256": file_digests([path])[0]}
    return System(system.name, dict.fromkeys(splits, given | _setting(_load(model).agent)), model)


def _setting(agent: Any) -> dict[str, Any]:
    """A stock agent states none. A live chat has no answer to see, however the model was trained."""
    if not hasattr(agent, "grounder"):
        return {}
    knowledge = "none" if agent.grounder.mode == "none" else "select"
    live = {"knowledge": knowledge, "triple_scope": "past", "saw_answer": False}
    return agent.grounder.setting() | live | {name: agent.setting[name] for name in replies.AGENT_SETTING}


def responders(systems: Sequence[System]) -> dict[str, Responder]:
    return {system.name: _responder(_load(system.model)) for system in systems if system.model}


def _responder(bot: Bot) -> Responder:
    """The study holds the transcript. A conversation that is not at hand, as after a restart, is built from it."""
    at_hand: dict[tuple[str, ...], Conversation] = {}
    lock = threading.Lock()

    def respond(topic: str, history: Sequence[str], message: str) -> str:
        with lock:
            conversation = at_hand.pop((topic, *history), None) or bot.conversation(topic, history)
            reply = conversation.say(message)["text"]
            at_hand[topic, *history, message, reply] = conversation
            if len(at_hand) > KEPT_CONVERSATIONS:
                del at_hand[next(iter(at_hand))]
        return reply

    return respond


def _load(model: Any) -> Bot:
    path = Path(model["source"])
    if model["sha256"] and (not path.is_file() or file_digests([path]) != [model["sha256"]]):
        raise KgError(
            f"{path} is gone or has changed since the study was made. Put that model back, or make a new study."
        )
    with parlai_to_stderr():
        return Bot(model["source"], **model["flags"])
