"""The list of metrics: what each counts in one turn, and what it makes of the sums."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from parlai_kg.errors import KgError
from parlai_kg.metrics import habits, overlap
from parlai_kg.metrics.distinct import Variety
from parlai_kg.metrics.embedding import Embedder, Similarity
from parlai_kg.metrics.text import Grams, Text, analysed
from parlai_kg.metrics.turns import CANDIDATES, Reply, Turn
from parlai_kg.statistics import Statistic, ratio

Counts = tuple[float, ...] | Variety


class Scorer:
    """Counts turns. Rare words and vectors are loaded when a metric first needs them."""

    def __init__(
        self,
        measures: Sequence[Measure],
        rare_words: Callable[[], Collection[str]],
        vectors: Callable[[], Mapping[str, np.ndarray]],
    ) -> None:
        self.measures, self._rare_words, self._vectors = measures, rare_words, vectors
        self._without_text = [measure for measure in measures if not measure.needs_text]

    @cached_property
    def rare_words(self) -> frozenset[str]:
        return frozenset(self._rare_words())

    @cached_property
    def embedder(self) -> Embedder:
        return Embedder(self._vectors())

    def count(self, turn: Turn, replies: Sequence[Reply]) -> list[dict[str, Counts]]:
        """For each system's reply to one turn, the metrics that are defined for it."""
        shared = Shared(self, turn, replies)
        return [
            {
                measure.name: counts
                for measure in (self._without_text if reply.text is None else self.measures)
                if (counts := measure.count(case)) is not None
            }
            for reply, texts in zip(replies, shared.texts, strict=True)
            for case in [Case(shared, reply, *texts)]
        ]


class Shared:
    """The work on a turn that is done once for all the replies to it."""

    def __init__(self, scorer: Scorer, turn: Turn, replies: Sequence[Reply]) -> None:
        self.scorer, self.turn, self.label = scorer, turn, analysed(turn.label)
        self.texts = [
            [analysed(reply.text or ""), *map(Text, reply.candidates[:CANDIDATES] if reply.has_candidates else ())]
            for reply in replies
        ]

    @cached_property
    def similarities(self) -> dict[Text, Similarity]:
        return self.scorer.embedder.similarities([text for texts in self.texts for text in texts], self.label)

    @cached_property
    def rare_label(self) -> Grams:
        return self.rare(self.label)

    def rare(self, text: Text) -> Grams:
        return Grams(list(filter(self.scorer.rare_words.__contains__, text.words.items)))


class Case:
    """A turn and one reply, with the work that several metrics share."""

    def __init__(self, shared: Shared, reply: Reply, text: Text, *candidates: Text) -> None:
        self.shared, self.turn, self.label = shared, shared.turn, shared.label
        self.reply, self.text, self.candidates = reply, text, candidates

    @cached_property
    def bleu(self) -> Counts:
        return overlap.bleu_counts(self.text.tokens, self.label.tokens)

    @cached_property
    def candidate_bleus(self) -> list[float]:
        return [overlap.dual_wgan_bleu(text.tokens, self.label.tokens) for text in self.candidates]

    def best_similarity(self, texts: Sequence[Text], part: int) -> Counts | None:
        found = texts and self.shared.similarities
        return (max([self.shared.similarities[text][part] for text in texts]), 1) if found else None


@dataclass(frozen=True)
class Measure:
    name: str
    title: str
    count: Callable[[Case], Counts | None]
    """None leaves the turn out."""
    statistic: Statistic = ratio
    better: int = 0
    """1 if more is better, -1 if less is, and 0 if it is best to be near the human figure."""
    scale: int = 100
    digits: int = 1
    needs_text: bool = True


def _mean(score: Callable[[Case], float | None]) -> Callable[[Case], Counts | None]:
    return lambda case: None if (value := score(case)) is None else (float(value), 1)


def _perplexity(sums: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(ratio(sums), 700))  # The most that a float holds.


def _token_loss(case: Case) -> Counts | None:
    return None if case.reply.nll is None or not case.reply.tokens else (case.reply.nll, case.reply.tokens)


def _word_loss(case: Case) -> Counts | None:
    """The end of the reply counts as a word, as it does as a token."""
    if case.reply.nll is None or case.reply.label_truncated:
        return None
    return case.reply.nll, len(case.label.tokens) + 1


def _knowledge_f1(case: Case) -> float | None:
    return None if case.turn.gold is None else overlap.f1(case.text.words, analysed(case.turn.gold).words)


