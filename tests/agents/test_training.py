"""Both agents through `train_model`."""

import json
import signal
from pathlib import Path

import pytest
import torch
from parlai.core.agents import create_agent, create_agent_from_model_file
from parlai.core.opt import Opt

from parlai_kg import checkpoint
from parlai_kg.cli import main
from parlai_kg.patches import PRESETS

from support import options, parlai, replies, write_dialogues

AGENTS = pytest.mark.parametrize("agent", ["cntf", "dual_wgan"])
QUICK = "-o kg/tiny --skip-generation true --seed 1 --hidden-size 8 --embedding-size 8 --precision fp32"


@pytest.fixture
def task(tmp_path):
    """Twelve one-turn dialogues in each split."""
    for split in ("train", "valid", "test"):
        reply = {"knowledge": ["Owls eat mice."], "triples": [["owl", "IsA", "bird"]]}
        dialogues = [[f"Owl {n}?", {"content": f"It eats {n} {split} mice.", **reply}] for n in range(12)]
        write_dialogues(tmp_path / f"{split}.jsonl", dialogues)
    return f"-t kg_file --kg-file {tmp_path}"


def tensors(value):
    if isinstance(value, torch.Tensor):
        return [value]
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [tensor for part in parts for tensor in tensors(part)]


@AGENTS
def test_a_resumed_run_ends_where_an_unbroken_one_does(agent, task, tmp_path):
    flags = f"train_model -m {agent} {QUICK} {task} -bs 3 -sval true --lr-scheduler reduceonplateau --warmup-updates 5"
    parlai(f"{flags} -mf {tmp_path}/whole -tstep 7")
    for steps in (3, 7):
        parlai(f"{flags} -mf {tmp_path}/parts -tstep {steps}")
    whole, parts = (checkpoint.load(tmp_path / name, "model", "training") for name in ("whole", "parts"))
    assert parts["training"]["number_training_updates"] == 7
    assert len(parts["training"].get("adversaries", {})) == (5 if agent == "dual_wgan" else 0)
    torch.testing.assert_close(tensors(parts), tensors(whole), rtol=0, atol=0)


def test_the_last_steps_are_validated_and_a_worse_resumed_run_keeps_the_best_model(task, tmp_path):
    flags = f"train_model -m cntf {QUICK} {task} -bs 4 -vstep 4 -sval true -mf {tmp_path}/m"

    def steps(name):
        return checkpoint.load(tmp_path / name, "training")["training"]["number_training_updates"]

    best = parlai(f"{flags} -tstep 6")[0]["ppl"].value()
    assert steps("m") == 6
    assert parlai(f"{flags} -tstep 8 -lr 1")[0]["ppl"].value() == best
    assert (steps("m"), steps("m.checkpoint")) == (6, 8)


def left_behind(pattern, steps, task, folder):
    """A run of `steps` whose files matching `pattern` are its second step's. Gives its flags and best score."""
    flags = f"train_model -m cntf {QUICK} {task} -bs 4 -vstep 2 -sval true -mf {folder}/m"
    parlai(f"{flags} -tstep 2")
    early = {path: path.read_bytes() for path in folder.glob(pattern)}
    best = parlai(f"{flags} -tstep {steps}")[0]["ppl"].value()
    for path, content in early.items():
        path.write_bytes(content)
    return flags, best


@pytest.mark.parametrize("counts", [["progress"], []], ids=["counts in the file", "counts in .trainstats alone"])
def test_a_model_that_is_better_than_its_checkpoint_outlives_a_resumed_run(counts, task, tmp_path):
    flags, best = left_behind("m.checkpoint*", 10, task, tmp_path)
    checkpoint.save(tmp_path / "m", checkpoint.load(tmp_path / "m", "model", "trained", "training", "origin", *counts))
    assert parlai(f"{flags} -tstep 4")[0]["ppl"].value() == best


def test_a_kill_between_the_weights_and_the_statistics_loses_neither_the_step_nor_the_best_score(task, tmp_path):
    flags, best = left_behind("*.trainstats", 8, task, tmp_path)
    assert parlai(f"{flags} -tstep 10 -lr 1")[0]["ppl"].value() == best
    assert checkpoint.load(tmp_path / "m.checkpoint", "training")["training"]["number_training_updates"] == 10


