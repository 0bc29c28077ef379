"""Both agents, trained on kg_demo, through `eval_model`, `display_model`, `interactive` and Python."""

import json
import math
import pickle
import shutil
from pathlib import Path

import pytest
from parlai.core.agents import create_agent_from_model_file

from parlai_kg.chat import Bot
from parlai_kg.errors import KgError
from parlai_kg.models.products import halves_serve

from support import executable, parlai, replies, write_dialogues

QUICK = "--kg-metrics knowledge_f1 --precision fp32"


@pytest.fixture(scope="module")
def tiny_wgan(tmp_path_factory):
    model_file = tmp_path_factory.mktemp("wgan") / "model"
    flags = "--copy-head true --seed 1 --skip-generation true"
    parlai(f"train_model -m dual_wgan -o kg/tiny -t kg_demo -mf {model_file} {flags}")
    return str(model_file)


@pytest.fixture(params=["tiny_cntf", "tiny_wgan"])
def model(request):
    return request.getfixturevalue(request.param)


def said(pairs):
    return [reply["text"] for _, reply in pairs]


def test_it_has_learned_the_task_and_generates_though_training_did_not(model):
    report = parlai(f"eval_model -mf {model} -t kg_demo:unseen -dt test -bs 8 {QUICK}")
    assert report["exs"] == 18
    assert report["f1"] > 0.6
    assert report["knowledge_f1"] > 0.3


def test_batching_changes_no_reply_and_no_metric(model, tmp_path):
    flags = f"-mf {model} -t kg_demo:unseen {QUICK} --inference beam"
    report, pairs = replies(f"{flags} -bs 1", tmp_path)
    for batching in ("-bs 8", "-bs 4 -dynb batchsort"):
        other, other_pairs = replies(f"{flags} {batching}", tmp_path)
        assert said(other_pairs) == said(pairs)
        for name in ("exs", "loss", "f1"):
            assert other[name].value() == pytest.approx(report[name].value(), rel=1e-4)


@pytest.mark.skipif(not halves_serve(), reason="FBGEMM is for x86.")
def test_fp16_weights_give_the_same_replies(model, tmp_path):
    flags = f"-mf {model} -t kg_demo:unseen -bs 8 {QUICK} --precision"
    (exact, wanted), (halved, found) = (replies(f"{flags} {each}", tmp_path) for each in ("fp32", "fp16-weights"))
    assert halved["loss"].value() != exact["loss"].value()
    assert halved["loss"].value() == pytest.approx(exact["loss"].value(), abs=1e-3)
    same = [ours == theirs for ours, theirs in zip(said(found), said(wanted), strict=True)]
    assert sum(same) >= 0.9 * len(same) > 0  # A near tie may fall the other way.


def test_bf16_is_within_rounding(model):
    flags = f"eval_model -mf {model} -t kg_demo:unseen -bs 8 {QUICK}"
    exact, rounded = (parlai(f"{flags} --precision {each}")["loss"].value() for each in ("fp32", "bf16"))
    assert rounded != exact
    assert rounded == pytest.approx(exact, abs=0.05)


def test_a_turns_label_does_not_change_its_reply(model, tmp_path):
    def dialogue(label):
        return ["Hello.", "Hi.", "What do owls eat?", {"content": label, "knowledge": ["Owls eat mice and voles."]}]

    path = write_dialogues(tmp_path / "d.jsonl", [dialogue("They eat mice."), dialogue("I prefer herons, really!")])
    texts = said(replies(f"-mf {model} -t kg_file --kg-file {path} {QUICK} --inference sample", tmp_path)[1])
    assert texts[1] == texts[3]


def test_rows_with_no_knowledge_leave_the_others_unchanged(model):
    agent = create_agent_from_model_file(model, {"precision": "fp32"})
    question = {"text": "What do owls eat?", "eval_labels": ["They eat mice."], "episode_done": True}
    batch = [question, *({**question, "selected_knowledge": k} for k in ([], [""], ["Owls eat mice and voles."]))]
    together = agent.batch_act([agent.clone().observe(message) for message in batch])
    alone = agent.batch_act([agent.clone().observe(batch[3])])[0]
    losses = [reply["metrics"]["loss"].value() for reply in together]
    assert all(map(math.isfinite, losses))
    assert losses == pytest.approx([losses[0]] * 3 + [alone["metrics"]["loss"].value()], rel=1e-4)
    assert together[3]["text"] == alone["text"]


