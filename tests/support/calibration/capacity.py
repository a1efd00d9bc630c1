"""Servers with slots, whose first token must come in time: their capacity, and the fleet for a rate."""

import heapq
from dataclasses import dataclass
from functools import cache

import numpy as np

from tests.support.calibration.targets import Target, Trials
from tests.support.simulation import Experiment, answering, searched
from tests.support.traffic import traffic

TTFT_MS, TOKENS, REPLICAS = 100, 9, 100


@dataclass(frozen=True)
class Server:
    slots: int
    reply_s: float
    slo_ms: int = 1000

    def __str__(self):
        return f"{self.slots} slots and replies of {self.reply_s} s"

    def workload(self, **keys):
        return {"slo": {"ttft_ms": self.slo_ms}, "requests": None, "output_tokens": TOKENS, "concurrency": None} | keys

    def attainment(self, rate):
        """In the steady state, from a queue of 200,000 arrivals that shares no code with the product."""
        free, late = [0.0] * self.slots, 0
        arrivals = np.cumsum(np.random.default_rng(0).exponential(1 / rate, 200_000)).tolist()
        for arrival in arrivals:
            start = max(arrival, free[0])
            late += start - arrival > (self.slo_ms - TTFT_MS) / 1000
            heapq.heapreplace(free, start + self.reply_s)
        return 1 - late / len(arrivals)

    def requests(self, count, cell, seed):
        tpot = (1000 * self.reply_s - TTFT_MS) / (TOKENS - 1)
        load = {"streams": cell.concurrency, "rate": cell.rate, "seed": f"{seed} {cell.rate}"}
        return traffic(count, slots=self.slots, ttft=TTFT_MS, tpot=tpot, tokens=TOKENS, **load)


SHORT, LONG, SMALL = Server(32, 2), Server(32, 12), Server(2, 0.3, slo_ms=800)


@cache
def true_capacity(server):
    low, high = server.slots / server.reply_s / 2, server.slots / server.reply_s
    for _ in range(9):
        middle = (low + high) / 2
        low, high = (middle, high) if server.attainment(middle) >= 0.99 else (low, middle)
    return low


def _rounds(workload, server, seed):
    """They have the length that the product gives them by default."""
    return answering(lambda cell, n: server.requests(workload.requests_at(cell, server.reply_s), cell, (seed, n)))


def _probes(workload, server, seed):
    """They have the product's default length too, and end early as its client ends them."""
    search, outcomes = workload.search, {}

    def requests(cell, number):
        sent = server.requests(workload.requests_in_full(cell, server.reply_s), cell, (seed, number))
        enough, passed = workload.requests_at(cell, server.reply_s), outcomes.setdefault(number, {})
        missed = sorted(request.end_us for request in sent if request.ttft_us > 1000 * server.slo_ms)
        if search.is_scouting(passed, cell.rate) and all(end >= sent[enough - 1].start_us for end in missed):
            sent = sent[:enough]
        elif hopeless := missed[search.allowed_misses(len(sent)) :]:
            sent = [request for request in sent if request.start_us <= hopeless[0]]
        passed[cell.rate] = search.passes(np.mean([request.ttft_us <= 1000 * server.slo_ms for request in sent]))
        return sent

    return searched(search, answering(requests))


def _fleet(report, server, evidence):
    """The goal's rate takes exactly REPLICAS."""
    replicas = report.recommendation.sizing.replicas
    title = f"The replicas for a rate, from {evidence}, against those needed"
    yield Target(title, least=-0.07, most=0.07), replicas / REPLICAS - 1
    share = server.attainment(REPLICAS * true_capacity(server) / replicas)
    yield Target(f"That fleet's requests within the SLO, from {evidence}", least=0.99), share


def _search(server, seed):
    truth = true_capacity(server)
    search = {"over": "rate", "min": round(truth * (0.4 + seed % 7 / 100), 3), "max": round(2 * truth, 3)}
    experiment = Experiment(
        "a",
        server.workload(search=search),
        goal={"metric": "capacity_req_s", "rate": REPLICAS * truth},
        claims=[{"metric": "capacity_req_s", "at_least": 1.07 * truth}],
    )
    report = experiment.anew(_probes(experiment.workload, server, seed))
    error = report.cells[0].get("capacity_req_s") / truth - 1
    yield Target(f"A default search on {server}: the capacity's error", least=-0.07, most=0.07), error
    holds = report.claims[0].status == "holds"
    yield Target(f"A claim of 7% more than the capacity of {server}: it holds", most=0.05), holds
    yield from _fleet(report, server, f"a search on {server}")


def search_of_short_replies(seed):
    return _search(SHORT, seed)


def search_of_long_replies(seed):
    return _search(LONG, seed)


def search_of_few_slots(seed):
    """Its misses grow only slowly with the rate, so a probe of few requests passes far over the capacity."""
    return _search(SMALL, seed)


def fleet_from_a_closed_loop(seed):
    server = (SHORT, LONG)[seed % 2]
    goal = {"metric": "output_tok_s", "rate": REPLICAS * true_capacity(server)}
    experiment = Experiment("a", server.workload(concurrency=[8, 16, 32, 64]), goal=goal, rounds=3)
    yield from _fleet(experiment.anew(_rounds(experiment.workload, server, seed)), server, "a closed loop")


def fleet_from_a_sweep_of_rates(seed):
    truth = true_capacity(SHORT)
    rates = [round(truth * 1.05 ** (step + seed % 5 / 5), 2) for step in range(-3, 3)]
    experiment = Experiment("a", SHORT.workload(rate=rates), goal={"metric": "output_tok_s", "rate": REPLICAS * truth})
    yield from _fleet(experiment.anew(_rounds(experiment.workload, SHORT, seed)), SHORT, "a sweep of rates 5% apart")


EXPERIMENTS = [
    Trials(fleet_from_a_sweep_of_rates, 4, 40),
    Trials(search_of_short_replies, 4, 40),
    Trials(search_of_long_replies, 4, 40),
    Trials(search_of_few_slots, 4, 40),
    Trials(fleet_from_a_closed_loop, 2, 2),
]
