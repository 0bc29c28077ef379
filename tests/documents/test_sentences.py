import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parlai_kg.documents.terms import terms
from parlai_kg.knowledge.sentences import split_sentences


@pytest.mark.parametrize(
    "marked",
    [
        "Dr. Lee met Sgt. Hale.|It weighs 3.5 kg.|Really?|Yes!",
        "Use a mild acid, e.g. Vinegar.|See Fig. 3 and p. 12.",
        "J. K. Rowling lives in the U.S.|She joined the U.S. Navy at 9 a.m. on Monday.",
        "It is made by Acme Inc. of Ohio.|So is the one by Otter Ltd.|The rest are not.",
        'He said "Stop."|Then he left.|"Why?" she asked.',
        "It came out in 2010.[6]|It was a hit.",
        "Call Console.Write or see example.com/a.html for more.|It ended.",
        "It holds 3 lb. of flour.|iPhones do not.",
        "otters float.|owls hoot.",
        "2.1. Terms apply.|The answer is no.|Ask again.",
        "Wait... it works.|Take vitamin C.|It helps.",
    ],
)
def test_sentence_ends(marked):
    assert split_sentences(marked.replace("|", " ")) == tuple(marked.split("|"))


def test_a_forgotten_space():
    assert split_sentences("It ended.The rest left.") == ("It ended.", "The rest left.")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Sea otters live all along the coast of\nCalifornia.", ["Sea otters live all along the coast of California."]),
        ("Otters use\nstones.", ["Otters use stones."]),
        ("It was seen by Dr.\nLee.", ["It was seen by Dr. Lee."]),
        ("owls hoot\nbats click", ["owls hoot", "bats click"]),
        ("Care\nDescale it.", ["Care", "Descale it."]),
    ],
)
def test_wrapped_lines_are_joined_and_others_are_not(text, expected):
    assert list(split_sentences(text)) == expected


@given(st.text("aB1 .?!\n\"'):-", max_size=60))
def test_splitting_loses_nothing(text):
    found = split_sentences(text)
    assert all(found)
    assert "".join("".join(found).split()) == "".join(text.split())


def test_wikipedia_sentences_come_apart_again(datapath):
    dialogues = json.loads(Path(datapath, "wizard_of_wikipedia/valid_random_split.json").read_bytes())
    checked = (turn.get("checked_sentence", {}).values() for dialogue in dialogues for turn in dialogue["dialog"])
    gold = sorted({" ".join(text.split()) for each in checked for text in each if text.endswith(".")})
    assert len(set(gold) & set(split_sentences(" ".join(gold)))) > 0.97 * len(gold) > 300


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("What's the Café's opening time?", ["cafe", "open", "time"]),
        ("It doesn\u2019t", []),
        ("XR-200", ["xr200", "xr", "200"]),
        ("3.5kg for $1,200, 9-5", ["3.5kg", "3.5", "kg", "1200", "9", "5"]),
        ("Wi-Fi for us in the U.S.", ["wifi", "wi", "fi", "us"]),
        ("\ufb01lters in Straße", ["filter", "strass"]),
    ],
)
def test_terms(text, expected):
    assert terms(text) == expected
