"""The spec's keys for latency objectives, and for the search for the highest load that meets them."""

import math
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Annotated, Literal

from msgspec import Meta, structs

from benchproof.record.types import Cell
from benchproof.spec.fields import Positive, Problem, Section, doc

# A setting is within the SLO if this share of its requests meet every limit.
ATTAINMENT = 0.99
CAPACITY_OF = {"rate": "capacity_req_s", "concurrency": "capacity_streams"}  # the metric that a search gives
SEARCHED = tuple(CAPACITY_OF.values())
# Misses come in bursts. A probe that can afford fewer than this mostly meets no burst, and passes over the capacity.
_AFFORDED_MISSES = 5

Rate = Annotated[float, Meta(ge=0.001, le=1_000_000)]


class Slo(Section, frozen=True, kw_only=True):
    ttft_ms: Annotated[Positive | None, doc("The longest time to the first token.")] = None
    first_answer_ms: Annotated[
        Positive | None, doc("The longest time to the first token after any reasoning. A reply with none misses it.")
    ] = None
    tpot_ms: Annotated[Positive | None, doc("The longest time per output token.")] = None
    e2e_ms: Annotated[Positive | None, doc("The longest time to the last token.")] = None


class Search(Section, frozen=True, kw_only=True):
    over: Annotated[Literal["rate", "concurrency"], doc("The kind of load that is varied.")]
    min: Annotated[Rate, doc("The lowest load to try, and the first.")] = 1
    max: Annotated[Rate, doc("The highest load to try.")]
    attainment_pct: Annotated[
        float, Meta(gt=0, le=100), doc("A probe passes if this share of its requests meets every SLO.")
    ] = 99
    precision_pct: Annotated[
        float, Meta(ge=0.5, le=100), doc("The step between neighbouring loads, and so the result's precision.")
    ] = 5

    def loads(self) -> list[float]:
        """Every load that may be probed. A fixed ladder makes variants and rounds meet at the same loads."""
        found = {self.min, self.max}
        load = self.min
        while (load := load * (1 + self.precision_pct / 100)) < self.max:
            found.add(round(load) if self.over == "concurrency" else float(f"{load:.3g}"))
        return sorted(load for load in found if self.min <= load <= self.max)

    def next_load(self, passed: Mapping[float, bool]) -> float | None:
        """Doubles until a probe fails, then halves the gap. None once the result is known."""
        best, ceiling = self.bracket(passed)
        untried = [load for load in self.loads() if (best or 0) < load and (ceiling is None or load < ceiling)]
        if not untried:
            return None
        if best is None:
            return untried[0]
        if ceiling is None:
            return next((load for load in untried if load >= 2 * best), untried[-1])
        return untried[len(untried) // 2]

    def is_scouting(self, passed: Mapping[float, bool], load: float) -> bool:
        """True while it doubles the load in search of one that fails, so that a higher probe is still to come."""
        return all(passed.values()) and load < self.max

    def bracket(self, passed: Mapping[float, bool]) -> tuple[float | None, float | None]:
        """The highest load that passed, and the lowest that failed."""
        best = max((load for load, ok in passed.items() if ok), default=None)
        return best, min((load for load, ok in passed.items() if not ok), default=None)

    def passes(self, attainment: float) -> bool:
        return round(100 * attainment, 9) >= self.attainment_pct

    @property
    def least_requests(self) -> int:
        """Those that a probe of a rate gets by default. Where no miss is allowed, as many as for 99%."""
        return math.ceil(round(100 * _AFFORDED_MISSES / (100 - self.attainment_pct or 1), 6))

    def allowed_misses(self, requests: int) -> int:
        """The most requests that can miss the SLO in a probe of so many that passes."""
        return next(misses for misses in count() if not self.passes(1 - (misses + 1) / requests))

    def probe(self, cell: Cell, load: float) -> Cell:
        """The cell that probes a load."""
        if self.over == "concurrency":
            return structs.replace(cell, concurrency=int(load))
        return structs.replace(cell, rate=float(load))

    def problems(self) -> Iterator[Problem]:
        if self.min >= self.max:
            yield Problem(("search", "max"), f"must be more than `min`, which is {self.min:g}.")
        if self.over == "concurrency" and (self.min % 1 or self.max % 1):
            yield Problem(("search",), "`min` and `max` count streams, so they must be whole numbers.", at_key=True)


def searched_cell(probe: Cell) -> tuple[Cell, float]:
    """The cell of the search that a probe belongs to, which has no load; and the probe's load."""
    return structs.replace(probe, concurrency=None, rate=None), probe.rate or probe.concurrency or 0
