"""Teachers and mutators."""

from enum import Enum
from importlib import import_module
from typing import Any

from parlai_kg.errors import KgError
from parlai_kg.patches.registry import patches


@patches("parlai.core.mutators")
def mutators(module: Any) -> None:
    """ParlAI looks for mutators only in its own packages."""
    load = module.Mutator.load_mutator_types.__func__

    def load_ours(cls: Any, mutator_names: str | None) -> Any:
        if "kg_" in (mutator_names or ""):
            import_module("parlai_kg.tasks.mutators")
            for name in str(mutator_names).replace("+", ",").split(","):
                if name.startswith("kg_") and name not in module.MUTATOR_REGISTRY:
                    raise KgError(f"--mutators {name} is unknown. Ours are kg_triples and kg_prepend.")
        return load(cls, mutator_names)

    module.Mutator.load_mutator_types = classmethod(load_ours)


@patches("parlai.tasks.cmu_dog.agents")
def storable_split_type(module: Any) -> None:
    """The stock teacher's `--cmu-dog-split-type` is not JSON, so saving a model or a world log crashes."""
    values = {each.name: each.value for each in module.SplitType}
    module.SplitType = Enum("SplitType", values, type=str, module=module.__name__)  # type: ignore[misc]
