"""How many times its logged traffic a set-up can take, from a capacity search over a request log."""

from collections.abc import Iterator
from dataclasses import dataclass

from benchproof.analysis.assess import Judge, support
from benchproof.analysis.assessment import Outcome, Region, Support
from benchproof.analysis.conclusions.conclusion import Conclusion
from benchproof.analysis.conclusions.trade_off import each_figure
from benchproof.analysis.rank import order
from benchproof.analysis.reduce.cells import CellResult
from benchproof.record.types import TraceShape

CAPACITY = "capacity_req_s"


@dataclass(frozen=True)
class Pace:
    """One variant's capacity, as a multiple of the log's mean rate."""

    cell: CellResult
    multiple: float | None  # None if even the lowest load of its search missed the SLO
    interval: tuple[float, float] | None
    lowest_tried: float
    is_floor: bool  # the search's highest load met the SLO
    takes_twice: Outcome
    support: Support


@dataclass(frozen=True, eq=False, kw_only=True)
class Headroom(Conclusion):
    kind = "headroom"
    shape: TraceShape
    logged_req_s: float
    paces: list[Pace]  # the highest first
    replayed: int  # the fewest of the log's requests in a probe that the first of them rests on


def headrooms(judge: Judge) -> Iterator[Headroom]:
    for sweep in judge.experiment.sweeps.values():
        for cells in judge.experiment.by_model(cell for cell in sweep if cell.setup.is_search):
            shape = cells[-1].setup.trace
            # An earlier run of the same workload may have replayed another log.
            alike = [cell for cell in cells if cell.setup.trace == shape]
            ranked = [*order(judge, alike, CAPACITY).cells, *filter(_missed_at_once, alike)]
            if shape and shape.mean_req_s and ranked:
                paces = [_pace(judge, cell, shape.mean_req_s) for cell in ranked]
                sizes = (
                    sum(probe.get(count) or 0 for count in ("requests", "cancelled")) for probe in ranked[0].at_capacity
                )
                yield Headroom(
                    support=paces[0].support,
                    cited=each_figure([cell for cell in ranked if CAPACITY in cell.values], CAPACITY),
                    shape=shape,
                    logged_req_s=shape.mean_req_s,
                    paces=paces,
                    replayed=int(min(sizes, default=shape.requests)),
                )


def _missed_at_once(cell: CellResult) -> bool:
    """A server that only gave errors has shown nothing about its capacity."""
    has_replies = any(probe.get("completed") for probe in cell.timed)
    return has_replies and {result.header.status for result in cell.rounds} == {"below-min"}


def _pace(judge: Judge, cell: CellResult, logged_req_s: float) -> Pace:
    statuses = {result.header.status for result in cell.rounds}
    lowest = min(probe.header.cell.rate or 0 for probe in cell.timed) / logged_req_s
    if CAPACITY not in cell.values:
        simulated = judge.doubts.named("simulated") if cell.simulated else []
        return Pace(
            cell, None, None, lowest, False, "no" if lowest <= 2 else "open", support([], simulated, is_open=True)
        )
    estimate, is_floor = cell.estimate(CAPACITY), "above-max" in statuses
    _, twice = judge.bound(cell, CAPACITY, Region(low=2 * logged_req_s))
    outcome = twice.outcome
    # The figure leaves out a round that passed no probe, and is too low for one that failed none.
    if ("below-min" in statuses and outcome == "yes") or (is_floor and outcome == "no"):
        outcome = "open"
    low, high = estimate.ends
    return Pace(
        cell,
        estimate.value / logged_req_s,
        (low / logged_req_s, high / logged_req_s) if estimate.has_interval and not is_floor else None,
        lowest,
        is_floor,
        outcome,
        support([judge.stated_figures([cell], CAPACITY), *([twice] if outcome in ("yes", "no") else [])]),
    )
