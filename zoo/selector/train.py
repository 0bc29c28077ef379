"""Train the learned selector: python -m parlai_kg.zoo.selector.train DATAPATH OUT"""

import argparse
import random
import zlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save as serialize
from sklearn.linear_model import LogisticRegression

from parlai_kg.corpora import cmu_dog, wow
from parlai_kg.files import atomic
from parlai_kg.knowledge.features import features, reranking_features, texts_read
from parlai_kg.knowledge.learned import RERANKED, best_rows
from parlai_kg.knowledge.passages import Passage, Pool, vectors
from parlai_kg.knowledge.scorer import FORMAT, Acts, Scorer
from parlai_kg.knowledge.shortlist import Listed, shortlist
from parlai_kg.zoo.chat.written import read_written
from parlai_kg.zoo.selector import asking
from parlai_kg.zoo.selector.films import film_lessons
from parlai_kg.zoo.selector.learning import Example, Weights, fit
from parlai_kg.zoo.selector.lessons import Lesson
from parlai_kg.zoo.selector.wizard import mine_pages, shuffled, wizard_lessons

SPLITS = ("train", "valid")
FILM_DIALOGUES = {"train": 160, "valid": 50}
WIZARD_DRAWS = {"train": 2, "valid": 3}
MIXED_EVERY, RERANKED_EVERY = 3, 2
"""One in so many: of the wizard's lessons, to give shuffled too; of those over documents, for the second scorer."""
WRONGLY_SILENT = 0.01
FIRST_EPOCHS, SECOND_EPOCHS = 8, 12


def corpus_lessons(datapath: Path, split: str) -> list[Lesson]:
    def wizards(name: str) -> list:
        return wow.read_wow(wow.split_file(datapath / "wizard_of_wikipedia", name))

    def films(name: str, variant: str) -> list:
        return cmu_dog.read_cmu_dog(cmu_dog.split_file(datapath / "cmu_dog", name, variant))

    pages = mine_pages([dialogue for name in dict.fromkeys(["train", split]) for dialogue in wizards(name)])
    seen = {dialogue.id for dialogue in films("train", "seen")}  # Training data in both partitions is in no test.
    clean = [dialogue for dialogue in films(split, "default") if split != "train" or dialogue.id in seen]
    chosen = random.Random(0).sample(clean, FILM_DIALOGUES[split])
    return [*wizard_lessons(wizards(split), pages, WIZARD_DRAWS[split]), *film_lessons(chosen)]


def document_lessons(split: str) -> list[Lesson]:
    """A sixth of the written documents are held out, by title."""
    documents = [each for each in read_written() if (zlib.crc32(each.title.encode()) % 6 == 0) == (split == "valid")]
    return [*asking.asking_lessons(documents), *asking.opening_lessons(documents)]


def fit_acts(lessons: Sequence[Lesson]) -> Acts:
    """Chat from the corpora counts as plain only where it is long: "Cool!" is small talk there too."""
    kinds = {"small talk": 1, "more": 2}
    plain = [each for each in lessons if each.kind in ("answered", "unanswered", "about", *kinds)]
    plain += [each for each in lessons if each.kind == "wizard" and len(each.past.last.text.split()) > 12][::8]
    labels = {each.past.last.text: kinds.get(each.kind, 0) for each in plain}
    labels |= dict.fromkeys(asking.SMALL_TALK, 1) | dict.fromkeys(asking.MORE, 2)
    model = LogisticRegression(C=3, class_weight="balanced", max_iter=300).fit(
        vectors(list(labels)), [*labels.values()]
    )
    return Acts(model.coef_.astype(np.float32), model.intercept_.astype(np.float32))


def pool_of(lesson: Lesson) -> Pool:
    passages = [Passage.at(lesson.sentences, number) for number in range(len(lesson.sentences))]
    if lesson.kind.startswith(("wizard", "film")):
        return Pool(passages)
    return Pool(shortlist(lesson.past, Listed(lesson.sentences), vectors([each.text for each in passages])))


