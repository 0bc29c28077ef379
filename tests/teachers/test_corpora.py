"""Our teachers on real data, against ParlAI's own."""

import json
import shutil

import pytest

from parlai_kg.corpora import cmu_dog
from parlai_kg.corpora.partitions import clean_test_tasks
from parlai_kg.errors import KgError

from support import messages, parlai, teacher


@pytest.mark.parametrize(
    ("task", "split", "count"),
    [
        ("kg_cmu_dog", "train", 54_404),
        ("kg_cmu_dog", "valid", 3_899),
        ("kg_cmu_dog", "test", 10_161),
        ("kg_cmu_dog:unseen", "test", 3_437),
        ("kg_wow", "train", 3_523),
        ("kg_wow:seen", "test", 3_865),
        ("kg_wow:unseen", "valid", 286),
        ("kg_wow:unseen", "test", 845),
    ],
)
def test_example_counts(datapath, task, split, count):
    assert teacher(f"-t {task} -dt {split} -dp {datapath} --triples none").num_examples() == count


def test_cmu_dog_has_the_stock_labels_and_sections(datapath):
    ours = messages(f"-t kg_cmu_dog:seen -dt valid -dp {datapath} --triples none --selector tfidf")
    stock = messages(f"-t cmu_dog --cmu-dog-split-type seen -dt valid -dp {datapath}")
    assert [mine["eval_labels"][0] for mine in ours[:1000]] == [theirs["eval_labels"][0] for theirs in stock[:1000]]
    for mine, theirs in zip(ours, stock, strict=True):
        # In a conversation's second episode the stock teacher joins a speaker's messages twice: "A B" is "A B B".
        assert theirs["eval_labels"][0].startswith(mine["eval_labels"][0])
        assert (mine["checked_sentence"], mine["episode_done"]) == (theirs["checked_sentence"], theirs["episode_done"])
        assert mine["chosen_topic"] == theirs["title"].strip()
        assert len(mine["selected_knowledge"]) == min(2, mine["knowledge"].count("\n"))
        assert all(sentence in mine["knowledge"] for sentence in mine["selected_knowledge"])
        if mine["kg_turn"]:
            assert (theirs["text"] or "__SILENCE__").startswith(mine["text"])
        else:
            assert mine["text"] != theirs["text"]


def test_cmu_dog_splits_share_no_conversation(datapath):
    def ids(task, split):
        return {dialogue.id for dialogue in teacher(f"-t {task} -dt valid -dp {datapath} --triples none").read(split)}

    for task in ("kg_cmu_dog", "kg_cmu_dog:unseen"):
        train, valid, test = (ids(task, split) for split in ("train", "valid", "test"))
        assert len(train | valid | test) == len(train) + len(valid) + len(test)


def test_cmu_dog_unseen_trains_and_validates_on_the_seen_partition(tmp_path):
    for split in ("train", "valid"):
        assert cmu_dog.split_file(tmp_path, split, "unseen") == cmu_dog.split_file(tmp_path, split, "seen")


@pytest.mark.parametrize(
    ("stored", "refused", "clean"),
    [
        ({"task": "kg_cmu_dog"}, "kg_cmu_dog:unseen", ["kg_cmu_dog"]),
        ({"task": "kg_wow,cmu_dog"}, "kg_cmu_dog:seen", ["kg_cmu_dog"]),
        ({"task": "kg_file", "kg_partitions": ["seen"]}, "kg_cmu_dog", ["kg_cmu_dog:seen", "kg_cmu_dog:unseen"]),
    ],
)
def test_a_test_split_that_the_model_has_read_is_refused(tmp_path, stored, refused, clean):
    (tmp_path / "m.opt").write_text(json.dumps({"model": "repeat_label", **stored}))
    with pytest.raises(KgError, match=f"parlai eval_model -mf {tmp_path}/m -t {','.join(clean)} -dt test"):
        teacher(f"-t {refused} -dt test -mf {tmp_path}/m")
    assert clean_test_tasks(refused, str(tmp_path / "m")) == clean


