"""Chats over documents: the chat model's written dialogues, joined and interrupted as real ones are."""

import random
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from parlai_kg.dialogue import Sentence
from parlai_kg.knowledge.past import Past
from parlai_kg.zoo.chat.written import Document, Exchange
from parlai_kg.zoo.selector.lessons import Lesson, resolve

SEED = 0
OPENINGS = 3
COLLECTION_SIZES = (1, 1, 3, 7, 7, 30)
ADMISSION = "I don't know. The documents don't cover that."
MORE = (
    "Tell me more.", "tell me more", "What else?", "Go on.", "Anything else?", "More please",
    "What else can you tell me?", "And?", "Cool, tell me more!", "Interesting. What else?",
    "Can you tell me more about it?", "Tell me more about that.", "Keep going", "Tell me something else.",
    "Give me another fact.", "I'd like to know more.", "what else do you know", "Is there more?",
    "Wow, what else should I know?", "Please continue.", "Another one!", "Any other details?", "Can you elaborate?",
    "more",
)  # fmt: skip
ABOUT = (
    "Tell me about {}.", "tell me about {}", "What do you know about {}?", "What can you tell me about {}?",
    "Let's talk about {}.", "I'd like to hear about {}.", "Hi! Can you tell me about {}?", "{}", "What is {}?",
    "I'm curious about {}.",
)  # fmt: skip
MORE_ABOUT = ("Tell me more about {}.", "What else do you know about {}?", "Anything else on {}?")
AGAIN = ("{}", "{}", "Sorry, once more: {}", "Remind me: {}", "I forgot. {}")
SMALL_TALK = (
    "Hi", "Hello!", "Hey there", "Good morning", "Hello, how are you?", "Thanks", "Thank you!",
    "Thanks a lot, that helps.", "Great, thanks!", "ok", "Bye", "Goodbye!", "See you later", "Who are you?",
    "What can you do?", "Cheers", "hi there", "Thank you very much", "Good evening",
)  # fmt: skip
_ASKS_MORE = re.compile(
    r"(?:\w+\W+){0,2}(?:tell me more|what else|anything else|go on)(?: about \w+)?\W*", re.IGNORECASE
)


class Step(NamedTuple):
    kind: str
    user: str
    reply: str
    right: dict[str, float]


def kind_of(exchange: Exchange) -> str:
    if exchange.used:
        return "more" if _ASKS_MORE.fullmatch(exchange.user) else "answered"
    return "unanswered" if exchange.admits else "small talk"


def _step(exchange: Exchange) -> Step:
    right = {sentence.text: 1 / len(exchange.used) for sentence in exchange.used}
    return Step(kind_of(exchange), exchange.user, exchange.reply, right)


def _names_its_subject(exchange: Exchange, document: Document) -> bool:
    words = set(re.findall(r"\w{4,}", document.title.lower()))
    return bool(exchange.used) and any(word in exchange.user.lower() for word in words)


def _fresh(kind: str, user: str, document: Document, steps: Sequence[Step], dice: random.Random) -> Iterator[Step]:
    """The next sentence not yet said: from the page's start under "about", and else from the last one used."""
    texts, said = [each.text for each in document.sentences], [text for step in steps for text in step.right]
    start = next((texts.index(text) for text in reversed(said) if text in texts and kind == "more"), 0)
    fresh = [text for text in texts[start:] + texts[:start] if text not in said]
    if fresh:
        exchanges = (each for dialogue in document.dialogues for each in dialogue)
        replies = [each.reply for each in exchanges if [sentence.text for sentence in each.used] == fresh[:1]]
        right = {text: 0.3 / len(fresh) + 0.7 * (text == fresh[0]) for text in fresh}
        yield Step(kind, user, dice.choice([*replies, fresh[0]]), right)


