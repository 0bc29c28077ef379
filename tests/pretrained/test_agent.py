"""`-m cntf/pretrained` through ParlAI's commands, on tiny backbones."""

import shutil

import pytest

from parlai_kg import checkpoint
from parlai_kg.models.pretrained.backbones import folder_of

from support import parlai, replies
from tiny_backbones import save_backbone

TRAIN = "train_model -m cntf/pretrained -t kg_demo -bs 16 --hidden-size 16 --seed 1 --skip-generation true"
SCORE = "-t kg_demo -dt valid --beam-max-length 12 --consensus-samples 4 --precision fp32"


@pytest.mark.parametrize(("family", "rank"), [("flan-t5", 4), ("bart", 0)])
def test_it_learns_and_its_file_stands_alone(family, rank, tmp_path):
    backbone, model = tmp_path / "backbone", tmp_path / "model"
    save_backbone(family, backbone)
    command = f"{TRAIN} --backbone {backbone} --adapter-rank {rank} -lr 0.01 --save-after-valid true -mf {model}"
    first, _ = parlai(f"{command} --max-train-steps 1")
    later, _ = parlai(f"{command} --max-train-steps 25")
    assert later["ppl"].value() < first["ppl"].value() / 3

    stored = checkpoint.load(model, "model", "training")
    assert stored["model"]["config"]["backbone"] == str(backbone)
    assert ("backbone.embedding.weight" in stored["model"]["weights"]) == ("training" in stored) == (not rank)
    moved = shutil.move(backbone, tmp_path / "moved")
    folder_of.cache_clear()
    if rank:
        with pytest.raises(SystemExit, match="Could not get the backbone"):
            parlai(f"eval_model -mf {model} {SCORE}")
    flags = f"-mf {model} {SCORE}" + f" --backbone {moved}" * bool(rank)
    (report, alone), (_, together) = (replies(f"{flags} -bs {size}", tmp_path) for size in (1, 8))
    assert report["ppl"].value() == pytest.approx(later["ppl"].value(), rel=0.05)
    assert [reply["text"] for _, reply in alone] == [reply["text"] for _, reply in together]
    bare = parlai(f"eval_model {flags} -bs 8 --triples none --knowledge none --skip-generation true")
    assert report["ppl"].value() < bare["ppl"].value() < float("inf")


def test_a_backbone_that_is_not_one_is_named(tmp_path):
    save_backbone("t5", tmp_path)
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(SystemExit, match=r"has no model\.safetensors"):
        parlai(f"{TRAIN} --backbone {tmp_path} -mf {tmp_path}/trained")
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(SystemExit, match="is a gpt2 model, not a BART or a T5"):
        parlai(f"{TRAIN} --backbone {tmp_path} -mf {tmp_path}/trained")
