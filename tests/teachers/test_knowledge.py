import numpy as np
import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from parlai_kg.dialogue import Sentence
from parlai_kg.knowledge.tfidf import TfidfIndex
from parlai_kg.triples import corpus

from support import messages, parlai, write_dialogues

LINES = [
    "Michael Mann saw an otter in Chicago.",
    "It was eating a fish.",
    "Does Jane Goodall like the owl?",
    "She thinks that a bird can fly.",
    "The camel lives in a dry desert near Cairo.",
]
INPUT = ("text", "chosen_topic", "knowledge", "selected_knowledge", "user_knowledge", "triples")
six_lines = st.lists(st.sampled_from(LINES), min_size=6, max_size=6)
edits = st.tuples(six_lines, six_lines, st.integers(0, 2))


def input_changes(folder, edit, flags=""):
    """Whether a turn's input changes when its reply, and all that follows, comes from another dialogue."""
    before, after, turn = edit
    edited = before[: 2 * turn + 1] + after[2 * turn + 1 :]
    dialogues = [[{"content": line, "candidates": LINES} for line in lines] for lines in (before, edited)]
    found = messages(
        f"-t kg_file -dt valid --graph demo --kg-file {write_dialogues(folder / 'd.jsonl', dialogues)} {flags}"
    )
    return any(found[turn].get(field) != found[3 + turn].get(field) for field in INPUT)


@given(edits)
def test_a_reply_and_what_follows_never_change_the_turns_input(tmp_path_factory, edit):
    assert not input_changes(tmp_path_factory.mktemp("leak"), edit)


@pytest.mark.parametrize("flags", ["--triple-scope whole-dialogue", "--knowledge oracle"])
def test_the_same_check_finds_the_papers_leaks_and_the_setting_says_so(tmp_path, flags):
    assert find(edits, lambda edit: input_changes(tmp_path, edit, flags), settings=settings(phases=["generate"]))
    assert messages(f"-t kg_file -dt valid --graph demo --kg-file {tmp_path}/d.jsonl {flags}")[0]["kg_setting"][
        "saw_answer"
    ]


phrases = st.lists(st.sampled_from(["otter", "heron", "fish", "River", "river", "the", "café"]), max_size=6).map(
    " ".join
)


@given(st.lists(phrases, min_size=1, max_size=6), st.lists(phrases, min_size=1, max_size=4))
def test_selection_equals_scikit_learns(texts, past):
    texts = [*texts, "pond"]
    vectorizer = TfidfVectorizer(stop_words="english", strip_accents="unicode", sublinear_tf=True).fit(texts)
    scores = 0.5 ** np.arange(len(past))[::-1] @ (vectorizer.transform(past) @ vectorizer.transform(texts).T).toarray()
    chosen = TfidfIndex([Sentence(text) for text in texts]).select(past)
    assert [scores[texts.index(sentence.text)] for sentence in chosen] == pytest.approx(sorted(scores)[::-1][:2])


def test_candidates_with_no_content_word():
    assert TfidfIndex([Sentence("it is"), Sentence("?")]).select(["it"]) == [Sentence("it is"), Sentence("?")]


@pytest.mark.parametrize("selector", ["learned", "tfidf"])
def test_a_recited_sentence_does_not_win_the_next_question(tmp_path, selector):
    otters, heat = "Sea otters use stones to open shellfish.", "Heat is a 1995 crime film directed by Michael Mann."
    (tmp_path / "d.txt").write_text(f"{otters}\n{heat}\n")
    path = write_dialogues(
        tmp_path / "d.jsonl", [["Do sea otters use tools?", otters, "Stones?", otters, "Who directed Heat?", ""]]
    )
    found = messages(f"-t kg_file --kg-file {path} --documents {tmp_path}/d.txt --triples none --selector {selector}")
    assert [message["selected_knowledge"][0] for message in found] == [otters, otters, heat]


def test_a_short_look_builds_only_the_triples_that_it_shows(tmp_path, monkeypatch, capsys):
    path = write_dialogues(tmp_path / "d.jsonl", [[f"{line} {tmp_path.name}", LINES[1]] * 2 for line in LINES])
    task, read, record = f"-t kg_file --kg-file {path} -dt valid --graph demo", [], corpus._record
    monkeypatch.setattr(corpus, "_record", lambda builder, talk: read.append(talk) or record(builder, talk))
    parlai(f"display_data {task} -n 2 --display-add-fields triples")
    assert len(read) == 1
    assert messages(task)[0]["triples"][0][0] in capsys.readouterr().out
    assert len(read) == len(LINES)
