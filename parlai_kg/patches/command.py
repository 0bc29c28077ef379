"""The `parlai` command."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from parlai_kg.errors import KgError
from parlai_kg.patches.registry import around, is_our_agent, patches
lazy from parlai_kg.checkpoint import stored_options

ALIASES = {
    **dict.fromkeys(("tm", "train"), "train_model"),
    **dict.fromkeys(("em", "eval"), "eval_model"),
    "dd": "display_data",
    "dm": "display_model",
    "i": "interactive",
    "mp_train": "multiprocessing_train",
    "mp_eval": "multiprocessing_eval",
}


@patches("parlai.core.script")
def one_script(module: Any) -> None:
    """Every command imports all 30 scripts, and with them scikit-learn, spaCy and NLTK: half of its start-up."""
    import_all = module.setup_script_registry

    @around(module, "superscript_main")
    def _(original: Any, args: list[str] | None = None) -> Any:
        command = next(iter(sys.argv[1:] if args is None else args), "")
        command = ALIASES.get(command, command)
        if command.isidentifier() and find_spec(f"parlai.scripts.{command}"):
            import_module(f"parlai.scripts.{command}")
        enough = command in module.SCRIPT_REGISTRY and not find_spec("parlai_internal")  # Its scripts may replace one.
        module.setup_script_registry = (lambda: None) if enough else import_all
        try:
            return original(args)
        finally:
            module.setup_script_registry = import_all


@patches("parlai.core.script")
def plain_errors(module: Any) -> None:
    """A user's mistake or Ctrl-C should end the `parlai` command with one line, not a traceback."""

    @around(module, "superscript_main")
    def _(original: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            with mistakes_named():
                return original(*args, **kwargs)
        except KgError as error:
            raise SystemExit(f"parlai: {error}") from None
        except KeyboardInterrupt:
            print("\nparlai: stopped.", file=sys.stderr)
            raise SystemExit(130) from None


@patches("parlai.core.params")
def short_parse_errors(module: Any) -> None:
    """A mistyped flag is answered with hundreds of lines of help."""

    def error(self: Any, message: str) -> None:
        self.exit(2, f"Parse Error: {message}\n--help lists the flags, and those of an agent that -m or -mf names.\n")

    module.ParlaiParser.error = error


@patches("parlai.agents.local_human.local_human")
def no_empty_messages(module: Any) -> None:
    """A stray Enter would be answered. Stock agents may take it as the cue to speak."""

    def ours(opt: Any) -> bool:
        return is_our_agent(opt.get("model") or stored_options(opt.get("model_file")).get("model"))

    @around(module.LocalHumanAgent, "act")
    def _(original: Any, self: Any) -> Any:
        message = original(self)
        while "text" in message and not message["text"].strip() and ours(self.opt):
            message = original(self)
        return message


@contextmanager
def mistakes_named() -> Iterator[None]:
    """Raise as a `KgError` each error of ParlAI's that is the user's mistake."""
    try:
        yield
    except Exception as error:
        if mistake := _mistake(error):
            raise KgError(mistake) from error
        raise


def _mistake(error: Exception) -> str | None:
    """What to tell the user, if the error is theirs."""
    if isinstance(error, KgError) or "Model file does not exist" in str(error):
        return str(error).removeprefix("WARNING: ")
    if "Need to set `model` argument" in str(error):
        return "Name an agent with -m, or with -mf a model file that has its .opt file beside it."
    if "specify either a model_file or dict_file" in str(error):
        return "Name the file to save the model in with -mf."
    no_task = isinstance(error, ModuleNotFoundError) and str(error.name).startswith("parlai.tasks.kg_")
    if no_task or (isinstance(error, AttributeError) and "'parlai_kg.tasks." in str(error)):
        return (
            f"-t names no task ({error}). Ours are kg_wow, kg_cmu_dog and kg_demo, each with :seen and :unseen, and "
            "kg_file."
        )
    return None