def test_init_model_resumes_its_own_run_and_refuses_another_model_file(tiny_cntf, task, tmp_path):
    flags = f"train_model {task} -bs 4 -sval true --skip-generation true"
    for steps in (1, 2):
        valid, _ = parlai(f"{flags} --init-model {tiny_cntf} -mf {tmp_path}/tuned -tstep {steps}")
    assert valid["exs"] and checkpoint.load(tmp_path / "tuned.checkpoint", "progress")["progress"]["_train_steps"] == 2
    parlai(f"{flags} -m cntf {QUICK} -mf {tmp_path}/other -tstep 1")
    before = (tmp_path / "other").read_bytes()
    with pytest.raises(SystemExit, match="did not start from --init-model"):
        parlai(f"{flags} --init-model {tiny_cntf} -mf {tmp_path}/other -tstep 2")
    assert (tmp_path / "other").read_bytes() == before


def test_ctrl_c_during_a_save_finishes_it_and_then_stops(task, tmp_path, monkeypatch, capsys):
    save = checkpoint.save
    monkeypatch.setattr(checkpoint, "save", lambda *given: signal.raise_signal(signal.SIGINT) or save(*given))
    (tmp_path / ".m.opt.abcdefgh.partial").mkdir()
    with pytest.raises(SystemExit, match="130"):
        parlai(f"train_model -m cntf {QUICK} {task} -bs 4 -vstep 2 -tstep 9 -mf {tmp_path}/m")
    assert "parlai: stopped" in capsys.readouterr().err
    assert json.loads((tmp_path / "m.trainstats").read_text())["train_steps"] == 2
    assert not list(tmp_path.glob(".*.partial"))


@AGENTS
@pytest.mark.parametrize("flags", ["-dt train:stream", "-dynb full", "--update-freq 2 --precision bf16", "-bs 1"])
def test_ways_of_feeding(agent, task, flags, tmp_path):
    valid, _ = parlai(
        f"train_model -m {agent} {QUICK} {task} -bs 4 -mf {tmp_path}/m -tstep 4 -eps 99 --truncate 20 {flags}"
    )
    assert (valid["exs"], valid["total_train_updates"]) == (12, 4)
    assert 1 < valid["loss"].value() < 6


def test_workers_give_the_loss_that_one_process_does(tmp_path):
    """With frozen weights, equal losses show that each dialogue's memory reached its next turn."""
    path = write_dialogues(
        tmp_path / "d.jsonl", [["Owls?", "They hoot.", "And bats?", "They click.", "Why?", "To see."]]
    )
    flags = f"train_model -m cntf {QUICK} -t kg_file --kg-file {path} --triples none -bs 2 -tstep 6 -lr 0 --dropout 0"
    losses = []
    for workers in (0, 1):
        parlai(f"{flags} -mf {tmp_path}/m{workers} --num-workers {workers} -eps 4")
        losses.append(json.loads((tmp_path / f"m{workers}.trainstats").read_text())["train_reports"][0]["loss"])
    assert losses[0] == pytest.approx(losses[1], rel=1e-5)


def test_the_wgan_reports_both_games_and_stops_early(task, tmp_path):
    flags = f"-m dual_wgan {QUICK} {task} -bs 4 -mf {tmp_path}/m -vstep 2 -vp 1 -tblog true"
    parlai(f"train_model {flags} -lr 0 --generator-lr 0 --posterior-lr 0")
    statistics = json.loads((tmp_path / "m.trainstats").read_text())
    events = b"".join(path.read_bytes() for path in (tmp_path / "m.tensorboard").iterdir())
    assert statistics["train_steps"] == 4
    for name in ("latent_wasserstein", "latent_penalty", "response_wasserstein", "response_penalty"):
        assert name in statistics["train_reports"][0]
        assert name.encode() in events


@pytest.mark.parametrize(
    ("preset", "knowledge", "triples"),
    [("cntf_d", "none", "none"), ("cntf_dkic", "gold", "commonsense"), ("dual_wgan_ce", "none", "none")],
)
def test_an_ablation_is_scored_as_it_was_trained_unless_a_flag_says_otherwise(
    preset, knowledge, triples, task, tmp_path
):
    parlai(f"train_model {QUICK} -o kg/tiny,kg/{preset} {task} -mf {tmp_path}/m -tstep 1")

    def scored(flags=""):
        message, _ = replies(f"-mf {tmp_path}/m {task} -ne 1 --kg-metrics none {flags}", tmp_path)[1][0]
        return bool(message["selected_knowledge"]), message["kg_setting"]["triples"]

    assert scored() == (knowledge == "gold", triples)
    assert scored("--knowledge=gold --triples all") == (True, "all")


@pytest.mark.parametrize("preset", sorted(path.stem for path in PRESETS.glob("*.opt") if path.stem != "tiny"))
def test_every_key_of_a_preset_is_a_flag(preset):
    from parlai.scripts.train_model import setup_args

    opt = setup_args().parse_args(["-o", f"kg/{preset}", "--allow-missing-init-opts", "false"])
    assert Opt.load(str(PRESETS / f"{preset}.opt")).items() <= opt.items()


