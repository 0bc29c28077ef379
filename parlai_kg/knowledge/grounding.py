"""The one path from a dialogue to a turn's knowledge and triples, for teachers, mutators and live chat."""

import json
from collections import deque
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from parlai_kg.dialogue import Dialogue, Sentence, Triple, Utterance
from parlai_kg.documents.index import Documents
from parlai_kg.errors import KgError
from parlai_kg.knowledge.kept import kept
from parlai_kg.knowledge.past import REACH, Past, Said, Selector
from parlai_kg.knowledge.resolving import Resolving, resolve_all
from parlai_kg.knowledge.sentences import split_sentences
from parlai_kg.knowledge.settings import KnowledgeSettings, saw_answer
from parlai_kg.knowledge.version import learned_version
from parlai_kg.triples.builder import DialogueState, TripleBuilder
from parlai_kg.triples.cache import digest, spacy_version
from parlai_kg.triples.corpus import ReplyTriples
from parlai_kg.triples.settings import AllenNlpPaths, TripleSettings
lazy from parlai_kg.knowledge.learned import LearnedSelector
lazy from parlai_kg.knowledge.tfidf import TfidfSelector


class Grounder:
    """The knowledge flags, each from the first of `layers` that sets it, and what they open."""

    def __init__(self, *layers: Mapping[str, Any]) -> None:
        settings = KnowledgeSettings.read(*layers)
        self.mode = settings.knowledge
        self.learned = settings.selector == "learned" and self.mode != "oracle"
        self.triple_settings = TripleSettings.read(*layers)
        self.allennlp = AllenNlpPaths.read(*layers)
        if settings.documents and self.mode == "none":
            raise KgError("--documents is not read under --knowledge none, the setting here. Add --knowledge select.")
        self.documents = Documents(settings.documents) if settings.documents else None
        self.chatting = any(layer.get("interactive_mode") for layer in layers)
        if self.chatting and self.documents:  # A model is better loaded, or found missing, before the user has typed.
            rehearsal = LiveDialogue(self, "")
            rehearsal.add(self.documents[0].text, assistant=False)
            rehearsal.knowledge(Utterance("", assistant=True))

    @cached_property
    def builder(self) -> TripleBuilder:
        return TripleBuilder(self.triple_settings, self.allennlp)

    @cached_property
    def selector(self) -> Selector:
        """Imported only now, so a run that selects nothing needs neither torch nor scikit-learn for it."""
        if self.learned:
            return LearnedSelector(self.documents)
        return TfidfSelector(self.documents)

    @cached_property
    def _version(self) -> str:
        """The learned selector reads resolved text, so its resolver is part of it."""
        return digest([learned_version(), self.builder.resolver.fingerprint])[:12]

    @cached_property
    def _documents_digest(self) -> str:
        return digest(list(self.documents or ()))

    def setting(self, *, given: bool = False) -> dict[str, Any]:
        """What travels with a figure. `given`: the data brings its own triples."""
        triples, selects = self.triple_settings, self.mode not in ("gold", "none")
        setting = {
            "knowledge": self.mode,
            "selector": ("learned" if self.learned else "tfidf") if selects else None,
            "selector_version": self._version if selects and self.learned else None,
            **triples.as_dict(),
            "triple_scope": "given" if given and triples.triples != "none" else triples.triple_scope,
        }
        return {**setting, "saw_answer": saw_answer(setting)}

    def refresh(self) -> None:
        """In live chat, take up what has changed in the documents."""
        if self.chatting and self.documents and self.documents.refresh():
            vars(self).pop("selector", None)

    def selects(self, reply: Utterance, background: Sequence[Sentence] = ()) -> bool:
        """Where nothing says what the speaker used, as in live chat, `gold` selects."""
        if self.mode == "none" or self.documents:
            return self.mode != "none"
        if self.mode in ("gold", None) and (reply.used is not None or background):
            return False
        return bool(reply.candidates or background)

    def knowledge(self, past: Past, reply: Utterance, background: Sequence[Sentence] = ()) -> list[Sentence]:
        """The sentences for `reply`. Only `oracle` reads its text, and only `gold` what its speaker used."""
        if not self.selects(reply, background):
            return [*(reply.used or ()), *background] if self.mode in ("gold", None) else []
        if self.mode == "oracle":
            past = Past("", [Said(reply.text, reply.text, assistant=False)])
        # Documents replace a task's candidates. Those that a live message brings stand beside them.
        return self.selector.select(past, pool(reply, background) if self.chatting or not self.documents else ())

    def for_dialogue(self, dialogue: Dialogue, triples: Sequence[Sequence[Triple]] = ()) -> list[list[Sentence]]:
        """Each reply's sentences. The learned selector's are kept on disk. `triples` may bring the resolved texts."""
        replies = [dialogue.utterances[position] for position in dialogue.replies]
        if not (self.learned and any(self.selects(reply, dialogue.background) for reply in replies)):
            return self._each(dialogue, [utterance.text for utterance in dialogue.utterances])
        utterances = [(each.text, each.assistant, each.used, each.candidates) for each in dialogue.utterances]
        candidates = pool(replies[0], dialogue.background)
        parser = self.builder.resolver.fingerprint != "none" and spacy_version()
        key = digest([self.mode, parser, self._documents_digest, dialogue.topic, utterances, candidates])

        def select(_: list[str]) -> dict[str, bytes]:
            texts = tuple(utterance.text for utterance in dialogue.utterances[:-1])  # The last is no reply's past.
            if isinstance(triples, ReplyTriples) and any(reply.triples is None for reply in replies):
                resolved = [triples.resolved(position) for position in range(len(texts))]
            else:
                resolved = resolve_all(dialogue.topic, texts, self.builder.resolver)
            self.selector.prepare([*texts[not dialogue.replies[0] :: 2], *resolved])
            return {key: json.dumps(self._each(dialogue, resolved)).encode()}

        return [[Sentence(*each) for each in turn] for turn in json.loads(kept(self._version, [key], select)[key])]

    def _each(self, dialogue: Dialogue, resolved: Sequence[str]) -> list[list[Sentence]]:
        said = [
            Said(each.text, text, each.assistant) for each, text in zip(dialogue.utterances, resolved, strict=False)
        ]
        return [
            self.knowledge(
                Past(dialogue.topic, said[max(n - REACH, 0) : n]), dialogue.utterances[n], dialogue.background
            )
            for n in dialogue.replies
        ]


