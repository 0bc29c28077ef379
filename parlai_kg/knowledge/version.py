"""Which learned selector this is. Asking loads no model."""

import hashlib
from functools import cache
from importlib.resources import files
from pathlib import Path

from parlai_kg.errors import KgError

WEIGHTS = Path(str(files("parlai_kg.zoo") / "selector" / "selector.safetensors"))
RULES = (
    *("documents/terms", "documents/bm25", "knowledge/past", "knowledge/minilm", "knowledge/passages"),
    *("knowledge/shortlist", "knowledge/library", "knowledge/features", "knowledge/scorer", "knowledge/learned"),
    *("knowledge/resolving", "triples/names", "triples/rewriting", "triples/reading", "documents/index"),
)
"""The modules whose code decides the choice. Whoever changes one is never given the old choices from the cache."""


@cache
def learned_version() -> str:
    if not WEIGHTS.is_file():
        raise KgError(f"The selector's weights are not at {WEIGHTS}. Reinstall parlai-kg.")
    rules = "".join((Path(__file__).parents[1] / f"{name}.py").read_text("utf-8") for name in RULES)
    return hashlib.sha256(WEIGHTS.read_bytes() + rules.encode()).hexdigest()[:12]
