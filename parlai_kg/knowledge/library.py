"""`--documents` as the learned selector searches them: by words, and where they are few, by meaning too."""

import numpy as np
from tqdm import tqdm

from parlai_kg.documents.index import Documents
from parlai_kg.knowledge.kept import kept
from parlai_kg.knowledge.minilm import EMBEDDER, LONGEST
from parlai_kg.knowledge.passages import Passage, remember, vectors
from parlai_kg.knowledge.past import Past
from parlai_kg.knowledge.shortlist import shortlist
from parlai_kg.triples.cache import digest

ALL_EMBEDDED = 2000
"""Sentences. Past this, embedding them would keep the user waiting, and a sentence must share a word to be found."""
_A_STEP = 128


class Library:
    """Good until the documents change."""

    def __init__(self, documents: Documents) -> None:
        self.documents = documents
        self.table = None
        if len(documents) <= ALL_EMBEDDED:
            self.table = _kept_vectors([Passage.at(documents, number).text for number in range(len(documents))])

    def shortlist(self, past: Past) -> list[Passage]:
        return shortlist(past, self.documents, self.table)


def _kept_vectors(texts: list[str]) -> np.ndarray:
    """From the disk where they can be, so that a second start, or a changed file, embeds only what is new."""
    by_key = {digest(text): text for text in texts}

    def embed(keys: list[str]) -> dict[str, bytes]:
        starts = tqdm(range(0, len(keys), _A_STEP), "Embedding documents", delay=2, leave=False, disable=None)
        rows = (row for start in starts for row in vectors([by_key[key] for key in keys[start : start + _A_STEP]]))
        return dict(zip(keys, map(np.ndarray.tobytes, rows), strict=True))

    found = kept(f"vectors-{digest([EMBEDDER, LONGEST])[:12]}", by_key, embed)
    remember({by_key[key]: np.frombuffer(packed, np.float32) for key, packed in found.items()})
    return vectors(texts)
