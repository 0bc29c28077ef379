"""The shipped models, by their `zoo:` names."""

import json

import pytest

from parlai_kg import checkpoint
from parlai_kg.chat import Bot
from parlai_kg.corpora.demo import DOCUMENTS
from parlai_kg.patches.zoo import zoo_folder

from support import parlai

PAPERS = pytest.mark.parametrize("name", ["zoo:kg/cntf/model", "zoo:kg/dual_wgan/model"])


@pytest.mark.parametrize("model", sorted(zoo_folder().glob("*/model")), ids=lambda path: path.parent.name)
def test_it_has_a_card_names_no_folder_and_saw_no_answer(model):
    assert f"zoo:kg/{model.parent.name}/model" in model.with_name("README.md").read_text("utf-8")
    options = json.loads(model.with_suffix(".opt").read_bytes())
    assert not [value for value in options.values() if str(value).startswith("/")]
    settings = checkpoint.load(model, "trained")["trained"]["kg_settings"].values()
    assert [each["saw_answer"] for each in settings] == [False] * len(settings)


@PAPERS
def test_it_chats_from_one_sentence_a_turn(name):
    def reply(**flags):
        return Bot(name, documents=DOCUMENTS, triples="none", **flags).conversation().say("What do sea otters eat?")

    alone = reply()
    assert alone["selected_knowledge"] == ["Sea otters eat sea urchins, crabs, clams and other shellfish."]
    assert "crabs" in alone["text"]
    assert len(reply(chat_sentences=2)["selected_knowledge"]) == 2


@PAPERS
def test_it_is_scored_and_fine_tuned(name, tmp_path):
    data = "-t kg_demo --graph demo --skip-generation true -bs 16"
    before = parlai(f"eval_model -mf {name} {data}")["ppl"].value()
    assert before < parlai(f"eval_model -mf {name} {data} --knowledge none")["ppl"].value() / 2
    after, _ = parlai(f"train_model --init-model {name} {data} --max-train-steps 8 -mf {tmp_path}/mine")
    assert after["ppl"].value() < before
