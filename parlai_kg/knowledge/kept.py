"""The learned selector's slow results on disk."""

from collections.abc import Callable, Iterable, Mapping

from parlai_kg.files import home
from parlai_kg.triples.cache import Cache

VERSION = 1
"""Raise it when a stored form changes."""


class _Table(Cache):
    def __init__(self, name: str) -> None:
        self.path = home() / "selector" / f"{name}-{VERSION}.sqlite"


def kept(name: str, keys: Iterable[str], compute: Callable[[list[str]], Mapping[str, bytes]]) -> dict[str, bytes]:
    """Each key's value, from `compute` where it is new. Runs may share the file: each write is a transaction."""
    keys = list(keys)
    with _Table(name) as table:
        found = table.read(keys)
    if new := [key for key in keys if key not in found]:
        found.update(computed := compute(new))
        with _Table(name) as table:
            table.write(computed)
    return found
