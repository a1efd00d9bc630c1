"""Two cells that are set against each other, and which of their rounds go together."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.values import Values
from benchproof.analysis.stats.intervals import CONFIDENCE, FEWEST_ROUNDS
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.spec.model import Spec


@dataclass(frozen=True, eq=False)
class Pair:
    candidate: CellResult
    baseline: CellResult

    @property
    def sides(self) -> tuple[CellResult, CellResult]:
        return self.candidate, self.baseline

    @cached_property
    def interleaved(self) -> bool:
        runs = {result.run for side in self.sides for result in side.results}
        return len({(run.lender, run.series) for run in runs}) == 1 and all(run.manifest.interleaved for run in runs)

    @property
    def confidence(self) -> float:
        return max(side.confidence or CONFIDENCE for side in self.sides)

    def repeats_ttft(self, metric: str) -> bool:
        """True for the time to the first answer, where no reply reasoned before it."""
        return METRICS[metric].family == "first_answer" and not any(side.has_reasoning for side in self.sides)

    def earlier_looks(self) -> Iterator["Pair"]:
        """The pair as it stood before each extension, the latest first."""
        runs = list(dict.fromkeys(result.run for result in self.candidate.results))
        for count in range(len(runs) - 1, 0, -1) if runs[-1].manifest.extends else ():
            ours, theirs = ([r for r in side.results if r.run not in runs[count:]] for side in self.sides)
            if theirs:
                yield Pair(CellResult(self.candidate.cell, ours), CellResult(self.baseline.cell, theirs))

    def samples(self, metric: str) -> tuple[list[float], list[float], bool]:
        """Each side's values by round, and whether they are paired. Pairing drops a round that one side lacks."""
        shared = [
            (a[metric].value, b[metric].value) for a, b in self._shared_rounds.values() if metric in a and metric in b
        ]
        if len(shared) >= FEWEST_ROUNDS:
            return [ours for ours, _ in shared], [theirs for _, theirs in shared], True
        return self.candidate.by_round(metric), self.baseline.by_round(metric), False

    def log_ratios(self, metric: str) -> dict[int, float]:
        """By the number of each round that the two shared."""
        both = ((number, a.get(metric), b.get(metric)) for number, (a, b) in self._shared_rounds.items())
        return {number: math.log(a.value / b.value) for number, a, b in both if a and b and min(a.value, b.value) > 0}

    @cached_property
    def _shared_rounds(self) -> dict[int, tuple[Values, Values]]:
        if not self.interleaved:
            return {}
        ours, theirs = ({result.header.number: result.reduced.values for result in side.rounds} for side in self.sides)
        return {number: (ours[number], theirs[number]) for number in sorted(ours.keys() & theirs.keys())}

    @cached_property
    def all_values(self) -> list[Values]:
        return [result.reduced.values for side in self.sides for result in side.results]

    @cached_property
    def prompts_differ(self) -> bool:
        ours, theirs = (
            {result.header.number: result.header.fingerprint for result in side.rounds if result.header.fingerprint}
            for side in self.sides
        )
        return any(ours[number] != theirs[number] for number in ours.keys() & theirs.keys())


def make_pairs(spec: Spec, cells: dict[Cell, CellResult]) -> list[Pair]:
    """Each cell with the baseline's at its point. Where the baseline has none, or there is no baseline, with
    the first there: readers compare those too, so the rules must look at them."""
    first: dict[Cell, CellResult] = {}
    for cell, result in cells.items():
        first.setdefault(cell.of(""), cells.get(cell.of(spec.baseline or ""), result))
    return [Pair(result, first[cell.of("")]) for cell, result in cells.items() if first[cell.of("")] is not result]
