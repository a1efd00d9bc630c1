"""The paired intervals, against an optimiser, the exact sign test, and simulation."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import binomtest, norm

from benchproof.analysis.stats.proportions import Outcomes

SEED, DRAWS = 0, 2000
SIZES = (20, 50, 200, 1000)
# The shares of cases that both pass, that are lost, and that are gained.
TRUTHS = (
    (0.80, 0.02, 0.02),
    (0.70, 0.10, 0.10),
    (0.75, 0.05, 0.00),
    (0.90, 0.01, 0.00),
    (0.50, 0.20, 0.05),
    (0.10, 0.05, 0.10),
    (0.25, 0.25, 0.25),
    (0.30, 0.60, 0.00),
)


@pytest.mark.parametrize("counts", [(60, 12, 3, 25), (5, 1, 7, 8), (400, 30, 28, 42)])
def test_each_end_of_the_difference_is_where_the_score_test_rejects(counts):
    both, lost, gained, neither = counts
    n, found = sum(counts), Outcomes(*counts).difference_points()
    assert found.value == pytest.approx(100 * (gained - lost) / n)
    for end in (found.low / 100, found.high / 100):

        def unlikeliness(share, end=end):
            return -np.dot([lost, gained, both + neither], np.log([share, share + end, 1 - 2 * share - end]))

        bounds = (max(0, -end) + 1e-9, (1 - end) / 2 - 1e-9)
        share = minimize_scalar(unlikeliness, bounds=bounds, options={"xatol": 1e-10}).x
        score = (abs(gained - lost - n * end) - 0.5) / np.sqrt(n * (2 * share + end - end**2))
        assert score == pytest.approx(norm.ppf(0.975), rel=1e-5)


def test_with_many_cases_the_change_is_that_of_the_delta_method():
    both, lost, gained = 700_000, 50_000, 20_000
    ours, theirs = both + gained, both + lost
    half = norm.ppf(0.975) * np.sqrt((lost + gained) / (ours * theirs))
    due = [100 * (ours / theirs * np.exp(shift) - 1) for shift in (0, -half, half)]
    assert Outcomes(both, lost, gained, 230_000).change_pct() == pytest.approx(due, abs=1e-3)


def test_both_intervals_leave_out_zero_together_and_only_where_the_sign_test_nearly_does():
    for lost in range(16):
        for gained in range(lost + 1):
            outcomes = Outcomes(50, lost, gained, 20)
            worse = outcomes.difference_points().high < 0
            assert worse == (outcomes.change_pct().high < 0)
            chance = binomtest(gained, max(1, lost + gained)).pvalue
            assert chance < 0.08 if worse else chance > 0.05


def test_no_flips_in_few_cases_show_little():
    assert Outcomes(20, 0, 0, 0).difference_points().low < -100 * (1 - 0.025 ** (1 / 20))
    assert Outcomes(0, 0, 3, 17).change_pct() is None


def test_the_cases_that_it_asks_for_are_enough_and_nearly_needed():
    needed = Outcomes(40, 2, 2, 6).cases_to_clear(-5)
    lows = [
        Outcomes(*(count * cases / 50 for count in (40, 2, 2, 6))).change_pct().low for cases in (needed, 0.9 * needed)
    ]
    assert lows[1] < -5 < lows[0]


@cache
def intervals(counts):
    return Outcomes(*counts).difference_points(), Outcomes(*counts).change_pct()


def coverage(size, truth):
    """Of the difference and of the change."""
    both, lost, gained = truth
    draws = np.random.default_rng(SEED).multinomial(size, [*truth, 1 - sum(truth)], DRAWS)
    true = (100 * (gained - lost), 100 * ((both + gained) / (both + lost) - 1))
    covered = np.zeros(2)
    for counts, times in Counter(map(tuple, draws.tolist())).items():
        covered += [
            times * (not one or one.low <= due <= one.high) for one, due in zip(intervals(counts), true, strict=True)
        ]
    return covered / DRAWS


@pytest.mark.slow
def test_the_intervals_cover_the_truth_95_times_in_100():
    found = np.array([coverage(size, truth) for size in SIZES for truth in TRUTHS])
    print(f"least {found.min(axis=0)}, mean {found.mean(axis=0)}, most {found.max(axis=0)}")
    assert found.min() > 0.95 - 3 * np.sqrt(0.95 * 0.05 / DRAWS)
    assert found.mean() < 0.98
