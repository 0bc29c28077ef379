"""What the selector learns from."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from parlai_kg.coref.builtin import BuiltinResolver
from parlai_kg.dialogue import Sentence
from parlai_kg.knowledge.past import Past, Said
from parlai_kg.knowledge.resolving import Resolving

_RESOLVER = BuiltinResolver()


class Lesson(NamedTuple):
    kind: str
    """What it is an example of. Scores are reported by kind."""
    past: Past
    sentences: Sequence[Sentence]
    right: Mapping[str, float]
    """The texts of the right sentences, each with its share. Empty where nothing fits."""


def resolve(topic: str, texts: Sequence[str], *, assistant_opens: bool = False) -> list[Said]:
    resolved = Resolving(topic, _RESOLVER).add_each(texts)
    return [Said(*pair, bool(n % 2) != assistant_opens) for n, pair in enumerate(zip(texts, resolved, strict=True))]
