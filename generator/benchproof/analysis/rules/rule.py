"""What a rule is, and the register of them."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from benchproof.analysis.experiment import Experiment
from benchproof.analysis.issues import Bearing, Issue, Scope
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.runs import Result
from benchproof.record.types import Cell

Severity = Literal["grave", "caution", "note"]
SEVERITIES: tuple[Severity, ...] = ("grave", "caution", "note")
Finder = Callable[[Experiment], Iterable[Issue]]


@dataclass(frozen=True)
class Need:
    """What a rule must have to look at. Without it, the rule's silence shows nothing."""

    lack: str  # follows "as"
    is_met: Callable[[Experiment], bool]


def in_every_round(lack: str, has: Callable[[Result], object]) -> Need:
    def is_met(experiment: Experiment) -> bool:
        return all(has(result) for cell in experiment.cells for result in cell.timed or cell.results)

    return Need(lack, is_met)


def in_some_cell(lack: str, has: Callable[[CellResult], object]) -> Need:
    return Need(lack, lambda experiment: any(map(has, experiment.cells)))


COMPARED = Need("no variants are compared", lambda experiment: bool(experiment.pairs))
RECORDS = in_every_round("some rounds have no per-request records", lambda r: r.reduced.evidence == "requests")
REPLIES = in_some_cell("no request was valid", lambda cell: cell.get("completed") != 0)
TIMES = in_every_round("some rounds don't tell when each request ran", lambda result: result.reduced.timed)
MEASURED = in_every_round("an import doesn't tell", lambda result: result.run.measured)
COUNTS = in_every_round("some rounds don't count their requests", lambda result: result.get("failed") is not None)
ROUNDS = Need("some results have a single round", lambda experiment: all(len(c.rounds) > 1 for c in experiment.cells))


@dataclass(frozen=True, eq=False, kw_only=True)
class Rule:
    code: str
    severity: Severity
    title: str
    when: str
    remedy: str
    check: Finder
    at_plan: bool  # it needs no results, so `plan` runs it
    minor: bool  # it goes after the others of its severity
    is_footnote: bool  # it tells how a figure was made, and could change nothing that a reader concludes
    needs: tuple[Need, ...]
    # These go to each of its issues, and mean what they do there.
    bearing: Bearing
    scope: Scope
    reach: Collection[str]
    is_measurement_artifact: bool

    def find(self, experiment: Experiment) -> Iterator[Issue]:
        for issue in self.check(experiment):
            yield replace(
                issue,
                code=self.code,
                title=self.title,
                bearing=issue.bearing or self.bearing,
                scope=self.scope,
                reach=self.reach,
                is_measurement_artifact=self.is_measurement_artifact,
            )


RULES: dict[str, Rule] = {}


def rule(
    code: str,
    severity: Severity,
    title: str,
    remedy: str,
    at_plan: bool = False,
    minor: bool = False,
    *,
    bearing: Bearing | None = None,
    scope: Scope = "cells",
    reach: Collection[str] = (),
    is_measurement_artifact: bool = True,
    is_footnote: bool = False,
    needs: tuple[Need, ...] = (),
) -> Callable[[Finder], Finder]:
    """Registers a rule. Its docstring says when it fires, and goes into the manual. It yields its gravest issue first.

    Unless it says otherwise, a note describes and any other rule weakens.
    """

    def register(check: Finder) -> Finder:
        RULES[code] = Rule(
            code=code,
            severity=severity,
            title=title,
            when=" ".join(str(check.__doc__).split()),
            remedy=remedy,
            check=check,
            at_plan=at_plan,
            minor=minor,
            is_footnote=is_footnote,
            needs=needs,
            bearing=bearing or ("describes" if severity == "note" else "weakens"),
            scope=scope,
            reach=reach,
            is_measurement_artifact=is_measurement_artifact,
        )
        return check

    return register


def gather(findings: Iterable[tuple[str, Cell]], metrics: Collection[str] = ()) -> list[Issue]:
    """One issue for each distinct sentence, with all the cells that earned it."""
    cells: dict[str, dict[Cell, None]] = {}
    for text, cell in findings:
        cells.setdefault(text, {})[cell] = None
    return [Issue(text, tuple(concerned), metrics) for text, concerned in cells.items()]
