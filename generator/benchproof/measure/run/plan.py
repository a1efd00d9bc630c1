"""The order in which a spec's rounds are measured."""

from collections.abc import Iterator
from dataclasses import dataclass

from benchproof.measure.apis import APIS
from benchproof.measure.run.only import CHECKS, EVERYTHING, Only
from benchproof.record.types import Cell
from benchproof.spec.fields import Problem
from benchproof.spec.model import Spec

MAX_ROUNDS = 200_000


@dataclass(frozen=True)
class Step:
    """One round of one cell."""

    cell: Cell
    number: int


@dataclass(frozen=True)
class Turn:
    """The steps that one variant takes in a row, in one launch if its engine is launched."""

    variant: str
    steps: tuple[Step, ...]


@dataclass(frozen=True)
class Plan:
    cells: tuple[Cell, ...]
    turns: tuple[Turn, ...]
    interleaved: bool
    only: Only = EVERYTHING
    checked: tuple[str, ...] = ()  # the variants that take the quality checks

    @property
    def variants(self) -> list[str]:
        return list(dict.fromkeys((*(cell.variant for cell in self.cells), *self.checked)))

    @property
    def starts(self) -> list[str]:
        """The variant of each turn, and then each that is started only to be checked."""
        return [turn.variant for turn in self.turns] + self.variants[len({cell.variant for cell in self.cells}) :]

    @property
    def steps(self) -> list[Step]:
        return [step for turn in self.turns for step in turn.steps]


def make_plan(spec: Spec, only: Only = EVERYTHING) -> Plan:
    """Rounds are the outer loop, and the variant that goes first moves on by one each round, so that
    drift in the machine falls on all variants alike. An engine that starts once takes all its rounds then."""
    cells = {name: [c for c in spec.cells(name) if only.has(name, c.workload)] for name in spec.measured_variants}
    names = [name for name in cells if cells[name]]
    numbers = range(1, spec.rounds + 1)
    interleaved = spec.restart == "round" or all(spec.variants[name].engine.url for name in names)
    if interleaved:
        order = [(names[(n - 1 + i) % len(names)], [n]) for n in numbers for i in range(len(names))]
    else:
        order = [(name, list(numbers)) for name in names]
    turns = (Turn(name, tuple(Step(cell, n) for n in ns for cell in cells[name])) for name, ns in order)
    checked = tuple(name for name in cells if spec.checks.chosen() and only.has(name, CHECKS))
    return Plan(tuple(cell for name in names for cell in cells[name]), tuple(turns), interleaved, only, checked)


def plan_problems(spec: Spec) -> Iterator[Problem]:
    """What stops a valid spec from being measured, its engines apart."""
    if not spec.measured_variants:
        yield Problem((), "there is no variant to measure. Add `engine`, and `variants` to compare several.")
    if not spec.workloads and not spec.checks.chosen():
        yield Problem((), "there is no workload to measure. Add `workloads`.")
    for name, workload in spec.workloads.items():
        for problem in workload.problems():
            yield Problem(("workloads", name, *problem.path), problem.message, problem.at_key)
        if workload.turns and not APIS[workload.api].takes_messages:
            yield Problem(("workloads", name, "turns"), "conversations need `api: chat`.", at_key=True)
    cells = sum(len(spec.cells(name)) for name in spec.measured_variants)
    if cells * spec.rounds > MAX_ROUNDS:
        yield Problem(("rounds",), f"the plan is over the limit of {MAX_ROUNDS:,} rounds in all.")
