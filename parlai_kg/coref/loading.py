"""Resolvers by name."""

lazy from spacy.tokens import Doc

from parlai_kg.coref.allennlp_adapter import AllenNlpResolver
from parlai_kg.coref.base import Link, Resolver
from parlai_kg.coref.builtin import BuiltinResolver
from parlai_kg.errors import KgError
from parlai_kg.triples.settings import AllenNlpPaths
lazy from parlai_kg.coref.lexicon import Lexicon


class NoResolver:
    """`--coref none`. It has no state, so it is its own tracker."""

    fingerprint = "none"

    def start(self, topic: str = "") -> NoResolver:
        return self

    def add(self, utterance: Doc) -> list[Link]:
        return []


def shipped_lexicon() -> Lexicon:
    """The word tables that `names.NameBook` needs, under any resolver. They are read once."""
    return BuiltinResolver().lexicon


def load_resolver(name: str, paths: AllenNlpPaths) -> Resolver:
    """The resolver that `--coref` names. It loads no model and starts no process until its first utterance."""
    if name == "builtin":
        return BuiltinResolver()
    if name == "allennlp":
        return AllenNlpResolver(paths)
    if name == "none":
        return NoResolver()
    raise KgError(f"--coref {name} is unknown. Choose from builtin, allennlp, none.")
