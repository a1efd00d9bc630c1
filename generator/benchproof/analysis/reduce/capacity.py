"""The result of each capacity search, recomputed from its probes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import msgspec

from benchproof.analysis.reduce.rounds import Reduced
from benchproof.analysis.reduce.values import Value
from benchproof.analysis.stats.intervals import geometric_mean
from benchproof.record.types import Cell, Round, Settings
from benchproof.spec.slo import CAPACITY_OF, Search, searched_cell

_NEAR = 1.11  # the probes within this factor of a rate speak for it: two steps of the default ladder
_HEADROOM = 0.7  # of the misses that are allowed. The rest is for the bursts that no probe happened to meet
_STEP_DOWN = 1.01


@dataclass(frozen=True)
class Probe:
    load: float
    attainment: float | None  # None if a latency that the SLO names was not measured
    passed: bool
    file: str
    header: Round
    cost: Value | None
    requests: float


@dataclass(frozen=True)
class Capacity:
    """One round's search. The true capacity lies from `highest_passed` up to `lowest_failed`."""

    cell: Cell  # it has no load
    number: int
    metric: str
    probes: list[Probe]  # in the order of measuring
    highest_passed: float | None  # None: even the search's `min` failed
    lowest_failed: float | None  # None: even its `max` passed, so the result is only a floor
    finished: bool
    attainment: float  # the share of a probe's requests that must meet the SLO

    @property
    def file(self) -> str:
        """The probe that the result rests on."""
        return next((probe for probe in self.probes if probe.load == self.highest_passed), self.probes[0]).file

    @property
    def step(self) -> float:
        """How many times the result the true capacity may be. Streams are whole, so one more is no doubt."""
        low, high = self.highest_passed, self.lowest_failed
        return (high - (self.metric == "capacity_streams")) / low if low and high and high > low else 1

    def as_round(self) -> Reduced:
        """The result as a round of the search's own cell, so that it is compared and judged like any metric.
        Its `status` is `found`, `above-max`, `below-min` or `unfinished`; the last two have no value."""
        best, first = self.highest_passed, self.probes[0].header
        status = "below-min" if best is None else "above-max" if self.lowest_failed is None else "found"
        header = Round(
            cell=self.cell,
            number=self.number,
            launch=first.launch,
            started=first.started,
            fingerprint=first.fingerprint,  # every variant's first probe is at the same load
            status=status if self.finished else "unfinished",
        )
        values = {self.metric: Value(best)} if best is not None and self.finished else {}
        if values and (cost := next(probe.cost for probe in self.probes if probe.load == best)):
            values["usd_per_mtok"] = cost
        return Reduced(header=header, evidence="requests", values=values)


def capacities(workloads: dict[str, Settings], rounds: Iterable[tuple[str, Reduced]]) -> Iterator[Capacity]:
    """`workloads` are a run's, from its manifest, and `rounds` are its own, each with its file's name."""
    searches = {name: msgspec.convert(keys["search"], Search) for name, keys in workloads.items() if "search" in keys}
    found: dict[tuple[Cell, int], list[Probe]] = {}
    for file, reduced in rounds:
        header = reduced.header
        cell, load = searched_cell(header.cell)
        if load and (search := searches.get(cell.workload)):
            values = reduced.values
            attainment = values["slo_attainment"].value if "slo_attainment" in values else None
            passed = search.passes(attainment or 0)
            probe = Probe(load, attainment, passed, file, header, values.get("usd_per_mtok"), reduced.judged)
            found.setdefault((cell, header.number), []).append(probe)
    for (cell, number), probes in found.items():
        search, outcomes = searches[cell.workload], {probe.load: probe.passed for probe in probes}
        finished, share = search.next_load(outcomes) is None, search.attainment_pct / 100
        yield Capacity(cell, number, CAPACITY_OF[search.over], probes, *search.bracket(outcomes), finished, share)


def pooled_rate(searches: Sequence[Capacity]) -> float | None:
    """The rate that the probes of all these rounds bear out together. None if no round found one.

    Random arrivals miss the SLO in rare bursts, so most probes see fewer misses than a long run would, and the mean
    of the rounds' results is too high. It is lowered until the probes near it have few enough misses among them, but
    not below the lowest round's result.
    """
    results = [search.highest_passed for search in searches if search.finished and search.highest_passed]
    if not results:
        return None
    probes = [probe for search in searches for probe in search.probes]
    allowed = _HEADROOM * (1 - searches[-1].attainment)
    rate = geometric_mean(results)
    while rate > min(results) and _missed_share(probes, rate) > allowed:
        rate /= _STEP_DOWN
    return max(rate, min(results))


def _missed_share(probes: Sequence[Probe], rate: float) -> float:
    near = [probe for probe in probes if rate / _NEAR <= probe.load <= rate * _NEAR]
    missed = sum(probe.requests * (1 - (probe.attainment or 0)) for probe in near)
    return missed / max(1, sum(probe.requests for probe in near))
