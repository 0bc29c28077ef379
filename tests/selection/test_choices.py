"""What the shipped selector chooses, among a turn's candidates and over documents."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parlai_kg.dialogue import Sentence, Utterance
from parlai_kg.knowledge import library
from parlai_kg.knowledge.grounding import Grounder, LiveDialogue
from parlai_kg.knowledge.learned import ALL_SCORED, LearnedSelector
from parlai_kg.knowledge.passages import Passage
from parlai_kg.knowledge.past import KEPT, Past, Said

PAGES = {
    "Sea otter": [
        "The sea otter is a marine mammal of the North Pacific.",
        "It uses stones to open shellfish.",
        "Its fur is the densest of any animal.",
        "Hunters had nearly wiped it out by 1911.",
    ],
    "Heat (film)": [
        "Heat is a 1995 crime film directed by Michael Mann.",
        "It stars Al Pacino and Robert De Niro.",
        "It was shot in Los Angeles.",
    ],
    "Kestrel kettle": ["The Kestrel is an electric kettle.", "It weighs 3 kg.", "It costs $40."],
}
OTTER, HEAT, KETTLE = PAGES.values()
CANDIDATES = tuple(Sentence(text, title) for title, texts in PAGES.items() for text in texts)


def chat(grounder, messages, candidates=()):
    """Each message's best sentence, or None. A parrot replies."""
    dialogue, chosen = LiveDialogue(grounder, ""), []
    for message in messages:
        dialogue.add(message, assistant=False)
        sentences = dialogue.knowledge(Utterance("", True, None, candidates))
        chosen.append(sentences[0].text if sentences else None)
        dialogue.add(chosen[-1] or "I don't know.", assistant=True)
    return chosen


def over_documents(folder, **flags):
    lines = [json.dumps({"title": title, "text": " ".join(texts)}) for title, texts in PAGES.items()]
    (folder / "pages.jsonl").write_text("\n".join(lines))
    return Grounder({"knowledge": "select", "triples": "none", "documents": str(folder), **flags})


@pytest.fixture(params=["candidates", "many candidates", "documents", "many documents"])
def ask(request, tmp_path, monkeypatch):
    if request.param == "many documents":
        monkeypatch.setattr(library, "ALL_EMBEDDED", 0)
    if "documents" in request.param:
        return lambda *messages: chat(over_documents(tmp_path), messages)
    filler = [
        Sentence(f"Bus {n} leaves from stand {n}.", "Buses") for n in range(ALL_SCORED * ("many" in request.param))
    ]
    grounder = Grounder({"knowledge": "select", "triples": "none"})
    return lambda *messages: chat(grounder, messages, (*filler, *CANDIDATES))


def test_it_follows_pronouns_and_changes_of_subject(ask):
    asked = ask("Who directed Heat?", "Where was it shot?", "How much does the Kestrel weigh?")
    assert asked == [HEAT[0], HEAT[2], KETTLE[1]]


def test_it_avoids_what_was_said(ask):
    chosen = ask("Tell me about sea otters.", "Tell me more.", "What else?", "Go on.")
    assert chosen[0] == OTTER[0]
    assert sorted(chosen) == sorted(OTTER)


def test_a_repeated_question_gets_its_sentence_again(ask):
    assert ask("Who directed the film Heat?", "Who directed the film Heat?") == [HEAT[0], HEAT[0]]


def test_it_can_choose_nothing(ask):
    assert ask("Hello!", "What is the capital of Mongolia?") == [None, None]
    assert ask("Who directed Heat?", "Thanks!") == [HEAT[0], None]


def test_a_small_collection_is_searched_by_meaning(tmp_path):
    assert chat(over_documents(tmp_path), ["Which actors appear in the movie?"]) == [HEAT[1]]


def test_a_chat_takes_up_an_edit(tmp_path):
    grounder = over_documents(tmp_path, interactive_mode=True)
    (tmp_path / "tower.txt").write_text("The Belmont tower is 90 metres tall.")
    assert chat(grounder, ["How tall is the Belmont tower?"]) == ["The Belmont tower is 90 metres tall."]


@pytest.mark.parametrize("seed", range(3))
def test_an_opening_sentence_is_found_in_any_order(seed):
    mixed = tuple(random.Random(seed).sample(CANDIDATES, len(CANDIDATES)))
    past = Past("Sea otter", [Said("I love sea otters!", "I love sea otters!", assistant=False)])
    assert LearnedSelector().select(past, mixed)[0].text == OTTER[0]


def test_a_sentence_that_opens_with_a_pronoun_is_read_with_its_subject():
    sentences = [Sentence(text, "Notes") for text in (*HEAT, KETTLE[0])]
    assert Passage.at(sentences, 2).text == "Notes: Heat: It was shot in Los Angeles."
    assert Passage.at(sentences, 3).text == f"Notes: {KETTLE[0]}"


odd = st.one_of(st.sampled_from(["", " ", "?", "the", "\ud83d", "otter " * 500]), st.text(max_size=12))


@given(st.lists(st.builds(Sentence, odd, odd), max_size=4), st.lists(odd, max_size=3), odd)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_text_gives_at_most_two_distinct_candidates(candidates, texts, topic):
    past = Past(topic, [Said(text, text, bool(n % 2)) for n, text in enumerate(texts)])
    chosen = LearnedSelector().select(past, tuple(candidates * 2))
    assert set(chosen) <= set(candidates)
    assert len({each.text for each in chosen}) == len(chosen) <= KEPT