def test_other_knowledge_gives_another_reply_and_a_rare_word_does_not_loop(model):
    bot = Bot(model, token_origins=True)
    facts = ["Owls eat mice and voles.", "Owls eat nuts and fruit.", "Owls eat Zyzzyvalalalalala beetles."]
    mice, nuts, rare = (bot.conversation().say("What do owls eat?", selected_knowledge=[fact]) for fact in facts)
    assert "mice" in mice["text"]
    assert "nuts" in nuts["text"]
    assert not rare["cut_off"]
    assert "lalalalalala" not in rare["text"]
    assert "".join(text for text, _ in mice["token_origins"]) == mice["text"]
    assert "knowledge" in {head for _, head in mice["token_origins"]}


def test_what_is_served_is_what_was_scored(tiny_cntf, tmp_path):
    """A chat that replays a dialogue gets the teacher's knowledge and triples, and gives `eval_model`'s reply."""
    (tmp_path / "facts.txt").write_text("Owls eat mice and voles.\nOwls live in woods.\nBats eat moths.\n")
    lines = ["Where do owls live?", "You can find them in woods.", "What do they eat?", "Mice."]
    flags = f"--kg-file {write_dialogues(tmp_path / 'd.jsonl', [lines])} --documents {tmp_path}/facts.txt"
    message, scored = replies(f"-mf {tiny_cntf} -t kg_file {flags} {QUICK}", tmp_path)[1][1]
    served = (
        Bot(tiny_cntf, documents=tmp_path / "facts.txt", precision="fp32").conversation(history=lines[:2]).say(lines[2])
    )
    assert message["triples"]
    assert (served["selected_knowledge"], served["triples"]) == (message["selected_knowledge"], message["triples"])
    assert served["text"] == scored["text"]


def test_the_dialogue_memory_is_carried_within_an_episode_only(tiny_cntf):
    agent = create_agent_from_model_file(tiny_cntf)

    def loss(opening):
        for text, done in ((opening, False), ("What do they eat?", True)):
            agent.observe({"text": text, "eval_labels": ["Mice."], "triples": [], "episode_done": done})
            reply = agent.act()
        return reply["metrics"]["loss"].value()

    assert loss("Where do owls live?") == loss("Where do owls live?") != loss("Tell me about bats.")
    assert not agent.carried


def test_candidates_and_display_model(model, tmp_path, capsys):
    _, pairs = replies(f"-mf {model} -t kg_demo:unseen {QUICK} -bs 8 -ne 8 --num-candidates 3", tmp_path)
    assert {len(reply["text_candidates"]) for _, reply in pairs} == {3}
    parlai(f"display_model -mf {model} -t kg_demo:unseen -n 1 {QUICK}")
    assert "model: " in capsys.readouterr().out


def test_a_moved_model_answers_one_piped_line_from_a_two_line_file(model, tmp_path):
    for suffix in ("", ".opt"):
        shutil.copy(model + suffix, tmp_path / f"moved{suffix}")
    (tmp_path / "facts.txt").write_text("Bats live in caves and attics.\nOwls eat nuts and fruit.\n")
    done = executable("parlai interactive -mf moved --documents facts.txt", "What do owls eat?\n", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    answers = [line for line in done.stdout.splitlines() if "[cntf]" in line or "[dual_wgan]" in line]
    assert len(answers) == 1
    assert "nuts" in answers[0] or "caves" in answers[0]


def test_a_model_names_no_program_and_no_file_to_read(tiny_cntf, tmp_path):
    shutil.copy(tiny_cntf, tmp_path / "m")
    stored = json.loads(Path(f"{tiny_cntf}.opt").read_text())
    (tmp_path / "m.opt").write_text(json.dumps(stored | {"coref_python": "/bin/false", "documents": "/absent"}))
    grounder = Bot(tmp_path / "m").agent.grounder
    assert (grounder.allennlp.coref_python, grounder.documents) == (None, None)
    (tmp_path / "m.opt").write_bytes(pickle.dumps({"model": print}))
    with pytest.raises(KgError, match="pickled code"):
        Bot(tmp_path / "m")


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("-mf {model} --hidden-size 4", "--hidden-size 4: .* was built with 48"),
        ("-mf {model} --beam-size 0", "--beam-size must be at least 1"),
        ("-mf {model} --documents absent.txt", "Cannot read --documents .*absent.txt"),
        ("-mf absent", "Model file does not exist.* absent"),
        ("", "Name an agent with -m"),
        ("-t kg_dmeo", "-t names no task.*kg_dmeo"),
        ("-t kg_demo:unsen", "-t names no task.*Unsen"),
        ("--mutators kg_prepnd", "--mutators kg_prepnd is unknown"),
        ("-m cntf -mf .", "-mf . is a folder"),
        ("-o kg/huge", "-o kg/huge is unknown.* kg/tiny"),
    ],
)
def test_mistakes_get_one_message(tiny_cntf, flags, complaint):
    with pytest.raises(SystemExit, match=complaint):
        parlai("eval_model -t kg_demo " + flags.format(model=tiny_cntf))
