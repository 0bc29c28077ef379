"""Intervals and paired tests over clusters, such as the turns of one dialogue, which are not independent.

A figure is a `statistic` of the column sums of per-item `rows`. It must take sums of shape (..., columns), so that
all the resamples are one matrix product. Resamples are seeded: the same data give the same interval.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

Statistic = Callable[[np.ndarray], np.ndarray]
RESAMPLES = 2000
_BLOCK = 250  # Resamples drawn at once, which bounds memory.
_BLOCKS = [min(_BLOCK, RESAMPLES - done) for done in range(0, RESAMPLES, _BLOCK)]


class Estimate(NamedTuple):
    """A figure and its 95% interval. One cluster gives no interval."""

    value: float
    low: float | None = None
    high: float | None = None


class Comparison(NamedTuple):
    difference: Estimate
    p: float


def ratio(sums: np.ndarray) -> np.ndarray:
    """The first column over the second; NaN where there is nothing to divide by."""
    return sums[..., 0] / np.where(sums[..., 1] > 0, sums[..., 1], np.nan)


class Resampler:
    """Draws the same resamples for any rows over the same items."""

    def __init__(self, clusters: Sequence[Hashable]) -> None:
        """`clusters` names the cluster of each item."""
        numbers: dict[Hashable, int] = {}
        self._cluster = np.array([numbers.setdefault(name, len(numbers)) for name in clusters], dtype=int)
        self.size = len(numbers)

    def totals(self, rows: ArrayLike) -> np.ndarray:
        """Sum rows of shape (items, columns) to (clusters, columns)."""
        rows = np.asarray(rows, dtype=float)
        totals = np.zeros((self.size, rows.shape[1]))
        np.add.at(totals, self._cluster, rows)
        return totals

    def bootstrap_sums(self, rows: ArrayLike) -> np.ndarray:
        """Column sums over clusters drawn with replacement: (resamples, columns)."""
        totals, random = self.totals(rows), np.random.default_rng(0)
        sums = []
        for count in _BLOCKS:
            drawn = random.integers(self.size, size=(count, self.size)) + self.size * np.arange(count)[:, None]
            sums.append(np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float) @ totals)
        return np.concatenate(sums)

    def swap_test(self, first: ArrayLike, second: ArrayLike, statistic: Statistic) -> float:
        """The two-sided p of two systems' difference, if each cluster's rows could as well have been the other's."""
        a, b, gaps = _summed(first), _summed(second), self.totals(np.subtract(second, first))
        random = np.random.default_rng(0)
        moved = np.concatenate([random.integers(2, size=(n, self.size), dtype=bool) @ gaps for n in _BLOCKS])
        swapped = np.abs(statistic(a + moved) - statistic(b - moved))
        swapped = swapped[np.isfinite(swapped)]
        observed = abs(statistic(a) - statistic(b))
        # The rows as they are count as one of the swaps, so that p is never 0.
        return float((1 + np.sum(swapped >= observed * (1 - 1e-9) - 1e-12)) / (1 + len(swapped)))

    def estimate(self, value: float, resampled: np.ndarray) -> Estimate:
        """The percentile interval, over the resamples in which the figure is defined."""
        defined = resampled[np.isfinite(resampled)]
        if self.size < 2 or not len(defined):
            return Estimate(float(value))
        low, high = np.quantile(defined, [0.025, 0.975])
        return Estimate(float(value), float(low), float(high))


def _summed(rows: ArrayLike) -> np.ndarray:
    return np.asarray(rows).sum(0)


def bootstrap(rows: ArrayLike, clusters: Sequence[Hashable], statistic: Statistic = ratio) -> Estimate:
    resampler = Resampler(clusters)
    return resampler.estimate(float(statistic(_summed(rows))), statistic(resampler.bootstrap_sums(rows)))


def paired_test(
    first: ArrayLike, second: ArrayLike, clusters: Sequence[Hashable], statistic: Statistic = ratio
) -> Comparison:
    """`first` minus `second`, on the same items. The test swaps the two systems' rows a cluster at a time."""
    resampler = Resampler(clusters)
    observed = float(statistic(_summed(first)) - statistic(_summed(second)))
    resampled = statistic(resampler.bootstrap_sums(first)) - statistic(resampler.bootstrap_sums(second))
    return Comparison(resampler.estimate(observed, resampled), resampler.swap_test(first, second, statistic))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction for testing a family of hypotheses, in the order given."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()
