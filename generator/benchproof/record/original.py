"""What a replication's run keeps of the report that it replicates.

It is sealed before the first round, so what counts as replicated is fixed before any result is known. It is part of the
run format: a new field needs a default.
"""

from typing import Any, Literal

from benchproof.record.types import Cell, Record

Facts = dict[str, str]  # a setting's name -> its value, in words


class Setups(Record, frozen=True, kw_only=True):
    variants: dict[str, Facts] = {}
    workloads: dict[str, Facts] = {}
    report: Facts = {}


class Size(Record, frozen=True, kw_only=True):
    """A figure, or the ratio of two, with its interval if it has one."""

    value: float
    low: float | None = None
    high: float | None = None

    @property
    def ends(self) -> tuple[float, float]:
        return self.value if self.low is None else self.low, self.value if self.high is None else self.high


class ClaimCase(Record, frozen=True, kw_only=True):
    """A cell, a figure or a check on which a claim was decided."""

    cell: Cell | None = None
    variant: str | None = None
    name: str | None = None  # of the check, or the figure's label
    group: str | None = None  # of the check or the figure


class TheirClaim(Record, frozen=True, kw_only=True, tag="claim"):
    claim: dict[str, Any]  # under the spec's keys
    status: Literal["holds", "fails", "not-shown"]
    cases: list[tuple[ClaimCase, float | None]]  # each with its change in percent or in points, or with its figure


class Effect(Record, frozen=True, kw_only=True):
    cell: Cell
    against: Cell
    ratio: Size


class TheirChange(Record, frozen=True, kw_only=True, tag="change"):
    """The cases in which one variant differed from another in the same way."""

    metric: str
    direction: Literal["better", "worse", "level"]
    cases: list[Effect]
    ratio: Size  # over all the cases


class TheirChoice(Record, frozen=True, kw_only=True, tag="choice"):
    """The best variant for a goal, or within an SLO."""

    metric: str
    cell: Cell  # the best
    ties: list[str] = []
    has_slo: bool = False


class TheirFigure(Record, frozen=True, kw_only=True, tag="figure"):
    """A speed as it is, in a report that found no difference between variants."""

    metric: str
    cell: Cell
    figure: Size


TheirFinding = TheirClaim | TheirChange | TheirChoice | TheirFigure


class Original(Record, frozen=True, kw_only=True):
    report: str
    title: str
    source: str  # a git address without its credentials, or a folder's name
    is_folder: bool = False
    commit: str | None = None
    is_uncommitted: bool = False  # the folder's spec or runs are not those of that commit
    author: str | None = None  # of the commit
    credits: list[str] = []  # for the results that it imported
    days: list[str] = []  # the first and the last on which it was measured
    spec_sha256: str
    runs: dict[str, str]  # the folder of each run that its page shows -> that run's digest
    copied_to: str | None = None  # the folder of this project that holds the files which its spec names
    simulated: bool = False
    retractions: list[str] = []  # each in a sentence
    baseline: str | None = None
    noise_band_pct: float
    setups: Setups
    findings: list[TheirFinding]
