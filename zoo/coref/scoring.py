"""Precision and recall of a resolver's links."""

from dataclasses import dataclass

from parlai_kg.coref.base import Link, Mention
from parlai_kg.coref.phrases import PRONOUNS
from parlai_kg.zoo.coref.texts import Key, Text


@dataclass(frozen=True)
class Score:
    right: int = 0
    made: int = 0
    wanted: int = 0

    def __add__(self, other: Score) -> Score:
        return Score(self.right + other.right, self.made + other.made, self.wanted + other.wanted)

    @property
    def precision(self) -> float:
        return 100 * self.right / max(self.made, 1)

    def __str__(self) -> str:
        recall, f1 = 100 * self.right / max(self.wanted, 1), 200 * self.right / max(self.made + self.wanted, 1)
        return f"precision {self.precision:.1f} of {self.made}, recall {recall:.1f} of {self.wanted}, F1 {f1:.1f}"


def score(text: Text, key: Key, links: list[Link]) -> Score:
    return _gap(text, key, links) if text.corpus == "gap" else _links(text, key, links)


def _links(text: Text, key: Key, links: list[Link]) -> Score:
    """Links from the labelled anaphors, or where all are labelled, from every third-person pronoun."""
    asked = text.asked
    if asked is None:
        asked = frozenset(
            Mention(message, token.idx, token.idx + len(token))
            for message, doc in enumerate(text.docs)
            for token in doc
            if token.lower_ in PRONOUNS
        )
    made = [link for link in links if link.mention in asked]
    right = sum(bool(key.chains(link.mention) & key.chains(link.antecedent)) for link in made)
    return Score(right, len(made), sum(map(key.has_antecedent, asked)))


def _gap(text: Text, key: Key, links: list[Link]) -> Score:
    """GAP's own measure: for each of the two names, whether it is in the pronoun's chain."""
    (pronoun,) = text.asked or frozenset()
    first: dict[Mention, Mention] = {}
    for mention, antecedent in links:
        first[mention] = first.get(antecedent, first.setdefault(antecedent, antecedent))
    chain = [mention for mention in first if mention != pronoun and first[mention] == first.get(pronoun)]
    said = {number for mention in chain for number in key.chains(mention)}
    wanted = {number for number, names in enumerate(text.chains) if pronoun in names}
    return Score(len(said & wanted), len(said), len(wanted))
