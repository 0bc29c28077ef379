import gzip
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st
from parlai.core.metrics import normalize_answer

from parlai_kg.errors import KgError
from parlai_kg.knowledge.messages import user_text
from parlai_kg.text.readable import readable
from parlai_kg.text.tokenizer import Tokenizer
from parlai_kg.text.turns import TurnEncoder, TurnText
from parlai_kg.word_vectors import load_vectors

TEXTS = ["the otters eat shellfish and the herons eat fish", "otters like rivers, herons like ponds"] * 2
TOKENIZER = Tokenizer.learn(TEXTS, 300)


def written(text, *sources, tokenizer=TOKENIZER):
    return "".join(span.text for span in readable(tokenizer, tokenizer.encode(text), sources))


@pytest.mark.parametrize(
    "text",
    [
        "I don't know, but it's well-known. Do you?",
        'He said "wait" (twice) and paid $1,000.50, or 3% more!',
        "The otters' den is 3, 4 or 5 miles away; I'm sure.",
    ],
)
def test_plain_english_comes_back_as_it_was_written(text):
    assert written(text) == text


def test_names_take_their_case_and_accents_from_the_sources():
    sources = ("The Last of the Mohicans was made in the U.S. by Michael Mann.", "Zoë likes her iPhone")
    reply = "I think Zoë saw the Last of the Mohicans in the U.S. by Mann on her iPhone."
    assert written(reply.lower(), *sources) == reply


@given(st.text(string.ascii_letters + string.digits + " .,'!?-$\"()", max_size=40))
def test_spacing_and_case_never_change_the_words_that_f1_counts(text):
    assert normalize_answer(written(text)) == normalize_answer(text)


def test_a_learned_vocabulary_is_the_same_every_time():
    assert len({Tokenizer.learn(TEXTS, 200).definition for _ in range(5)}) == 1


@pytest.mark.parametrize("name", ["google-bert/bert-base-uncased", "FacebookAI/roberta-base"])
def test_pretrained_tokenizers(name):
    tokenizer, text = Tokenizer.pretrained(name), "It's from São Paulo."
    assert written(text, text, tokenizer=tokenizer) == text
    assert tokenizer.end not in tokenizer.encode("[SEP] </s>")


def test_a_long_dialogue_keeps_its_end_and_long_knowledge_and_replies_their_start():
    encoder, words = TurnEncoder(TOKENIZER, 4, 3, 3), TOKENIZER.encode("a b c d")
    turn = encoder.turn(TurnText(["a b", "c d"], ["", "a b c d"]))
    assert turn.dialogue == (TOKENIZER.start, *words[2:], TOKENIZER.end)
    assert turn.knowledge == encoder.reply("a b c d") == (TOKENIZER.start, *words[:2])


def test_word_vectors_as_people_save_them(tmp_path):
    text = "\ufeff3 2\r\notter 1 2\r\n\r\n. . . 3 4\r\nheron\t5\t6 \r\n"
    (tmp_path / "v.txt.gz").write_bytes(gzip.compress(text.encode()))
    found = load_vectors(str(tmp_path / "v.txt.gz"))
    assert {word: vector.tolist() for word, vector in found.items()} == {
        "otter": [1, 2],
        ". . .": [3, 4],
        "heron": [5, 6],
    }
    assert list(load_vectors(str(tmp_path / "v.txt.gz"), {"heron"})) == ["heron"]
    (tmp_path / "bad.txt").write_text("otter 1 2\nheron 5\n")
    with pytest.raises(KgError, match=r"bad\.txt, line 2"):
        load_vectors(str(tmp_path / "bad.txt"))


@pytest.mark.parametrize("name", ["glove.6B.300d.sample.txt.gz", "glove.840B.300d.zip"])
def test_real_glove(real_data, name):
    vectors = load_vectors(str(real_data / "glove" / name))
    assert len(vectors) == 100
    assert vectors["the"].shape == (300,)


def test_a_typed_byte_that_is_not_utf_8_is_read_as_a_question_mark():
    typed = b"otters caf\xe9".decode(errors="surrogateescape")  # As `input` gives it.
    assert TOKENIZER.encode(user_text({"text": typed}, first=True)) == TOKENIZER.encode("otters caf?")
