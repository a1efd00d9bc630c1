"""The values that `assess` gives: how a statement came out, how certain that is, and which issues bear on it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from benchproof.analysis.compare.comparisons import Comparison
from benchproof.analysis.compare.paired_checks import CheckPair
from benchproof.analysis.issues import Issue

Certainty = Literal["very-low", "low", "moderate", "high"]
CERTAINTIES: tuple[Certainty, ...] = get_args(Certainty)  # lowest first
Outcome = Literal["yes", "no", "open", "invalid"]
Verdict = Literal["better", "worse", "equivalent", "inconclusive", "indicative", "withheld"]
Direction = Literal["better", "worse", "level", "unclear", "withheld"]


class Region(NamedTuple):
    """Where a statement says that a figure, or a ratio of two, lies."""

    low: float = -math.inf
    high: float = math.inf

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high


@dataclass(frozen=True)
class Doubt:
    """An issue, as it bears on one estimate."""

    issue: Issue
    shift: float | None = None  # the log of the factor by which the estimate would change without it, if that is known
    unbounded: Literal["lower", "higher", "either"] | None = None  # which way the truth may lie, by any amount
    favours: str | None = None  # a variant
    can_change_outcome: bool = True  # False if the variant has itself to blame, so that its loss stands
    decides: bool = False  # the statement can't be said to stand

    @property
    def size_pct(self) -> float | None:
        return None if self.shift is None else abs(math.expm1(self.shift)) * 100

    @property
    def is_confound(self) -> bool:
        return self.issue.bearing == "confounds"

    @property
    def could_overturn(self) -> bool | None:
        """None if that can't be told."""
        if self.decides or self.is_confound:
            return True
        return None if self.shift is None else False


@dataclass(frozen=True)
class Assessment:
    outcome: Outcome
    certainty: Certainty  # of its evidence, whichever way that points
    doubts: list[Doubt]

    @property
    def deciding(self) -> list[Doubt]:
        return [doubt for doubt in self.doubts if doubt.decides]


@dataclass(frozen=True)
class Support:
    """How far a conclusion can be trusted, and the few issues that are likeliest to change it."""

    certainty: Certainty
    doubts: Sequence[Doubt] = ()


class Change(Comparison, frozen=True, eq=False, kw_only=True):
    """A comparison with its verdict. One with no interval is `indicative`, and still has a direction."""

    verdict: Verdict
    direction: Direction
    widened_for: Sequence[Issue] = ()  # its interval reaches as far as these could move it

    @property
    def is_near_the_band(self) -> bool:
        """True if its interval shows a difference, but not that the difference is larger than the noise band."""
        if self.direction != "unclear" or self.widened_for or self.low_pct is None or self.high_pct is None:
            return False
        return self.verdict == "inconclusive" and (self.low_pct > 0 or self.high_pct < 0)

    @property
    def has_moved(self) -> bool:
        return self.direction in ("better", "worse")


@dataclass(frozen=True, eq=False, kw_only=True)
class CheckChange(CheckPair):
    """A pair of checks with its verdict."""

    verdict: Literal["better", "worse", "inconclusive", "withheld"]
    turns_on_unanswered: bool  # the side that is clearly behind would not be, had all its replies been whole and right


def lowest(grades: Iterable[Certainty]) -> Certainty:
    return min(grades, key=CERTAINTIES.index, default="very-low")
