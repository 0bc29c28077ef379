"""Triples for live chat and for corpora, by the same code."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from parlai_kg.conceptnet.graph import Graph
from parlai_kg.conceptnet.indexing import load_graph
from parlai_kg.coref.base import Mention, Resolver
from parlai_kg.coref.loading import load_resolver
from parlai_kg.dialogue import Dialogue, Triple
from parlai_kg.triples.concepts import ConceptFinder
from parlai_kg.triples.ranking import PAST, WHOLE_DIALOGUE, Focus, Ranker
from parlai_kg.triples.reading import Reader, Turn, parse
from parlai_kg.triples.settings import AllenNlpPaths, TripleSettings
lazy from parlai_kg.triples.corpus import corpus_triples


class TripleBuilder:
    """Holds what dialogues share. The graph, the resolver and spaCy are each loaded when first needed."""

    def __init__(self, settings: TripleSettings = TripleSettings(), allennlp: AllenNlpPaths = AllenNlpPaths()) -> None:  # noqa: B008
        self.settings, self.allennlp = settings, allennlp

    def __reduce__(self) -> tuple:
        """A copy in another process opens the graph and the resolver for itself."""
        return TripleBuilder, (self.settings, self.allennlp)

    @property
    def provenance(self) -> dict[str, str | None]:
        """What built triples depend on beyond the settings. It opens the graph, unless `triples` is none."""
        if self.settings.triples == "none":
            return {"graph_fingerprint": None, "resolver": None}
        return {"graph_fingerprint": self.graph.fingerprint, "resolver": self.resolver.fingerprint}

    def start(self, topic: str = "") -> DialogueState:
        """A dialogue that is still going on. It has no future, so its scope is always the past."""
        return DialogueState(self, topic, whole=False)

    def for_corpus(self, dialogues: Sequence[Dialogue]) -> Sequence[Sequence[Sequence[Triple]]]:
        """The triples of each dialogue's each reply: given, from the cache, or built on all cores."""
        return corpus_triples(self, dialogues)

    @cached_property
    def graph(self) -> Graph:
        return load_graph(self.settings.graph)

    @cached_property
    def resolver(self) -> Resolver:
        return load_resolver(self.settings.coref, self.allennlp)

    @cached_property
    def concept_finder(self) -> ConceptFinder:
        return ConceptFinder(self.graph)

    @cached_property
    def past_ranker(self) -> Ranker:
        return Ranker(self.graph, PAST)

    @cached_property
    def whole_ranker(self) -> Ranker:
        return Ranker(self.graph, WHOLE_DIALOGUE)


class DialogueState:
    """One dialogue so far. Under `triples=none` it reads nothing, and so needs neither the graph nor spaCy."""

    def __init__(self, builder: TripleBuilder, topic: str, *, whole: bool) -> None:
        self.turns: list[Turn] = []
        self._settings = builder.settings
        self._spoken: list[int] = []  # The turns that are not blank, which alone the resolver sees.
        self._reader = None
        if builder.settings.triples != "none":
            self._ranker = builder.whole_ranker if whole else builder.past_ranker
            self._reader = Reader(topic, builder.resolver, builder.concept_finder)
            self._focus = Focus(self._reader.topic, self._ranker.ranking)

    def add(self, text: str) -> Turn:
        """Read the next utterance, whoever speaks it. A blank one changes nothing."""
        return next(self.add_each([text]))

    def add_each(self, texts: Sequence[str]) -> Iterator[Turn]:
        """As `add`, and faster. Each text is added as its turn is yielded, so the state can be read in between."""
        docs = parse(text for text in texts if text.strip()) if self._reader else iter(())
        for text in texts:
            turn = Turn(text)
            if self._reader and text.strip():
                turn = self._reader.add(next(docs))
                self._spoken.append(len(self.turns))
                self._focus.add(turn)
            self.turns.append(turn)
            yield turn

    def triples(self) -> list[Triple]:
        """The triples for the next reply, the best first."""
        settings = self._settings
        return self._ranker.triples(self._focus, settings.triples, settings.max_triples) if self._reader else []

    def entities(self) -> list[str]:
        """The topic and every name so far, in order of first mention."""
        turns = [self._reader.topic, *self.turns] if self._reader else []
        return list(dict.fromkeys(name.text for turn in turns for name in turn.names))

    def chains(self) -> list[tuple[str, list[Mention]]]:
        """Each coreference chain's best name, and its mentions in `turns`. The topic itself is not among them."""
        return [
            (chain.best.text, [m._replace(message=self._spoken[m.message]) for m in chain.mentions if m.message >= 0])
            for chain in (self._reader.rewriter.chains if self._reader else [])
        ]
