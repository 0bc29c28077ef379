"""Live chat with any ParlAI model, from Python."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

lazy from parlai.core.agents import create_agent
lazy from parlai.core.message import Message
lazy from parlai.scripts.interactive import setup_args

from parlai_kg.errors import KgError
from parlai_kg.knowledge.messages import SILENCE, label_of
from parlai_kg.knowledge.past import REACH
from parlai_kg.knowledge.sentences import split_sentences
lazy from parlai_kg.agents.grounded import GroundedAgent

CHAT_MODEL = "zoo:kg/chat/model"
ZOO_PREFIXES = ("zoo:", "models:", "izoo:")
GROUNDS = ("sources", "selected_knowledge", "triples")
"""In every reply: the sentences that it drew on, and all the sentences and triples that the model read."""
Reply = dict[str, Any]


class Question(NamedTuple):
    """A message that waits for its reply."""

    conversation: Conversation
    text: str
    fields: Mapping[str, Any] = {}
    candidates: int = 1
    """Above 1, our agents also give this many replies as `text_candidates`."""


class Bot:
    """A loaded model. Its conversations are separate, and may be held from different threads."""

    def __init__(self, model_file: str | Path | None = None, *arguments: str, **flags: Any) -> None:
        """The flags are those of `parlai interactive`: `documents="notes.txt"`, or `"--documents", "notes.txt"`.

        With neither a file nor a `model` flag, it is the shipped chat model.
        """
        if model_file or "model" not in flags:
            flags["model_file"] = _existing(str(model_file or CHAT_MODEL), needs_options="model" not in flags)
        self.agent = create_agent(_options(arguments, flags), requireModelExists=True)
        self.lock = threading.Lock()
        self.grounded = isinstance(self.agent, GroundedAgent)
        self.window = getattr(self.agent.config, "window", 0) if self.grounded else 0
        """The turns in the memory that CNTF carries. Each has shaped the next, so the older ones leave a trace."""
        self.remembered = max(REACH // 2, 2 * self.window, self.agent.remembered if self.grounded else 0)
        """How many exchanges back the model or its selector reads."""

    def conversation(
        self, topic: str = "", history: Sequence[str] = (), knowledge: str = "", *, exact: bool = True
    ) -> Conversation:
        """`history` is what was said already: the user, the bot, the user, and so on, ending with the bot.

        `knowledge` is a text whose sentences are candidates at every turn. Unless `exact`, CNTF's memory is rebuilt
        from two windows of the history in place of all of it.
        """
        if len(history) % 2:
            raise KgError("A conversation's history must end with the bot's reply.")
        return Conversation(self, topic, history, knowledge, exact)

    def answer(self, questions: Sequence[Question]) -> list[Reply | Exception]:
        """Reply in one batch to questions from different conversations.

        One that fails gives its exception, and leaves its conversation as if it had not been asked.
        """
        results: dict[int, Reply | Exception] = {}
        batches: dict[int, dict[int, Any]] = {}
        with self.lock:
            for row, question in enumerate(questions):
                try:
                    batches.setdefault(question.candidates, {})[row] = question.conversation._observe(question)
                except Exception as error:
                    results[row] = error
            for batch in batches.values():
                results.update(zip(batch, self._act([questions[row] for row in batch], [*batch.values()]), strict=True))
            return [question.conversation._settle(question, results[row]) for row, question in enumerate(questions)]

    def _act(self, questions: Sequence[Question], observations: Sequence[Any]) -> list[Reply | Exception]:
        """A batch that fails is tried again row by row, so that only the row at fault fails."""
        agents = [question.conversation.agent for question in questions]
        if not hasattr(self.agent, "batch_act"):
            return [_attempt(agent) for agent in agents]
        carried = self.agent.carried if self.grounded else {}
        before = {agent.history.key: carried.get(agent.history.key) for agent in agents if self.grounded}
        try:
            return self._speaker(questions[0].candidates).batch_act(observations)
        except Exception as error:
            carried.update(before)  # The batch may have failed after it moved some rows' memories on.
            if len(questions) == 1:
                return [error]
        return [self._act([question], [seen])[0] for question, seen in zip(questions, observations, strict=True)]

    def _speaker(self, candidates: int) -> Any:
        if candidates == 1 or not self.grounded:
            return self.agent
        speaker = self.agent.clone()
        speaker.decoding = replace(speaker.decoding, num_candidates=candidates)
        return speaker


class Conversation:
    """It costs nothing until its first `say`, which replays the history."""

    def __init__(self, bot: Bot, topic: str, history: Sequence[str], knowledge: str, exact: bool) -> None:
        self.bot, self.topic, self.knowledge, self.exact = bot, topic, knowledge, exact
        self.agent: Any = None
        self._past = [
            {"text": text, "eval_labels": [reply]} for text, reply in zip(history[::2], history[1::2], strict=True)
        ]
        """What a new agent must be told: the given history at first, and later the exchanges that are remembered."""

    def say(self, text: str, **fields: Any) -> Reply:
        """The reply: its `text` and its `GROUNDS`, which are empty from an agent that is not ours.

        `fields` go into the user's message, so `selected_knowledge=[...]` hands the model its sentences.
        """
        [result] = self.bot.answer([Question(self, text, fields)])
        if isinstance(result, Exception):
            raise result
        return result

    def _observe(self, question: Question) -> Any:
        if self.agent is None:
            self.agent = self.bot.agent.clone()
            self._replay()
        return self.agent.observe(self._message({"text": question.text, **question.fields}))

    def _message(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        message: dict[str, Any] = {"chosen_topic": self.topic, "episode_done": False}
        if self.knowledge:  # A selector chooses among the first. The parrot, which has none, repeats the second.
            message["knowledge"] = message["checked_sentence"] = "\n".join(split_sentences(self.knowledge))
        return {**message, **fields, "text": fields["text"] or SILENCE}

    def _replay(self) -> None:
        """Nothing is generated. For our agents, only an exchange that leaves more than its text needs the selector
        and the model: the last, whose knowledge the next turn reads, and those that make CNTF's memory."""
        agent, window = self.agent, self.bot.window
        scored = len(self._past) if window and self.exact else max(1, 2 * window)
        for number, fields in enumerate(self._past):
            message, reply = Message(self._message(fields)), Message(text=label_of(fields))
            if self.bot.grounded and number < len(self._past) - scored:
                agent.history.update_history(message)
                agent.history.add_reply(reply["text"])
                continue
            observation = agent.observe(message)
            if self.bot.grounded:
                scorer = agent.clone()
                scorer.run = replace(agent.run, skip_generation=True)
                scorer.batch_act([observation])
            if hasattr(agent, "batch_act"):
                agent.self_observe(reply)
            else:
                agent.act()

    def _settle(self, question: Question, result: Reply | Exception) -> Reply | Exception:
        if isinstance(result, Exception):
            self.agent = None  # It has heard a message that it did not answer, and ParlAI has no way to take one back.
            return result
        reply = {**{name: [] for name in GROUNDS}, **result, "text": result.get("text") or ""}
        if hasattr(self.agent, "batch_act"):
            self.agent.self_observe(result)
        said = {"text": question.text, "eval_labels": [reply["text"]], **question.fields}
        self._past = [*self._past, said][-self.bot.remembered :]
        return reply