def test_modes_that_the_data_cannot_give_are_errors(datapath):
    with pytest.raises(KgError, match="select needs candidates"):
        teacher(f"-t kg_wow -dt valid -dp {datapath} --knowledge select")
    with pytest.raises(KgError, match="marks no gold sentence"):
        teacher(f"-t kg_cmu_dog -dt valid -dp {datapath} --knowledge gold")


def test_a_missing_index_says_how_to_build_it(datapath, tmp_path, monkeypatch):
    monkeypatch.setenv("PARLAI_KG_HOME", str(tmp_path))
    with pytest.raises(KgError, match="parlai-kg conceptnet build"):
        teacher(f"-t kg_wow -dt valid -dp {datapath}")


@pytest.mark.parametrize("task", ["kg_wow:unseen", "kg_cmu_dog"])
def test_display_and_verify(datapath, task, capsys):
    flags = f"-t {task} -dt valid -dp {datapath} --triples none"
    parlai(f"display_data {flags} -n 3 --verbose")
    assert "selected_knowledge" in capsys.readouterr().out
    faults = parlai(f"verify_data {flags} --kg-metrics none --selector tfidf")
    assert faults.pop("exs") > 0
    assert not any(faults[name] for name in faults if name.startswith(("missing_text", "missing_labels", "did_not")))


def wow_folder(root, dialogues):
    folder = root / "wizard_of_wikipedia"
    folder.mkdir()
    (folder / ".built").write_text("test\n1.0")
    (folder / "data.json").write_text(json.dumps(dialogues))
    shutil.copy(folder / "data.json", folder / "valid_random_split.json")
    return f"-dt valid -dp {root}"


@pytest.mark.parametrize("missing", ["none", "train", "all"])
def test_official_wow_gives_the_stock_teachers_messages(real_data, tmp_path, missing):
    flags = wow_folder(tmp_path, json.loads((real_data / "wow-official-sample.json").read_text()))
    ours = messages(f"-t kg_wow {flags} --triples none --add-missing-turns {missing}")
    stock = messages(f"-t wizard_of_wikipedia {flags} --add-missing-turns {missing}")
    for mine, theirs in zip(ours, stock, strict=True):
        assert list(mine["eval_labels"]) == list(theirs["eval_labels"])
        assert mine["knowledge"].split() == theirs["knowledge"].split()
        for field in ("text", "chosen_topic", "title", "checked_sentence", "episode_done"):
            assert mine[field] == theirs[field]


def wizard_first(gold, passages):
    turns = [
        {"speaker": ("0_Wizard", "1_Apprentice")[n % 2], "text": f"About herons, {n}.", "retrieved_passages": []}
        for n in range(9)
    ]
    turns[0]["retrieved_passages"] = passages
    turns[2]["checked_sentence"] = {"self_Heron_0": gold}
    return [{"chosen_topic": "Birds", "chosen_topic_passage": ["Birds fly.", "Birds sing."], "dialog": turns}]


def test_a_wizard_first_dialogue_of_nine_utterances(tmp_path):
    flags = f"-t kg_wow --triples none {wow_folder(tmp_path, wizard_first('Herons wade.', []))}"
    assert [len(messages(f"{flags} --add-missing-turns {missing}")) for missing in ("none", "all")] == [4, 5]


@pytest.mark.parametrize("passages", [[{"Heron": ["Herons wade."]}], []])
def test_gold_from_the_previous_turns_passages_or_from_none(tmp_path, passages):
    flags = f"-t kg_wow --triples none {wow_folder(tmp_path, wizard_first('Herons wade.', passages))}"
    gold, selected = messages(flags)[1], messages(f"{flags} --knowledge select")[1]
    assert gold["selected_knowledge"] == ["Herons wade."]
    assert gold["title"] == ("Heron" if passages else "")
    assert ("Herons wade." in selected["selected_knowledge"]) == bool(passages)
    assert selected["checked_sentence"] == "Herons wade."
