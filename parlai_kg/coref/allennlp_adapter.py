"""`--coref allennlp`: the paper's resolver. It needs Python 3.10 or older, so it runs as a child process."""

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

lazy from spacy.tokens import Doc

from parlai_kg.coref.base import TOPIC, Link, Mention
from parlai_kg.errors import KgError
from parlai_kg.language import english
from parlai_kg.triples.settings import AllenNlpPaths

CHILD = Path(__file__).with_name("allennlp_child.py")
LOAD_SECONDS = 600
ANSWER_SECONDS = 120
WINDOW = 256
"""The most new tokens, and the most earlier ones, that the model reads at once. It keeps a dialogue's cost linear."""
MIN_TOKENS = 5
"""The model keeps 0.4 spans a token, and crashes where that leaves it none to compare."""
_SPEAKERS = frozenset(
    {"i", "me", "my", "mine", "myself", "we", "us", "our", "ours", "you", "your", "yours", "yourself"}
)
_CURE = "Check --coref-python and --coref-archive, or pass --coref builtin."

Clusters = list[list[list[int]]]
"""Each mention is its first and its last token."""


class AllenNlpResolver:
    """One child serves every dialogue and thread. After a failure, the next question starts a new one."""

    def __init__(self, paths: AllenNlpPaths) -> None:
        if not paths.coref_python or not paths.coref_archive:
            raise KgError(
                "--coref allennlp needs --coref-python, an interpreter that has allennlp-models, "
                "and --coref-archive, the model's .tar.gz."
            )
        python = shutil.which(Path(paths.coref_python).expanduser())
        if not python:
            raise KgError(f"--coref-python {paths.coref_python} is not a program. Name a Python interpreter.")
        self._archive = Path(paths.coref_archive).expanduser().absolute()
        if not (self._archive.is_file() and os.access(self._archive, os.R_OK)):
            raise KgError(f"--coref-archive {paths.coref_archive} is not a readable file. Name the model's .tar.gz.")
        self._command = [str(python), "-E", str(CHILD), str(self._archive)]
        self._child: _Child | None = None
        self._lock = threading.Lock()

    @cached_property
    def fingerprint(self) -> str:
        """A gzip file ends in a checksum of all that it holds, so its last part can stand for its gigabyte."""
        size = self._archive.stat().st_size
        with self._archive.open("rb") as file:
            file.seek(max(size - 2**20, 0))
            digest = hashlib.sha256(f"{size}".encode() + file.read() + Path(__file__).read_bytes() + CHILD.read_bytes())
        return f"allennlp-{digest.hexdigest()[:12]}"

    def start(self, topic: str = "") -> _Tracker:
        return _Tracker(self, topic)

    def clusters(self, sentences: list[list[str]]) -> Clusters:
        with self._lock:
            # Put back only on success: a child that was interrupted may still owe an answer.
            child, self._child = self._child or _Child(self._command), None
            clusters = child.ask(json.dumps(sentences) + "\n", ANSWER_SECONDS)
            self._child = child
        return clusters


class _Child:
    def __init__(self, command: list[str]) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (lives as long as the child)
        try:
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log)
        except OSError as error:
            raise KgError(f"Cannot start {command[0]}: {error.strerror}. {_CURE}") from error
        self._stop = weakref.finalize(self, _stop, self._process)
        self.ask("", LOAD_SECONDS)

    def ask(self, question: str, seconds: float) -> Clusters:
        answers: list[bytes] = []
        thread = threading.Thread(target=_exchange, args=(self._process, question, answers), daemon=True)
        thread.start()
        thread.join(seconds)
        if thread.is_alive():
            fault = f"gave no answer in {seconds:g} s and was stopped"
        elif not any(answers):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(5)
            fault = f"ended with status {self._process.returncode}"
        else:
            with suppress(ValueError):
                return json.loads(answers[0])
            fault = f"answered {answers[0][:80]!r}"
        self._stop()
        self._log.seek(0)
        last_words = self._log.read()[-500:].decode(errors="replace").strip().rpartition("\n")[2]
        raise KgError(f"The AllenNLP process {fault}{f' ({last_words})' if last_words else ''}. {_CURE}")


def _exchange(process: subprocess.Popen, question: str, answers: list[bytes]) -> None:
    assert process.stdin and process.stdout
    with suppress(OSError):
        process.stdin.write(question.encode())
        process.stdin.flush()
        answers.append(process.stdout.readline())


def _stop(process: subprocess.Popen) -> None:
    process.kill()
    process.wait()


class _Token(NamedTuple):
    text: str
    place: Mention
    opens_sentence: bool


class _Tracker:
    """Shows the model the topic, the recent past and the new utterance, and keeps the links of the last alone."""

    def __init__(self, resolver: AllenNlpResolver, topic: str) -> None:
        self._resolver, self._message = resolver, 0
        self._topic = _tokens(english()(topic[: 4 * WINDOW]), TOPIC) if topic else []
        self._past: deque[_Token] = deque(maxlen=WINDOW)

    def add(self, utterance: Doc) -> list[Link]:
        tokens, links = _tokens(utterance, self._message), []
        for start in range(0, len(tokens), WINDOW):
            known, new = [*self._topic, *self._past], tokens[start : start + WINDOW]
            if len(known) + len(new) >= MIN_TOKENS:
                links += self._links(known + new, new[0].place)
            self._past.extend(new)
        self._message += 1
        return sorted(links)

    def _links(self, tokens: Sequence[_Token], first_new: Mention) -> list[Link]:
        sentences: list[list[str]] = []
        for place, token in enumerate(tokens):
            if not place or token.opens_sentence or token.place.message != tokens[place - 1].place.message:
                sentences.append([])
            sentences[-1].append(token.text)
        links = []
        for cluster in self._resolver.clusters(sentences):
            # The model is not told who speaks, so it would chain one speaker's "I" to the other's.
            spans = [(a, b) for a, b in sorted(cluster) if a < b or tokens[a].text.lower() not in _SPEAKERS]
            mentions = [tokens[a].place._replace(end=tokens[b].place.end) for a, b in spans]
            links += [Link(mention, mentions[0]) for mention in mentions[1:] if mention[:2] >= first_new[:2]]
        return links


def _tokens(doc: Doc, message: int) -> list[_Token]:
    return [
        _Token(token.text, Mention(message, token.idx, token.idx + len(token)), bool(token.is_sent_start))
        for token in doc
        if not token.is_space
    ]
