"""The metrics that our teachers add to ParlAI's."""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
from parlai.core.message import Message
from parlai.core.metrics import AverageMetric, Metric
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser

from parlai_kg.metrics.distinct import Variety
from parlai_kg.metrics.measures import MEASURES, Counts, Scorer, choose
from parlai_kg.metrics.overlap import rare_words
from parlai_kg.metrics.settings import ScoringSettings
from parlai_kg.metrics.turns import TOKEN_COUNT, Reply, Turn
from parlai_kg.statistics import ratio
from parlai_kg.word_vectors import load_vectors

PARLAI_HAS = ("ppl", "f1", "bleu-4")


class CorpusMetric(Metric):
    """Carries counts, not a score, so that it comes out the same however turns fall into batches and ranks."""

    def __init__(self, name: str, counts: Counts) -> None:
        self.name, self.counts = name, counts

    @property
    def macro_average(self) -> bool:
        """Over several tasks, as ParlAI's own F1 is."""
        return True

    def __add__(self, other: CorpusMetric | None) -> CorpusMetric:
        if other is None:
            return self
        if isinstance(self.counts, Variety) or isinstance(other.counts, Variety):
            return CorpusMetric(self.name, operator.add(self.counts, other.counts))
        return CorpusMetric(self.name, tuple(map(operator.add, self.counts, other.counts, strict=True)))

    def value(self) -> float:
        if isinstance(self.counts, Variety):
            return self.counts.value()
        return float(MEASURES[self.name].statistic(np.array(self.counts, dtype=float)))


class Scoring:
    """One for each teacher, shared by its copies."""

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser) -> None:
        ScoringSettings.add_to(parser, "Metrics")

    def __init__(self, opt: Opt, corpus_texts: Callable[[], Iterable[str]]) -> None:
        """`corpus_texts` gives every message of every split, over which ParlAI counts rare words."""
        settings = ScoringSettings.read(opt)
        measures = [measure for measure in choose(settings.kg_metrics) if measure.name not in PARLAI_HAS]
        self.scorer = Scorer(measures, lambda: rare_words(corpus_texts()), partial(load_vectors, settings.word_vectors))

    def score(self, message: Message, labels: Sequence[str], reply: Message) -> dict[str, Metric]:
        if not labels or (reply.get("text") is None and "eval_labels" not in message):  # A training step.
            return {}
        said = Reply.from_message(reply)
        (counted,) = self.scorer.count(Turn.from_message(message, first=not message.get("kg_turn")), [said])
        metrics = {name: _metric(name, counts) for name, counts in counted.items()}
        return {**metrics, TOKEN_COUNT: AverageMetric(said.tokens)} if said.tokens else metrics


def _metric(name: str, counts: Counts) -> Metric:
    """A mean is ParlAI's own kind of metric, so that it adds to a stock teacher's of the same name."""
    if isinstance(counts, tuple) and MEASURES[name].statistic is ratio:
        return AverageMetric(*counts)
    return CorpusMetric(name, counts)
