import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from parlai_kg.conceptnet.graph import Edge
from parlai_kg.conceptnet.indexing import index
from parlai_kg.coref.base import Mention
from parlai_kg.errors import KgError
from parlai_kg.language import english
from parlai_kg.triples.concepts import Concept
from parlai_kg.triples.ranking import PAST, Focus, Ranker
from parlai_kg.triples.reading import Turn

TALK = ("Anna Smith saw otters in Paris.", "Tom Hanks threw stones into the river.", "The dog barked at Tom Hanks.")


@pytest.fixture
def after(make_builder):
    def run(*texts, topic="", **flags):
        state = make_builder(**flags).start(topic)
        for text in texts:
            state.add(text)
        return state

    return run


def test_a_film_is_linked_to_its_director_once_he_is_named(after):
    state = after("I watched The Last of the Mohicans yesterday.", "Oh, nice.")
    assert state.add("I loved it.").resolved == "I loved The Last of the Mohicans."
    assert not any("Mann" in word for triple in state.triples() for word in triple)
    state.add("It was directed by Michael Mann.")
    assert state.triples()[0] == ("The Last of the Mohicans", "RelatedTo", "Michael Mann")


def test_the_kinds_of_triple_worked_out(after):
    text = "Anna Smith showed Tom Hanks two mice."
    commonsense = {("mouse", "Desires", "cheese")}
    entities = {("Anna Smith", "RelatedTo", tail) for tail in ("Tom Hanks", "mouse")}
    entities.add(("Tom Hanks", "RelatedTo", "mouse"))
    expected = {"commonsense": commonsense, "entities": entities, "all": commonsense | entities, "none": set()}
    for kinds, triples in expected.items():
        assert sorted(after(text, triples=kinds).triples()) == sorted(triples)


@pytest.mark.parametrize(
    ("text", "triples"),
    [
        ("I like dogs.", {("dog", "Desires", "bone"), ("dog", "IsA", "pet")}),  # Not "dogs", nor the stop word "very".
        ("I like movies.", {("movie", "Synonym", "film")}),
        ("I like cheese.", {("mouse", "Desires", "cheese")}),
        ("I like ice-cream.", {("ice cream", "HasProperty", "cold"), ("ice", "MadeOf", "water")}),
        ("I went to Paris.", {("paris", "PartOf", "france")}),
        ("I met Bill Murray and Emma Stone.", set()),
    ],
)
def test_concept_look_up(after, text, triples):
    assert set(after(text, triples="commonsense").triples()) == triples


def test_the_topic_gives_triples_before_anyone_speaks(after):
    state = after(topic="Otters")
    assert state.entities() == ["Otters"]
    assert sorted(tail for _, _, tail in state.triples()) == ["mammal", "river", "swim"]


def test_a_name_keeps_one_spelling_and_numbers_are_no_entities(after):
    state = after("I met Michael Mann twice in 1992, for $5.", "i think michael mann is great", coref="none")
    assert state.entities() == ["Michael Mann", "1992"]


def test_an_edge_between_two_said_words_comes_once(after):
    triples = after("The stone fell in the river.").triples()
    assert sum({head, tail} == {"stone", "river"} for head, _, tail in triples) == 1


def test_a_smaller_budget_gives_the_start_of_a_larger_ones(after):
    everything = after(*TALK, max_triples=1000).triples()
    assert len(set(everything)) == len(everything) > 20
    for budget in (1, 2, 7, 20):
        assert after(*TALK, max_triples=budget).triples() == everything[:budget]


def ranked_tails(edges, *turns, budget=100):
    graph = index([Edge(*edge) for edge in edges], "edges").graph
    focus = Focus(Turn(""), PAST)
    for words in turns:
        focus.add(Turn("", concepts=tuple(Concept(0, 0, graph.find(word), 1.0) for word in words)))
    return [tail for _, _, tail in Ranker(graph, PAST).triples(focus, "commonsense", budget)]


