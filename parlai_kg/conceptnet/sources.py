"""The English edges of ConceptNet's assertions dump or of a conceptnet-lite database, as a stream."""

import gzip
import io
import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

from tqdm import tqdm
lazy import requests
lazy import urllib3

from parlai_kg.conceptnet.graph import Edge
from parlai_kg.conceptnet.table import table_edges
from parlai_kg.errors import KgError

OFFICIAL_DUMP = "https://s3.amazonaws.com/conceptnet/downloads/2019/edges/conceptnet-assertions-5.7.0.csv.gz"
_ENGLISH = b"/c/en/"
_GZIP = b"\x1f\x8b"
_LITE_QUERY = """
    SELECT head.text, relation.name, tail.text, coalesce(json_extract(edge.etc, '$.weight'), 1)
    FROM edge
    JOIN concept AS source ON source.id = edge.start_id
    JOIN label AS head ON head.id = source.label_id
    JOIN concept AS target ON target.id = edge.end_id
    JOIN label AS tail ON tail.id = target.label_id
    JOIN relation ON relation.id = edge.relation_id
    JOIN language ON language.id = head.language_id AND language.id = tail.language_id
    WHERE language.name = 'en'
"""


def read_edges(source: str) -> Iterator[Edge]:
    """Edges from an address or a file, whose kind is told by its first bytes."""
    if source.startswith(("http://", "https://")):
        return _download(source)
    path = Path(source).expanduser()
    try:
        with path.open("rb") as file:
            start = file.read(16)
    except OSError as error:
        raise KgError(f"Cannot read {source}: {error.strerror}.") from error
    if start == b"SQLite format 3\0":
        return _lite_edges(path)
    if start.startswith(_GZIP) or b"/a/[" in start:
        return _dump_file(path)
    return table_edges(path)


def _download(url: str) -> Iterator[Edge]:
    """The dump is indexed as it arrives and never stored. Its gzip checksum is verified at the end."""
    try:
        with requests.get(url, stream=True, timeout=60, headers={"Accept-Encoding": "identity"}) as response:
            response.raise_for_status()
            size = int(response.headers.get("Content-Length", 0)) or None
            response.raw.auto_close = False  # Or the buffer would find it closed before its last lines were read.
            yield from _dump(io.BufferedReader(response.raw), size, url)
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise KgError(
            f"Could not download {url} ({error}). Try again, or fetch it yourself and run"
            " `parlai-kg conceptnet build PATH`."
        ) from error


def _dump_file(path: Path) -> Iterator[Edge]:
    with path.open("rb") as file:
        yield from _dump(file, path.stat().st_size, str(path))


def _dump(file: Any, size: int | None, source: str) -> Iterator[Edge]:
    if not file.peek().startswith(_GZIP):
        yield from _assertions(tqdm(file, desc="ConceptNet", unit=" rows", unit_scale=True, delay=1), source)
        return
    try:
        with tqdm.wrapattr(file, "read", total=size, desc="ConceptNet") as watched:
            # GzipFile's own readline is written in Python; a BufferedReader's is in C.
            yield from _assertions(io.BufferedReader(gzip.GzipFile(fileobj=watched, mode="rb"), 1 << 20), source)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise KgError(f"{source} is cut short or damaged ({error}). Download it again.") from error


def _assertions(lines: Iterable[bytes], source: str) -> Iterator[Edge]:
    """A row is: its own URI, /r/Relation, /c/language/term[/sense], the same for the tail, and JSON."""
    for number, line in enumerate(lines, 1):
        try:
            _, relation, head, tail, details = line.split(b"\t")
            if head.startswith(_ENGLISH) and tail.startswith(_ENGLISH):
                weight = float(json.loads(details.decode()).get("weight", 1))
                yield Edge(head.split(b"/")[3].decode(), relation[3:].decode(), tail.split(b"/")[3].decode(), weight)
        except ValueError, TypeError, AttributeError:
            if line.strip():
                raise KgError(
                    f"{source}, line {number}: not a ConceptNet assertion (five columns between tabs, the last JSON)."
                    " If this is a table of your own, give it uncompressed, as head, relation, tail."
                ) from None


def _lite_edges(path: Path) -> Iterator[Edge]:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            rows = tqdm(database.execute(_LITE_QUERY), desc="conceptnet-lite", unit=" edges", unit_scale=True, delay=1)
            for head, relation, tail, weight in rows:
                yield Edge(head, _lite_relation(relation), tail, weight)
    except sqlite3.Error as error:
        raise KgError(f"{path} is not a whole conceptnet-lite database ({error}).") from error


@cache
def _lite_relation(name: str) -> str:
    """Undo the library's snake case: `is_a` was IsA, and `dbpedia/known_for` was dbpedia/knownFor."""
    first, *rest = name.split("_")
    return (first if "/" in first else first.capitalize()) + "".join(word.capitalize() for word in rest)
