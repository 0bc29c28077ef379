"""The wall time of a whole turn of `parlai-kg serve` through HTTP, and whether visitors get their own replies.

    python benchmarks/serve.py [MODEL] [--sentences 100000] [--visitors 20] [any flag of parlai-kg serve]

kg_demo's facts are hidden among random sentences. Each visitor asks where another animal lives, and then what "they"
eat, so the second reply is right only if it comes from that visitor's conversation.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import httpx
from documents import RandomText

from parlai_kg.corpora.demo import demo_document
from parlai_kg.documents.store import index_file

ALONE = 8
"""Visitors who come one at a time. Their animals are not the crowd's, so neither finds the other's work in a cache."""
REPEATED = 3
"""Visitors of the crowd who come again, alone."""
HISTORY = 100
"""The exchanges that the stateless client brings."""

Script = dict[str, str]
"""Each question, with the sentence that answers it."""


class Turn(NamedTuple):
    question: str
    fact: str
    reply: dict[str, Any]
    seconds: float


def scripts() -> list[Script]:
    facts = re.findall(r"(?m)^((\w+) live in .*)\n(\2 eat .*)", demo_document())
    return [{f"Where do {animals.lower()} live?": home, "What do they eat?": food} for home, animals, food in facts]


@contextmanager
def server(flags: Sequence[str], sentences: int) -> Iterator[httpx.Client]:
    with tempfile.TemporaryDirectory() as scratch:
        RandomText().write_files(Path(scratch), sentences, files=max(sentences // 50, 1))
        Path(scratch, "animals.txt").write_text(demo_document(), "utf-8")
        command = [Path(sys.executable).with_name("parlai-kg"), "serve", *flags, "--documents", scratch, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            assert process.stdout
            try:
                link = re.fullmatch(r"Chat: ([^#\s]+)#?(\S*)\n", process.stdout.readline())
                if not link:
                    raise SystemExit("The server did not start.")
                headers = {"Authorization": f"Bearer {link[2] or 'none'}"}
                with httpx.Client(base_url=link[1], headers=headers, timeout=600, trust_env=False) as client:
                    yield client
            finally:
                process.terminate()
                index_file(Path(scratch)).unlink(missing_ok=True)


def timed(client: httpx.Client, path: str, body: dict[str, Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return client.post(path, json=body).raise_for_status().json(), time.perf_counter() - start


def visit(client: httpx.Client, script: Script) -> list[Turn]:
    path = f"api/conversations/{timed(client, 'api/conversations', {})[0]['id']}/messages"
    return [Turn(question, fact, *timed(client, path, {"text": question})) for question, fact in script.items()]


def visits(client: httpx.Client, scripts: Sequence[Script], at_once: int) -> list[Turn]:
    with ThreadPoolExecutor(at_once) as pool:
        return [turn for turns in pool.map(partial(visit, client), scripts) for turn in turns]


def is_right(turn: Turn) -> bool:
    """It cites the fact first, and holds the fact's last word."""
    cited = [source["text"] for source in turn.reply["sources"]]
    return cited[:1] == [turn.fact] and turn.fact.split()[-1].rstrip(".") in turn.reply["text"]


def measure(client: httpx.Client, scripts: Sequence[Script], at_once: int) -> list[Turn]:
    start = time.perf_counter()
    turns = visits(client, scripts, at_once)
    rate, times = len(turns) / (time.perf_counter() - start), [turn.seconds for turn in turns]
    print(
        f"{at_once} at a time: median {statistics.median(times):.2f} s, slowest {max(times):.2f} s, "
        f"{rate:.1f} replies a second; {sum(map(is_right, turns))} of {len(turns)} right"
    )
    for turn in turns:
        if not is_right(turn):
            print(f"  For {turn.fact!r}: {turn.reply['text']!r}, having read {turn.reply['selected_knowledge']}")
    return turns


def stateless(client: httpx.Client, turns: Sequence[Turn]) -> None:
    messages = []
    for turn in (turns[number % len(turns)] for number in range(HISTORY)):
        messages += [{"role": "user", "content": turn.question}, {"role": "assistant", "content": turn.reply["text"]}]
    for name, turn in zip(("that the server has not seen", "that it has kept"), turns, strict=False):
        messages.append({"role": "user", "content": turn.question})
        completion, seconds = timed(client, "v1/chat/completions", {"messages": messages})
        messages.append(completion["choices"][0]["message"])
        print(f"/v1, after {HISTORY} exchanges {name}: {seconds:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sentences", type=int, default=100_000)
    parser.add_argument("--visitors", type=int, default=20, choices=range(1, len(scripts()) - ALONE + 1), metavar="N")
    args, flags = parser.parse_known_args()
    crowd = scripts()[: args.visitors]
    with server(flags, args.sentences) as client:
        measure(client, scripts()[-ALONE:], 1)
        together = measure(client, crowd, args.visitors)
        again = visits(client, crowd[:REPEATED], 1)
        same = sum(one.reply["text"] == other.reply["text"] for one, other in zip(again, together, strict=False))
        print(f"The same words alone as in the crowd: {same} of {len(again)}")
        stateless(client, together)


if __name__ == "__main__":
    main()
