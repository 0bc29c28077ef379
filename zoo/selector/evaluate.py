"""Measure a selector over documents: python -m parlai_kg.zoo.selector.evaluate FOLDER [--selector tfidf] [--show]

FOLDER holds `documents/` and `questions.jsonl`, whose lines have a `question`, the `facts` of which a right sentence
holds one (none where the documents do not answer it), and perhaps the questions asked `before` it.
"""

import argparse
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from parlai_kg.dialogue import Sentence, Utterance
from parlai_kg.knowledge.grounding import Grounder, LiveDialogue
from parlai_kg.knowledge.settings import KnowledgeSettings


def ask(grounder: Grounder, questions: Sequence[str]) -> list[Sentence]:
    """The sentences for the last question. A parrot answers the others."""
    dialogue = LiveDialogue(grounder, "")
    for question in questions:
        dialogue.add(question, assistant=False)
        chosen = dialogue.knowledge(Utterance("", assistant=True))
        dialogue.add(chosen[0].text if chosen else "I don't know.", assistant=True)
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--show", action="store_true", help="Print the questions whose fact was missed.")
    KnowledgeSettings.add_to(parser, "Knowledge", unset=True)
    args = parser.parse_args()
    grounder = Grounder(vars(args), {"knowledge": "select", "triples": "none", "documents": args.folder / "documents"})
    counts = Counter[str]()
    for row in map(json.loads, (args.folder / "questions.jsonl").read_text("utf-8").splitlines()):
        chosen = ask(grounder, [*row.get("before", ()), row["question"]])
        if not row["facts"]:
            counts.update({"unanswerable": 1, "unanswerable, given nothing": not chosen})
            continue
        right = [any(fact.lower() in each.text.lower() for fact in row["facts"]) for each in chosen]
        counts.update({"answerable": 1, "fact in the first": any(right[:1]), "fact in either": any(right)})
        if args.show and not any(right):
            print(row, [each.text for each in chosen])
    print("\n".join(f"{count:4} {name}" for name, count in sorted(counts.items())))


if __name__ == "__main__":
    main()