def _chat(
    own: Document, dialogue: list[Exchange], others: list[Document], strangers: list[str], dice: random.Random
) -> list[Step]:
    steps, name = list[Step](), own.title if dice.random() < 0.7 else own.title.lower()
    if others and dice.random() < 0.6:  # A change of subject.
        steps += [_step(each)._replace(kind="") for each in dice.choice(dice.choice(others).dialogues)[:2]]
    if (others and not _names_its_subject(dialogue[0], own)) or dice.random() < 0.1:
        steps += _fresh("about", dice.choice(ABOUT).format(name), own, steps, dice)
    for exchange in dialogue:
        steps.append(_step(exchange))
        if exchange.used and dice.random() < 0.1:
            for _ in range(dice.randint(1, 3)):
                user = dice.choice(MORE if dice.random() < 0.8 else MORE_ABOUT).format(name)
                steps += _fresh("more", user, own, steps, dice)
    extras = [Step("off topic", dice.choice(strangers), ADMISSION, {}) for _ in range(dice.randint(0, 2))]
    if answered := [step for step in steps if step.kind == "answered" and len(step.user.split()) > 4]:
        again = dice.choice([*answered, answered[-1]])
        extras += [again._replace(kind="again", user=dice.choice(AGAIN).format(again.user))] * (dice.random() < 0.6)
    extras += [Step("small talk", dice.choice(SMALL_TALK), "Glad to help.", {})] * (dice.random() < 0.2)
    return steps + dice.sample(extras, len(extras))


def _sentences(collection: Sequence[Document], dice: random.Random) -> list[Sentence]:
    """Plain text has no titles but its file's name."""
    if dice.random() < 0.25:
        name = dice.choice(["", "notes", "document"])
        return [Sentence(each.text, name) for document in collection for each in document.sentences]
    return [each for document in collection for each in document.sentences]


def _standing_alone(document: Document) -> list[Exchange]:
    return [each for talk in document.dialogues for each in talk if _names_its_subject(each, document)]


def _company(own: Document, documents: Sequence[Document], dice: random.Random) -> tuple[list[Document], list[str]]:
    """The rest of a collection, and off-topic questions: those written for documents outside it."""
    rest = dice.sample([each for each in documents if each is not own], len(documents) - 1)
    count = min(dice.choice(COLLECTION_SIZES) - 1, len(rest) // 2)
    return rest[:count], [each.user for far in rest[count:] for each in _standing_alone(far)]


def asking_lessons(documents: Sequence[Document]) -> Iterator[Lesson]:
    """A lesson for each message."""
    for own in documents:
        for number, dialogue in enumerate(own.dialogues):
            dice = random.Random(f"{own.title} {number} {SEED}")
            others, strangers = _company(own, documents, dice)
            steps = _chat(own, dialogue, others, strangers, dice)
            sentences = _sentences(dice.sample([own, *others], len(others) + 1), dice)
            topic = own.title if not others and dice.random() < 0.3 else ""
            said = resolve(topic, [text for step in steps for text in (step.user, step.reply)][:-1])
            for turn, step in enumerate(steps):
                if step.kind:
                    yield Lesson(step.kind, Past(topic, said[: 2 * turn + 1]), sentences, step.right)


def opening_lessons(documents: Sequence[Document]) -> Iterator[Lesson]:
    """The written dialogues open on their subject, so a scorer would learn that a first question always fits."""
    for own in documents:
        dice = random.Random(f"{own.title} {SEED}")
        others, strangers = _company(own, documents, dice)
        sentences = _sentences(dice.sample([own, *others], len(others) + 1), dice)
        steps = [_step(each)._replace(kind="opening") for each in _standing_alone(own) if kind_of(each) == "answered"]
        steps = dice.sample(steps, min(len(steps), OPENINGS))
        steps += [Step("opening, off topic", user, ADMISSION, {}) for user in dice.sample(strangers, OPENINGS)]
        for step in steps:
            greeting = [dice.choice(SMALL_TALK[:5]), "Hello! What would you like to know?"] * (dice.random() < 0.3)
            yield Lesson(step.kind, Past("", resolve("", [*greeting, step.user])), sentences, step.right)
