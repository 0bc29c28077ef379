"""The fields of a ParlAI message, as Wizard of Wikipedia's teacher names them."""

from collections.abc import Mapping
from itertools import chain, repeat
from typing import Any

from parlai_kg.dialogue import MAX_MESSAGE_CHARS, Sentence, Utterance
from parlai_kg.errors import KgError
from parlai_kg.knowledge.sentences import split_sentences

NO_KNOWLEDGE = "no_passages_used"
SILENCE = "__SILENCE__"
"""ParlAI's text for a turn that opens the dialogue."""

Fields = Mapping[str, Any]


def topic_of(message: Fields) -> str:
    return message.get("chosen_topic") or ""


def user_text(message: Fields, *, first: bool) -> str:
    """What the user said, less the topic that Wizard of Wikipedia writes above the first message."""
    text = message.get("text") or ""
    if len(text) > MAX_MESSAGE_CHARS:
        raise KgError(f"A message has {len(text):,} characters; the limit is {MAX_MESSAGE_CHARS:,}.")
    text = text.encode(errors="replace").decode()  # A terminal's stray byte is a surrogate, which stops a tokenizer.
    heading, _, rest = text.partition("\n")
    text = rest if first and heading == topic_of(message) else text
    return "" if text == SILENCE else text


def label_of(message: Fields) -> str | None:
    labels = message.get("labels") or message.get("eval_labels")
    return labels[0] if labels else None


def strings(value: Any) -> list[str]:
    """A field that holds lines of text, or a list of them, less the empty ones."""
    lines = value.split("\n") if isinstance(value, str) else value or ()
    return [line.strip() for line in lines if line.strip() and not line.startswith(NO_KNOWLEDGE)]


def selected_of(message: Fields) -> list[Sentence]:
    """The sentences that a message hands to the model, with their titles where it has them."""
    texts, titles = message["selected_knowledge"] or (), message.get("selected_titles") or ()
    texts = texts.split("\n") if isinstance(texts, str) else texts
    titles = chain(titles.split("\n") if isinstance(titles, str) else titles, repeat(""))
    return [Sentence(line, title) for text, title in zip(texts, titles, strict=False) for line in strings([text])]


def reply_of(message: Fields) -> Utterance:
    """The turn's label, gold knowledge and candidates, from a teacher that is not ours or from a program."""
    if section := message.get("available_knowledge_text"):  # The stock CMU_DoG teacher marks no gold sentence.
        return Utterance(label_of(message) or "", True, None, tuple(map(Sentence, split_sentences(section))))
    gold = message.get("checked_sentence")
    used = None if gold is None else tuple(map(Sentence, strings(gold)))
    return Utterance(label_of(message) or "", True, used, tuple(map(Sentence, strings(message.get("knowledge")))))
