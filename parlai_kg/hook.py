"""The import hook that gives our agents and tasks their short names in ParlAI, wherever ParlAI is installed.

A .start file runs `install` at every start of Python, so this module imports nothing until ParlAI itself is imported.
"""

import sys
lazy from contextlib import nullcontext
lazy from importlib import import_module
lazy from importlib.machinery import ModuleSpec, PathFinder
lazy from importlib.util import find_spec
lazy from types import ModuleType
lazy from typing import Any

lazy from parlai_kg.patches import CONTEXTS, PATCHES

NAMES = {
    "agents": ("cntf", "dual_wgan", "kg_baseline"),
    "tasks": ("kg_cmu_dog", "kg_demo", "kg_file", "kg_wow"),
}


class Finder:
    """Serves `parlai.agents.cntf` from `parlai_kg.agents.cntf`, and patches ParlAI's modules as they load."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not name.startswith("parlai."):
            return None
        _, kind, *rest = name.split(".")
        if rest and rest[0] in NAMES.get(kind, ()):
            return ModuleSpec(name, Alias) if find_spec(Alias.ours(name)) else None  # type: ignore[arg-type]
        if name not in {*PATCHES, *CONTEXTS} or not (spec := PathFinder.find_spec(name, path)):
            return None
        loader: Any = spec.loader
        run = loader.exec_module

        def run_and_patch(module: ModuleType) -> None:
            with CONTEXTS.get(name, nullcontext)():
                run(module)
            for patch in PATCHES[name]:
                patch(module)

        loader.exec_module = run_and_patch
        return spec


class Alias:
    """A loader that makes both names one module, so that each class exists once."""

    @staticmethod
    def ours(name: str) -> str:
        return "parlai_kg" + name.removeprefix("parlai")

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        return None

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(Alias.ours(module.__name__))


def install() -> None:
    if Finder not in sys.meta_path:
        sys.meta_path.insert(0, Finder)
