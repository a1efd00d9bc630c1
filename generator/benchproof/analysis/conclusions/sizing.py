"""How much of a setting it takes to serve a rate, if each further replica adds as much as those that were measured."""

import math
from dataclasses import dataclass
from statistics import fmean

from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.runs import Result


@dataclass(frozen=True)
class Sizing:
    replicas: int
    gpus: int | None
    usd_per_hour: float | None
    req_s_each: float  # of one replica
    is_whole: bool  # a replica is all of a set-up that prefills and decodes apart


def size_for(cell: CellResult, rate: float) -> Sizing | None:
    """None if the cell tells no rate of requests."""
    served = [_served(result) for result in cell.at_capacity]
    if not served or not all(served):
        return None
    setup = cell.setup
    gpus, price, measured = setup.gpus, setup.usd_per_hour, setup.replicas
    # Replicas that share a GPU, or a price, come only together.
    together = measured if (setup.price and setup.price.per == "hour") or (gpus or 0) % measured else 1
    each = fmean(filter(None, served)) / measured
    replicas = together * math.ceil(round(rate / (each * together), 9))
    return Sizing(
        replicas,
        None if gpus is None else gpus * replicas // measured,
        price and price * replicas / measured,
        each,
        setup.is_disaggregated,
    )


def _served(result: Result) -> float | None:
    """An open loop that kept up served what it was offered. Its own rate counts the wait for its last replies too."""
    offered, sent = result.header.cell.rate, result.get("sent_req_s")
    if offered and sent:
        return offered if sent > 0.95 * offered else sent
    return result.get("goodput_req_s") or result.get("req_s")
