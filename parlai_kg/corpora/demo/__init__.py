"""A toy corpus about animals, made from model-written facts and templates. Its scores measure nothing real."""

import csv
import random
from pathlib import Path

from parlai_kg.dialogue import Dialogue, Sentence, Utterance

FOLDER = Path(__file__).parent
DOCUMENTS = FOLDER / "documents"
"""Model-written pages for the chat model to answer from."""
UNSEEN_ANIMALS = 6
DIALOGUES_AN_ANIMAL = {"train": 4, "valid": 1, "test": 1}

# Subject: the fact, ways to ask, and the reply. The kind of animal is only in the graph, so it needs a triple.
SUBJECTS = {
    "home": (
        "{Plural} live in {home}.",
        ["Where do {they} live?", "Do you know where {they} live?", "So where do {they} live in the wild?"],
        "You can find them in {home}.",
    ),
    "food": (
        "{Plural} eat {food}.",
        ["What do {they} eat?", "And what do {they} like to eat?", "Tell me what {they} eat."],
        "They mostly eat {food}.",
    ),
    "skill": (
        "{Plural} have a special skill: they can {skill}.",
        ["Do {they} have a special skill?", "What is special about {them}?", "Tell me a skill that {they} have."],
        "Believe it or not, they can {skill}!",
    ),
    "kind": (
        None,
        ["What kind of animal is the {name}?", "How would you class the {name}?"],
        "It is a kind of {kind}.",
    ),
}


def read_demo(split: str, *, unseen: bool = False) -> list[Dialogue]:
    """Seen splits talk about the training set's animals in other dialogues, and unseen ones about other animals."""
    animals = _animals()
    held_out = unseen and split != "train"
    animals = animals[-UNSEEN_ANIMALS:] if held_out else animals[:-UNSEEN_ANIMALS]
    names = [(animal, f"{split}:{animal['name']}:{n}") for animal in animals for n in range(DIALOGUES_AN_ANIMAL[split])]
    candidates = tuple(fact for animal in animals for fact in _facts(animal).values())
    return [_dialogue(animal, name, candidates) for animal, name in names]


def demo_document() -> str:
    """Every fact, one a line, to chat about."""
    return "".join(f"{fact.text}\n" for animal in _animals() for fact in _facts(animal).values())


def _animals() -> list[dict[str, str]]:
    with (FOLDER / "animals.tsv").open(encoding="utf-8") as file:
        return [{**row, "Plural": row["plural"].capitalize()} for row in csv.DictReader(file, delimiter="\t")]


def _facts(animal: dict[str, str]) -> dict[str, Sentence]:
    return {key: Sentence(fact.format(**animal), animal["Plural"]) for key, (fact, _, _) in SUBJECTS.items() if fact}


def _dialogue(animal: dict[str, str], name: str, candidates: tuple[Sentence, ...]) -> Dialogue:
    dice, facts = random.Random(name), _facts(animal)
    utterances: list[Utterance] = []
    for subject in dice.sample(list(SUBJECTS), 3):
        _, questions, reply = SUBJECTS[subject]
        they, them = ("they", "them") if utterances else (animal["plural"], animal["plural"])
        used = (facts[subject],) if subject in facts else ()
        utterances.append(Utterance(dice.choice(questions).format(they=they, them=them, **animal), assistant=False))
        utterances.append(Utterance(reply.format(**animal), True, used, candidates))
    return Dialogue(tuple(utterances), id=name)
