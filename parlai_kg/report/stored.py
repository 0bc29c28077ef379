"""Replies that another program stored: a file of replies, or ParlAI's world logs. Each is checked against its turn."""

import json
import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from parlai_kg.corpora.jsonl import json_lines, parse_triples
from parlai_kg.dialogue import MAX_MESSAGE_CHARS
from parlai_kg.errors import KgError
from parlai_kg.files import atomic
from parlai_kg.knowledge.messages import label_of
from parlai_kg.knowledge.settings import KnowledgeSettings
from parlai_kg.metrics.text import split_words
from parlai_kg.metrics.turns import Reply, Turn
from parlai_kg.triples.settings import TripleSettings

VERSION = 1
STATED: dict[str, type] = {
    **dict.fromkeys(("knowledge", "selector", "triples", "triple_scope", "tokenizer", "decoding"), str),
    "saw_answer": bool,
    "seed": int,
}
"""What the first line of a file of replies may say of its system."""
Tasks = Mapping[str, Sequence[Turn]]
Episode = tuple[str, list[Turn]]


@dataclass
class Stored:
    """What a file holds for one task, by the turns' keys."""

    setting: dict[str, Any] = field(default_factory=dict)
    replies: dict[str, Reply] = field(default_factory=dict)
    turns: dict[str, Turn] = field(default_factory=dict)
    """With the knowledge and triples that the system was given, where the file tells."""

    def add(self, turn: Turn, reply: Reply) -> None:
        if turn.key in self.replies:
            raise KgError(f"a second reply to turn {turn.key}.")
        self.replies[turn.key] = _checked(reply)


def write_turns(path: Path, tasks: Tasks, setting: Mapping[str, Any]) -> None:
    """A file of replies that lacks only the replies."""
    lines: list[dict[str, Any]] = [{"version": VERSION, "setting": setting}]
    for task, turns in tasks.items():
        for turn in turns:
            given = {"topic": turn.topic, "history": turn.history, "knowledge": turn.selected}
            lines.append({"task": task, "id": turn.key, **given, "label": turn.label, "reply": None})
    with atomic(path) as draft:
        draft.write_text("".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines), encoding="utf-8")


class StoredFile:
    def __init__(self, path: str) -> None:
        self.path, self.stated = path, dict[str, Any]()
        self.records = [(number, self._fields(number, record)) for number, record in json_lines(path)]
        if self.records and "setting" in self.records[0][1] and "reply" not in self.records[0][1]:
            number, header = self.records.pop(0)
            self.stated = self._setting(number, self._fields(number, header["setting"]))
            if header.get("version", VERSION) != VERSION:
                raise KgError(f"{path} has format {header['version']}, not {VERSION}. Upgrade parlai-kg to read it.")
        if not self.records:
            raise KgError(f"{path} holds no replies.")

    def _fields(self, number: int, record: Any) -> dict[str, Any]:
        if not isinstance(record, dict):
            raise KgError(f'{self.path}, line {number}: expected an object, such as {{"id": "…", "reply": "…"}}.')
        return {key.strip().lower(): value for key, value in record.items()}

    def _setting(self, number: int, stated: dict[str, Any]) -> dict[str, Any]:
        try:
            for name, value in stated.items():
                if name not in STATED:
                    raise KgError(f'a setting has no "{name}". It may have {", ".join(STATED)}.')
                if value is not None and not isinstance(value, STATED[name]):
                    raise KgError(f'"{name}" must be of type {STATED[name].__name__}.')
            KnowledgeSettings.read(stated)
            TripleSettings.read({name: value for name, value in stated.items() if value != "given"})
        except KgError as error:
            raise KgError(f"{self.path}, line {number}: {error}") from None
        return stated

    def align(self, tasks: Tasks) -> dict[str, Stored]:
        """The file's replies, for those of `tasks` that it has any for. Every line must find its turn."""
        found: dict[str, Stored] = defaultdict(lambda: Stored(dict(self.stated)))
        reader = _LogReader(tasks) if "dialog" in self.records[0][1] else _ReplyReader(tasks)
        for number, record in self.records:
            try:
                reader.read(record, found)
            except KgError as error:
                raise KgError(f"{self.path}, line {number}: {error}") from None
        return dict(found)


class _ReplyReader:
    """A line names its turn by `id`, or else stands in the task's order and shows its `label`."""

    def __init__(self, tasks: Tasks) -> None:
        self.tasks = tasks
        self.by_key = {task: {turn.key: turn for turn in turns} for task, turns in tasks.items()}
        self.following: Iterator[tuple[str, Turn]] = iter(())

    def read(self, record: Mapping[str, Any], found: dict[str, Stored]) -> None:
        if not isinstance(record.get("reply"), str):
            raise KgError('"reply" must be a string. An empty reply is "".')
        if not isinstance(record.get("label", ""), str) or not isinstance(record.get("candidates", []), list):
            raise KgError('"label" must be a string, and "candidates" a list.')
        task, turn = self._named(record) if "id" in record else self._next(record, found)
        if "label" in record and _words(record["label"]) != _words(turn.label):
            raise KgError(f"its label is not that of turn {turn.key} of {task}, which is {turn.label!r}.")
        extras: dict[str, Any] = {name: record.get(name) for name in ("nll", "tokens", "cut_off")}
        found[task].add(turn, Reply(record["reply"], tuple(record.get("candidates", ())), **extras))

    def _named(self, record: Mapping[str, Any]) -> tuple[str, Turn]:
        key = str(record["id"]).strip()
        tasks = [task for task, turns in self.by_key.items() if key in turns and record.get("task", task) == task]
        if not tasks:
            raise KgError(f"{' or '.join(self.tasks)} has no turn {key!r}. --write-turns FILE lists the turns' ids.")
        if len(tasks) > 1:
            raise KgError(f'{" and ".join(tasks)} each have a turn {key!r}. Say which in "task".')
        return tasks[0], self.by_key[tasks[0]][key]

    def _next(self, record: Mapping[str, Any], found: Mapping[str, Stored]) -> tuple[str, Turn]:
        if "label" not in record:
            raise KgError('a reply needs its turn\'s "id" or "label". --write-turns FILE lists both.')
        if upcoming := next(self.following, None):
            return upcoming
        for task, turns in self.tasks.items():
            if (
                task not in found
                and record.get("task", task) == task
                and _words(turns[0].label) == _words(record["label"])
            ):
                self.following = ((task, turn) for turn in turns[1:])
                return task, turns[0]
        raise KgError(
            f'with no "id", lines follow the turns in order, and this label starts none of {", ".join(self.tasks)}.'
        )


