"""Prompts, consensus and citations, on worked examples."""

from collections import Counter
from math import log

import pytest
from hypothesis import given, strategies

from parlai_kg.decoding.books import Samples
from parlai_kg.decoding.consensus import agreement, ranking
from parlai_kg.decoding.settings import DecodingSettings
from parlai_kg.dialogue import Sentence
from parlai_kg.knowledge.citing import citation, drawn_on
from parlai_kg.metrics.text import Text
from parlai_kg.models.base import Turn
from parlai_kg.models.pretrained.backbones import folder_of
from parlai_kg.models.pretrained.config import PretrainedConfig
from parlai_kg.text.prompts import PromptEncoder
from parlai_kg.text.tokenizer import Tokenizer
from parlai_kg.text.turns import TurnText

from toy_turns import TOKENIZER


@pytest.fixture(scope="module")
def encoder():
    return PromptEncoder(Tokenizer.pretrained(str(folder_of(PretrainedConfig().backbone))), 128, 200, 64)


def prompt(encoder, *args, **fields):
    turn = encoder.turn(TurnText(*args, **fields))
    return encoder.tokenizer.plain([*turn.knowledge, *turn.dialogue])


def test_a_prompt(encoder):
    cited = [Sentence("It holds a litre.", "Kettle"), Sentence("It is red.", "Kettle"), Sentence("It hums.", "Fan")]
    assert prompt(encoder, ["Hi.", "Hello!", "How big\nis it?"], cited=cited) == (
        "Context: (Kettle) It holds a litre. It is red. (Fan) It hums. "
        "User: Hi. Bot: Hello! User: How big is it? Answer, if the context says:"
    )
    assert prompt(encoder, ["Otters", ""], topic="Otters", voice="wizard") == "Topic: Otters Chat on:"


def test_a_long_message_keeps_its_end_and_the_instruction(encoder):
    turn = encoder.turn(TurnText(["word " * 5000 + "why?"], cited=[Sentence("fact " * 5000, "title " * 500)]))
    assert len(turn.knowledge) == 200 and len(turn.dialogue) < 140
    assert encoder.tokenizer.plain(turn.dialogue).endswith("word why? Answer, if the context says:")


@pytest.mark.parametrize(
    "reply", ["Zoë was born in Łódź.", "Set it to {size} in ~/a\\b.", "It is called 東京 there, not 京都."]
)
def test_what_t5_cannot_spell_comes_back_from_the_source(encoder, reply):
    text = TurnText(["Tell me."], cited=[Sentence("Åsa wrote ½ of it."), Sentence(f"We read: {reply}")])
    tokens = encoder.reply(reply)[1:-1]
    assert encoder.tokenizer.unknown in tokens
    assert "".join(span.text for span in encoder.spans(tokens, text)) == reply


def test_agreement_by_hand():
    # Words: 2 of 3 and of 4, F1 4/7. Pairs: 1 of 2 and of 3, F1 2/5, at half weight.
    assert agreement(Text("Otters eat fish."), Text("The otters eat crabs too.")) == pytest.approx(4 / 7 + 0.2)


def test_the_consensus_is_the_central_reply_without_a_fault():
    replies = ["Otters eat fish.", "They eat crabs.", "They eat fish and crabs.", "Nice weather."]
    assert ranking(replies, [1, 1, 1, 1], "Hi") == [2, 1, 0, 3]
    assert ranking(replies, [1, 1, 1, 5], "Hi")[0] == 3
    assert ranking(replies, [1, 1, 1, 1], "they eat fish and crabs?")[-1] == 2
    assert ranking(replies, [1, 1, 1, 1], "Hi", "Otters mostly eat fish.", 2)[0] == 0
    assert ranking(["They eat fish and", "They eat eat fish.", "No."], [5, 5, 1], "Hi") == [2, 0, 1]


@given(strategies.lists(strategies.integers(1, 20), min_size=1, max_size=8), strategies.integers(0, 99))
def test_each_token_gets_its_share_of_the_draws_to_within_one(weights, seed):
    books = Samples(Turn((1,), seed=seed), TOKENIZER, DecodingSettings(consensus_samples=32, consensus_floor=0))
    shares = {10 + n: weight / sum(weights) for n, weight in enumerate(sorted(weights, reverse=True))}
    books.extend([[(token, log(share)) for token, share in shares.items()]])
    draws = Counter({each.tokens[-1]: each.draws for each in books.alive})
    assert draws.total() == 32 and all(abs(draws[token] - 32 * share) < 1.001 for token, share in shares.items())


def test_a_reply_cites_the_sentences_that_it_used():
    size, colour = Sentence("The kettle holds 2 litres.", "", "a.md"), Sentence("The kettle is bright red.")
    assert drawn_on("The kettle is red.", "What colour is the kettle?", [size, colour]) == [colour]
    assert drawn_on("It's bright red, and holds 2 litres.", "Kettle?", [size, colour]) == [size, colour]
    assert drawn_on("Yes, it's red.", "Is it red?", [size, colour]) == [colour]
    assert drawn_on("I don't know. The documents don't say who made the kettle.", "Who?", [size, colour]) == []
    assert drawn_on("You're welcome!", "Thanks", [size, colour]) == []
    assert citation([size, colour]) == "a.md: The kettle holds 2 litres. | The kettle is bright red."
