"""Word vectors: a file in GloVe's text format, or spaCy's en_core_web_md."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
lazy from spacy.strings import StringStore
lazy from spacy.vectors import Vectors

from parlai_kg.errors import KgError
from parlai_kg.flags import Flags, flag
from parlai_kg.language import model_folder

SPACY_VECTORS = "en_core_web_md"


@dataclass(frozen=True)
class VectorSettings(Flags):
    word_vectors: str | None = flag(
        None,
        f"A file in GloVe's text format (plain, .gz or .zip), or {SPACY_VECTORS}. A new model's embeddings start from "
        f"it, and embedding metrics use it. Unset, embeddings start at random and metrics use {SPACY_VECTORS}.",
    )


def load_vectors(path: str | None, words: Collection[str] | None = None) -> Mapping[str, np.ndarray]:
    """Vectors by word. From a file, only those of `words` are kept, if it is given."""
    if path in (None, SPACY_VECTORS):
        return _SpacyVectors()
    try:
        with ExitStack() as stack:
            return _read_glove(_open(Path(str(path)).expanduser(), stack), str(path), words)
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, UnicodeDecodeError) as error:
        raise KgError(f"Cannot read --word-vectors {path}: {getattr(error, 'strerror', None) or error}.") from error


def _open(path: Path, stack: ExitStack) -> IO[str]:
    """Streamed, since GloVe's files take gigabytes."""
    if path.suffix.lower() != ".zip":
        return stack.enter_context(
            (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig")
        )
    archive = stack.enter_context(zipfile.ZipFile(path))
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    names = [name for name in names if "300d" in name] or names  # glove.6B.zip has four sizes; the papers use 300.
    if len(names) != 1:
        raise KgError(f"--word-vectors {path} holds {len(names)} files. Unpack it and name one.")
    return io.TextIOWrapper(stack.enter_context(archive.open(names[0])), encoding="utf-8-sig")


def _read_glove(lines: IO[str], name: str, words: Collection[str] | None) -> dict[str, np.ndarray]:
    vectors: dict[str, np.ndarray] = {}
    size = 0
    for number, line in enumerate(lines, 1):
        start = line.split(None, 3)
        if not start or (not size and len(start) == 2 and line.replace(" ", "").strip().isdigit()):
            continue  # An empty line, or word2vec's header.
        if size and words is not None and start[0] not in words:
            continue
        size = size or len(line.split()) - 1
        word, *numbers = line.rstrip().rsplit(None, size)  # Some of GloVe's words hold spaces.
        try:
            vector = np.array(numbers, dtype=np.float32)
        except ValueError:
            vector = np.empty(0, np.float32)
        if not size or len(vector) != size or not np.isfinite(vector).all():
            raise KgError(f"{name}, line {number}: expected a word and then {size or 'some'} numbers.")
        if words is None or word in words:
            vectors.setdefault(word, vector)
    if not size:
        raise KgError(f"--word-vectors {name} holds no vectors.")
    return vectors


class _SpacyVectors(Mapping[str, np.ndarray]):
    def __init__(self) -> None:
        self.table = Vectors().from_disk(model_folder(SPACY_VECTORS) / "vocab", exclude=["strings"])

    def __getitem__(self, word: str) -> np.ndarray:
        row = self.table.find(key=word)
        if row < 0:
            raise KeyError(word)
        return self.table.data[row]

    def __len__(self) -> int:
        return self.table.n_keys

    def __iter__(self) -> Iterator[str]:
        strings = StringStore().from_disk(model_folder(SPACY_VECTORS) / "vocab" / "strings.json")
        return (strings[key] for key in self.table.keys())  # noqa: SIM118
