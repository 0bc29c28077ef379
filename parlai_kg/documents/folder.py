"""The files under `--documents`, their types, and how to tell that one has changed."""

import errno
import os
import stat
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from parlai_kg.documents.blocks import Unreadable
from parlai_kg.errors import KgError

TYPES = {
    **dict.fromkeys(("", ".txt", ".text", ".rst"), "text"),
    **dict.fromkeys((".md", ".markdown", ".mdx"), "markdown"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".jsonl", ".ndjson"), "records"),
    ".pdf": "pdf",
}
MAX_FILE_BYTES = 50_000_000
MAX_BYTES_BY_TYPE = {"pdf": 500_000_000, "markdown": 10_000_000}
"""Parsing Markdown takes up to a hundred times its size in memory."""
MAX_FILES = 100_000

Stamp = tuple[int, int, int]
"""Size, and the times of the last write and of the last change, which also sees new permissions and `cp -p`."""


class Listing(NamedTuple):
    """Names are relative to `folder`."""

    folder: Path
    files: dict[str, Stamp]
    faults: dict[str, str]
    """Why a name cannot be opened."""


def list_files(root: Path, own: Path) -> Listing:
    """Each file once, however many links lead to it. Hidden ones are left out, as is our `own` folder."""
    try:
        status = root.stat()
    except OSError as error:
        raise KgError(f"Cannot read --documents {root}: {error.strerror}.") from error
    if stat.S_ISREG(status.st_mode):
        return Listing(root.parent, {root.name: _stamp(status)}, {})
    if not stat.S_ISDIR(status.st_mode):
        raise KgError(f"--documents {root} is neither a file nor a folder.")
    listing = Listing(root, {}, {})
    seen = set(_identities([own, *root.resolve().parents]))  # A link to a folder above is a loop too.
    waiting = deque([("", str(root))])
    found = 0
    while waiting:
        name, path = waiting.popleft()
        try:
            status = os.stat(path)  # noqa: PTH116 - This loop runs before every turn, and Path would double its time.
            if status.st_ino and (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
            if stat.S_ISREG(status.st_mode):
                listing.files[name] = _stamp(status)
            elif not stat.S_ISDIR(status.st_mode):
                listing.faults[name] = "neither a file nor a folder"
            else:
                with os.scandir(path) as entries:
                    shown = sorted((each.name, each.path, each.is_symlink()) for each in entries if each.name[0] != ".")
                found += len(shown)
                for inner, place, link in shown:  # Links wait, so that a file is known by its real name.
                    (waiting.append if link else waiting.appendleft)((f"{name}/{inner}" if name else inner, place))
        except OSError as error:
            broken = error.errno in (errno.ENOENT, errno.ELOOP) and Path(path).is_symlink()
            listing.faults[name or root.name] = "a broken link" if broken else cause_of(error)
        if found > MAX_FILES:
            raise KgError(f"--documents {root} holds more than the limit of {MAX_FILES:,} files. Name a part of it.")
    return listing


def type_of(name: str, size: int, default: str | None = None) -> str:
    """The reader for a file. It is not opened, so a refusal is quick."""
    kind = TYPES.get(Path(name).suffix.lower(), default)
    if not kind:
        raise Unreadable("not text, Markdown, HTML, PDF or JSON Lines, by its extension")
    limit = MAX_BYTES_BY_TYPE.get(kind, MAX_FILE_BYTES)
    if size > limit:
        raise Unreadable(f"larger than the limit of {limit // 10**6} MB; split it")
    return kind


def cause_of(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _identities(paths: Iterable[Path]) -> Iterable[tuple[int, int]]:
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            yield status.st_dev, status.st_ino
