"""`crowd create` on the embedded corpus and on small files."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from parlai_kg.corpora.demo import read_demo
from parlai_kg.crowd.bots import responders
from parlai_kg.crowd.study import Study, System

from support import parlai, write_dialogues


def items(path):
    with Study(path).transaction(write=False) as db:
        rows = db.execute("SELECT * FROM items WHERE expected IS NULL").fetchall()
    return [dict(row) | json.loads(row["context"]) | {"replies": dict(json.loads(row["replies"]))} for row in rows]


def test_the_sample_is_seeded_even_and_has_the_human_reply(crowd, tmp_path):
    paths = [tmp_path / name for name in "abc"]
    for path, seed in zip(paths, (1, 1, 2), strict=True):
        crowd("create", path, "parrot", "copy=echo", "-t", "kg_demo", "--contexts", 11, "--seed", seed)
    first, again, other = map(items, paths)
    assert first == again and [item["name"] for item in first] != [item["name"] for item in other]
    assert Counter(item["split"] for item in first) == {"seen": 6, "unseen": 5}
    assert len({item["dialogue"] for item in first}) == 11
    for item in first:
        (dialogue,) = (d for d in read_demo("test", unseen=item["split"] == "unseen") if d.id == item["dialogue"])
        *history, label = dialogue.utterances[: len(item["history"]) + 1]
        assert item["history"] == [utterance.text for utterance in history]
        assert item["knowledge"] == [sentence.text for sentence in label.used]
        assert item["replies"] == {"human": label.text, "copy": history[-1].text, "parrot": "".join(item["knowledge"])}
    assert len({tuple(item["replies"]) for item in first}) > 1
    assert "may hold ratings" in crowd("create", paths[0], "parrot", "-t", "kg_demo", fails=True)


def test_a_model_file_and_its_world_logs_give_the_same_replies(tiny_cntf, crowd, tmp_path):
    logs = {task: tmp_path / f"log{n}.jsonl" for n, task in enumerate(("kg_demo", "kg_demo:unseen"))}
    for task, log in logs.items():
        parlai(f"eval_model -mf {tiny_cntf} -t {task} -dt test -ne 6 --kg-metrics none --world-logs {log}")
    systems, sample = [f"logged={log}" for log in logs.values()], ["-t", "kg_demo", "--limit", 2]
    crowd("create", tmp_path / "study", f"model={tiny_cntf}", *systems, *sample)
    made = items(tmp_path / "study")
    assert len(made) == 12 and all(item["replies"]["model"] == item["replies"]["logged"] for item in made)
    assert Study(tmp_path / "study").systems[0].settings["unseen"]["task"] == "kg_demo:unseen"
    assert "no replies for kg_demo:unseen" in crowd("create", tmp_path / "half", systems[0], *sample, fails=True)


def test_own_dialogues_and_consent_form(crowd, tmp_path):
    dialogues = [["Hi", {"content": "Hello", "knowledge": ["Otters swim."]}], [{"role": "assistant", "content": "Hey"}]]
    file, consent = write_dialogues(tmp_path / "own.jsonl", dialogues), tmp_path / "consent.txt"
    consent.write_bytes("Étude 7\r\n".encode("utf-8-sig"))
    flags = ["--kind", "preference", "--consent", consent, "--show-knowledge", "false", "--kg-file", file]
    crowd("create", tmp_path / "study", "echo", "-t", "kg_file", *flags)
    (item,) = items(tmp_path / "study")
    assert (item["split"], item["knowledge"], item["replies"]) == ("test", [], {"echo": "Hi", "human": "Hello"})
    assert Study(tmp_path / "study").wording["consent"] == "Étude 7"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("parrot echo human --kind preference", "compares two systems"),
        ("parrot --kind chat", "needs model files"),
        ("a=parrot A=echo", "Two systems are called"),
        ("parrot --context 5", "Unknown flags: --context 5"),
        ("parrot --raters 0", "--raters must be at least 1"),
        ("nowhere/model", "is not a file"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_study(crowd, tmp_path, arguments, message):
    assert message in crowd("create", tmp_path / "study", *arguments.split(), "-t", "kg_demo", fails=True)
    assert not list(tmp_path.iterdir())


def test_models_of_different_partitions_are_refused(crowd, tmp_path):
    for name, task in (("a", "kg_cmu_dog"), ("b", "kg_cmu_dog:seen")):
        (tmp_path / name).touch()
        (tmp_path / f"{name}.opt").write_text(json.dumps({"task": task}))
    models = tmp_path / "a", tmp_path / "b"
    assert "is clean for all" in crowd("create", tmp_path / "study", *models, "-t", "kg_cmu_dog", fails=True)


def test_a_zoo_model_replies_to_own_dialogues(crowd, tmp_path, monkeypatch):
    model = tmp_path / "zoo" / "echoing" / "model"
    model.parent.mkdir(parents=True)
    model.touch()
    model.with_suffix(".opt").write_text(json.dumps({"model": "kg_baseline", "baseline": "echo"}))
    monkeypatch.setattr("parlai_kg.patches.zoo.zoo_folder", lambda: tmp_path / "zoo")
    flags = ["--kg-file", write_dialogues(tmp_path / "own.jsonl", [["Hi", "Hello"]]), "--triples", "none"]
    crowd("create", tmp_path / "study", "zoo:kg/echoing/model", "-t", "kg_file", *flags)
    assert [item["replies"] for item in items(tmp_path / "study")] == [{"echoing": "Hi", "human": "Hello"}]


def test_a_chat_study_refuses_a_model_that_has_changed(tiny_cntf, crowd, tmp_path):
    model = shutil.copytree(Path(tiny_cntf).parent, tmp_path / "copy") / "model"
    create = ["create", tmp_path / "study", model, "-t", "kg_demo", "--kind", "chat", "--knowledge", "none"]
    assert "takes --bean-size" in crowd(*create, "--bean-size", 1, fails=True)
    crowd(*create, "--beam-size", 1)
    assert Study(tmp_path / "study").systems[0].model["flags"] == {"knowledge": "none", "beam_size": 1}
    assert Study(tmp_path / "study").systems[0].settings["seen"]["knowledge"] == "none"
    model.write_bytes(b"trained some more")
    assert "has changed" in crowd("serve", tmp_path / "study", "--port", 0, fails=True)


def test_a_chat_goes_on_as_before_after_a_restart(tiny_cntf):
    systems = [System("tiny", {}, {"source": tiny_cntf, "sha256": None, "flags": {"knowledge": "none"}})]
    running, restarted = (responders(systems)["tiny"] for _ in range(2))
    history = ["Where do otters live?", running("", [], "Where do otters live?")]
    assert history[1] and restarted("", history, "What do they eat?") == running("", history, "What do they eat?")
