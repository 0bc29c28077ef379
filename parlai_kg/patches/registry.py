"""How a patch is declared."""

from collections import defaultdict
from collections.abc import Callable
from functools import wraps
from typing import Any

Patch = Callable[[Any], None]
PATCHES: defaultdict[str, list[Patch]] = defaultdict(list)


def patches(module: str) -> Callable[[Patch], None]:
    return PATCHES[module].append


def around(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replace `owner.name` with a function that gets the original as its first argument."""
    original = getattr(owner, name)

    def replace(function: Callable[..., Any]) -> None:
        setattr(owner, name, wraps(original)(lambda *args, **kwargs: function(original, *args, **kwargs)))

    return replace
