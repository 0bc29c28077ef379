"""What the server tells of its model, and of each reply."""

import math
import re
import time
from dataclasses import replace
from typing import Any

from parlai_kg.chat import GROUNDS, Bot, Reply


class Served:
    def __init__(self, bot: Bot, name: str) -> None:
        """Turns token origins on, unless a flag has set them."""
        self.bot, self.name, self.started = bot, name, int(time.time())
        self.longest_reply = bot.agent.decoding.beam_max_length if bot.grounded else math.inf
        if bot.grounded and "token_origins" not in bot.agent.typed:
            bot.agent.run = replace(bot.agent.run, token_origins=True)

    def describe(self) -> dict[str, Any]:
        agent, ours = self.bot.agent, self.bot.grounded
        return {
            "model": self.name,
            "heads": list(agent.model.heads) if ours and agent.run.token_origins else [],
            "documents": ours and bool(agent.opt.get("documents")),
        }

    def token_ends(self, text: str) -> list[int]:
        """Where each token of `text` ends. For an agent that is not ours, a token is a word."""
        if not self.bot.grounded:
            return [word.end() for word in re.finditer(r"\S+", text)]
        return [end for _, end in self.bot.agent.tokenizer.backend.encode(text, add_special_tokens=False).offsets]


def grounds(reply: Reply) -> dict[str, Any]:
    return {name: reply[name] for name in GROUNDS}


def shown(reply: Reply) -> dict[str, Any]:
    """The same fields from every agent, and none that is not JSON."""
    return {
        "text": reply["text"],
        **grounds(reply),
        "token_origins": reply.get("token_origins", []),
        "cut_off": bool(reply.get("cut_off")),
    }
