import numpy as np
import pytest
from scipy import stats as scipy_stats

from benchproof.analysis.reduce.order_statistics import OrderStatistics, percentile_interval
from benchproof.analysis.stats import intervals

TRIALS = 2000


def experiments(rounds, paired, ratio, seed):
    """Rounds with 3% and 5% noise of their own. Paired rounds also share a drift of 10%."""
    random = np.random.default_rng(seed)
    drift = random.normal(0, 0.10, (TRIALS, rounds)) if paired else 0
    baseline = 100 * np.exp(drift + random.normal(0, 0.03, (TRIALS, rounds)))
    candidate = 100 * ratio * np.exp(drift + random.normal(0, 0.05, (TRIALS, rounds)))
    estimate = intervals.paired if paired else intervals.welch
    return [estimate(a, b).percent() for a, b in zip(candidate.tolist(), baseline.tolist(), strict=True)]


@pytest.mark.parametrize("paired", [True, False], ids=["paired", "unpaired"])
@pytest.mark.parametrize("rounds", [3, 5, 10])
def test_intervals_cover_the_true_change(rounds, paired):
    covered = [low <= 20 <= high for _, low, high in experiments(rounds, paired, 1.2, seed=rounds)]
    assert 0.93 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize("paired", [True, False], ids=["paired", "unpaired"])
@pytest.mark.parametrize("rounds", [3, 5, 10])
def test_identical_variants_are_seldom_called_different(rounds, paired):
    assert np.mean([low > 2 or high < -2 for _, low, high in experiments(rounds, paired, 1, seed=100 + rounds)]) <= 0.05


def test_the_paired_interval_is_scipys():
    a, b = [110, 125, 118, 131], [100, 104, 97, 109]
    expected = scipy_stats.ttest_rel(np.log(a), np.log(b)).confidence_interval()
    change = scipy_stats.gmean(a) / scipy_stats.gmean(b) - 1
    assert intervals.paired(a, b).percent() == pytest.approx([100 * change, *100 * np.expm1(expected)])


def test_the_unpaired_interval_is_scipys():
    a, b = [110, 125, 118, 131, 90], [100, 104, 97]
    expected = scipy_stats.ttest_ind(np.log(a), np.log(b), equal_var=False).confidence_interval()
    assert intervals.welch(a, b).percent()[1:] == pytest.approx(100 * np.expm1(expected))


@pytest.mark.parametrize("estimate", [intervals.paired, intervals.welch])
def test_rounds_with_no_spread_give_a_point(estimate):
    assert estimate([6, 6, 6], [4, 4, 4]).percent() == pytest.approx((50, 50, 50))


@pytest.mark.parametrize(("passed", "total"), [(0, 8), (9, 9), (23, 24), (50, 100)])
def test_a_pass_rates_interval_is_scipys(passed, total):
    expected = scipy_stats.binomtest(passed, total).proportion_ci(method="exact")
    assert intervals.clopper_pearson(passed, total) == pytest.approx(expected)


@pytest.mark.slow
def test_the_rounds_that_are_advised_settle_a_claim_about_four_times_in_five():
    rng, settled = np.random.default_rng(0), []

    def measured(gain, rounds):
        return intervals.paired(np.exp(rng.normal(gain, 0.03, rounds)), [1] * rounds)

    while len(settled) < 400:
        first = measured(gain := rng.uniform(-0.08, 0.08), 5)
        _, low, high = first.percent()
        if low < 0 < high and (rounds := first.rounds_to_clear(0)):
            _, low, high = measured(gain, rounds).percent()
            settled.append(not low < 0 < high)
    assert 0.75 < np.mean(settled) < 0.9


@pytest.mark.parametrize(("percentile", "count"), [(50, 30), (90, 100), (99, 600)])
def test_a_percentiles_interval_covers_the_truth_whatever_the_skew(percentile, count):
    rng, truth = np.random.default_rng(0), scipy_stats.lognorm(1.5).ppf(percentile / 100)
    covered = []
    for _ in range(400):
        rounds = [OrderStatistics.of(rng.lognormal(0, 1.5, count // 2)) for _ in range(2)]
        low, high = percentile_interval(rounds, percentile, count)
        covered.append(low <= truth <= high)
    assert 0.93 < np.mean(covered) < 1


@pytest.mark.parametrize(("noise", "mean", "coverage"), [("skew", -0.1, 0.89), ("rare", 0.1 * np.log(0.7), 0.42)])
def test_where_the_intervals_fail_is_as_the_manual_says(noise, mean, coverage):
    rng, covered = np.random.default_rng(0), []
    for _ in range(2000):
        loss = rng.exponential(0.1, 5) if noise == "skew" else -np.log(0.7) * (rng.random(5) < 0.1)
        _, low, high = intervals.paired(np.exp(rng.normal(0, 0.01, 5) - loss), np.exp(rng.normal(0, 0.01, 5))).percent()
        covered.append(low <= 100 * np.expm1(mean) <= high)
    assert np.mean(covered) == pytest.approx(coverage, abs=0.005)
