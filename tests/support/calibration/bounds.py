"""Claims that a figure is within a bound, and choices under an SLO."""

import math
import random
from functools import cache

from msgspec import structs

from tests.support.calibration.changes import shape
from tests.support.calibration.targets import Target, Trials
from tests.support.simulation import METRIC, Experiment, NoisyServer, answering, true_throughput
from tests.support.traffic import traffic

WITH_AN_SLO = {"slo": {"ttft_ms": 150}, "requests": 192}


@cache
def _bounded(rounds):
    return Experiment("a", rounds=rounds, claims=[{"metric": METRIC, "at_least": true_throughput(4)}])


def bound_with_room(seed):
    rounds = (3, 5, 20)[seed // 3 % 3]
    server = NoisyServer([10, seed], lambda _: math.log(1.02), 0.02, shape=shape(seed))
    status = _bounded(rounds).anew(server).claims[0].status
    yield Target("A true bound with 2% to spare, 2% noise, 3 to 20 rounds: it fails", most=0.03), status == "fails"
    if rounds == 20:
        yield Target("The same in 20 rounds: it holds", least=0.95), status == "holds"


def bound_with_no_room(seed):
    status = _bounded(5).anew(NoisyServer([11, seed], lambda _: 0, 0.02, shape=shape(seed))).claims[0].status
    yield Target("A figure exactly at its bound: the claim holds", most=0.07), status == "holds"


def _missing(share, burst, seed):
    """That share of its requests miss the SLO, in runs of `burst`."""
    draw = random.Random(seed)

    def requests(cell, number):
        made = list(_in_time())
        for first in range(0, len(made), burst):
            if draw.random() < share:
                late = made[first : first + burst]
                made[first : first + burst] = [structs.replace(r, ttft_us=160_000, e2e_us=200_000) for r in late]
        return made

    return answering(requests)


@cache
def _in_time():
    return traffic(192, streams=4, ttft=100, tpot=25, tokens=5)


@cache
def _claiming_a_share():
    return Experiment("a", WITH_AN_SLO, claims=[{"metric": "slo_attainment", "at_least": 0.99}])


def share_with_room(seed):
    status = _claiming_a_share().anew(_missing(0.005, (1, 4)[seed % 2], seed)).claims[0].status
    title = "99.5% meet the SLO, the misses singly or in bursts of 4: a claim of 99% fails"
    yield Target(title, most=0.03), status == "fails"


def share_too_low(seed):
    status = _claiming_a_share().anew(_missing(0.02, (1, 4)[seed % 2], seed)).claims[0].status
    yield Target("The same at 98%: the claim holds", most=0.05), status == "holds"


@cache
def _choosing():
    return Experiment("ab", WITH_AN_SLO, goal={"metric": METRIC})


def two_good_settings(seed):
    ranking = _choosing().anew(_missing(0.005, (1, 4)[seed % 2], seed)).contests.for_goal
    for entrant in ranking.entrants:
        yield Target("A setting at 99.5%, under a `goal`: it is ruled out", most=0.03), not entrant.qualifies


EXPERIMENTS = [
    Trials(bound_with_room, 180, 1800),
    Trials(bound_with_no_room, 200, 2000),
    Trials(share_with_room, 40, 400),
    Trials(share_too_low, 40, 400),
    Trials(two_good_settings, 20, 200),
]
