"""`/v1`, through the `openai` client."""

import json
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from parlai_kg.chat import Bot
from parlai_kg.serve.openai_request import REPLAYED_CHARS


@pytest.fixture
def connect(serve):
    def start(bot, sent_key="any", **settings):
        direct = openai.DefaultHttpxClient(trust_env=False)
        return openai.OpenAI(base_url=f"{serve(bot, **settings).url}v1", api_key=sent_key, http_client=direct)

    return start


@pytest.fixture
def heard(bot, monkeypatch):
    """The messages that reach `bot`, replayed or new."""
    texts, kind = [], type(bot.agent.history)
    update = kind.update_history
    monkeypatch.setattr(kind, "update_history", lambda self, m, **_: texts.append(m["text"]) or update(self, m))
    return texts


def turns(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def complete(client, messages, **options):
    """The client itself checks nothing of a response."""
    raw = client.chat.completions.with_raw_response.create(model="any", messages=messages, **options)
    return ChatCompletion.model_validate(json.loads(raw.content))


def said(client, messages, **options):
    return complete(client, messages, **options).choices[0].message.content


def test_a_completion_is_the_model_s_reply_streamed_or_not(connect, bot):
    client, messages = connect(bot), turns("What do otters eat?")
    expected = bot.conversation().say("What do otters eat?")
    whole = complete(client, messages, temperature=0.7, user="me", stop=None, extra_body={"unheard_of": [1]})
    [choice] = whole.choices
    assert (choice.message.content, choice.finish_reason, whole.model) == (expected["text"], "stop", "tiny")
    assert (whole.sources, whole.triples) == (expected["sources"], expected["triples"])
    read, written = (len(bot.agent.tokenizer.encode(text)) for text in ("What do otters eat?", expected["text"]))
    assert whole.usage.to_dict() == {
        "prompt_tokens": read,
        "completion_tokens": written,
        "total_tokens": read + written,
    }

    streamed = {"model": "any", "messages": messages, "stream_options": {"include_usage": True}}
    *pieces, end, last = (
        ChatCompletionChunk.model_validate(chunk.to_dict())
        for chunk in client.chat.completions.create(stream=True, **streamed)
    )
    assert len(pieces) > 2 and "".join(piece.choices[0].delta.content for piece in pieces) == expected["text"]
    assert pieces[0].choices[0].delta.role == "assistant" and len({each.id for each in (*pieces, end, last)}) == 1
    assert {(piece.choices[0].finish_reason, piece.usage) for piece in pieces} == {(None, None)}
    assert (end.choices[0].finish_reason, end.sources) == ("stop", expected["sources"])
    assert (last.choices, last.usage) == ([], whole.usage)
    assert all(chunk.choices for chunk in client.chat.completions.create(model="any", messages=messages, stream=True))
    with client.chat.completions.stream(**streamed) as stream:
        assert stream.get_final_completion().choices[0].message.content == expected["text"]


def test_n_gives_different_replies_with_the_usual_one_first(connect, bot):
    client, messages = connect(bot), turns("What do otters eat?")
    texts = [choice.message.content for choice in complete(client, messages, n=3).choices]
    assert len(set(texts)) == 3 and texts[0] == said(client, messages)
    streamed = ["", "", ""]
    for chunk in client.chat.completions.create(model="any", messages=messages, n=3, stream=True):
        streamed[chunk.choices[0].index] += chunk.choices[0].delta.content or ""
    assert streamed == texts


def test_max_tokens_and_stop_cut_the_reply(connect, echo, bot, tiny_cntf):
    client = connect(echo)
    for options, expected in [
        ({"max_tokens": 2}, ("One two,", "length")),
        ({"max_completion_tokens": 1, "max_tokens": 3}, ("One", "length")),
        ({"max_tokens": 4}, ("One two, three. Four", "stop")),
        ({"stop": "."}, ("One two, three", "stop")),
        ({"stop": ["Four", ",", ""], "max_tokens": 3}, ("One two", "stop")),
        ({"stop": ["Four"], "max_tokens": 3}, ("One two, three.", "length")),
    ]:
        choices = complete(client, turns("One two, three. Four"), n=2, **options).choices
        assert [(choice.message.content, choice.finish_reason) for choice in choices] == [expected] * 2
    cut = complete(connect(bot), turns("What do otters eat?"), max_tokens=3)
    assert (cut.usage.completion_tokens, cut.choices[0].finish_reason) == (3, "length")
    terse = Bot(tiny_cntf, inference="greedy", beam_max_length=2)
    assert complete(connect(terse), turns("What do otters eat?")).choices[0].finish_reason == "length"


def test_system_and_developer_messages_are_knowledge(connect, bare_bot, bot):
    messages = [
        {"role": "system", "content": "You are a helpful assistant"},
        {"role": "developer", "content": [{"type": "text", "text": "Bats live in caves. Owls eat nuts and fruit."}]},
        *turns("What do owls eat?"),
    ]
    assert complete(connect(bare_bot), messages).selected_knowledge[0] == "Owls eat nuts and fruit."
    beside_documents, system = connect(bot), {"role": "system", "content": "Be helpful. Quokkas eat buds."}
    for question, fact in (("quokkas", "Quokkas eat buds."), ("otters", "Otters eat fish and shellfish.")):
        assert complete(beside_documents, [system, *turns(f"What do {question} eat?")]).selected_knowledge[0] == fact
    parrot = connect(Bot(model="kg_baseline"))
    assert said(parrot, messages[1:]) == "Bats live in caves. Owls eat nuts and fruit."


def test_any_order_of_roles_becomes_one_dialogue(connect, bot, heard):
    client = connect(bot)
    parts = [{"type": "text", "text": "What do"}, {"type": "text", "text": "they eat?"}]
    roles = ("assistant", "assistant", "user", "assistant", "user", "user")
    contents = ("Hello.", None, "Tell me about otters.", [{"type": "text", "text": "They swim."}], "Good.", parts)
    whole = complete(client, [{"role": role, "content": text} for role, text in zip(roles, contents, strict=True)])
    assert heard == ["__SILENCE__", "Tell me about otters.", "Good. What do they eat?"]
    history = ["", "Hello.", "Tell me about otters.", "They swim."]
    expected = bot.conversation(history=history).say("Good. What do they eat?")
    assert (whole.choices[0].message.content, whole.triples) == (expected["text"], expected["triples"])
    assert said(client, turns("Hi", "Hello.")) == bot.conversation(history=["Hi", "Hello."]).say("")["text"]


def test_a_turn_s_work_does_not_grow_with_its_history(connect, bot, heard, batches):
    client = connect(bot)
    history = [text for n in range(1000) for text in (f"Question {n}?", f"Answer {n}.")]
    history += ["Where do otters live?", said(client, turns(*history, "Where do otters live?"))]
    assert heard == history[-2 * bot.remembered - 2 :: 2] and bot.remembered <= 20
    assert batches == [["Where do otters live?"]]
    heard.clear()
    said(client, turns(*history, "What do they eat?"))
    assert heard == ["What do they eat?"]
    heard.clear()
    said(client, turns("Old", "Old", "Otters swim. " * 20_000, "Yes.", "Do they?"))
    assert [len(text) for text in heard] == [REPLAYED_CHARS - len("Yes."), len("Do they?")]


def test_clients_with_one_history_do_not_share_a_conversation(connect, bot, heard):
    client, opening = connect(bot), "Where do otters live?"
    history = [opening, said(client, turns(opening))]
    questions = ["What do they eat?", "What is special about them?", "Tell me about herons."]
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda text: complete(client, turns(*history, text)), questions))
    for text, whole in zip(questions, found, strict=True):
        alone = bot.conversation(history=history).say(text)
        assert (whole.choices[0].message.content, whole.triples) == (alone["text"], alone["triples"])

    said(client, turns(opening))
    heard.clear()
    said(client, [{"role": "system", "content": "Otters fly."}, *turns(*history, "Really?")])
    assert heard == [opening, "Really?"]  # A conversation that was told other knowledge is not taken over.


