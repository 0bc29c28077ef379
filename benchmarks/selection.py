"""Time a chat turn's selection over --documents: python benchmarks/selection.py [--sentences 100000] [--turns 60]

A turn includes looking for changed files and resolving pronouns. Each question takes words from a random sentence, so
its shortlist is new, and nothing is embedded already. A parrot replies, and a conversation lasts six turns.
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

from documents import RandomText

from parlai_kg.dialogue import Utterance
from parlai_kg.files import home
from parlai_kg.knowledge.grounding import Grounder, LiveDialogue

TURNS_A_DIALOGUE = 6


def time_turns(grounder: Grounder, text: RandomText, turns: int) -> list[tuple[float, float]]:
    """Wall and CPU seconds."""
    assert grounder.documents
    times = []
    for turn in range(turns):
        if not turn % TURNS_A_DIALOGUE:
            dialogue = LiveDialogue(grounder, "")
        sentence = text.draw.choice(grounder.documents).text
        dialogue.add(f"What about {' '.join(sentence.split()[1:9])}?", assistant=False)
        wall, cpu = time.perf_counter(), time.process_time()
        chosen = dialogue.knowledge(Utterance("", assistant=True))
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
        dialogue.add(chosen[0].text if chosen else sentence, assistant=True)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, default=100_000)
    parser.add_argument("--files", type=int, default=2000)
    parser.add_argument("--turns", type=int, default=60)
    parser.add_argument("--selector", nargs="+", default=["learned", "tfidf"])
    args = parser.parse_args()
    text = RandomText()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "files")
        (home() / "spacy").mkdir(parents=True, exist_ok=True)
        Path(scratch, "spacy").symlink_to(home() / "spacy")
        os.environ["PARLAI_KG_HOME"] = scratch
        text.write_files(folder, args.sentences, args.files)
        flags = {"knowledge": "select", "triples": "none", "documents": str(folder), "interactive_mode": True}
        for selector in args.selector:
            grounder = Grounder(flags, {"selector": selector})
            walls, cpus = zip(*time_turns(grounder, text, args.turns), strict=True)
            print(
                f"{selector:<8}{len(grounder.documents or ()):,} sentences: median {statistics.median(walls):.3f} s, "
                f"90th percentile {statistics.quantiles(walls, n=10)[-1]:.3f} s, CPU {statistics.median(cpus):.3f} s"
            )


if __name__ == "__main__":
    main()
