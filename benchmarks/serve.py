"""The wall time of a reply from `parlai-kg serve`, through HTTP: for one visitor, for many at once, and for a
stateless client with a long history. It checks that the crowd's replies are those that each visitor gets alone.

    python benchmarks/serve.py [MODEL] --documents PATH [--questions FILE] [any flag of parlai-kg serve]
"""

import argparse
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from parlai_kg.corpora.demo import read_demo

HISTORY = 100
"""The exchanges that the stateless client brings."""


@contextmanager
def server(flags: Sequence[str]) -> Iterator[httpx.Client]:
    command = [str(Path(sys.executable).with_name("parlai-kg")), "serve", *flags, "--port", "0"]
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


def timed(client: httpx.Client, path: str, body: dict[str, Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return client.post(path, json=body).raise_for_status().json(), time.perf_counter() - start


def visit(client: httpx.Client, script: Sequence[str]) -> list[tuple[Any, float]]:
    path = f"api/conversations/{timed(client, 'api/conversations', {})[0]['id']}/messages"
    return [timed(client, path, {"text": text}) for text in script]


def report(name: str, visits: Sequence[Sequence[tuple[Any, float]]], seconds: float) -> None:
    times = sorted(wait for turns in visits for _, wait in turns)
    print(
        f"{name}: median {statistics.median(times):.2f} s, 95th percentile {times[int(0.95 * len(times))]:.2f} s, "
        f"slowest {times[-1]:.2f} s; {len(times) / seconds:.1f} replies a second over {len(times)} turns"
    )


def stateless(client: httpx.Client, questions: Sequence[str], replies: Sequence[str]) -> None:
    messages = []
    for number in range(HISTORY):
        messages.append({"role": "user", "content": questions[number % len(questions)]})
        messages.append({"role": "assistant", "content": replies[number % len(replies)]})
    for name, text in (("that the server has not seen", questions[0]), ("that it has kept", questions[-1])):
        messages.append({"role": "user", "content": text})
        completion, seconds = timed(client, "v1/chat/completions", {"messages": messages})
        messages.append(completion["choices"][0]["message"])
        print(f"/v1, after {HISTORY} exchanges {name}: {seconds:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--questions", type=Path, help="One message a line. Unset, they are about kg_demo's animals.")
    parser.add_argument("--visitors", type=int, default=20)
    parser.add_argument("--turns", type=int, default=3, help="Messages a visitor.")
    args, flags = parser.parse_known_args()
    if args.questions:
        lines = [line for line in args.questions.read_text(encoding="utf-8").splitlines() if line.strip()]
    else:
        lines = [each.text for dialogue in read_demo("test") for each in dialogue.utterances if not each.assistant]
    questions = [lines[number % len(lines)] for number in range(args.visitors * args.turns)]
    scripts = [questions[start : start + args.turns] for start in range(0, len(questions), args.turns)]
    # A server each, or the second run would find its questions in the caches of the first.
    with server(flags) as client:
        start = time.perf_counter()
        alone = [visit(client, script) for script in scripts]
        report("One visitor at a time", alone, time.perf_counter() - start)
    with server(flags) as client, ThreadPoolExecutor(args.visitors) as pool:
        start = time.perf_counter()
        together = list(pool.map(lambda script: visit(client, script), scripts))
        report(f"{args.visitors} at once", together, time.perf_counter() - start)
        expected, found = ([reply for turns in visits for reply, _ in turns] for visits in (alone, together))
        for field in ("text", "sources", "triples"):
            same = sum(one[field] == other[field] for one, other in zip(expected, found, strict=True))
            print(f"  {field} as when alone: {same} of {len(found)}")
        stateless(client, questions, [reply["text"] for reply in found])


if __name__ == "__main__":
    main()