def _attempt(agent: Any) -> Reply | Exception:
    try:
        return agent.act()
    except Exception as error:
        return error


def _existing(model_file: str, *, needs_options: bool) -> str:
    if model_file.startswith(ZOO_PREFIXES):
        return model_file
    path = Path(model_file).expanduser()
    if not path.is_file():
        raise KgError(f"The model file {model_file} {'is a folder' if path.is_dir() else 'does not exist'}.")
    if needs_options and not Path(f"{path}.opt").is_file():
        raise KgError(f"{model_file} is not a whole model: {path.name}.opt must be beside it.")
    return str(path)


def _options(arguments: Sequence[str], flags: Mapping[str, Any]) -> Any:
    name, parser = flags.get("model_file") or flags["model"], setup_args()

    def refuse(reason: object) -> NoReturn:
        raise KgError(f"Cannot load {name}: {reason}")

    parser.error = refuse  # ParlAI would exit.
    try:
        opt = parser.parse_args([*parser._kwargs_to_str_args(**flags), *arguments])
    except (ImportError, KeyError, ValueError) as error:
        if unknown := str(error.args[0]).partition("one or more kwargs: ")[2]:
            raise KgError(f"{name} takes no option {unknown}.") from None
        refuse(error.args[0])
    if opt.get("model_file") and not Path(opt["model_file"]).is_file():
        refuse("it is not in the zoo.")
    opt["override"]["interactive_mode"] = True
    return opt
