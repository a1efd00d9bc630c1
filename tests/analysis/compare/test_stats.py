import math

import numpy as np
import pytest
from scipy import stats as scipy_stats

from benchproof.analysis.compare import stats
from benchproof.analysis.compare.comparisons import verdict

TRIALS = 2000


def experiments(rounds, paired, ratio, seed):
    """Rounds with 3% and 5% noise of their own. Paired rounds also share a drift of 10%."""
    random = np.random.default_rng(seed)
    drift = random.normal(0, 0.10, (TRIALS, rounds)) if paired else 0
    baseline = 100 * np.exp(drift + random.normal(0, 0.03, (TRIALS, rounds)))
    candidate = 100 * ratio * np.exp(drift + random.normal(0, 0.05, (TRIALS, rounds)))
    estimate = stats.paired if paired else stats.welch
    return [estimate(a, b).percent() for a, b in zip(candidate.tolist(), baseline.tolist(), strict=True)]


@pytest.mark.parametrize("paired", [True, False], ids=["paired", "unpaired"])
@pytest.mark.parametrize("rounds", [3, 5, 10])
def test_intervals_cover_the_true_change(rounds, paired):
    covered = [low <= 20 <= high for _, low, high in experiments(rounds, paired, 1.2, seed=rounds)]
    assert 0.93 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize("paired", [True, False], ids=["paired", "unpaired"])
@pytest.mark.parametrize("rounds", [3, 5, 10])
def test_identical_variants_are_seldom_called_different(rounds, paired):
    verdicts = [verdict(low, high, 2, True) for _, low, high in experiments(rounds, paired, 1, seed=100 + rounds)]
    assert np.mean([word in ("better", "worse") for word in verdicts]) <= 0.05


def test_the_paired_interval_is_scipys():
    a, b = [110, 125, 118, 131], [100, 104, 97, 109]
    expected = scipy_stats.ttest_rel(np.log(a), np.log(b)).confidence_interval()
    change = scipy_stats.gmean(a) / scipy_stats.gmean(b) - 1
    assert stats.paired(a, b).percent() == pytest.approx([100 * change, *100 * np.expm1(expected)])


def test_the_unpaired_interval_is_scipys():
    a, b = [110, 125, 118, 131, 90], [100, 104, 97]
    expected = scipy_stats.ttest_ind(np.log(a), np.log(b), equal_var=False).confidence_interval()
    assert stats.welch(a, b).percent()[1:] == pytest.approx(100 * np.expm1(expected))


@pytest.mark.parametrize("estimate", [stats.paired, stats.welch])
def test_rounds_with_no_spread_give_a_point(estimate):
    assert estimate([6, 6, 6], [4, 4, 4]).percent() == pytest.approx((50, 50, 50))


@pytest.mark.parametrize(("passed", "total"), [(0, 8), (9, 9), (23, 24), (50, 100)])
def test_a_pass_rates_interval_is_scipys(passed, total):
    expected = scipy_stats.binomtest(passed, total).proportion_ci(method="exact")
    assert stats.clopper_pearson(passed, total) == pytest.approx(expected)


def test_the_rounds_to_settle_are_the_fewest_whose_interval_clears_the_threshold():
    ratios = [0.99, 1.03, 0.96]
    mean, deviation = np.mean(np.log(ratios)), np.std(np.log(ratios), ddof=1)
    lows = {n: mean - scipy_stats.t.ppf(0.975, n - 1) * deviation / math.sqrt(n) for n in range(4, 50)}
    expected = min(n for n, low in lows.items() if low > math.log(0.95))
    assert stats.paired(ratios, [1, 1, 1]).rounds_to_clear(-5) == expected


def test_no_number_of_rounds_settles_a_mean_on_the_threshold():
    assert stats.paired([0.9, 1, 1 / 0.9], [1, 1, 1]).rounds_to_clear(0) is None


@pytest.mark.parametrize(
    ("low", "high", "if_higher_is_better", "if_lower_is_better"),
    [
        (2.1, 9, "better", "worse"),
        (-9, -2.1, "worse", "better"),
        (-2, 2, "equivalent", "equivalent"),
        (1.9, 9, "inconclusive", "inconclusive"),
        (-9, 9, "inconclusive", "inconclusive"),
    ],
)
def test_a_verdict_needs_the_whole_interval(low, high, if_higher_is_better, if_lower_is_better):
    assert (verdict(low, high, 2, True), verdict(low, high, 2, False)) == (if_higher_is_better, if_lower_is_better)
