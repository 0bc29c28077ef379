import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parlai_kg.cli import main
from parlai_kg.dialogue import Dialogue, Utterance
from parlai_kg.errors import KgError
from parlai_kg.triples import cache, corpus

SENTENCES = [
    "I saw Toy Story with Anna Smith.",
    "She has a dog, and it likes stones.",
    "Tom Hanks was in that movie.",
    "his soundtrack is about otters",
    "Do they swim in the river in Paris?",
    "",
]
TEXTS = st.lists(st.sampled_from(SENTENCES), min_size=1, max_size=5)


def dialogue(texts, first_reply=1, topic=""):
    return Dialogue(tuple(Utterance(text, i % 2 == first_reply) for i, text in enumerate(texts)), topic)


def built(builder, *dialogues):
    return [list(replies) for replies in builder.for_corpus(dialogues)]


@pytest.fixture
def analysed(monkeypatch, empty_home):
    """The conversations that have been read rather than taken from the cache."""
    seen, read = [], corpus._record
    monkeypatch.setattr(corpus, "_record", lambda builder, talk: seen.append(talk) or read(builder, talk))
    return seen


@given(TEXTS, TEXTS, TEXTS, st.sampled_from(["", "Otters"]))
def test_a_reply_and_what_follows_it_never_change_its_triples(make_builder, past, future, other_future, topic):
    pair = [dialogue(past + rest, len(past) % 2, topic) for rest in (future, other_future)]
    one, other = built(make_builder(), *pair)
    replies = pair[0].replies.index(len(past)) + 1
    assert one[:replies] == other[:replies]


def test_the_whole_dialogue_scope_sees_the_answer(make_builder):
    pair = [dialogue([SENTENCES[0], reply, "Oh.", "Yes."]) for reply in SENTENCES[1:3]]
    one, other = built(make_builder(triple_scope="whole-dialogue"), *pair)
    assert one[0] == one[1] != other[0]
    assert ("Toy Story", "RelatedTo", "Tom Hanks") in other[0]


@given(TEXTS, st.sampled_from([0, 1]), st.sampled_from(["", "Otters"]))
def test_a_corpus_and_a_live_chat_get_the_same_triples(make_builder, texts, first_reply, topic):
    builder, live = make_builder(), []
    state = builder.start(topic)
    for text in texts:
        live.append(state.triples())
        state.add(text)
    assert built(builder, dialogue(texts, first_reply, topic)) == [live[first_reply::2]]


def test_a_conversation_is_read_once_whatever_its_roles_or_its_file(make_builder, analysed):
    first = built(make_builder(), dialogue(SENTENCES[:4], 0), dialogue(SENTENCES[:4], 1))
    assert len(analysed) == 1
    assert built(make_builder(), dialogue(SENTENCES[1:3]), dialogue(SENTENCES[:4]))[1] == first[1]
    assert len(analysed) == 2


def test_the_cache_key_covers_what_triples_depend_on(make_builder, analysed, tmp_path, monkeypatch):
    talk = dialogue(SENTENCES[1:3])
    changes = [{}, {"triples": "entities"}, {"triple_scope": "whole-dialogue"}, {"max_triples": 3}, {"coref": "none"}]
    for flags in changes:
        built(make_builder(**flags), talk)
    built(make_builder(), replace(talk, topic="Otters"))
    assert len(analysed) == 6
    for tail in ("bone", "ball"):  # Another graph at the same path.
        (tmp_path / "graph.csv").write_text(f"dog,Desires,{tail}")
        main(["conceptnet", "build", str(tmp_path / "graph.csv")])
        assert built(make_builder(graph="conceptnet"), talk) == [[[("dog", "Desires", tail)]]]
    monkeypatch.setattr(cache, "VERSION", 0)
    built(make_builder(), talk)
    assert len(analysed) == 9


def test_given_triples_are_kept_whole_and_need_no_graph(make_builder, analysed):
    given_triples = (("a", "b", "c"), ("d", "e", "f"))
    talk = Dialogue((Utterance("I like dogs.", False), Utterance("Me too.", True, triples=given_triples)))
    assert built(make_builder(graph="conceptnet", max_triples=1), talk) == [[list(given_triples)]]
    assert built(make_builder(graph="conceptnet", triples="none"), talk) == [[[]]]
    assert not analysed
    mixed = Dialogue((*talk.utterances, Utterance("Oh.", False), Utterance("Yes.", True)))
    assert [len(triples) for triples in built(make_builder(max_triples=1), mixed)[0]] == [2, 1]


def test_a_damaged_cache_is_named(make_builder, empty_home):
    built(make_builder(), dialogue(SENTENCES))
    next(empty_home.glob("triples/*.sqlite")).write_bytes(b"not a database" * 100)
    with pytest.raises(KgError, match=r"\.sqlite .* Delete it"):
        built(make_builder(), dialogue(SENTENCES))


def test_what_is_cached_is_read_while_another_process_builds(make_builder, empty_home, monkeypatch):
    first = built(make_builder(), dialogue(SENTENCES))
    monkeypatch.setattr(cache, "FileLock", lambda path: pytest.fail("It would wait for the builder."))
    assert built(make_builder(), dialogue(SENTENCES)) == first


# No `__main__` guard, as in many a researcher's script.
SCRIPT = """
import json, os, signal, sys
from parlai_kg.dialogue import Dialogue, Utterance
from parlai_kg.triples import cache, corpus
from parlai_kg.triples.builder import TripleBuilder, TripleSettings

mode, graph, talks = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
dialogues = [Dialogue(tuple(Utterance(text, i % 2 == 1) for i, text in enumerate(texts))) for texts in talks]
if mode == "killed":
    write = cache.Cache.write

    def write_and_die(self, packed):
        write(self, packed)
        self._database.execute("UPDATE triples SET packed = x'00'")
        os.kill(os.getpid(), signal.SIGKILL)

    cache.Cache.write = write_and_die
if mode == "pool":
    import loky, torch

    torch.ones(300, 300) @ torch.ones(300, 300)
    corpus.UTTERANCES_A_WORKER, loky.cpu_count = 1, lambda: 2
if mode != "killed":
    corpus._record = None  # This process must read nothing itself.
triples = [list(replies) for replies in TripleBuilder(TripleSettings(graph=graph)).for_corpus(dialogues)]
print(json.dumps([triples, "spacy" in sys.modules]))
"""


def test_a_killed_build_is_finished_by_a_pool_and_then_opens_without_spacy(make_builder, graph_path, empty_home):
    talks = [[one, two, SENTENCES[4], "Yes."] for one in SENTENCES[:5] for two in SENTENCES[:4]]
    (empty_home / "script.py").write_text(SCRIPT)

    def run(mode, hash_seed):
        command = [sys.executable, empty_home / "script.py", mode, graph_path, json.dumps(talks)]
        return subprocess.run(command, env={**os.environ, "PYTHONHASHSEED": hash_seed}, stdout=subprocess.PIPE)

    assert run("killed", "1").returncode == -9
    pooled, cached = (json.loads(run(mode, "2").stdout) for mode in ("pool", "cached"))
    next(empty_home.glob("triples/*.sqlite")).unlink()
    here = json.loads(json.dumps(built(make_builder(), *map(dialogue, talks))))
    assert pooled[0] == here
    assert cached == [here, False]