def test_what_lifts_a_neighbour():
    """Made-up words are all equally rare."""
    edges = [("qa", "IsA", "xa"), ("qa", "IsA", "xq"), ("qb", "IsA", "xq"), ("qb", "IsA", "xz")]
    edges = [(head, relation, tail + "zz") for head, relation, tail in edges]
    assert ranked_tails(edges, ["qa"], ["qb"]) == ["xqzz", "xzzz", "xazz", "xqzz"]  # Two votes, then the recent.
    assert ranked_tails([("qa", "IsA", "xazz", 1), ("qa", "IsA", "xbzz", 2)], ["qa"]) == ["xbzz", "xazz"]
    assert ranked_tails([("qa", "IsA", "abaft"), ("qa", "IsA", "water")], ["qa"]) == ["water", "abaft"]


def test_the_ranking_of_neighbours_agrees_with_plain_sums():
    random = np.random.default_rng(0)
    said = [f"q{i}zz" for i in range(6)]
    weights = {(head, f"x{tail}zz"): 1 + random.integers(500) / 8 for head in said for tail in random.choice(40, 15)}
    scores = {}
    for (head, tail), weight in weights.items():
        salience, degree = PAST.decay ** (5 - said.index(head)), sum(h == head for h, _ in weights)
        scores[tail] = scores.get(tail, 0) + salience * weight**0.5 / degree**PAST.vagueness
    edges = [(head, "IsA", tail, weight) for (head, tail), weight in weights.items()]
    assert ranked_tails(edges, *([word] for word in said), budget=10) == sorted(scores, key=scores.get)[::-1][:10]


def test_what_a_turn_ranks_is_bounded_however_long_the_dialogue():
    focus = Focus(Turn(""), PAST)
    for number in range(500):
        focus.add(Turn("", concepts=(Concept(0, 0, number, 1.0),)))
    assert list(focus.concepts) == list(range(500 - PAST.focus, 500))


@pytest.mark.parametrize("text", ["", " \n", "Hi.", "I am Sam.", "???", "🦦", "\ud83e", "'s", '"', "İİ", "\0"])
def test_odd_messages_and_topics_give_no_crash_and_no_false_chain(after, text):
    state = after(text)
    assert (state.triples(), state.chains()) == ([], [])
    assert len(after(text, "Is it good?", topic=text).turns) == 2


def test_blank_messages_change_nothing_but_the_numbering(after):
    plain, spaced = after("I like Tom Hanks.", "He has a dog."), after("", "I like Tom Hanks.", " ", "He has a dog.")
    assert spaced.triples() == plain.triples()
    assert spaced.chains() == [("Tom Hanks", [Mention(1, 7, 16), Mention(3, 0, 2)])]


def test_a_message_past_the_limit_is_refused(after):
    with pytest.raises(KgError, match="limit is 100,000"):
        after("word " * 30_000)


def test_a_missing_index_is_an_error_and_never_empty_triples(after, make_builder, empty_home):
    with pytest.raises(KgError, match="parlai-kg conceptnet build"):
        after("I like otters.", graph="conceptnet")
    assert make_builder(graph="conceptnet", triples="none").provenance == {"graph_fingerprint": None, "resolver": None}
    assert ("otter", "IsA", "mammal") in after("I like otters.", graph="demo").triples()


def test_the_example_in_the_docs_prints_what_it_says_without_parlai():
    page = (Path(__file__).parents[2] / "docs" / "triples.md").read_text("utf-8")
    code = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    check = "import sys; assert 'parlai' not in sys.modules"
    run = subprocess.run([sys.executable, "-c", code + check], stdout=subprocess.PIPE, text=True, check=True)
    assert run.stdout.splitlines() == re.findall(r"  # (.*)", code)


def test_a_long_run_of_punctuation_is_one_token():
    assert [token.text for token in english()(f"Wow!? {'!?' * 50_000} Yes.")] == [
        "Wow",
        "!",
        "?",
        "!?" * 50_000,
        "Yes",
        ".",
    ]
