"""Flags, presets and .opt files."""

import pickle
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from parlai_kg.errors import KgError
from parlai_kg.patches.registry import around, is_our_agent, patches

PRESETS = Path(__file__).parents[1] / "presets"


@patches("parlai.core.opt")
def presets(module: Any) -> None:
    """ParlAI looks for `-o` presets only in its own packages."""
    load_init = module.Opt.load_init.__func__

    def load_ours(cls: Any, optfile: str) -> Any:
        if "," in optfile or not optfile.startswith("kg/") or Path(optfile).exists():
            return load_init(cls, optfile)
        known = {f"kg/{path.stem}": path for path in sorted(PRESETS.glob("*.opt"))}
        if optfile not in known:
            raise KgError(f"-o {optfile} is unknown. Choose from {', '.join(known)}.")
        # A preset holds training flags, which `eval_model` and `display_data` do not have.
        return cls({"allow_missing_init_opts": True, **cls.load(str(known[optfile]))})

    module.Opt.load_init = classmethod(load_ours)
    module.logging.logger.addFilter(lambda record: '" key in kg/' not in str(record.msg))


@patches("parlai.core.opt")
def inert_options(module: Any) -> None:
    """An .opt file that is not JSON is unpickled. Old ones are plain dictionaries, so nothing else need load."""

    class OptionsOnly(pickle.Unpickler):
        def find_class(self, package: str, name: str) -> Any:
            if package.startswith("parlai.") and name == "Opt":
                return module.Opt
            raise KgError(f"The model's .opt file holds pickled code ({package}.{name}), so it was not loaded.")

    module.pickle = SimpleNamespace(load=lambda file: OptionsOnly(file).load())


@patches("parlai.core.opt")
def quiet_chat(module: Any) -> None:
    """A chat opens with every option, a line each, which buries what our agents tell the user."""

    @around(module.Opt, "log")
    def _(original: Any, self: Any, *args: Any, **kwargs: Any) -> None:
        chatting = self.get("interactive_mode") and is_our_agent(self.get("model"))
        if not chatting or module.logging.logger.level <= module.logging.DEBUG:
            original(self, *args, **kwargs)


@patches("parlai.core.params")
def flags_with_equals(module: Any) -> None:
    """`--flag=value` loses to a stored or preset value, though `--flag value` wins."""

    @around(module.ParlaiParser, "_process_args_to_opts")
    def _(original: Any, self: Any, args_that_override: list[str] | None = None) -> None:
        given = module._sys.argv[1:] if args_that_override is None else args_that_override
        original(self, [part for arg in given for part in (arg.split("=", 1) if arg.startswith("-") else [arg])])
