"""`--inference guided`, on worked numbers and against a plain search."""

import itertools
import math
import random
from dataclasses import replace

import pytest
import torch

from parlai_kg.decoding import guidance
from parlai_kg.decoding.guidance import Expectation, Guide, Step, worths
from parlai_kg.decoding.search import search
from parlai_kg.decoding.settings import DecodingSettings
from parlai_kg.models.cntf.config import CntfConfig
from parlai_kg.models.cntf.model import Cntf
from parlai_kg.text.tokenizer import Tokenizer

import toy_turns
from toy_turns import END, SIZE, START, TOKENIZER

WORTHS = torch.tensor([0, 0, 0, 1, 2, 0, 3, 1, 5.0])
TOY = type(TOKENIZER)(**{**vars(TOKENIZER), "size": SIZE})


@pytest.fixture
def toy(monkeypatch):
    monkeypatch.setattr(guidance, "worths", lambda _: WORTHS)
    torch.manual_seed(3)
    dice = random.Random(5)
    model = Cntf(CntfConfig(embedding_size=6, hidden_size=8, encoder_ffn_size=8, hops=1), SIZE).eval()
    return model, [toy_turns.turn(dice) for _ in range(4)]


@pytest.mark.parametrize("name", ["google-bert/bert-base-uncased", "google/flan-t5-base"])
def test_rarer_words_are_worth_more_and_marks_articles_and_endings_nothing(name):
    tokenizer = Tokenizer.pretrained(name)
    table = worths(tokenizer)
    common, usual, rare = (table[tokenizer.encode(word)[0]] for word in ("and", "movie", "penguin"))
    assert 0 < common < 1 < usual < rare <= 5
    assert not table[[tokenizer.end, *tokenizer.encode("the,"), tokenizer.encode("zzzing")[-1]]].any()


def test_expected_counts_weigh_each_row_by_its_draws():
    expected = Expectation(2, 4, TOY, torch.device("cpu"))
    rows = torch.eye(SIZE)[[3, 4, 3]]
    for _ in range(2):
        expected(Step(rows, torch.full((3, 1), START), turns=[0, 0, 1], draws=[3, 1, 2]))
    assert expected.counts[:, 3:5].tolist() == [[1.5, 0.5], [1.0, 0.0]]


def test_a_word_is_paid_once_and_only_where_it_is_plausible(toy):
    guide = Guide(torch.full((1, SIZE), math.log(2)), TOY, weight=2)  # Every chance is a half.
    probabilities = torch.tensor([[0, 0, 0.1, 0.5, 0.2, 0.1, 0.06, 0, 0.04]])
    scores = guide(Step(probabilities, torch.tensor([[START, 4]]), turns=[0], draws=[1]))[0]
    assert scores[2:7].tolist() == pytest.approx([0.1, 0.5 * math.e, 0.2, 0.1, 0.06 * math.e**3])
    assert scores[8] < 1e-20


def test_a_wide_beam_finds_the_reply_with_the_best_score(toy, monkeypatch):
    model, turns = toy
    guides = []
    monkeypatch.setattr(guidance, "PLAUSIBLE", 0)
    monkeypatch.setattr("parlai_kg.decoding.search.Guide", lambda *given: guides.append(given[0]) or Guide(*given))
    settings = DecodingSettings("guided", 256, beam_max_length=4, beam_block_ngram=-1, guide_weight=3)
    found = [replies[0].tokens for replies in search(model, turns, TOY, settings)]
    every = [(START, *body, END) for n in (1, 2, 3) for body in itertools.product(range(3, SIZE), repeat=n)]
    for turn, counts, reply in zip(turns, guides[0], found, strict=True):
        paid = [sum(3 * WORTHS[token] * (1 - math.exp(-counts[token])) for token in set(each)) for each in every]
        assert reply == every[(torch.stack(paid) - model.score([turn] * len(every), every).nll).argmax()]
    assert found != [replies[0].tokens for replies in search(model, turns, TOY, replace(settings, guide_weight=0))]


def test_a_reply_does_not_depend_on_its_batch(toy):
    model, turns = toy
    settings = DecodingSettings("guided", beam_max_length=10)
    together = [replies[0].tokens for replies in search(model, turns, TOY, settings)]
    assert together == [search(model, [turn], TOY, settings)[0][0].tokens for turn in turns]
