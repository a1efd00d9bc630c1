"""Stopping, racing and finding shifts keep their promises. `make bench-decisions` has the same with more trials."""

from statistics import fmean

import pytest

from tests.support.simulation import nightly, race, shifts_of, until_settled

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("effect_pct", [0, 2, 5])
def test_the_interval_at_the_stop_covers_the_truth(effect_pct):
    found = until_settled(effect_pct, 250, rounds=3, max_rounds=20)
    assert found.coverage >= 0.94
    assert found.held <= 0.04 if effect_pct == 0 else effect_pct < 5 or (found.held > 0.99 and found.rounds < 10)


def test_extending_until_lucky_wins_nothing():
    found = until_settled(0, 250, rounds=5, extensions=5)
    assert found.coverage >= 0.94
    assert found.held <= 0.04


def test_a_race_keeps_the_best_on_a_fraction_of_the_rounds():
    found = race(40, 100)
    assert (found.share < 0.4, found.kept >= 0.95, found.flattery_pct < 1) == (True, True, True), found


def test_a_step_is_placed_within_one_run():
    histories = (nightly(seed, [0] * 20 + [-5] * 5) for seed in range(150))
    assert fmean(any(abs(run - 20) <= 1 for run in shifts_of(one)) for one in histories) >= 0.8


def test_steady_runs_seldom_show_a_step():
    assert fmean(bool(shifts_of(nightly(seed, [0] * 100))) for seed in range(80)) < 0.1
