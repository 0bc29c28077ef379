"""Where our files live, how users' text is read, and how ours are written."""

import glob
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

lazy import platformdirs
lazy from bs4 import UnicodeDammit

from parlai_kg.errors import KgError


def home() -> Path:
    """The folder for the ConceptNet index, spaCy's models and every cache."""
    return Path(os.environ.get("PARLAI_KG_HOME") or platformdirs.user_cache_dir("parlai-kg")).expanduser()


def read_text(path: str | Path) -> str:
    """A user's text file, in UTF-8, UTF-16 or Windows-1252, with every line ending as `\\n`."""
    try:
        data = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise KgError(f"Cannot read {path}: {error.strerror}.") from error
    text = (data and UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup) or ""
    if "\0" in text:
        raise KgError(f"{path} is not a text file. Save it as UTF-8 text.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def atomic(path: str | Path, *, sole_writer: bool = False) -> Iterator[Path]:
    """Yield a scratch path to write a file or a new folder at. It becomes `path` only if the block finishes.

    A `sole_writer` first removes the drafts of those before it.
    """
    path = Path(path)
    if sole_writer:
        remove_drafts(path)
    scratch = None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=f".{path.name}.", suffix=".partial", dir=path.parent))
        draft = scratch / path.name
        yield draft
        if draft.is_file():
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise KgError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)


def remove_drafts(path: Path) -> None:
    """Free what killed writers left beside `path`. Only for a file that has one writer at a time."""
    for scratch in path.parent.glob(f".{glob.escape(path.name)}.{'[!.]' * 8}.partial"):  # `mkdtemp` adds 8 letters.
        shutil.rmtree(scratch, ignore_errors=True)
