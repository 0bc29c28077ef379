"""The shipped chat model, by the commands in its manual. The tests' home has no ConceptNet index."""

from parlai_kg.chat import CHAT_MODEL
from parlai_kg.corpora.demo import DOCUMENTS
from parlai_kg.corpora.jsonl import json_lines
from parlai_kg.patches.zoo import zoo_folder
from parlai_kg.zoo.chat.written import read_written

from support import executable, parlai, write_dialogues


def test_it_answers_cites_and_admits():
    questions = "How many hearts does an octopus have?\nWho first described the emperor penguin?\n[EXIT]\n"
    done = executable(f"parlai interactive -mf {CHAT_MODEL} --documents {DOCUMENTS}", questions)
    assert "Chatting without triples" in done.stdout + done.stderr
    _, answer, admission, _ = done.stdout.split("Enter Your Message")
    source, reply = answer.split("[cntf_pretrained]")
    assert "octopuses.md" in source and "three" in reply.lower()
    assert "I don't know." in admission and ".md" not in admission


def test_two_of_it_talk(tmp_path):
    flags = "--selfchat-max-turns 3 --graph demo"
    parlai(f"self_chat -mf {CHAT_MODEL} --documents {DOCUMENTS} {flags} --outfile {tmp_path}/chats")
    [(_, chat)] = json_lines(tmp_path / "chats.jsonl")
    said = [message["text"] for pair in chat["dialog"] for message in pair]
    assert len(set(said)) == len(said) == 4
    assert "penguin" in said[0].lower()


def test_it_is_fine_tuned(tmp_path):
    fact = {"content": "Arr, it be red.", "knowledge": ["The kettle is red."]}
    for split in ("train", "valid"):
        write_dialogues(tmp_path / f"{split}.jsonl", [["What colour is the kettle?", fact]])
    data = f"-t kg_file --kg-file {tmp_path} --triples none --skip-generation true"
    before = parlai(f"eval_model -mf {CHAT_MODEL} {data}")
    after, _ = parlai(f"train_model --init-model {CHAT_MODEL} {data} --max-train-steps 3 -bs 1 -mf {tmp_path}/mine")
    assert after["ppl"].value() < before["ppl"].value() / 1.5
    assert (tmp_path / "mine").stat().st_size < 8e6


def test_the_questions_are_over_other_documents_than_the_training_data():
    trained = {
        sentence.text for document in read_written() for sentence in document.sentences if len(sentence.text) > 30
    }
    asked = "".join(path.read_text("utf-8") for path in (zoo_folder() / "chat").glob("questions/*/documents/*"))
    assert len(trained) > 1000 and not [text for text in trained if text in asked]
