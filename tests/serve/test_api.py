"""The JSON API: separate conversations, batches, limits, and who may use the server."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from parlai_kg.corpora.demo import demo_document
from parlai_kg.errors import KgError
from parlai_kg.serve.access import KEY_VARIABLE, Access
from parlai_kg.serve.model import shown


def refusal(response):
    return response.status_code, response.json()["error"]["code"]


def test_twenty_visitors_at_once_get_what_each_would_get_alone(serve, bot, batches, until):
    animals = [line.split(" eat ")[0].lower() for line in demo_document().splitlines() if " eat " in line][:20]
    scripts = [[f"Where do {animal} live?", "What do they eat?"] for animal in animals]
    alone = [[shown(chat.say(text)) for text in script] for script in scripts for chat in [bot.conversation()]]
    assert len({json.dumps(replies[1]) for replies in alone}) == 20  # Or a mix-up would not show.
    server = serve(bot)
    names, blocker = [server.begin() for _ in scripts], server.begin()
    with ThreadPoolExecutor(21) as pool:
        for turn in range(2):
            with bot.lock:  # The model is busy with another while they arrive.
                pool.submit(server.say, blocker, "Hello")
                until(lambda: server.client.get(f"/api/conversations/{blocker}").json()["pending"])
                until(lambda: not server.batcher.waiting)
                sent = pool.map(server.say, names, [script[turn] for script in scripts])
                until(lambda: len(server.batcher.waiting) == 20)
                batches.clear()
            assert [response.json() for response in sent] == [replies[turn] for replies in alone]
            assert [len(batch) for batch in batches] == [1, 20]
    turns = server.client.get(f"/api/conversations/{names[7]}").json()["turns"]
    assert turns == [{"message": text, "reply": reply} for text, reply in zip(scripts[7], alone[7], strict=True)]


def test_a_reply_shows_what_it_was_made_from(serve, bot, bare_bot):
    server = serve(bot)
    info = server.client.get("/api/info").json()
    reply = server.say(server.begin(), "What do otters eat?").json()
    assert (info["model"], info["documents"], info["limits"]["max_message_chars"]) == ("tiny", True, 2000)
    assert reply["selected_knowledge"][0] == "Otters eat fish and shellfish."
    assert reply["sources"][0]["text"] in reply["selected_knowledge"]
    assert "Field notes" in reply["sources"][0]["title"] and ["otter", "IsA", "mammal"] in reply["triples"]
    assert reply["sources"][0]["source"].startswith("animals.md")
    assert "".join(text for text, _ in reply["token_origins"]) == reply["text"]
    assert {head for _, head in reply["token_origins"]} <= set(info["heads"])

    server = serve(bare_bot)
    name = server.begin(topic="Owls", knowledge="Bats eat moths. Owls eat voles.")
    reply = server.say(name, "What do they eat?").json()
    assert reply["selected_knowledge"][0] == "Owls eat voles." and reply["token_origins"]


def test_a_failure_is_one_visitor_s_and_tells_nothing_of_the_machine(serve, echo, monkeypatch, caplog):
    act = type(echo.agent).act

    def fragile(self):
        if self.observation["text"] == "bad":
            raise FileNotFoundError("/absent/secret")
        return act(self)

    monkeypatch.setattr(type(echo.agent), "act", fragile)
    server = serve(echo)
    name = server.begin()
    failed = server.say(name, "bad")
    assert refusal(failed) == (500, "model_error") and "secret" not in failed.text and "secret" in caplog.text
    assert server.say(name, "good").json()["text"] == "good"
    assert [turn["message"] for turn in server.client.get(f"/api/conversations/{name}").json()["turns"]] == ["good"]


def test_a_full_queue_and_a_second_message_are_refused_at_once(serve, echo, until):
    server = serve(echo, max_queue=2)
    names = [server.begin() for _ in range(4)]
    with ThreadPoolExecutor(3) as pool:
        with echo.lock:
            sent = [pool.submit(server.say, names[0], "0")]
            until(lambda: server.client.get(f"/api/conversations/{names[0]}").json()["pending"] == "0")
            until(lambda: not server.batcher.waiting)
            sent += [pool.submit(server.say, names[n], str(n)) for n in (1, 2)]
            until(lambda: len(server.batcher.waiting) == 2)
            busy = server.say(names[3], "3")
            assert refusal(busy) == (429, "queue_full") and busy.headers["retry-after"]
            assert refusal(server.say(names[0], "again")) == (409, "reply_pending")
        assert [each.result().json()["text"] for each in sent] == ["0", "1", "2"]
    assert server.say(names[3], "3").json()["text"] == "3"


def test_sizes_and_counts_have_limits(serve, echo):
    server = serve(echo, max_message_chars=5, max_knowledge_chars=3, max_conversations=2, max_turns=1)
    client, name, other = server.client, server.begin(), server.begin()
    assert refusal(client.post("/api/conversations")) == (429, "too_many_conversations")
    assert client.delete(f"/api/conversations/{other}").json()["deleted"]
    assert refusal(server.say(other, "Hi")) == (404, "conversation_not_found")
    assert refusal(client.post("/api/conversations", json={"knowledge": "1234"})) == (400, "string_above_max_length")
    assert client.post("/api/conversations").status_code == 201

    assert server.say(name, "123456").json()["error"]["message"] == "The message has 6 characters; the limit is 5."
    assert refusal(server.say(name, "x" * 5_000_000)) == (413, "request_too_large")
    path, as_json = f"/api/conversations/{name}/messages", {"content-type": "application/json"}
    assert refusal(client.post(path, content=iter([b" " * 600_000] * 2), headers=as_json)) == (413, "request_too_large")
    assert client.post(path, content=iter([b'{"text":', b'"12345"}']), headers=as_json).json()["text"] == "12345"
    assert refusal(server.say(name, "more")) == (409, "conversation_full")


def test_an_idle_conversation_expires_and_frees_its_place(serve, echo, monkeypatch):
    from cachetools import TTLCache

    now = [time.monotonic()]
    monkeypatch.setattr("parlai_kg.serve.visitors.TTLCache", lambda *limits: TTLCache(*limits, timer=lambda: now[0]))
    server = serve(echo, max_conversations=2, idle_minutes=10)
    idle, active = server.begin(), server.begin()
    for _ in range(2):
        now[0] += 6 * 60
        assert server.say(active, "Still here").status_code == 200
    assert server.begin()
    assert refusal(server.say(idle, "Back")) == (404, "conversation_not_found")


def test_a_malformed_message_is_refused_in_words(serve, echo):
    server = serve(echo)
    path = f"/api/conversations/{server.begin()}/messages"
    for body, kind, complaint in [
        (b'{"text": "Hi"}', "application/x-www-form-urlencoded", "Content-Type: application/json"),
        (b'{"text": ', "application/json", "Send a JSON object"),
        (b"[" * 100_000, "application/json", "parsing"),
        (b'{"text": " "}', "application/json", "The message is empty"),
        (b'{"text": 1}', "application/json", "text: Input should be a valid string"),
        (b'{"text": "a\\ud83d"}', "application/json", "Character 2 is half of a surrogate pair"),
        (b'{"text": "Hi", "txet": ""}', "application/json", "txet: Extra inputs"),
        (b'{"text": "Hi", "\\ud83d": ""}', "application/json", ""),
    ]:
        response = server.client.post(path, content=body, headers={"content-type": kind})
        assert response.status_code == 400 and complaint in response.json()["error"]["message"]


def test_with_no_key_other_sites_and_other_names_are_refused(serve, echo):
    client = serve(echo).client

    def status(path="/api/info", **headers):
        return client.get(path, headers={name.replace("_", "-"): value for name, value in headers.items()}).status_code

    for host in ("localhost:9000", "127.0.0.1", "[::1]:80"):
        assert status(host=host, origin=f"http://{host}", sec_fetch_site="same-origin") == 200
    for host in ("rebound.example:8080", "localhost.example", "127.0.0.1.example"):
        assert status(host=host) == status("/", host=host) == 403
    assert status(origin="http://localhost:1") == status(origin="null") == status(sec_fetch_site="cross-site") == 403
    assert status("/", sec_fetch_site="cross-site") == 200  # A link to the chat still opens it.
    assert "default-src 'self'" in client.get("/").headers["content-security-policy"]


def test_with_a_key_only_the_page_s_files_are_open(serve, echo):
    client = serve(echo, key="sesame").client
    assert [client.get(path).status_code for path in ("/", "/static/chat.js", "/web/page.js")] == [200] * 3
    for headers in ({}, {"authorization": "Bearer sesam"}, {"authorization": "Bearer s\xe9same".encode()}):
        for path in ("/api/info", "/v1/models", "/absent"):
            assert refusal(client.get(path, headers=headers)) == (401, "invalid_api_key")
    behind_a_proxy = {"authorization": "bearer sesame", "host": "chat.example"}
    assert client.post("/api/conversations", headers=behind_a_proxy).status_code == 201


def test_a_key_is_made_for_any_address_but_loopback(monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    assert Access().on("127.0.0.1").key is Access().on("::1").key is None
    made = {Access().on(address).key for address in ("0.0.0.0", "::", "192.0.2.1")}
    assert len(made) == 3 and min(map(len, made)) >= 32
    monkeypatch.setenv(KEY_VARIABLE, "stored")
    assert (Access().on("127.0.0.1").key, Access("typed").on("0.0.0.0").key) == ("stored", "typed")
    for key in ("", "two words"):
        with pytest.raises(KgError, match="letters, digits"):
            Access(key)
