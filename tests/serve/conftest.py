"""Real servers on loopback, in this process so that they share one loaded model."""

import threading
import time
from types import SimpleNamespace

import httpx
import pytest
import uvicorn

from parlai_kg.chat import Bot
from parlai_kg.corpora.demo import demo_document
from parlai_kg.serve.access import Access
from parlai_kg.serve.app import chat_app
from parlai_kg.serve.batching import Batcher
from parlai_kg.serve.limits import Limits
from parlai_kg.serve.model import Served
from parlai_kg.web.address import Address, listen, url_of


@pytest.fixture(scope="session")
def documents(tmp_path_factory):
    path = tmp_path_factory.mktemp("documents") / "animals.md"
    path.write_text(f"# Field notes\n\n{demo_document()}")
    return path


@pytest.fixture(scope="session")
def bot(tiny_cntf, documents):
    """In fp32, where a reply is exactly the same in any batch, and with the selector whose choice is plain to see."""
    return Bot(tiny_cntf, documents=documents, token_origins=True, precision="fp32", selector="tfidf")


@pytest.fixture(scope="session")
def bare_bot(tiny_cntf):
    """With no documents."""
    return Bot(tiny_cntf, selector="tfidf")


@pytest.fixture(scope="session")
def echo():
    return Bot(model="kg_baseline", baseline="echo")


@pytest.fixture
def batches(bot, monkeypatch):
    """The last utterance of each row, for each batch for which `bot` searched for replies."""
    seen, kind = [], type(bot.agent)
    reply = kind._reply

    def recorded(self, examples, turns):
        seen.append([example.text.utterances[-1] for example in examples])
        return reply(self, examples, turns)

    monkeypatch.setattr(kind, "_reply", recorded)
    return seen


@pytest.fixture
def until():
    def wait(condition):
        for _ in range(6000):
            if condition():
                return
            time.sleep(0.01)
        pytest.fail("It never happened.")

    return wait


@pytest.fixture
def serve():
    started = []

    def start(bot, key=None, **limits):
        listener, batcher = listen(Address(port=0)), Batcher(bot, Limits(**limits))
        app = chat_app(Served(bot, "tiny"), batcher, Access(key))
        server = uvicorn.Server(uvicorn.Config(app, log_config=None))
        thread = threading.Thread(target=server.run, args=[[listener]])
        url = url_of(listener)
        client = httpx.Client(base_url=url, timeout=120, trust_env=False)
        started.append((server, thread, client))
        thread.start()

        def begin(**fields):
            return client.post("/api/conversations", json=fields).raise_for_status().json()["id"]

        def say(name, text):
            return client.post(f"/api/conversations/{name}/messages", json={"text": text})

        return SimpleNamespace(url=url, client=client, batcher=batcher, begin=begin, say=say)

    yield start
    for server, thread, client in started:
        client.close()
        server.should_exit = True
        thread.join()
