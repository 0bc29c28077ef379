"""What an agent remembers of one conversation, in the place of ParlAI's `History`."""

import uuid
from collections import deque
from typing import Any

from parlai.core.message import Message

from parlai_kg.corpora.jsonl import parse_triples
from parlai_kg.knowledge.grounding import Grounder, LiveDialogue
from parlai_kg.knowledge.messages import reply_of, selected_of, strings, topic_of, user_text
from parlai_kg.text.turns import TurnText


class History:
    def __init__(self, grounder: Grounder, size: int, sentences: int | None = None) -> None:
        """It keeps `size` utterances, and at most `sentences` of those that the grounder finds for a turn."""
        self.grounder, self.size, self.sentences = grounder, size, sentences
        self.key = uuid.uuid4().hex  # Unique across workers, whose conversations all reach one model.
        self.reset()

    def reset(self) -> None:
        self.utterances: deque[str] = deque(maxlen=self.size)
        self.live: LiveDialogue | None = None
        self.knowledge: list[str] = []
        self.answered = False
        self.waiting = False
        """Whether the user spoke last."""

    def update_history(self, message: Message, temp_history: Any = None) -> None:
        if message.get("text") is None:
            return
        text = user_text(message, first=self.live is None)
        if self.live is None:
            self.live = LiveDialogue(self.grounder, topic_of(message))
            self.utterances.extend(filter(None, [topic_of(message)]))
        if text:
            self.live.add(text, assistant=False)
        self.utterances.append(f"{self.utterances.pop()} {text}" if self.waiting else text)
        self.waiting = True

    def add_reply(self, text: str) -> None:
        if self.live and self.waiting:
            self.live.add(text, assistant=True)
            self.utterances.append(text)
            self.waiting, self.answered = False, True

    def next_turn(self, message: Message) -> TurnText:
        """The knowledge and triples that the message brings, and else those that the grounder finds."""
        assert self.live
        ours = "kg_setting" in message  # Then its teacher has applied the flags.
        earlier = [*self.knowledge, *strings(message.get("user_knowledge"))]
        if "selected_knowledge" in message and (ours or self.grounder.mode != "none"):
            sentences = selected_of(message)
        else:
            sentences = self.live.knowledge(reply_of(message))[: self.sentences]
        self.knowledge = [sentence.text for sentence in sentences]
        if "triples" in message and (ours or self.grounder.triple_settings.triples != "none"):
            triples = message["triples"] if ours else parse_triples(message["triples"] or ())
        else:
            triples = self.live.triples()
        return TurnText(list(self.utterances), self.knowledge, earlier, triples, sentences)
