"""Time the index of --documents: python benchmarks/documents.py [--sentences 100000] [--files 2000]

The files are text, Markdown, HTML and JSON Lines in equal parts. Their words are drawn from English by frequency, so
that terms are as common and as rare as in real text. Each opening is a new process, and includes its imports.
"""

import argparse
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path

import wordfreq

from parlai_kg.documents.index import Documents

FORMS: dict[str, Callable[[str, str], str]] = {
    "txt": lambda heading, text: f"# {heading}\n\n{text}\n\n",
    "md": lambda heading, text: f"## {heading}\n\n{text}\n\n",
    "html": lambda heading, text: f"<h2>{heading}</h2>\n<p>{text}</p>\n",
    "jsonl": lambda heading, text: json.dumps({"title": heading, "text": text}) + "\n",
}


class RandomText:
    def __init__(self) -> None:
        self.vocabulary = [word for word in wordfreq.top_n_list("en", 60_000) if word.isalpha()]
        self.weights = list(accumulate(1 / rank for rank in range(1, len(self.vocabulary) + 1)))
        self.draw = random.Random(0)

    def words(self, count: int) -> str:
        return " ".join(self.draw.choices(self.vocabulary, cum_weights=self.weights, k=count))

    def paragraph(self) -> str:
        return " ".join(f"The {self.words(self.draw.randint(8, 30))} today." for _ in range(5))

    def write_files(self, folder: Path, sentences: int, files: int) -> None:
        for number in range(files):
            suffix, form = list(FORMS.items())[number % len(FORMS)]
            path = folder / str(number // 50) / f"{number}.{suffix}"
            path.parent.mkdir(parents=True, exist_ok=True)
            sections = range(sentences // files // 5)
            path.write_text("".join(form(self.words(3).capitalize(), self.paragraph()) for _ in sections), "utf-8")


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def measure(name: str, action: Callable[[], object], times: int = 1) -> None:
    walls, cpus = [], []
    for _ in range(times):
        wall, cpu = time.perf_counter(), cpu_seconds()
        action()
        walls.append(time.perf_counter() - wall)
        cpus.append(cpu_seconds() - cpu)
    print(f"{name:<28}{statistics.median(walls) * 1000:>10.1f} ms wall{statistics.median(cpus) * 1000:>10.1f} ms CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, default=100_000)
    parser.add_argument("--files", type=int, default=2000)
    args = parser.parse_args()
    text = RandomText()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PARLAI_KG_HOME"] = f"{scratch}/home"
        folder = Path(scratch, "documents")
        text.write_files(folder, args.sentences, args.files)
        command = [sys.executable, "-c", f"from {Documents.__module__} import Documents; Documents({str(folder)!r})"]
        measure("First opening", lambda: subprocess.run(command, check=True))
        measure("Later opening", lambda: subprocess.run(command, check=True), 3)
        documents = Documents(folder)

        def change() -> None:
            (folder / "new.txt").write_text(text.paragraph(), "utf-8")
            documents.refresh()

        print(f"{len(documents):,} sentences in {args.files:,} files")
        queries = iter([{text.words(15): weight for weight in (1, 0.5, 0.25)} for _ in range(200)])
        measure("Search, 3 messages, top 50", lambda: documents.recall(next(queries), 50), 200)
        measure("Refresh, nothing changed", documents.refresh, 20)
        measure("Refresh, one file changed", change, 3)
        first, later = (resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_CHILDREN, resource.RUSAGE_SELF))
        print(f"Peak memory: {first / 1024:,.0f} MB to open, {later / 1024:,.0f} MB to refresh")


if __name__ == "__main__":
    main()
