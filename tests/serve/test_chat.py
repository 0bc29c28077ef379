"""`parlai_kg.chat`: batches, failures and replays."""

from pathlib import Path

import pytest

from parlai_kg import chat
from parlai_kg.agents.history import History
from parlai_kg.chat import Bot, Question
from parlai_kg.errors import KgError

STORED = Path(__file__).parents[1] / "agents" / "format_1"
OPENINGS = ["Where do otters live?", "Where do owls live?", "Where do bats live?"]


def memory(conversation):
    """CNTF's dialogue memory, which a reply alone may not show to have changed."""
    past = conversation.bot.agent.carried[conversation.agent.history.key]
    return [number for turn in past for number in turn.keys.flatten().tolist()]


def opened(bot):
    conversations = [bot.conversation() for _ in OPENINGS]
    bot.answer([Question(*pair) for pair in zip(conversations, OPENINGS, strict=True)])
    return conversations


@pytest.mark.parametrize("stage", ["reading", "replying"])
def test_a_failed_turn_spoils_neither_its_batch_nor_its_conversation(bot, monkeypatch, stage):
    untroubled, troubled = opened(bot), opened(bot)
    expected = [each.say("What do they eat?") for each in untroubled]
    reply = type(bot.agent)._reply

    def fragile(self, examples, turns):
        output = reply(self, examples, turns)  # It fails only once every row's memory has moved on.
        if any("Poison" in example.text.utterances[-1] for example in examples):
            raise RuntimeError("poisoned")
        return output

    monkeypatch.setattr(type(bot.agent), "_reply", fragile)
    bad = Question(troubled[1], "Poison for herons", {"triples": "not triples"} if stage == "reading" else {})
    first, failed, last = bot.answer(
        [Question(troubled[0], "What do they eat?"), bad, Question(troubled[2], "What do they eat?")]
    )
    assert isinstance(failed, KgError if stage == "reading" else RuntimeError)
    assert [first, troubled[1].say("What do they eat?"), last] == expected
    for one, other in zip(troubled, untroubled, strict=True):
        assert memory(one) == pytest.approx(memory(other), abs=1e-4)


def test_a_replay_generates_nothing_and_ends_where_the_live_chat_did(bot, batches, monkeypatch):
    live, history = bot.conversation("Animals"), []
    for text in ("", *OPENINGS, "What is special about them?", "And herons?", "Tell me about camels."):
        history += [text, live.say(text)["text"]]
    expected = live.say("What do they eat?")
    batches.clear()
    replayed = bot.conversation("Animals", history)
    assert replayed.say("What do they eat?") == expected
    assert batches == [["What do they eat?"]]
    assert memory(replayed) == pytest.approx(memory(live), abs=1e-4)

    grounded, next_turn = [], History.next_turn
    monkeypatch.setattr(History, "next_turn", lambda self, m: grounded.append(m["text"]) or next_turn(self, m))
    assert bot.conversation("Animals", history, exact=False).say("What do they eat?") == expected
    assert grounded == [*history[-8::2], "What do they eat?"]  # Twice the window. The rest is only read.


def test_the_dual_wgan_replies_alike_alone_in_a_batch_and_after_a_replay(documents):
    flags = {"documents": documents, "beam_max_length": 8, "token_origins": True, "precision": "fp32"}
    bot = Bot(STORED / "dual_wgan", model="dual_wgan", selector="learned", **flags)
    together = bot.answer([Question(bot.conversation(), text) for text in OPENINGS])
    live = bot.conversation()
    assert [live.say(OPENINGS[0]), *(bot.conversation().say(text) for text in OPENINGS[1:])] == together
    history = [OPENINGS[0], together[0]["text"]]
    for text in OPENINGS[1:]:
        history += [text, live.say(text)["text"]]
    replayed = bot.conversation(history=history)
    assert replayed.say("What do they eat?") == live.say("What do they eat?")


def test_a_stock_agent_is_replayed_and_batched():
    bot = Bot(model="parlai.agents.test_agents.test_agents:MockTorchAgent")
    conversations = [bot.conversation(history=["Hi", "Hello"]), bot.conversation()]
    one, two = bot.answer([Question(each, "Bye") for each in conversations])
    assert conversations[0].agent.history.get_history_str() == f"Hi\nHello\nBye\n{one['text']}"
    assert conversations[1].agent.history.get_history_str() == f"Bye\n{two['text']}"
    assert one["sources"] == one["triples"] == []


def test_the_default_model_is_the_shipped_one(monkeypatch, tiny_cntf):
    assert chat.CHAT_MODEL == "zoo:kg/chat/model"
    monkeypatch.setattr(chat, "CHAT_MODEL", tiny_cntf)
    assert Bot().agent.opt["model_file"] == tiny_cntf


def test_a_mistake_names_its_cause(tiny_cntf, tmp_path):
    (tmp_path / "alone").write_bytes(Path(tiny_cntf).read_bytes())
    for arguments, flags, complaint in [
        ([tmp_path / "absent"], {}, "absent does not exist"),
        ([tmp_path], {}, "is a folder"),
        ([tmp_path / "alone"], {"documents": "notes.txt"}, r"alone\.opt must be beside it"),
        (["zoo:absent/model"], {}, "Could not find pretrained model"),
        ([tiny_cntf], {"beam": 2}, "beam"),
        ([tiny_cntf, "--inference", "psychic"], {}, "--inference: invalid choice"),
    ]:
        with pytest.raises(KgError, match=complaint):
            Bot(*arguments, **flags)
