import pickle

import numpy as np
from pytest import approx
from scipy import stats
from statsmodels.stats.multitest import multipletests

from parlai_kg.metrics.distinct import Variety, additive_rows
from parlai_kg.statistics import Estimate, bootstrap, holm, paired_test, ratio


def mean_rows(values):
    """The rows whose `ratio` is the mean of `values`."""
    return [(value, 1) for value in values]


def test_the_interval_is_scipys_over_cluster_means():
    means = np.random.default_rng(0).normal(size=200)
    theirs = stats.bootstrap([means], np.mean, method="percentile", random_state=0).confidence_interval
    ours = bootstrap(mean_rows(np.repeat(means, 9)), np.repeat(range(200), 9))  # By item it would be a third as wide.
    assert ours == approx((means.mean(), *theirs), abs=0.012)


def test_one_cluster_gives_no_interval_and_missing_items_no_nan():
    assert bootstrap(mean_rows([1, 3]), "aa") == Estimate(2, None, None)
    assert bootstrap([(5, 1), (0, 0)], "ab") == (5, 5, 5)


def test_the_paired_test_is_the_exact_permutation_test():
    first, second = np.random.default_rng(1).normal([[0.7], [0]], size=(2, 11))
    exact = stats.permutation_test((first, second), lambda a, b: np.mean(a - b), permutation_type="samples")
    ours = paired_test(mean_rows(np.repeat(first, 3)), mean_rows(np.repeat(second, 3)), np.repeat(range(11), 3))
    assert ours.p == approx(exact.pvalue, abs=0.02)
    assert ours.difference.value == approx(exact.statistic)
    assert paired_test(mean_rows(first), mean_rows(first), range(11)) == ((0, 0, 0), 1)


def test_holm_is_statsmodels():
    p_values = [0.04, 0.001, 0.6, 0.03, 0.7]
    assert holm(p_values) == approx(multipletests(p_values, method="holm")[1])


def test_the_interval_of_distinct_n_covers_its_expected_value():
    random, weights = np.random.default_rng(0), 1 / np.arange(1, 2001)
    chances = weights / weights.sum()
    expected = np.sum(1 - (1 - chances) ** 1000) / 1000
    covered = 0
    for _ in range(60):
        said = random.choice(2000, size=(100, 10), p=chances)
        rows = additive_rows([Variety(set(turn), 10) for turn in said], np.arange(100) // 2)
        assert ratio(rows.sum(0)) == approx(len(np.unique(said)) / 1000)
        _, low, high = bootstrap(rows, np.arange(100) // 2)
        covered += low <= expected <= high
        assert high - low < 0.09
    assert covered >= 54


def test_a_long_sum_of_varieties_travels_and_leaves_its_parts_alone():
    start = total = Variety(("a",), 1)
    for number in range(50_000):
        total = total + Variety((number % 10,), 1)
    assert pickle.loads(pickle.dumps(total)).value() == total.value() == 11 / 50_001
    assert start.value() == 1
