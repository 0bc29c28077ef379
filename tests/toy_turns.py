"""Random turns over a vocabulary so small that phrases recur."""

from types import SimpleNamespace

from parlai_kg.models.base import Turn

START, END, SIZE = 1, 2, 9
TOKENIZER = SimpleNamespace(start=START, end=END, unspeakable=[0, START], unknown=None, size=None)


def words(dice, low, high):
    return tuple(dice.randrange(3, SIZE) for _ in range(dice.randint(low, high)))


def text(dice, longest=7):
    return (START, *words(dice, 0, longest), END)


def turn(dice):
    return Turn(
        dialogue=text(dice),
        knowledge=dice.choice([(), text(dice), text(dice)]),
        earlier_knowledge=dice.choice([(), text(dice)]),
        triples=[(words(dice, 1, 2), words(dice, 1, 2), words(dice, 1, 5)) for _ in range(dice.randint(0, 3))],
        utterances=[text(dice) for _ in range(dice.randint(1, 4))],
        seed=dice.randrange(1000),
    )