class _LogReader:
    """Batches shuffle a log's episodes, and stock teachers give no ids, so an episode is known by its labels."""

    def __init__(self, tasks: Tasks) -> None:
        self.names = " or ".join(tasks)
        self.waiting: dict[tuple[str, ...], list[Episode]] = defaultdict(list)
        for task, turns in tasks.items():
            episodes = defaultdict(list)
            for turn in turns:
                episodes[turn.episode].append(turn)
            for episode in episodes.values():
                self.waiting[tuple(_words(turn.label) for turn in episode)].append((task, episode))

    def read(self, record: Mapping[str, Any], found: dict[str, Stored]) -> None:
        try:
            messages, actions = zip(*record["dialog"], strict=True)
            task, turns = self._take(messages)
            for turn, message, action in zip(turns, messages, actions, strict=True):
                if action.get("text") is None:
                    raise KgError("the model's reply has no text. Make the logs with --skip-generation false.")
                self._add_setting(found[task], turn, message)
                found[task].add(turn, Reply.from_message(action))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise KgError(f"not an episode as `parlai eval_model --world-logs` writes it ({error!r}).") from None

    def _take(self, messages: Sequence[Mapping[str, Any]]) -> Episode:
        if any(label_of(message) is None for message in messages):
            raise KgError("a turn has no label to know it by. Make the logs with --log-keep-fields all.")
        waiting = self.waiting[tuple(_words(label_of(message) or "") for message in messages)]
        dialogue, task = messages[0].get("kg_dialogue"), messages[0].get("kg_setting", {}).get("task")
        fits = [each for each in waiting if dialogue in (None, each[1][0].dialogue) and task in (None, each[0])]
        if not fits:
            raise KgError(
                f"this episode's labels are those of no whole dialogue of {self.names}, or it is there twice. Make "
                "the logs on that task, with -dt test and without -ne."
            )
        if len(fits) > 1:  # Such as the many that hold only "Hello".
            likeness = [_likeness(turns, messages) for _, turns in fits]
            fits = [each for each, like in zip(fits, likeness, strict=True) if like == max(likeness)]
        if len({(name, *(turn.gold for turn in turns)) for name, turns in fits}) > 1:
            raise KgError(
                f"this episode fits {len(fits)} dialogues. Make the logs with -t {fits[0][0]}, which gives ids."
            )
        waiting.remove(fits[0])
        return fits[0]

    @staticmethod
    def _add_setting(stored: Stored, turn: Turn, message: Mapping[str, Any]) -> None:
        setting = message.get("kg_setting", {})
        if stored.replies and setting != stored.setting:
            raise KgError("its setting differs from that of the lines above. Keep each run's logs in its own file.")
        stored.setting = setting
        if setting:
            logged = Turn.from_message(message, first=not turn.number)
            given: dict[str, Any] = {"selected": logged.selected, "selected_gold": logged.selected_gold}
            stored.turns[turn.key] = replace(turn, triples=parse_triples(message["triples"]), **given)


def _likeness(turns: Sequence[Turn], messages: Sequence[Mapping[str, Any]]) -> tuple[int, int]:
    """How many gold sentences are the logged ones, and how much of the users' words ends the logged texts."""
    gold = said = 0
    for turn, message in zip(turns, messages, strict=True):
        gold += _words(turn.gold or "") == _words(message.get("checked_sentence") or "")
        words = _words(turn.user_text)
        said += len(words) if _words(message.get("text") or "").endswith(words) else -1
    return gold, said


def _words(text: str) -> str:
    """Labels are compared without spacing, case or punctuation, which other programs' tokenizers change."""
    return "".join(split_words(unicodedata.normalize("NFKC", text)))


def _checked(reply: Reply) -> Reply:
    for text in (reply.text, *reply.candidates, *(part for origin in reply.origins for part in origin)):
        if not isinstance(text, str) or len(text) > MAX_MESSAGE_CHARS:
            raise KgError(f"a reply or candidate must be a string of at most {MAX_MESSAGE_CHARS:,} characters.")
        if not text.isascii() and any("\ud800" <= character <= "\udfff" for character in text):
            raise KgError("a reply holds half of a surrogate pair.")
    if reply.nll is not None and not (isinstance(reply.nll, int | float) and -1e-3 < reply.nll < math.inf):
        raise KgError('"nll" is the label\'s negative log-likelihood: a number that is not under 0.')
    if reply.tokens is not None and not (isinstance(reply.tokens, int) and reply.tokens > 0):
        raise KgError('"tokens" must be a whole number above 0.')
    if reply.cut_off not in (None, True, False):
        raise KgError('"cut_off" must be true or false.')
    return reply
