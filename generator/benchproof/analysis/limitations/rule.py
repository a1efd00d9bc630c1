"""What a limitation rule is, and the register of them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.runs import Result
from benchproof.analysis.report import Report
from benchproof.record.types import Cell

Severity = Literal["grave", "caution", "note"]
SEVERITIES: tuple[Severity, ...] = ("grave", "caution", "note")
# What it does to a conclusion that it touches. One that `describes` tells how to read a figure, and moves none.
Bearing = Literal["confounds", "weakens", "describes"]
# What it touches: its cells' figures, only comparisons with them, every figure, or every claim.
Scope = Literal["cells", "comparisons", "report", "claims"]
Bias = Literal["flatters", "understates"]  # a figure is too good or too poor, by an amount that has no bound
Reanalysis = Callable[[Result], Mapping[str, float]]  # the figures that a round would have had without the weakness


@dataclass(frozen=True)
class Instance:
    """One case of a weakness: a sentence with its evidence, the cells and metrics that it touches, and its size."""

    text: str
    cells: tuple[Cell, ...] = ()
    metrics: tuple[str, ...] = ()  # empty: all that its rule reaches
    again: Reanalysis | None = None  # None: its size is unknown
    bias: Bias | None = None  # for the metrics that `again` does not give
    voids: tuple[str, ...] = ()  # metrics on which it leaves no verdict standing
    bearing: Bearing | None = None  # None: as its rule
    rounds: tuple[Result, ...] = ()  # those whose timelines show it


Finder = Callable[[Report], Iterable[Instance]]


@dataclass(frozen=True)
class Need:
    """What a rule must have to look at. Without it, the rule's silence shows nothing."""

    lack: str  # follows "as"
    is_met: Callable[[Report], bool]


def in_every_round(lack: str, has: Callable[[Result], object]) -> Need:
    return Need(lack, lambda report: all(has(one) for cell in report.cells for one in cell.timed or cell.results))


def in_some_cell(lack: str, has: Callable[[CellResult], object]) -> Need:
    return Need(lack, lambda report: any(map(has, report.cells)))


COMPARED = Need("no variants are compared", lambda report: bool(report.pairs))
RECORDS = in_every_round("some rounds have no per-request records", lambda one: one.reduced.evidence == "requests")
REPLIES = in_some_cell("no request was valid", lambda cell: cell.get("completed") != 0)
TIMES = in_every_round("some rounds don't tell when each request ran", lambda one: one.reduced.timed)
MEASURED = in_every_round("an import doesn't tell", lambda one: one.run.measured)
COUNTS = in_every_round("some rounds don't count their requests", lambda one: one.get("failed") is not None)
ROUNDS = Need("some results have a single round", lambda report: all(len(cell.rounds) > 1 for cell in report.cells))


@dataclass(frozen=True)
class Rule:
    code: str
    severity: Severity
    title: str
    when: str
    remedy: str
    check: Finder
    at_plan: bool  # it needs no results, so `plan` runs it
    minor: bool  # it goes after the others of its severity
    bearing: Bearing
    scope: Scope
    reach: tuple[str, ...]  # how the names of the metrics that it can move begin; empty for all
    excuses: bool  # whether a bound that was broken may have been broken by the measuring, and not by the server
    needs: tuple[Need, ...]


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
    reach: tuple[str, ...] = (),
    excuses: bool = True,
    needs: tuple[Need, ...] = (),
) -> Callable[[Finder], Finder]:
    """Registers a rule. Its docstring says when it fires, and goes into the manual. It yields its gravest
    instance first. Unless it says otherwise, a note describes and any other rule weakens."""

    def register(check: Finder) -> Finder:
        when = " ".join(str(check.__doc__).split())
        effect = bearing or ("describes" if severity == "note" else "weakens")
        RULES[code] = Rule(
            code, severity, title, when, remedy, check, at_plan, minor, effect, scope, reach, excuses, needs
        )
        return check

    return register


def gather(findings: Iterable[tuple[str, Cell]], metrics: tuple[str, ...] = ()) -> list[Instance]:
    """One instance for each distinct sentence, with all the cells that earned it."""
    cells: dict[str, dict[Cell, None]] = {}
    for text, cell in findings:
        cells.setdefault(text, {})[cell] = None
    return [Instance(text, tuple(concerned), metrics) for text, concerned in cells.items()]
