"""The recipe's scorers, as the selector loads and runs them."""

import numpy as np
import pytest
from safetensors.numpy import save_file

from parlai_kg.errors import KgError
from parlai_kg.knowledge.scorer import Acts, load_scorers
from parlai_kg.zoo.selector.learning import Example, fit
from parlai_kg.zoo.selector.train import WRONGLY_SILENT, save, with_threshold


def toy_examples(count, seed):
    """The right passage, in the three turns of four that have one, stands out in the first feature."""
    dice = np.random.default_rng(seed)
    for number in range(count):
        features = dice.normal(size=(dice.integers(2, 7), 3)).astype(np.float32)
        shares = np.zeros(len(features), np.float32)
        shares[dice.integers(len(shares))] = answered = bool(number % 4)
        features[:, 0] += 8 * shares
        yield Example("answered" if answered else "off topic", features, shares, not answered)


def test_a_fitted_scorer_ranks_and_declines_after_saving(tmp_path):
    train, valid = list(toy_examples(640, 0)), list(toy_examples(200, 1))
    first = with_threshold(fit(train, epochs=10), valid)
    save(tmp_path / "weights", Acts(np.eye(3), np.zeros(3)), first, first)
    found = [(load_scorers(tmp_path / "weights").first(each.features), each) for each in valid]
    assert np.mean([each.shares[scores.passages.argmax()] for scores, each in found if not each.nothing]) > 0.95
    assert np.mean([scores.nothing > 0 for scores, each in found if each.nothing]) > 0.9
    silent = [scores.nothing > 0 for scores, each in found if not each.nothing]
    assert np.mean(silent) == pytest.approx(WRONGLY_SILENT, abs=1 / len(silent))


def test_bad_weights_are_refused(tmp_path):
    (tmp_path / "damaged").write_text("Not tensors.")
    with pytest.raises(KgError, match="Cannot read the selector's weights"):
        load_scorers(tmp_path / "damaged")
    save_file({"first.mean": np.zeros(1)}, tmp_path / "later", {"format": "2"})
    with pytest.raises(KgError, match="not in format 1"):
        load_scorers(tmp_path / "later")
