"""Races of 16 settings, with `rounds: 2`, `max_rounds: 10` and 3% noise."""

from functools import cache

import numpy as np

from tests.support.calibration.targets import Target, Trials
from tests.support.simulation import METRIC, SHAPES, Experiment, NoisyServer

NAMES = tuple(f"s{index}" for index in range(16))


@cache
def _design():
    return Experiment(NAMES, goal={"metric": METRIC}, rounds=2, max_rounds=10)


def _race(seed, spread_pct):
    """Returns the entrants, from the truly slowest to the truly fastest."""
    order = np.random.default_rng(seed).permutation(NAMES).tolist()
    levels = dict(zip(order, np.log(np.linspace(1, 1 + spread_pct / 100, 16)), strict=True))
    server = NoisyServer([30, spread_pct, seed], lambda cell: levels[cell.variant], 0.03, shape=SHAPES[seed % 2])
    return sorted(_design().anew(server).contests.for_goal.entrants, key=lambda entrant: order.index(entrant.variant))


def race_of_equals(seed):
    beaten = [entrant.standing == "behind" for entrant in _race(seed, 0)]
    yield Target("A race of 16 equal settings: a given one is beaten", most=0.07), sum(beaten) / 16


def race_over_a_range(seed):
    fastest = _race(seed, 40)[-1]
    yield (
        Target("A race of 16 settings that span 40%: its share of the grid's rounds", most=0.4),
        _design().rounds / 160,
    )
    yield Target("The same: the truly fastest is the best, or tied with it", least=0.95), fastest.standing != "behind"


def ranking_beside_a_noisy_setting(seed):
    """Of four settings with 1% noise, `b` is 8% behind `a`, and `c` equals `a`. `d` has 30% noise."""
    levels = {"a": 0, "b": -0.08, "c": 0, "d": -0.3}
    quiet, noisy = (NoisyServer([31, seed, n], lambda c: levels[c.variant], n / 100) for n in (1, 30))
    report = _four_settings().anew(lambda cell, *rest: (noisy if cell.variant == "d" else quiet)(cell, *rest))
    standings = {entrant.variant: entrant.standing for entrant in report.contests.for_goal.entrants}
    title = "Beside a setting with 30% noise, one with 1% that is 8% behind is found to be"
    yield Target(title, least=0.9), standings["b"] == "behind"
    yield Target("The same: one that equals the best is beaten", most=0.07), standings["c"] == "behind"


@cache
def _four_settings():
    return Experiment("abcd", goal={"metric": METRIC})


EXPERIMENTS = [
    Trials(race_of_equals, 15, 150),
    Trials(race_over_a_range, 30, 300),
    Trials(ranking_beside_a_noisy_setting, 30, 300),
]
