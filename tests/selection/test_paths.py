"""Teachers, live chat and the disk all give one choice, made from the past alone."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from parlai.core.message import Message

from parlai_kg.agents.history import History
from parlai_kg.dialogue import Dialogue, Sentence, Utterance
from parlai_kg.documents.index import Documents
from parlai_kg.knowledge import grounding, passages
from parlai_kg.knowledge.grounding import Grounder
from parlai_kg.knowledge.learned import LearnedSelector
from parlai_kg.knowledge.library import Library
from parlai_kg.knowledge.minilm import MiniLm

from support import messages, parlai, write_dialogues

FACTS = [
    "Jane Goodall is a primatologist.",
    "She was born in London in 1934.",
    "Michael Mann is a film director.",
    "He was born in Chicago in 1943.",
    "An owl can turn its head most of the way round.",
]
LINES = ["Who is Jane Goodall?", "Where was she born?", "Tell me more.", "Thanks!", "I like Michael Mann.", *FACTS]
CANDIDATES = tuple(map(Sentence, FACTS))
FLAGS = {"knowledge": "select", "triples": "none"}
six_lines = st.lists(st.sampled_from(LINES), min_size=6, max_size=6)


def dialogue(lines, candidates=CANDIDATES, gold=0):
    used = (CANDIDATES[gold],)
    return Dialogue(tuple(Utterance(line, bool(n % 2), used, candidates) for n, line in enumerate(lines)))


@pytest.fixture(scope="module")
def facts(tmp_path_factory):
    path = tmp_path_factory.mktemp("documents") / "facts.txt"
    path.write_text(" ".join(FACTS))
    return str(path)


@pytest.mark.parametrize("documents", [False, True])
@settings(max_examples=10)
@given(six_lines, six_lines, st.integers(0, 2))
def test_no_choice_depends_on_its_reply_its_gold_sentence_or_a_later_turn(facts, documents, lines, others, turn):
    grounder = Grounder(FLAGS, {"documents": facts if documents else None})
    edited = dialogue(lines[: 2 * turn + 1] + others[2 * turn + 1 :], gold=3)
    assert grounder.for_dialogue(dialogue(lines))[: turn + 1] == grounder.for_dialogue(edited)[: turn + 1]


@pytest.mark.parametrize("documents", [False, True])
@pytest.mark.parametrize("triples", ["none", "all"])
def test_teachers_and_live_chat_choose_alike(facts, documents, triples, tmp_path, monkeypatch):
    monkeypatch.setattr(grounding, "kept", lambda _, keys, compute: compute(keys))
    lines = [
        LINES[0],
        FACTS[0],
        LINES[1],
        "In London.",
        LINES[4],
        FACTS[2],
        "Where was he born?",
        "Chicago.",
        "Thanks!",
    ]
    path = write_dialogues(tmp_path / "d.jsonl", [[{"content": line, "candidates": FACTS} for line in (*lines, "Bye")]])
    flags = {"knowledge": "select", "triples": triples, "graph": "demo"} | ({"documents": facts} if documents else {})
    taught = messages(f"-t kg_file --kg-file {path} -dt valid " + " ".join(f"--{k} {v}" for k, v in flags.items()))
    assert [turn["selected_knowledge"][:1] for turn in taught] == [*([fact] for fact in FACTS[:4]), []]

    history = History(Grounder(flags, {"interactive_mode": True}), size=2)
    for turn in taught:
        message = Message(text=turn["text"], knowledge=[] if documents else FACTS)
        history.update_history(message)
        assert history.next_turn(message).knowledge == turn["selected_knowledge"]
        history.add_reply(turn["eval_labels"][0])


def test_eval_model_scores_the_choice(tmp_path):
    turns = [
        ["Who is Michael Mann?", {"content": "A director.", "knowledge": [fact], "candidates": FACTS}] for fact in FACTS
    ]
    path = write_dialogues(tmp_path / "d.jsonl", turns)
    report = parlai(f"eval_model -m kg_baseline -t kg_file --kg-file {path} --knowledge select --triples none")
    assert report["selection_accuracy"].value() == pytest.approx(1 / len(FACTS))


def spy(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda self, *given: calls.append(given) or original(self, *given))
    return calls


def test_choices_are_kept_until_what_they_depend_on_changes(monkeypatch, tmp_path):
    calls, lines = spy(monkeypatch, LearnedSelector, "select"), ["Who is Jane Goodall, do you know?", "A scientist."]

    def selects(talk, **flags):
        calls.clear()
        Grounder(flags, FLAGS).for_dialogue(talk)
        return bool(calls)

    first = Grounder(FLAGS).for_dialogue(dialogue(lines))
    assert Grounder(FLAGS).for_dialogue(dialogue(lines)) == first
    assert len(calls) == 1
    assert selects(dialogue(lines, CANDIDATES[1:]))
    assert selects(dialogue(lines), coref="none")
    path = tmp_path / "d.txt"
    for text in FACTS[:2]:
        path.write_text(text)
        assert [selects(dialogue(lines), documents=str(path)) for _ in range(2)] == [True, False]
    monkeypatch.setattr(grounding, "learned_version", lambda: "other weights")
    assert selects(dialogue(lines))


def test_a_second_start_embeds_only_new_sentences(monkeypatch, tmp_path):
    path = tmp_path / "birds.txt"
    path.write_text("Herons stand still for hours.")
    before = Library(Documents(path)).table
    path.write_text("Herons stand still for hours. Swifts sleep on the wing.")
    monkeypatch.setattr(passages, "_vectors", {})
    calls = spy(monkeypatch, MiniLm, "embed")
    assert (Library(Documents(path)).table[0] == before[0]).all()
    assert calls == [(["birds: Swifts sleep on the wing."],)]
