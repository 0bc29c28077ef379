"""The learned parts of the selector, in NumPy. zoo/selector trains them."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from scipy.special import softmax

from parlai_kg.errors import KgError

FORMAT = "1"


class Scores(NamedTuple):
    passages: np.ndarray
    nothing: float
    """The log-odds that nothing fits, less the threshold: above zero, the selector gives no sentence."""


class Scorer:
    """A few small networks whose scores are averaged. Every layer's first axis is the member."""

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self.weights = weights

    def __call__(self, features: np.ndarray) -> Scores:
        standard = (features - self.weights["mean"]) / self.weights["deviation"]  # (passages, features)
        hidden = self._layer("second", self._layer("first", standard).clip(0)).clip(0)  # (members, passages, hidden)
        scores = self._layer("score", hidden)  # (members, passages, 1)
        best = (softmax(scores, axis=1) * hidden).sum(1, keepdims=True)
        nothing = self._layer("nothing", best).mean() - self.weights["threshold"]
        return Scores(scores.mean(0)[:, 0], nothing.item())

    def _layer(self, name: str, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.weights[name] + self.weights[f"{name}_bias"]


class Acts(NamedTuple):
    """A logistic regression from a message's vector to its kind: a plain one, small talk, or a request for more."""

    weight: np.ndarray
    bias: np.ndarray

    def __call__(self, vector: np.ndarray) -> np.ndarray:
        return softmax(self.weight @ vector + self.bias)[1:]


class Scorers(NamedTuple):
    acts: Acts
    first: Scorer
    second: Scorer
    """Reads the cross-encoder's logits too."""


@cache
def load_scorers(path: Path) -> Scorers:
    try:
        with safe_open(path, "np") as file:
            about, tensors = file.metadata() or {}, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise KgError(f"Cannot read the selector's weights at {path} ({error}). Reinstall parlai-kg.") from error
    if about.get("format") != FORMAT:
        raise KgError(f"{path} is not in format {FORMAT} of the selector's weights. Reinstall parlai-kg.")
    acts, first, second = (
        {name.removeprefix(f"{part}."): tensor for name, tensor in tensors.items() if name.startswith(f"{part}.")}
        for part in Scorers._fields
    )
    return Scorers(Acts(**acts), Scorer(first), Scorer(second))
