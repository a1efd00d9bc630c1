"""What a limitation rule is, and the register of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from benchproof.analysis.report import Report
from benchproof.record.types import Cell

Severity = Literal["grave", "caution", "note"]
SEVERITIES: tuple[Severity, ...] = ("grave", "caution", "note")


@dataclass(frozen=True)
class Instance:
    """One case of a weakness: a sentence with its evidence, and the cells and metrics that it touches."""

    text: str
    cells: tuple[Cell, ...] = ()
    metrics: tuple[str, ...] = ()  # empty: the cell as a whole


Finder = Callable[[Report], Iterable[Instance]]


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


RULES: dict[str, Rule] = {}


def rule(
    code: str, severity: Severity, title: str, remedy: str, at_plan: bool = False, minor: bool = False
) -> Callable[[Finder], Finder]:
    """Registers a rule. Its docstring says when it fires, and goes into the manual. It yields its gravest
    instance first."""

    def register(check: Finder) -> Finder:
        RULES[code] = Rule(code, severity, title, " ".join(str(check.__doc__).split()), remedy, check, at_plan, minor)
        return check

    return register


def gather(findings: Iterable[tuple[str, Cell]], metrics: tuple[str, ...] = ()) -> list[Instance]:
    """One instance for each distinct sentence, with all the cells that earned it."""
    cells: dict[str, dict[Cell, None]] = {}
    for text, cell in findings:
        cells.setdefault(text, {})[cell] = None
    return [Instance(text, tuple(concerned), metrics) for text, concerned in cells.items()]