def pool(reply: Utterance, background: Sequence[Sentence]) -> tuple[Sentence, ...]:
    shared = (whole._replace(text=text) for whole in background for text in split_sentences(whole.text))
    return (*reply.candidates, *shared)


class LiveDialogue:
    """A dialogue that arrives one utterance at a time."""

    def __init__(self, grounder: Grounder, topic: str) -> None:
        self.grounder, self.topic = grounder, topic
        self.read: deque[Said] = deque(maxlen=REACH)
        self.unread: list[Said] = []

    @cached_property
    def _triples(self) -> DialogueState:
        return self.grounder.builder.start(self.topic)

    @cached_property
    def _resolving(self) -> Resolving:
        return Resolving(self.topic, self.grounder.builder.resolver)

    def add(self, text: str, *, assistant: bool) -> None:
        self.unread.append(Said(text, text, assistant))

    def knowledge(self, reply: Utterance) -> list[Sentence]:
        self.grounder.refresh()
        if self.grounder.learned and self.grounder.selects(reply):
            self._read()
        return self.grounder.knowledge(Past(self.topic, [*self.read, *self.unread[-REACH:]][-REACH:]), reply)

    def triples(self) -> list[Triple]:
        if self.grounder.triple_settings.triples == "none":
            return []
        self._read()
        return self._triples.triples()

    def _read(self) -> None:
        """Utterances are parsed only when needed, so a dialogue whose teacher brings everything costs nothing."""
        texts = [said.text for said in self.unread]
        if self.grounder.triple_settings.triples == "none":
            resolved = self._resolving.add_each(texts)
        else:
            resolved = [turn.resolved for turn in self._triples.add_each(texts)]
        self.read.extend(said._replace(resolved=text) for said, text in zip(self.unread, resolved, strict=True))
        self.unread.clear()
