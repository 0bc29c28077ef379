"""The one path from a dialogue to a turn's knowledge and triples, for teachers, mutators and live chat."""

from collections import deque
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

from parlai_kg.dialogue import Sentence, Triple, Utterance
from parlai_kg.errors import KgError
from parlai_kg.knowledge.sentences import read_document, split_sentences
from parlai_kg.knowledge.settings import KnowledgeSettings, saw_answer
from parlai_kg.knowledge.tfidf import REACH, TfidfSelector
from parlai_kg.triples.builder import TripleBuilder
from parlai_kg.triples.settings import AllenNlpPaths, TripleSettings

_selector = lru_cache(maxsize=256)(TfidfSelector)


class Grounder:
    """The knowledge flags, each from the first of `layers` that sets it, and what they open."""

    def __init__(self, *layers: Mapping[str, Any]) -> None:
        settings = KnowledgeSettings.read(*layers)
        self.mode = settings.knowledge
        self.selector = "tfidf" if self.mode == "oracle" else settings.selector
        self.triple_settings = TripleSettings.read(*layers)
        self.allennlp = AllenNlpPaths.read(*layers)
        self.documents = TfidfSelector(read_document(settings.documents)) if settings.documents else None
        if self.documents and self.mode == "none":
            raise KgError("--documents is not read under --knowledge none, the setting here. Add --knowledge select.")

    @cached_property
    def builder(self) -> TripleBuilder:
        return TripleBuilder(self.triple_settings, self.allennlp)

    def setting(self, *, given: bool = False) -> dict[str, Any]:
        """What travels with a figure. `given`: the data brings its own triples."""
        triples = self.triple_settings
        scope = "given" if given and triples.triples != "none" else triples.triple_scope
        selector = None if self.mode in ("gold", "none") else self.selector
        setting = {"knowledge": self.mode, "selector": selector, **triples.as_dict(), "triple_scope": scope}
        return {**setting, "saw_answer": saw_answer(setting)}

    def knowledge(self, past: Sequence[str], reply: Utterance, background: Sequence[Sentence] = ()) -> list[Sentence]:
        """The sentences for `reply`. Only `oracle` reads its text, and only `gold` what its speaker used.

        Where nothing says what the speaker used, as in live chat, `gold` selects.
        """
        if self.mode == "none":
            return []
        if self.mode in ("gold", None) and not self.documents and (reply.used is not None or background):
            return [*(reply.used or ()), *background]
        if self.documents:  # The bot recites its sentence, which would then win every later turn. The topic stays.
            past = [text for number, text in enumerate(past) if not number or (len(past) - number) % 2]
        selector = self.documents or _selector(pool(reply, background))
        return selector.select([reply.text] if self.mode == "oracle" else past)


def pool(reply: Utterance, background: Sequence[Sentence]) -> tuple[Sentence, ...]:
    shared = (whole._replace(text=text) for whole in background for text in split_sentences(whole.text))
    return (*reply.candidates, *shared)


class LiveDialogue:
    """A dialogue that arrives one utterance at a time."""

    def __init__(self, grounder: Grounder, topic: str) -> None:
        self.grounder, self.topic = grounder, topic
        self.past = deque([topic], maxlen=REACH)
        self.unread: list[str] = []

    @cached_property
    def _triples(self) -> Any:
        return self.grounder.builder.start(self.topic)

    def add(self, text: str) -> None:
        self.past.append(text)
        self.unread.append(text)

    def knowledge(self, reply: Utterance) -> list[Sentence]:
        return self.grounder.knowledge(list(self.past), reply)

    def triples(self) -> list[Triple]:
        """Utterances are parsed only now, so a dialogue whose teacher brings the triples costs nothing."""
        if self.grounder.triple_settings.triples == "none":
            return []
        for text in self.unread:
            self._triples.add(text)
        self.unread.clear()
        return self._triples.triples()
