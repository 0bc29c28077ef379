"""`--coref builtin`: the small learned resolver that ships with the package."""

import hashlib
from functools import cached_property
from importlib.resources import files
from pathlib import Path

from parlai_kg.coref.base import Tracker
from parlai_kg.errors import KgError
lazy from parlai_kg.coref.lexicon import Lexicon
lazy from parlai_kg.coref.network import load_model
lazy from parlai_kg.coref.reader import Reader
lazy from parlai_kg.coref.tracker import RankingTracker

RULES = ("lexicon", "titles", "names", "phrases", "tags", "reader", "pairs", "network", "tracker")
"""The modules whose code decides the links."""


class BuiltinResolver:
    def __init__(self, weights: Path | None = None) -> None:
        self._weights = weights or Path(str(files("parlai_kg.zoo") / "coref" / "resolver.safetensors"))
        if not self._weights.is_file():
            cure = "Name a file that the training recipe wrote" if weights else "Reinstall parlai-kg"
            raise KgError(f"The resolver's weights are not at {self._weights}. {cure}.")

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(self._weights.read_bytes())
        for module in RULES:
            digest.update(Path(__file__).with_name(f"{module}.py").read_text("utf-8").encode())
        return f"builtin-{digest.hexdigest()[:12]}"

    @property
    def lexicon(self) -> Lexicon:
        return load_model(self._weights)[0]

    def start(self, topic: str = "") -> Tracker:
        lexicon, network = load_model(self._weights)
        return RankingTracker(Reader(lexicon, topic), network)
