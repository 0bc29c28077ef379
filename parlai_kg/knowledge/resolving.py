"""A dialogue's messages with names in the place of pronouns, where no triples are built to give them for free."""

from collections.abc import Sequence
from functools import lru_cache

from parlai_kg.coref.base import Resolver
from parlai_kg.triples.reading import Reader, parse


class Resolving:
    """Gives the texts that `DialogueState` does, and needs no graph. So --triples never changes what is selected."""

    def __init__(self, topic: str, resolver: Resolver) -> None:
        self._reader = None if resolver.fingerprint == "none" else Reader(topic, resolver, None)

    def add_each(self, texts: Sequence[str]) -> list[str]:
        if not self._reader:
            return list(texts)
        docs = parse(text for text in texts if text.strip())
        return [self._reader.add(next(docs)).resolved if text.strip() else text for text in texts]


@lru_cache(maxsize=4096)
def resolve_all(topic: str, texts: tuple[str, ...], resolver: Resolver) -> list[str]:
    """CMU_DoG gives each conversation twice, once for each speaker."""
    return Resolving(topic, resolver).add_each(texts)
