"""spaCy's English models. They are not on PyPI, so a first use fetches them from conda-forge."""

import asyncio
import importlib.util
import re
import sys
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock
lazy import rattler
lazy import rattler.package_streaming
lazy import spacy
lazy from spacy.language import Language

from parlai_kg.errors import KgError
from parlai_kg.files import atomic, home

VERSION = "3.8.0"


@cache
def model_folder(name: str = "en_core_web_sm") -> Path:
    """The folder of a spaCy model: the installed one if there is one, and else our copy."""
    installed = importlib.util.find_spec(name)
    if installed and installed.origin:
        return next(Path(installed.origin).parent.glob(f"{name}-*"))
    folder = home() / "spacy" / f"{name}-{VERSION}"
    if not folder.exists():
        try:
            with FileLock(f"{folder}.lock"):
                if not folder.exists():
                    with atomic(folder) as draft:
                        _run(_fetch(name, draft))
        except OSError as error:
            raise KgError(f"Cannot write {folder}: {error.strerror}. Set PARLAI_KG_HOME to another folder.") from error
    return folder


@cache
def english() -> Language:
    """The small English pipeline: tags, lemmas, parse and named entities."""
    pipeline = spacy.load(model_folder())
    tokenizer: Any = pipeline.tokenizer
    tokenizer.token_match = re.compile(r"\S{200}").match  # Peeling a long run's punctuation takes quadratic time.
    return pipeline


def _run(work: Coroutine[None, None, None]) -> None:
    """A notebook's thread has an event loop already, and cannot start a second."""
    loop = None
    with suppress(RuntimeError):
        loop = asyncio.get_running_loop()
    if loop is None:
        asyncio.run(work)
    else:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, work).result()


async def _fetch(name: str, target: Path) -> None:
    """Download the model's package, which rattler checks against the channel's checksum, and keep the model."""
    print(f"Fetching spaCy's {name} from conda-forge", file=sys.stderr)
    prefix, downloads = target.with_name("prefix"), target.with_name("downloads")
    try:
        gateway = rattler.Gateway(cache_dir=downloads)
        found = await gateway.query(["conda-forge"], ["noarch"], [f"spacy-model-{name}=={VERSION}"], recursive=False)
        record = max((record for records in found for record in records), key=lambda record: record.build_number)
        await rattler.package_streaming.download_and_extract(rattler.Client(), record.url, prefix, record.sha256)
    except Exception as error:  # rattler's errors share no base class
        raise KgError(
            f"Could not fetch spaCy's {name} ({error}). Install it with `python -m spacy download {name}`."
        ) from error
    next(prefix.rglob(f"{name}-{VERSION}")).rename(target)
