"""How much of a setting it takes to serve a rate, if each further replica adds as much as those that were measured."""

import math
from dataclasses import dataclass
from statistics import fmean

from benchproof.analysis.assess import Judge
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.runs import Result
from benchproof.analysis.stats.queues import highest_rate
from benchproof.spec.slo import ATTAINMENT

_WAITED_FOR = ("ttft", "first_answer", "e2e")  # the latencies that a wait for a slot adds to
_SHARES = [(step + 0.5) / 50 for step in range(50)]


@dataclass(frozen=True)
class Sizing:
    replicas: int
    gpus: int | None
    usd_per_hour: float | None
    req_s_each: float  # of one replica
    together: int  # so many replicas share a machine's price or a GPU, and come only together
    is_whole: bool  # a replica is all of a set-up that prefills and decodes apart
    is_from_queue: bool  # the cell is a closed loop, whose times were put through a model of a queue


def size_for(judge: Judge, cell: CellResult, rate: float) -> Sizing | None:
    """None if the cell tells no rate of requests that it can sustain."""
    if cell.cell in judge.doubts.cells_with("short-window"):
        return None
    served = [_served(result, cell.setup.replicas) for result in cell.at_capacity]
    if not served or not all(served):
        return None
    setup = cell.setup
    gpus, price, measured = setup.gpus, setup.usd_per_hour, setup.replicas
    # Replicas that share a GPU, or a price, come only together.
    together = measured if (setup.price and setup.price.per == "hour") or (gpus or 0) % measured else 1
    # A fleet must hold on a slow day too. A capacity has been lowered for that already.
    slower_half = sorted(filter(None, served))[: max(1, len(served) // 2)]
    each = (cell.get("capacity_req_s") or fmean(slower_half)) / measured
    replicas = together * math.ceil(round(rate / (each * together), 9))
    return Sizing(
        replicas,
        None if gpus is None else gpus * replicas // measured,
        price and price * replicas / measured,
        each,
        together,
        setup.is_disaggregated,
        bool(setup.slo) and cell.at_capacity[0].header.load_kind != "open",
    )


def _served(result: Result, replicas: int) -> float | None:
    """An open loop that kept up served what it was offered. Its own rate counts the wait for its last replies too."""
    offered, sent = result.header.cell.rate, result.get("sent_req_s")
    if offered and sent:
        return offered if sent > 0.95 * offered else sent
    if result.header.load_kind == "open":
        return result.get("goodput_req_s") or result.get("req_s")
    steady, whole, served = result.get("steady_tok_s"), result.get("output_tok_s"), result.get("req_s")
    if served and steady and whole:
        served *= steady / whole
    if not served or not result.setup.slo:
        return served
    queued = _with_random_arrivals(result, replicas)
    return queued and min(served, queued)


def _with_random_arrivals(result: Result, replicas: int) -> float | None:
    """A closed loop's users never arrive together, as real ones do. Each of its streams is taken for a slot, in which a
    request takes its recorded time, and a request that finds none free waits. None without those times."""
    ranked, streams = result.reduced.ranked, result.header.cell.concurrency
    limits = {family: ms for family in _WAITED_FOR if (ms := result.setup.slo.get(f"{family}_ms"))}
    if not streams or not ranked.keys() >= {"e2e", *limits}:
        return None
    service_s = [ranked["e2e"].at(share) / 1e3 for share in _SHARES]
    spare_s = [min((ms - ranked[f].at(share) for f, ms in limits.items()), default=math.inf) / 1e3 for share in _SHARES]
    groups = replicas if streams >= replicas else 1
    return groups * highest_rate(streams // groups, service_s, spare_s, ATTAINMENT)
