"""`parlai-kg serve` itself."""

import asyncio
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from parlai_kg.chat import Question
from parlai_kg.cli import main
from parlai_kg.serve.batching import Batcher
from parlai_kg.serve.limits import Limits
from parlai_kg.web.address import Address, listen


def test_it_prints_a_link_that_works_and_ends_quietly_at_ctrl_c():
    command = [Path(sys.executable).with_name("parlai-kg"), "serve", "-m", "kg_baseline", "--baseline", "echo"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A test run that was started in the background ignores SIGINT, and so would its child.
    heed = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen([*command, "--port", "0", "--key", "sesame"], **pipes, **heed) as process:
        try:
            url = re.fullmatch(r"Chat: (http://127\.0\.0\.1:\d+/)#sesame\n", process.stdout.readline())[1]
            with httpx.Client(headers={"Authorization": "Bearer sesame"}, trust_env=False, timeout=60) as client:
                body = {"messages": [{"role": "user", "content": "Hi"}]}
                reply = client.post(f"{url}v1/chat/completions", json=body).json()
                assert (reply["model"], reply["choices"][0]["message"]["content"]) == ("kg_baseline", "Hi")
                process.send_signal(signal.SIGINT)  # With a connection still open.
                assert process.communicate(timeout=60)[1] == "" and process.returncode == 130
        finally:
            process.kill()


def test_stopping_turns_away_those_who_wait(echo):
    async def stopped():
        batcher = Batcher(echo, Limits())
        asked = asyncio.create_task(batcher.ask(Question(echo.conversation(), "Hi")))
        await asyncio.sleep(0)
        batcher.stop()
        return await asyncio.gather(asked, return_exceptions=True)

    assert asyncio.run(stopped())[0].status_code == 503


@pytest.mark.parametrize("named", [[], ["-mf"]])
def test_a_model_takes_the_flags_of_interactive(named, tiny_cntf, documents, monkeypatch):
    started = []
    monkeypatch.setattr("parlai_kg.web.serving.run", lambda app, listener, stop: started.append(stop.__self__))
    flags = ["--inference", "greedy", *named, tiny_cntf, "--documents", str(documents), "--triples=none"]
    assert main(["serve", *flags, "--port", "0", "--max-queue", "3", "--selector", "tfidf"]) == 0
    [batcher] = started
    reply = batcher.bot.conversation().say("What do otters eat?")
    assert (batcher.bot.agent.decoding.inference, batcher.limits.max_queue) == ("greedy", 3)
    assert reply["sources"] and reply["token_origins"] and not reply["triples"]


def test_a_mistake_is_reported_before_the_model_loads(tiny_cntf, monkeypatch, capsys):
    monkeypatch.setattr("parlai_kg.chat.create_agent", lambda *_, **__: pytest.fail("It loaded the model."))
    with listen(Address(port=0)) as taken:
        for flags, complaint in [
            (["--port", taken.getsockname()[1]], "Choose another --port"),
            (["--max-queue", 0], "--max-queue must be at least 1"),
            (["--documents", "absent.txt"], "--documents absent.txt does not exist"),
            (["--beam-sighs", 2], "unrecognized arguments: --beam-sighs 2"),
            (["-mf", tiny_cntf], "Name one model"),
            (["--outfile", "log.jsonl"], "--outfile is not supported"),
        ]:
            assert main(["serve", tiny_cntf, "--port", "0", *map(str, flags)]) == 1
            [line] = capsys.readouterr().err.splitlines()
            assert complaint in line
