"""CMU_DoG (Zhou, Prabhumoye and Black, 2018), from the files that ParlAI's build leaves."""

import json
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from parlai_kg.corpora.splitting import SPLITS
from parlai_kg.dialogue import Dialogue, Sentence, Utterance
from parlai_kg.errors import KgError
from parlai_kg.knowledge.sentences import split_sentences

Section = str | dict[str, str | list[str]]
FACT_NAMES = {"movieName": "Title", "director": "Director", "genre": "Genre", "year": "Year"}


def split_file(folder: Path, split: str, variant: str = "default") -> Path:
    """`variant` is default, seen or unseen. The last two differ only in their test split."""
    if variant == "default":
        return folder / "conversations" / f"{split}_deduped.json"
    return folder / "conversations" / f"{f'test_{variant}' if split == 'test' else split}_split_seen_unseen.json"


def read_cmu_dog(path: Path) -> list[Dialogue]:
    """A dialogue for each speaker who saw the document, with that speaker as the assistant, in ParlAI's order."""
    folder = path.parent.parent
    articles = _load(folder / "wiki_data.json", folder)
    sections = {
        (int(film), int(number)): (_sentences(section, article["0"]["movieName"]), _whole(section))
        for film, article in articles.items()
        for number, section in article.items()
        if number.isdigit()
    }
    sides: tuple[list[Dialogue], list[Dialogue]] = ([], [])
    for name, raw in _load(path, folder).items():
        film = raw["wikiDocumentIdx"]
        runs = [list(run) for _, run in groupby(raw["history"], key=lambda message: message["uid"])]
        texts = [" ".join(message["text"] for message in run).strip() for run in runs]
        for side, opening in enumerate(runs[:2]):
            if opening[0]["uid"] not in raw["whoSawDoc"]:
                continue
            utterances = []
            for position, (run, text) in enumerate(zip(runs, texts, strict=True)):
                candidates, whole = sections[film, run[0]["docIdx"]]
                mine = position % 2 == side
                utterances.append(
                    Utterance(text, True, None, candidates, None, whole) if mine else Utterance(text, False)
                )
            sides[side].append(Dialogue(tuple(utterances), articles[str(film)]["0"]["movieName"].strip(), id=name))
    return sides[0] + sides[1]


def all_texts(folder: Path, variant: str) -> Iterator[str]:
    variants = ("default",) if variant == "default" else ("seen", "unseen")
    for path in sorted({split_file(folder, split, each) for split in SPLITS for each in variants}):
        yield from (message["text"] for raw in _load(path, folder).values() for message in raw["history"])


def _load(path: Path, folder: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise KgError(f"Cannot read {path} ({error}). Delete {folder} to download it again.") from error


def _sentences(section: Section, film: str) -> tuple[Sentence, ...]:
    """A scene is prose. The first section is a table: short facts get their name, and lists give an item each."""
    texts = [section] if isinstance(section, str) else []
    for key, value in section.items() if isinstance(section, dict) else ():
        texts += value if isinstance(value, list) else [f"{FACT_NAMES[key]}: {value}" if key in FACT_NAMES else value]
    return tuple(Sentence(sentence, film.strip()) for text in texts for sentence in split_sentences(text))


def _whole(section: Section) -> str:
    """The section as ParlAI's knowledge F1 reads it."""
    if isinstance(section, str):
        return section
    return ";".join(f"{key}:{value if isinstance(value, str) else ','.join(value)}" for key, value in section.items())
