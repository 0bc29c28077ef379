"""How a patch is declared."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import wraps
from typing import Any

from parlai_kg.hook import NAMES

Patch = Callable[[Any], None]
PATCHES: defaultdict[str, list[Patch]] = defaultdict(list)
CONTEXTS: dict[str, Callable[[], AbstractContextManager[None]]] = {}


def patches(module: str) -> Callable[[Patch], None]:
    return PATCHES[module].append


def while_importing(module: str) -> Callable[[Callable[[], Iterator[None]]], None]:
    """The module's own code runs at the function's `yield`."""
    return lambda function: CONTEXTS.update({module: contextmanager(function)})


def is_our_agent(name: object) -> bool:
    return str(name).split("/")[0] in NAMES["agents"]


def around(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replace `owner.name` with a function that gets the original as its first argument."""
    original = getattr(owner, name)

    def replace(function: Callable[..., Any]) -> None:
        setattr(owner, name, wraps(original)(lambda *args, **kwargs: function(original, *args, **kwargs)))

    return replace
