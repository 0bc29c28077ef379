"""Built triples on disk: a SQLite file for each setting, with a row for each conversation."""

import hashlib
import importlib.metadata
import json
import sqlite3
import sys
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from parlai_kg.coref.builtin import BuiltinResolver
from parlai_kg.errors import KgError
from parlai_kg.files import home
from parlai_kg.language import model_folder
from parlai_kg.triples.builder import TripleBuilder

VERSION = 2
"""Raise it when the stored form changes."""
RULES = (
    *("conceptnet/graph", "triples/names", "triples/concepts", "triples/rewriting"),
    *("triples/reading", "triples/ranking", "triples/builder"),
)
"""Their source is in the key, so that whoever changes a rule never trains on the old rule's triples."""


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def cache_key(builder: TripleBuilder) -> str:
    """Covers all that a conversation's triples depend on, but the conversation."""
    settings = {**builder.settings.as_dict(), "graph": None}  # A graph is known by its content, wherever it lies.
    return digest([VERSION, settings, builder.provenance, *_installed()])


@cache
def _installed() -> tuple[list[str], str, list[str]]:
    """Read once, since `kg_triples` asks for the key at every episode."""
    rules = [(Path(__file__).parents[1] / f"{name}.py").read_text("utf-8") for name in RULES]
    names = BuiltinResolver().fingerprint  # Its finder of names serves under every resolver.
    return rules, names, spacy_version()


@cache
def spacy_version() -> list[str]:
    return [importlib.metadata.version("spacy"), model_folder().name]


class Cache:
    """Each write is a transaction, so a killed build keeps whole conversations and nothing else."""

    def __init__(self, key: str) -> None:
        self.path = home() / "triples" / f"{key}.sqlite"

    def __enter__(self) -> Self:
        try:
            with ExitStack() as stack:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._database = stack.enter_context(closing(sqlite3.connect(self.path, timeout=60)))
                self._database.execute(
                    "CREATE TABLE IF NOT EXISTS triples (key TEXT PRIMARY KEY, packed BLOB NOT NULL)"
                )
                self._stack = stack.pop_all()
        except (OSError, sqlite3.Error) as error:
            raise self._failure(error) from error
        return self

    def lock(self) -> None:
        """Be the only builder until the cache is closed. Readers are not held up."""
        lock = FileLock(f"{self.path}.lock")
        try:
            self._stack.enter_context(lock.acquire(timeout=5))
        except Timeout:
            print("Waiting for another process that is building triples.", file=sys.stderr)
            self._stack.enter_context(lock.acquire())
        except OSError as error:
            raise self._failure(error) from error

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._stack.close()
        if isinstance(error, sqlite3.Error):
            raise self._failure(error) from error

    def read(self, keys: Iterable[str]) -> dict[str, bytes]:
        query = "SELECT key, packed FROM triples WHERE key IN (SELECT value FROM json_each(?))"
        return dict(self._database.execute(query, [json.dumps(list(keys))]))

    def write(self, packed: Mapping[str, bytes]) -> None:
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO triples VALUES (?, ?)", packed.items())

    def _failure(self, error: Exception) -> KgError:
        cure = "Free some space" if "full" in str(error).split() or "No space" in str(error) else "Delete it"
        return KgError(f"Cannot use the cache {self.path} ({error}). {cure}, or set PARLAI_KG_HOME to another folder.")
