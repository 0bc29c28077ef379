"""The model file: one safetensors file, whose header holds all that is not a tensor as JSON."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
lazy import torch
lazy from safetensors.torch import save_file

from parlai_kg.errors import KgError
from parlai_kg.files import atomic

KEY = "parlai_kg"
VERSION = 1


def save(path: str | Path, contents: dict[str, Any]) -> None:
    """Store nested dictionaries and lists of tensors and JSON values."""
    tensors: dict[str, Any] = {}
    header = json.dumps({"version": VERSION, **_flatten(contents, "", tensors)})
    with atomic(path, sole_writer=True) as draft:
        draft.touch()
        mode = draft.stat().st_mode
        try:
            save_file(tensors, draft, metadata={KEY: header})
        except SafetensorError as error:
            raise KgError(f"Cannot write {path}: {error}.") from error
        draft.chmod(mode)  # safetensors ignores the umask.


def _flatten(value: Any, name: str, tensors: dict[str, Any]) -> Any:
    """Not a closure, which by calling itself would keep every tensor alive until the cycle collector ran."""
    if isinstance(value, torch.Tensor):
        tensors[name] = value.detach().cpu().contiguous()
        return {"$tensor": name}
    if isinstance(value, dict):
        flat = {key: _flatten(item, f"{name}/{key}", tensors) for key, item in value.items()}
        # An optimiser's state has integer keys, which JSON would turn into strings.
        return flat if all(isinstance(key, str) for key in flat) else {"$items": list(flat.items())}
    if isinstance(value, list | tuple):
        return [_flatten(item, f"{name}/{index}", tensors) for index, item in enumerate(value)]
    return value


def _restore(value: Any, file: Any) -> Any:
    if isinstance(value, list):
        return [_restore(item, file) for item in value]
    if not isinstance(value, dict):
        return value
    if "$tensor" in value:
        return file.get_tensor(value["$tensor"])
    return {key: _restore(item, file) for key, item in value.get("$items", value.items())}


def load(path: str | Path, *parts: str) -> dict[str, Any]:
    """Those of the named parts that the file has. The others' tensors are not read."""
    try:
        with safe_open(path, framework="pt") as file:
            header = json.loads((file.metadata() or {})[KEY])
            if header["version"] > VERSION:
                raise KgError(f"{path} has model format {header['version']}. Upgrade parlai-kg to open it.")
            return {part: _restore(header[part], file) for part in parts if part in header}
    except (SafetensorError, OSError, KeyError, ValueError) as error:
        raise KgError(f"{path} is not a whole parlai-kg model file ({error}).") from error


def stored_options(model_file: str | None) -> dict[str, Any]:
    """What any ParlAI model was trained with: its .opt file, and for ours the record in the model file too."""
    options: dict[str, Any] = {}
    if not model_file:
        return options
    with suppress(OSError, ValueError):  # ParlAI reports a missing or broken .opt file where one is needed.
        options.update(json.loads(Path(f"{model_file}.opt").read_bytes()))
    with suppress(KgError):  # A stock model.
        options.update(load(model_file, "trained")["trained"])
    return options
