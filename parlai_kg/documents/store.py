"""What was read from each file, kept on disk: a line with the version and a checksum, then JSON."""

import hashlib
import json
import os
import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import Stemmer
from filelock import FileLock

from parlai_kg.documents.folder import Stamp
from parlai_kg.errors import KgError
from parlai_kg.files import atomic, home

VERSION = 1


class Reading(NamedTuple):
    """A file's sentences, in columns, which load several times as fast as a list for each."""

    stamp: Stamp
    problems: list[str]
    texts: list[str]
    titles: list[str]
    sources: list[str]
    terms: list[str]


def index_file(root: Path) -> Path:
    return home() / "documents" / f"{hashlib.sha256(os.fsencode(root)).hexdigest()[:32]}.index"


def load(path: Path) -> dict[str, Reading]:
    """Nothing, if the file is missing, broken or of another version."""
    try:
        header, _, body = path.read_bytes().partition(b"\n")
    except OSError:
        return {}
    if header != _header(body):
        return {}
    return {name: Reading(tuple(stamp), *rest) for name, (stamp, *rest) in json.loads(body).items()}


def save(path: Path, readings: Mapping[str, Reading]) -> None:
    """Each process replaces the whole file, and every reading in it is checked by its stamp.

    A file that gave nothing is left out, and so is tried again at each start.
    """
    body = json.dumps({name: reading for name, reading in readings.items() if reading.texts}).encode()
    try:
        with FileLock(f"{path}.lock"), atomic(path, sole_writer=True) as draft:
            draft.touch(0o600)  # It holds the documents' text.
            draft.write_bytes(_header(body) + b"\n" + body)
    except OSError as error:
        raise KgError(f"Cannot write {path}: {error.strerror}.") from error


def _header(body: bytes) -> bytes:
    return f"parlai-kg documents {VERSION} {_rules()} {zlib.crc32(body)}".encode()


@cache
def _rules() -> int:
    """The readers' source is part of the version, so that a better reader is never hidden by an old index."""
    here = Path(__file__).parent
    sources = [*sorted(here.glob("*.py")), here.parent / "knowledge" / "sentences.py"]
    return zlib.crc32(b"".join(path.read_bytes() for path in sources) + Stemmer.version().encode())