def _rare_word_f1(case: Case) -> float | None:
    label = case.shared.rare_label
    return overlap.f1(case.shared.rare(case.text), label) if label.items else None


def _distinct(order: int, case: Case) -> Variety:
    return Variety(tuple(case.text.words.distinct(order)), case.text.words.total(order))


def _cosine(name: str, title: str, part: int) -> Measure:
    return Measure(name, title, lambda case: case.best_similarity([case.text], part), better=1, scale=1, digits=3)


def _best_cosine(name: str, title: str, part: int) -> Measure:
    return Measure(name, title, lambda case: case.best_similarity(case.candidates, part), scale=1, digits=3)


def _corpus_bleu(order: int) -> Measure:
    statistic = partial(overlap.corpus_bleu, order=order)
    return Measure(f"corpus_bleu_{order}", f"BLEU-{order}", lambda case: case.bleu, statistic, better=1)


GROUPS: dict[str, list[Measure]] = {
    "main": [
        Measure("ppl", "PPL", _token_loss, _perplexity, better=-1, scale=1, needs_text=False),
        Measure("word_ppl", "Word PPL", _word_loss, _perplexity, better=-1, scale=1, needs_text=False),
        Measure("f1", "F1", _mean(lambda c: overlap.f1(c.text.words, c.label.words)), better=1),
        Measure("knowledge_f1", "Knowledge F1", _mean(_knowledge_f1)),
        Measure("rare_word_f1", "Rare-word F1", _mean(_rare_word_f1), better=1),
        _corpus_bleu(4),
        _cosine("embedding_average", "Average", part=0),
        _cosine("vector_extrema", "Extrema", part=1),
        _cosine("greedy_matching", "Greedy", part=2),
    ],
    "overlap": [
        *map(_corpus_bleu, (1, 2, 3)),
        Measure(
            "bleu-4", "Sentence BLEU-4", _mean(lambda c: overlap.parlai_bleu(c.text.words, c.label.words)), better=1
        ),
        Measure(
            "rouge_l_f1", "ROUGE-L", _mean(lambda c: overlap.rouge_l(c.text.bare_tokens, c.label.bare_tokens)), better=1
        ),
        Measure("selection_accuracy", "Selection", _mean(lambda c: c.turn.selected_gold), needs_text=False),
    ],
    "habits": [
        Measure("reply_words", "Words", _mean(lambda c: len(c.text.bare_tokens)), scale=1),
        Measure("distinct_1", "Distinct-1", partial(_distinct, 1)),
        Measure("distinct_2", "Distinct-2", partial(_distinct, 2)),
        Measure("repetition", "Repeats", _mean(lambda c: habits.repeats(c.text))),
        Measure("cut_off", "Cut off", _mean(lambda c: c.reply.cut_off)),
        Measure("unfinished", "Unfinished", _mean(lambda c: habits.unfinished(c.text))),
        Measure("echo", "Echoes", _mean(lambda c: habits.echoes(c.text, analysed(c.turn.user_text)))),
        Measure("copy", "Copies", _mean(lambda c: habits.copies(c.text, list(map(analysed, c.turn.selected))))),
    ],
    # Never ranked, since one row's ten may be a beam's and another's samples.
    "best_of_10": [
        Measure(
            "mean_of_10_bleu",
            "BLEU precision",
            _mean(lambda c: sum(c.candidate_bleus) / CANDIDATES if c.candidates else None),
        ),
        Measure("best_of_10_bleu", "BLEU recall", _mean(lambda c: max(c.candidate_bleus, default=None))),
        _best_cosine("best_of_10_average", "Best Average", part=0),
        _best_cosine("best_of_10_extrema", "Best Extrema", part=1),
        _best_cosine("best_of_10_greedy", "Best Greedy", part=2),
    ],
}
MEASURES = {measure.name: measure for group in GROUPS.values() for measure in group}


def choose(names: str) -> list[Measure]:
    """The metrics that `--kg-metrics` names."""
    sets = {"all": list(MEASURES.values()), "none": [], **GROUPS, **{name: [one] for name, one in MEASURES.items()}}
    chosen: set[str] = set()
    for name in names.split(","):
        if name.strip().lower() not in sets:
            raise KgError(f"--kg-metrics: {name.strip()!r} is unknown. Choose from {', '.join(sets)}.")
        chosen.update(measure.name for measure in sets[name.strip().lower()])
    return [measure for name, measure in MEASURES.items() if name in chosen]
