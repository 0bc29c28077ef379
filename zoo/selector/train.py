"""Train the learned selector: python -m parlai_kg.zoo.selector.train DATAPATH OUT"""

import random
import zlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import save as serialize
from sklearn.linear_model import LogisticRegression

from parlai_kg.corpora import cmu_dog, wow
from parlai_kg.files import atomic
from parlai_kg.knowledge.features import features, reranking_features
from parlai_kg.knowledge.learned import RERANKED, best_rows
from parlai_kg.knowledge.passages import Passage, Pool, vectors
from parlai_kg.knowledge.scorer import FORMAT, Acts, Scorer
from parlai_kg.knowledge.shortlist import Listed, shortlist
from parlai_kg.zoo.chat.written import read_written
from parlai_kg.zoo.selector import asking
from parlai_kg.zoo.selector.films import film_lessons
from parlai_kg.zoo.selector.learning import Example
from parlai_kg.zoo.selector.lessons import Lesson
from parlai_kg.zoo.selector.wizard import mine_pages, wizard_lessons

FILM_DIALOGUES = {"train": 160, "valid": 50}
WIZARD_DRAWS = {"train": 2, "valid": 3}
ASKING_DRAWS = 2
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


def document_lessons(split: str, draw: int) -> list[Lesson]:
    """A sixth of the written documents are held out, by title."""
    documents = [each for each in read_written() if (zlib.crc32(each.title.encode()) % 6 == 0) == (split == "valid")]
    return list(asking.asking_lessons(documents, draw))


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


def report(scorer: Scorer, examples: Sequence[Example]) -> None:
    found = defaultdict(list)
    for example in examples:
        scores = scorer(example.features)
        right = example.shares[np.argsort(-scores.passages)] > (
            0.99 * example.shares.max() if example.kind == "film" else 0
        )
        found[example.kind].append([*(right[:count].any() for count in (1, 2, RERANKED, None)), scores.nothing > 0])
    print(f"{'':14}{'turns':>6}{'first':>7}{'of two':>7}{f'of {RERANKED}':>7}{'listed':>7}{'none':>7}")
    for kind, rows in sorted(found.items()):
        print(f"{kind:14}{len(rows):6}" + "".join(f"{100 * share:7.1f}" for share in np.mean(rows, 0)))


def with_threshold(weights: dict[str, np.ndarray], examples: Sequence[Example]) -> dict[str, np.ndarray]:
    """The lowest at which no more than `WRONGLY_SILENT` of the turns that have a right sentence get nothing."""
    scorer = Scorer(weights)
    odds = [scorer(each.features).nothing for each in examples if each.kind in ("answered", "again")]
    return weights | {"threshold": np.quantile(odds, [1 - WRONGLY_SILENT]).astype(np.float32)}


def save(path: Path, acts: Acts, first: dict[str, np.ndarray], second: dict[str, np.ndarray]) -> None:
    parts = {"acts": acts._asdict(), "first": first, "second": second}
    tensors = {f"{part}.{name}": np.ascontiguousarray(value) for part in parts for name, value in parts[part].items()}
    with atomic(path) as draft:
        draft.write_bytes(serialize(tensors, {"format": FORMAT}))