def test_training_on_one_whole_file_gives_no_score_and_says_why(task, tmp_path, monkeypatch):
    warned = []
    monkeypatch.setattr("parlai.utils.logging.warning", warned.append)
    flags = f"train_model -m cntf {QUICK} -t kg_file --kg-file {tmp_path}/train.jsonl -mf {tmp_path}/m"
    for report in parlai(f"{flags} -tstep 3 -vstep 1"):
        assert "loss" not in report
    assert "is training data. Hold some out with --kg-split" in "".join(warned)
    assert (tmp_path / "m").exists()


def test_the_vocabulary_comes_from_the_training_split_alone(task):
    pieces = create_agent(options(f"-m cntf -o kg/tiny {task}")).tokenizer.backend.get_vocab()
    assert "train" in pieces
    assert not {"valid", "test"} & set(pieces)


def test_embeddings_start_from_word_vectors(task, tmp_path):
    (tmp_path / "glove.txt").write_text("mice 1 2 3\nelephant 4 5 6\n")
    agent = create_agent(options(f"-m cntf -o kg/tiny {task} --word-vectors {tmp_path}/glove.txt"))
    assert agent.model.embedding.weight[agent.tokenizer.encode("mice")].tolist() == [1, 2, 3]


def test_a_pretrained_encoder_is_stored_whole(task, tmp_path, monkeypatch):
    from transformers import AutoModel

    name = "sentence-transformers/all-MiniLM-L6-v2"
    valid, _ = parlai(f"train_model -m cntf {QUICK} {task} --encoder {name} -mf {tmp_path}/m -tstep 1 -lr 0 -bs 12")
    pretrained = AutoModel.from_pretrained(name).state_dict()
    monkeypatch.delattr(AutoModel.__base__, "from_pretrained")
    torch.testing.assert_close(
        create_agent_from_model_file(f"{tmp_path}/m").model.encoder.bert.state_dict(), pretrained
    )
    again = parlai(f"eval_model -mf {tmp_path}/m {task} --skip-generation true")
    assert again["loss"].value() == pytest.approx(valid["loss"].value(), rel=1e-4)


def test_fine_tuning_keeps_the_vocabulary_and_the_record_of_what_was_read(tiny_cntf, task, tmp_path):
    parlai(
        f"train_model -m cntf {task} --init-model {tiny_cntf} -mf {tmp_path}/m -tstep 1 -bs 4 --skip-generation true"
    )
    before, after = (checkpoint.load(path, "model", "trained") for path in (tiny_cntf, tmp_path / "m"))
    assert after["model"]["tokenizer"] == before["model"]["tokenizer"]
    assert set(after["trained"]["kg_settings"]) == {"kg_demo", "kg_file"}


@pytest.mark.parametrize("stock", ["wizard_of_wikipedia", "cmu_dog"])
def test_our_agent_on_a_stock_teacher(stock, datapath, tiny_cntf, tmp_path):
    log = tmp_path / "log.jsonl"
    parlai(f"eval_model -mf {tiny_cntf} -t {stock} -dp {datapath} -ne 2 --world-logs {log}")
    message, reply = json.loads(Path(log).read_text().splitlines()[0])["dialog"][0]
    assert reply["text"]
    assert len(reply["selected_knowledge"]) == (2 if stock == "cmu_dog" else 1)
    assert reply["selected_knowledge"][0][:10] in message["checked_sentence"]


@pytest.mark.parametrize("flag", ["--knowledge select", "--triple-scope whole-dialogue"])
def test_what_a_stock_teacher_cannot_give_is_refused(tiny_cntf, flag):
    with pytest.raises(SystemExit, match=f"{flag} .*needs"):
        parlai(f"eval_model -mf {tiny_cntf} -t integration_tests -ne 1 {flag}")


def test_a_renamed_training_file_keeps_its_division_in_evaluation_and_in_a_study(task, tmp_path):
    flags = f"-t kg_file --kg-file {tmp_path}/train.jsonl --kg-split 2,1,1"
    parlai(f"train_model -m cntf {QUICK} {flags} -mf {tmp_path}/m -tstep 1 --beam-max-length 3")
    renamed = f"-t kg_file --kg-file {(tmp_path / 'train.jsonl').rename(tmp_path / 'other.jsonl')}"
    assert parlai(f"eval_model -mf {tmp_path}/m {renamed} -dt test --kg-metrics none")["exs"] == 3
    assert main(f"crowd create {tmp_path}/study {tmp_path}/m {renamed} --contexts 3".split()) == 0
