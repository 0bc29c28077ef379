"""Model files of each released format, trained for 20 steps on kg_demo. Never make them again: migrate instead."""

import shutil
from pathlib import Path

import pytest

from parlai_kg import checkpoint

from support import parlai


@pytest.mark.parametrize(("agent", "loss"), [("cntf", 2.28515), ("dual_wgan", 2.00316)])
def test_format_1_scores_as_it_did_and_resumes(agent, loss, tmp_path):
    model = shutil.copy(Path(__file__).parent / "format_1" / agent, tmp_path)
    flags = f"-m {agent} -mf {model} -t kg_demo:unseen --skip-generation true --kg-metrics none --precision fp32"
    assert parlai(f"eval_model {flags}")["loss"].value() == pytest.approx(loss, abs=1e-3)
    parlai(f"train_model {flags} -tstep 1 -bs 16")
    assert checkpoint.load(model, "training")["training"]["number_training_updates"] == 21