def first_example(lesson: Lesson, acts: Acts) -> Example:
    pool = pool_of(lesson)
    shares = np.array([lesson.right.get(each.sentence.text, 0) for each in pool.passages], np.float32)
    known = features(lesson.past, pool, acts(vectors([lesson.past.last.text])[0]))
    return Example(lesson.kind, known, shares, not lesson.right)


def second_example(lesson: Lesson, example: Example, first: Scorer) -> Example:
    pool, scores = pool_of(lesson), first(example.features).passages
    rows = best_rows(pool, scores)[:RERANKED]
    known = reranking_features(lesson.past, pool, example.features, scores, rows)
    return example._replace(features=known, shares=example.shares[rows])


def report(title: str, scorer: Scorer, examples: Sequence[Example]) -> None:
    found: dict[str, list[Any]] = defaultdict(list)
    for example in examples:
        scores = scorer(example.features)
        right = example.shares[np.argsort(-scores.passages)] > (
            0.99 * example.shares.max() if example.kind == "film" else 0
        )
        found[example.kind].append([*(right[:count].any() for count in (1, 2, RERANKED, None)), scores.nothing > 0])
    print(f"{title:18}{'turns':>6}{'first':>7}{'of two':>7}{f'of {RERANKED}':>7}{'listed':>7}{'none':>7}")
    for kind, rows in sorted(found.items()):
        print(f"{kind:18}{len(rows):6}" + "".join(f"{100 * share:7.1f}" for share in np.mean(rows, 0)))


def with_threshold(weights: Weights, examples: Sequence[Example]) -> Weights:
    """The lowest at which no more than `WRONGLY_SILENT` of the turns that have a right sentence get nothing."""
    scorer = Scorer(weights)
    odds = [scorer(each.features).nothing for each in examples if each.kind in ("answered", "again", "opening")]
    return weights | {"threshold": np.quantile(odds, [1 - WRONGLY_SILENT]).astype(np.float32)}


def save(path: Path, acts: Acts, first: Weights, second: Weights) -> None:
    parts = {"acts": acts._asdict(), "first": first, "second": second}
    tensors = {f"{part}.{name}": np.ascontiguousarray(value) for part in parts for name, value in parts[part].items()}
    with atomic(path) as draft:
        draft.write_bytes(serialize(tensors, {"format": FORMAT}))


def train(corpus: dict[str, list[Lesson]], documents: dict[str, list[Lesson]], out: Path) -> None:
    """Both map a split to its lessons."""
    vectors([text for split in SPLITS for each in corpus[split] + documents[split] for text in texts_read(each.past)])
    acts = fit_acts(corpus["train"] + documents["train"])
    examples = {}
    for split in SPLITS:
        mixed = shuffled([each for each in corpus[split] if each.kind == "wizard"][::MIXED_EVERY])
        examples[split] = [first_example(each, acts) for each in (*documents[split], *corpus[split], *mixed)]
    first = with_threshold(fit(examples["train"], FIRST_EPOCHS), examples["valid"])
    report("The first scorer", Scorer(first), examples["valid"])

    def reranked(split: str, every: int) -> list[Example]:
        pairs = list(zip(documents[split], examples[split], strict=False))[::every]
        return [second_example(*pair, Scorer(first)) for pair in pairs]

    valid = reranked("valid", 1)
    second = with_threshold(fit(reranked("train", RERANKED_EVERY), SECOND_EPOCHS), valid)
    report("The second scorer", Scorer(second), valid)
    save(out, acts, first, second)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datapath", type=Path, help="ParlAI's data folder, with CMU_DoG and the WoW stand-in.")
    parser.add_argument("out", type=Path, help="The safetensors file to write.")
    args = parser.parse_args()
    corpus = {split: corpus_lessons(args.datapath, split) for split in SPLITS}
    train(corpus, {split: document_lessons(split) for split in SPLITS}, args.out)


if __name__ == "__main__":
    main()
