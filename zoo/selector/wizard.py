"""Wizard of Wikipedia's candidate pools, rebuilt from the stand-in, which has only the gold sentences.

Gold sentences are clustered into pages, which get a title and an order. A turn's pool is then, as in the real corpus,
the topic's page and the pages that a word search finds for the last two messages.
"""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from sklearn.cluster import AgglomerativeClustering
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from wordfreq import zipf_frequency

from parlai_kg.dialogue import Dialogue, Sentence
from parlai_kg.knowledge.passages import term_set, vectors
from parlai_kg.knowledge.past import Past
from parlai_kg.knowledge.shortlist import Listed
from parlai_kg.zoo.selector.lessons import Lesson, resolve

TOGETHER = 0.28
"""Added to the cosine of two sentences that one dialogue uses."""
SAME_PAGE = 0.44
ORDER_NOISE = 1.2
"""In turns. A page's order is guessed from when its sentences were used, which without noise would give them away."""
POOL_SIZES = (25, 35, 60)
WIZARD_OPENS = 0.15

_DEFINITION = re.compile(
    r"(?:In [\w ]+, )?(?:(?:An?|The) )?(?!(?:It|He|She|They|This|These|There|Its|His|Her|Their|Some|Many|Most|One)\b)"
    r"((?:[\w'.&:-]+ ){0,3}?[\w'.&!-]+)(?:,? ?\(.*?\))?(?:,? (?:or|also|commonly|often|sometimes) .{1,120}?)?,? +"
    r"(?:(?:is|are|was) (?:an?|the|any|one of)|refers to) "
)


class Page(NamedTuple):
    title: str
    definition: str | None
    turns: dict[str, float]
    """Each sentence, and the mean turn at which it was used."""

    def drawn(self, dice: random.Random) -> list[Sentence]:
        places = {text: turn + dice.gauss(0, ORDER_NOISE) for text, turn in self.turns.items()}
        order = sorted(places, key=lambda text: (text != self.definition, places[text]))
        return [Sentence(text, self.title) for text in order]


def _gold(dialogue: Dialogue) -> list[str]:
    return [sentence.text for utterance in dialogue.utterances for sentence in utterance.used or ()]


def mine_pages(dialogues: Sequence[Dialogue]) -> list[Page]:
    turns = defaultdict(list)
    for dialogue in dialogues:
        for turn, text in enumerate(_gold(dialogue)):
            turns[text].append(turn)
    rows = {text: row for row, text in enumerate(turns)}
    together = np.zeros((len(rows), len(rows)))
    for dialogue in dialogues:
        for one, other in combinations((rows[text] for text in _gold(dialogue)), 2):
            together[one, other] = together[other, one] = TOGETHER
    embedded = vectors(list(rows))
    clustering = AgglomerativeClustering(
        None, metric="precomputed", linkage="average", distance_threshold=1 - SAME_PAGE
    )
    clusters = defaultdict(list)
    for text, label in zip(rows, clustering.fit_predict((1 - embedded @ embedded.T - together).clip(0)), strict=True):
        clusters[label].append(text)
    pages = [page for texts in clusters.values() for page in _pages({text: turns[text] for text in texts})]
    return list(_all_defined(pages))


def _all_defined(pages: Sequence[Page]) -> Iterator[Page]:
    """Every real page opens with a definition. Where no wizard chose it, a like page's stands in, under this title."""
    defined = [found for page in pages if (found := _DEFINITION.match(page.definition or ""))]
    table = vectors([found.string for found in defined])
    for page in pages:
        if not page.definition:
            like = defined[(table @ vectors(list(page.turns)).mean(0)).argmax()]
            definition = f"{page.title} is a {like.string[like.end() :]}"
            page = Page(page.title, definition, {definition: 0, **page.turns})
        yield page


def _pages(turns: dict[str, list[int]]) -> Iterator[Page]:
    """Each definition in a cluster opens a page of its own, and the other sentences join the one they are most like."""
    titles = {
        found[1].capitalize(): text
        for text in sorted(turns, key=lambda text: len(turns[text]))
        if (found := _DEFINITION.match(text))
    }
    if not titles:
        yield Page(_commonest_word(list(turns)), None, {text: np.mean(used) for text, used in turns.items()})
        return
    likeness = vectors(list(turns)) @ vectors(list(titles.values())).T
    nearest = (likeness + 0.05 * np.log([len(turns[text]) for text in titles.values()])).argmax(1)
    for number, (title, definition) in enumerate(titles.items()):
        own = [text for text, page in zip(turns, nearest, strict=True) if page == number]
        if own:
            yield Page(title, definition, {text: np.mean(turns[text]) for text in own})


def _commonest_word(texts: Sequence[str]) -> str:
    """Or one that is nearly as common, and nearer to the page's meaning."""
    counts = Counter(word for text in texts for word in dict.fromkeys(re.findall(r"[a-z]{3,}", text.lower())))
    words = [word for word in counts if word not in ENGLISH_STOP_WORDS] or ["page"]
    words = sorted(words, key=lambda word: zipf_frequency(word, "en") / 4 - counts[word])[:12]
    shares = np.array([counts[word] for word in words]) / len(texts)
    return words[(vectors(words) @ vectors(texts).mean(0) + shares / 4).argmax()].capitalize()


def shuffled(lessons: Sequence[Lesson]) -> list[Lesson]:
    """A retriever gives its candidates by rank, and not in reading order."""
    dice = random.Random(0)
    orders = (dice.sample(each.sentences, len(each.sentences)) for each in lessons)
    return [each._replace(kind="wizard, mixed", sentences=order) for each, order in zip(lessons, orders, strict=True)]


def wizard_lessons(dialogues: Sequence[Dialogue], pages: Sequence[Page], draws: int = 1) -> Iterator[Lesson]:
    """`pages` must hold the dialogues' gold sentences."""
    page_of = {text: number for number, page in enumerate(pages) for text in page.turns}
    search = Listed([Sentence(" ".join(page.turns), f"{page.title} " * 3) for page in pages])
    for dialogue in filter(_gold, dialogues):
        dice, texts = random.Random(dialogue.id), [utterance.text for utterance in dialogue.utterances]
        votes = Counter(page_of[text] for text in _gold(dialogue))
        named = {number for number in votes if set(term_set(pages[number].title)) & set(term_set(texts[0]))}
        topic = max(votes, key=lambda number: votes[number] + 2 * (number in named))
        opens = dice.random() < WIZARD_OPENS and topic in map(page_of.get, _gold(dialogue)[:1])
        said = resolve(pages[topic].title, texts[opens:-1], assistant_opens=opens)
        for position in dialogue.replies * draws:
            past = Past(pages[topic].title, said[: position - opens])
            right = [sentence.text for sentence in dialogue.utterances[position].used or ()]
            found = [search.recall({each.text: 1}, 10) for each in past.messages[-2:]]
            ranked = [number for rank in zip(*found, strict=False) for number, _ in rank]
            chosen, size = dict.fromkeys([topic, *(page_of[text] for text in right)]), dice.choice(POOL_SIZES)
            for number in ranked:
                if sum(len(pages[each].turns) for each in chosen) < size:
                    chosen[number] = None
            pool = [each for number in dice.sample(list(chosen), len(chosen)) for each in pages[number].drawn(dice)]
            yield Lesson("wizard" if right else "wizard, none", past, pool, dict.fromkeys(right, 1.0))
