"""What the server will take on."""

from dataclasses import dataclass

from parlai_kg.dialogue import MAX_MESSAGE_CHARS
from parlai_kg.flags import Flags, flag


@dataclass(frozen=True)
class Limits(Flags):
    max_message_chars: int = flag(2000, "The longest message, in characters.", low=1, high=MAX_MESSAGE_CHARS)
    max_knowledge_chars: int = flag(
        20_000, "The most characters of knowledge that a request brings, as in system messages.", low=0
    )
    max_body_bytes: int = flag(1_000_000, "The largest request, in bytes.", low=1000)
    max_conversations: int = flag(500, "The most conversations that are open at once.", low=1)
    max_turns: int = flag(200, "The most messages that a visitor sends in one conversation.", low=1)
    idle_minutes: float = flag(60.0, "A conversation is forgotten after this long without use.", low=0.001)
    max_queue: int = flag(64, "The most messages that wait for the model.", low=1)
    max_batch: int = flag(24, "The most waiting messages that the model answers at once.", low=1)
