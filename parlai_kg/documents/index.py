"""The sentences of `--documents`, searchable, and kept in step with the files."""

import os
import sys
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

lazy from tqdm import tqdm

from parlai_kg.dialogue import Sentence
from parlai_kg.documents import store
from parlai_kg.documents.blocks import SHOWN, Unreadable, clean, some
from parlai_kg.documents.bm25 import Bm25
from parlai_kg.documents.folder import cause_of, list_files, type_of
from parlai_kg.documents.store import Reading
from parlai_kg.documents.terms import terms
from parlai_kg.errors import KgError
from parlai_kg.files import atomic
lazy from parlai_kg.documents.reading import read_file

MAX_SENTENCES = 1_000_000
MAX_TEXT_BYTES = 200_000_000
"""Of text, Markdown and JSON Lines together. So much is far past `MAX_SENTENCES`, and is refused unread."""
SHOWN_CAUSES = 10

_LOCK = threading.Lock()
"""One for all instances, because PDFium serves one thread at a time."""


class Problem(NamedTuple):
    name: str
    cause: str


class _Contents(NamedTuple):
    """Replaced whole, so that a search in another thread never sees half of a change."""

    texts: list[str]
    titles: list[str]
    sources: list[str]
    bm25: Bm25


class Documents:
    """Sentences in reading order. Their numbers hold until `refresh` returns True."""

    def __init__(self, path: str | Path) -> None:
        if not str(path):
            raise KgError("--documents needs the path of a file or a folder.")
        self.path = Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100 - A link may be pointed elsewhere.
        self.problems: list[Problem] = []
        """What could not be read, in whole or in part."""
        self._file = store.index_file(self.path)
        self._readings = store.load(self._file)
        self._complaint = ""
        with _LOCK:
            self._listing = list_files(self.path, self._file.parent)
            self._index()

    def __len__(self) -> int:
        return len(self._contents.texts)

    def __iter__(self) -> Iterator[Sentence]:
        return map(Sentence, *self._contents[:3], strict=True)

    def __getitem__(self, number: int) -> Sentence:
        texts, titles, sources, _ = self._contents
        return Sentence(texts[number], titles[number], sources[number])

    def recall(self, query: Mapping[str, float], count: int) -> list[tuple[int, float]]:
        """The numbers and BM25 scores of the best sentences that share a term with the query's weighted texts.

        A sentence that recurs under the same title is found only where it first stands.
        """
        weights: dict[str, float] = {}
        for text, weight in query.items():
            for term in dict.fromkeys(terms(text)):
                weights[term] = weights.get(term, 0) + weight
        return self._contents.bm25.best(weights, count)

    def refresh(self) -> bool:
        """Read the files that have changed, and say whether the sentences did. A failure keeps the old ones."""
        with _LOCK:
            before = self._contents
            try:
                listing = list_files(self.path, self._file.parent)
                if listing != self._listing:
                    self._listing, self._complaint = listing, ""
                    self._index(before)
            except KgError as error:
                if str(error) != self._complaint:
                    _say(f"{error} Still using the {len(self):,} sentences that were read before.")
                self._complaint = str(error)
            return self._contents is not before

    def _index(self, before: _Contents | None = None) -> None:
        readings = self._read()
        problems = [Problem(name, cause) for name, reading in readings.items() for cause in reading.problems]
        problems = sorted([*problems, *map(Problem._make, self._listing.faults.items())])
        known, self.problems = set(self.problems), problems
        if not any(reading.texts for reading in readings.values()):
            raise KgError("\n".join([f"--documents {self.path} holds no text.", *self._describe(problems)]))
        for line in self._describe([problem for problem in problems if problem not in known]):
            _say(line)
        old, new = ({name: each for name, each in found.items() if each.texts} for found in (self._readings, readings))
        self._readings = readings
        if new != old:
            try:
                store.save(self._file, readings)
            except KgError as error:
                _say(f"{error} The documents will be read again at the next start.")
        if not before or [each[2:] for each in new.values()] != [each[2:] for each in old.values()]:
            texts, titles, sources, rows = (
                list(chain(*column)) for column in list(zip(*new.values(), strict=True))[2:]
            )
            seen: set[tuple[str, str]] = set()
            for number, key in enumerate(zip(texts, titles, strict=True)):
                rows[number] = "" if key in seen else rows[number]
                seen.add(key)
            self._contents = _Contents(texts, titles, sources, Bm25(rows))

    def _read(self) -> dict[str, Reading]:
        """A reading for each file, in order. Only those with a new stamp are opened."""
        folder, files, _ = self._listing
        default = None if folder == self.path else "text"  # A file that is named outright may have any extension.
        readings, unread = {}, {}
        for name, stamp in files.items():
            if name in self._readings and self._readings[name].stamp == stamp:
                readings[name] = self._readings[name]
                continue
            try:
                unread[name] = type_of(name, stamp[0], default)
            except Unreadable as cause:
                readings[name] = Reading(stamp, [str(cause)], [], [], [], [])
        if sum(files[name][0] for name, kind in unread.items() if kind not in ("pdf", "html")) > MAX_TEXT_BYTES:
            raise self._too_much(f"{MAX_TEXT_BYTES // 10**6} MB of text")
        room = MAX_SENTENCES - sum(len(reading.texts) for reading in readings.values())
        for name, kind in _progress(unread):
            problems: list[str] = []
            sentences = _sentences(folder, name, kind, problems, room + 1)
            if (room := room - len(sentences)) < 0:
                raise self._too_much(f"{MAX_SENTENCES:,} sentences")
            texts, titles, sources = ([sentence[column] for sentence in sentences] for column in range(3))
            rows = [_title_row(title) + _row(text) for text, title, _ in sentences]
            readings[name] = Reading(files[name], problems, texts, titles, sources, rows)
        return dict(sorted(readings.items()))

    def _too_much(self, limit: str) -> KgError:
        return KgError(f"--documents {self.path} holds more than the limit of {limit}. Name a part of it.")

    def _describe(self, problems: list[Problem]) -> list[str]:
        """A line for each cause. What does not fit on a screen is listed in a file."""
        names: dict[str, list[str]] = {cause: [] for cause, _ in Counter(p.cause for p in problems).most_common()}
        for name, cause in problems:
            names[cause].append(clean(name))
        lines = [f"Not read: {some(found)}: {cause}." for cause, found in list(names.items())[:SHOWN_CAUSES]]
        if len(names) > SHOWN_CAUSES or any(len(found) > SHOWN for found in names.values()):
            listed = self._file.with_suffix(".unread.txt")
            with suppress(KgError):  # `save` says that the folder cannot be written.
                with atomic(listed) as draft:
                    draft.write_text("".join(f"{clean(name)}: {cause}\n" for name, cause in self.problems), "utf-8")
                lines.append(f"All {len(self.problems):,} are listed in {listed}.")
        return lines


def _sentences(folder: Path, name: str, kind: str, problems: list[str], limit: int) -> list[Sentence]:
    try:
        sentences = list(islice(read_file(folder / name, name, kind, problems), limit))
    except (Unreadable, OSError) as error:
        problems.append(cause_of(error) if isinstance(error, OSError) else str(error))
        return []
    except Exception as error:  # One odd file must not stop a server, whatever a parser makes of it.
        problems.append(f"its reader failed ({clean(repr(error))[:100]})")
        return []
    if not sentences and not problems:
        problems.append("no text in it")
    return sentences


def _row(text: str) -> str:
    return " ".join([*terms(text), ""])


_title_row = lru_cache(maxsize=16)(_row)


def _progress(unread: dict[str, str]) -> Iterable[tuple[str, str]]:
    if not unread:
        return ()
    return tqdm(unread.items(), "Reading documents", unit=" files", delay=2, leave=False, disable=None)


def _say(message: str) -> None:
    print(message, file=sys.stderr)