def test_models_and_errors_have_openai_s_shapes(connect, echo):
    client = connect(echo, max_message_chars=10, max_knowledge_chars=10)
    assert [model.id for model in client.models.list()] == [client.models.retrieve("tiny").id]
    with pytest.raises(openai.NotFoundError, match="has one model, tiny"):
        client.models.retrieve("zoo:other/model")
    with pytest.raises(openai.NotFoundError):
        client.embeddings.create(model="any", input="Hi")
    with pytest.raises(openai.AuthenticationError, match="needs its key"):
        connect(echo, key="sesame").models.list()
    assert said(connect(echo, "sesame", key="sesame"), turns("Hi")) == "Hi"

    picture = [{"type": "image_url", "image_url": {"url": "data:,"}}]
    for messages, options, param in [
        ([], {}, "messages"),
        (turns(" "), {}, "messages"),
        (turns("Far too long."), {"stream": True}, "messages"),
        (turns("Short.") * 2, {}, "messages"),
        ([{"role": "system", "content": "Far too long."}, *turns("Hi")], {}, "messages"),
        (turns(picture), {}, "messages[0].content[0].type"),
        ([{"role": "tool", "content": "4"}], {}, "messages[0].role"),
        (turns("Hi"), {"n": 9}, "n"),
        (turns("Hi"), {"max_tokens": 0}, "max_tokens"),
        (turns("Hi"), {"stop": list("abcde")}, "stop"),
        (turns("Hi"), {"response_format": {"type": "json_object"}}, "response_format.type"),
        (turns("Hi"), {"tool_choice": "required"}, "tool_choice"),
    ]:
        with pytest.raises(openai.BadRequestError) as refused:
            client.chat.completions.create(model="any", messages=messages, **options)
        assert (refused.value.type, refused.value.param) == ("invalid_request_error", param)
