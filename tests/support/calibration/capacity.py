"""A server of 32 slots whose first token must come within a second: its capacity, and the fleet for a rate."""

import heapq
from functools import cache

import numpy as np

from tests.support.calibration.targets import Target, Trials
from tests.support.simulation import Experiment, answering, searched
from tests.support.traffic import traffic

SLOTS, TTFT_MS, SLO_MS, TOKENS, REPLICAS = 32, 100, 1000, 9, 100
WORKLOAD = {"slo": {"ttft_ms": SLO_MS}, "requests": None, "output_tokens": TOKENS}


def attainment(rate, reply_s):
    """In the steady state, from a queue of 200,000 arrivals that shares no code with the product."""
    free, late = [0.0] * SLOTS, 0
    arrivals = np.cumsum(np.random.default_rng(0).exponential(1 / rate, 200_000)).tolist()
    for arrival in arrivals:
        start = max(arrival, free[0])
        late += start - arrival > (SLO_MS - TTFT_MS) / 1000
        heapq.heapreplace(free, start + reply_s)
    return 1 - late / len(arrivals)


@cache
def true_capacity(reply_s):
    low, high = SLOTS / reply_s / 2, SLOTS / reply_s
    for _ in range(9):
        middle = (low + high) / 2
        low, high = (middle, high) if attainment(middle, reply_s) >= 0.99 else (low, middle)
    return low


def _server(workload, reply_s, seed):
    """Its rounds have the length that the product gives them by default."""

    def requests(cell, number):
        shape = {"slots": SLOTS, "ttft": TTFT_MS, "tpot": (1000 * reply_s - TTFT_MS) / (TOKENS - 1), "tokens": TOKENS}
        count = workload.requests_at(cell, reply_s)
        return traffic(count, streams=cell.concurrency, rate=cell.rate, seed=f"{seed} {number} {cell.rate}", **shape)

    return answering(requests)


def _fleet(report, reply_s, evidence):
    """The goal's rate takes exactly REPLICAS."""
    replicas = report.recommendation.sizing.replicas
    title = f"The replicas for a rate, from {evidence}, against those needed"
    yield Target(title, least=-0.07, most=0.07), replicas / REPLICAS - 1
    share = attainment(REPLICAS * true_capacity(reply_s) / replicas, reply_s)
    yield Target(f"That fleet's requests within the SLO, from {evidence}", least=0.99), share


def _search(reply_s, seed):
    truth = true_capacity(reply_s)
    search = {"over": "rate", "min": round(truth * (0.4 + seed % 7 / 100), 3), "max": round(2 * truth, 3)}
    experiment = Experiment(
        "a",
        WORKLOAD | {"concurrency": None, "search": search},
        goal={"metric": "capacity_req_s", "rate": REPLICAS * truth},
        claims=[{"metric": "capacity_req_s", "at_least": 1.07 * truth}],
    )
    report = experiment.anew(searched(experiment.workload.search, _server(experiment.workload, reply_s, seed)))
    replies = f"replies of {reply_s} s"
    error = report.cells[0].get("capacity_req_s") / truth - 1
    yield Target(f"A default search, {replies}: the capacity's error", least=-0.07, most=0.07), error
    holds = report.claims[0].status == "holds"
    yield Target(f"A claim of 7% more than the capacity, {replies}: it holds", most=0.05), holds
    yield from _fleet(report, reply_s, f"a search with {replies}")


def search_of_short_replies(seed):
    return _search(2, seed)


def search_of_long_replies(seed):
    return _search(12, seed)


def fleet_from_a_closed_loop(seed):
    reply_s = (2, 12)[seed % 2]
    goal = {"metric": "output_tok_s", "rate": REPLICAS * true_capacity(reply_s)}
    experiment = Experiment("a", WORKLOAD | {"concurrency": [8, 16, 32, 64]}, goal=goal, rounds=3)
    report = experiment.anew(_server(experiment.workload, reply_s, seed))
    yield from _fleet(report, reply_s, "a closed loop")


def fleet_from_a_sweep_of_rates(seed):
    truth = true_capacity(2)
    rates = [round(truth * 1.05 ** (step + seed % 5 / 5), 2) for step in range(-3, 3)]
    goal = {"metric": "output_tok_s", "rate": REPLICAS * truth}
    experiment = Experiment("a", WORKLOAD | {"concurrency": None, "rate": rates}, goal=goal)
    yield from _fleet(experiment.anew(_server(experiment.workload, 2, seed)), 2, "a sweep of rates 5% apart")


EXPERIMENTS = [
    Trials(fleet_from_a_sweep_of_rates, 4, 40),
    Trials(search_of_short_replies, 4, 40),
    Trials(search_of_long_replies, 4, 40),
    Trials(fleet_from_a_closed_loop, 2, 2),
]
