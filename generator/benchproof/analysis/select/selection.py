"""Chooses which runs' results a report shows, and keeps account of those that it leaves out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.runs import Result, Run, in_series, pooled, with_extended
from benchproof.analysis.select.borrowing import Loan
from benchproof.analysis.select.earlier import Previous, Setback, find_previous, pinned_runs
from benchproof.analysis.select.sittings import Sitting, find_sittings, latest_of
from benchproof.errors import InputError, suggest
from benchproof.record.lineage import deleted_runs
from benchproof.record.types import Cell
from benchproof.spec.model import PREVIOUS, Spec

RunRole = Literal[
    "shown", "bound", "superseded", "empty", "replaced", "excluded", "not pinned", "not judged", "borrowed"
]


@dataclass(frozen=True)
class Selection:
    cells: dict[Cell, CellResult]  # in the order of the page
    roles: dict[Run, RunRole]  # other reports' runs, then all of its own, oldest first
    superseded: list[CellResult]  # earlier measurements of cells that are shown
    deleted: list[str]  # runs that a later run lists, and that are gone
    judged: Run | None = None  # the one run that was asked for
    loans: Sequence[Loan] = ()
    previous: Previous = field(default_factory=Previous)
    bound: Sequence[Run] = ()  # those that bound variants take results from
    whole: Mapping[Cell, list[Result]] = field(default_factory=dict)  # its own cells, with their earlier sittings
    sittings: Mapping[Result, Sitting] = field(default_factory=dict)  # of the imported results that are dated

    @property
    def current(self) -> list[Run]:
        """The run that is judged, with those that it extends; or else all that are shown."""
        return with_extended(self.judged, self.roles) if self.judged else self.runs("shown")

    def runs(self, *roles: RunRole) -> list[Run]:
        return [run for run, role in self.roles.items() if role in roles]

    def is_withdrawn(self, run: Run) -> bool:
        """Whether it is an import that was taken back. What it holds may be the reason, so no site shows it."""
        return not run.measured and self.roles.get(run) in ("excluded", "replaced")

    @property
    def used(self) -> list[Run]:
        return self.runs("shown", "bound", "borrowed")


def select(
    spec: Spec, runs: list[Run], only: str | None, loans: Sequence[Loan], unpassed: Mapping[str, Setback]
) -> Selection:
    """For each cell, the newest measured run that has it, and its latest sitting among the imports. With `only`,
    that run alone. A run's extensions are part of it. Either way, a variant that is bound to a run or another report
    takes its cells from there."""
    by_id = {run.id: run for run in runs}
    deleted = deleted_runs([run.manifest for run in runs], spec.runs.exclude)[0]
    _check_ids(spec, [run.id for run in runs if not run.rehearsed], deleted)
    judged = by_id[only] if only else None
    roles, previous = _left_out(spec, runs, judged), find_previous(spec, runs, judged, unpassed)
    bound = dict(_bound_cells(spec, by_id))
    in_use = {result for results in bound.values() for result in results}
    chosen: dict[Cell, list[Result]] = {}
    superseded = []
    for series in reversed(in_series(run for run in runs if run not in roles)):
        roles |= {run: "superseded" if run.results else "shown" if run.findings else "empty" for run in series}
        for cell, results in pooled(series).items():
            if results[0] in in_use and results[-1] in in_use:
                continue  # it must not also stand in under the name that it had then
            is_bound = cell.variant in spec.variants and spec.variants[cell.variant].is_bound
            if is_bound or (series[0].measured and any(result.run.measured for result in chosen.get(cell, []))):
                superseded.append(CellResult(cell, results))
            else:
                chosen[cell] = results + chosen.get(cell, [])
                roles |= {result.run: "shown" for result in results}
    whole, sittings = chosen, find_sittings(result for results in chosen.values() for result in results)
    chosen = {cell: latest_of(results, sittings) for cell, results in whole.items()}
    bound = {cell: latest_of(results, find_sittings(results)) for cell, results in bound.items()} | previous.cells
    sources = list({result.run: None for results in bound.values() for result in results})
    roles |= {run: "bound" for run in sources if roles[run] != "shown"}
    borrowed = {here: loan.lender.cells[there].results for loan in loans for there, here in loan.cells.items()}
    chosen |= bound | borrowed
    cells = {cell: CellResult(cell, chosen[cell]) for cell in _page_order(spec, runs, list(chosen))}
    before = (run for run in (runs[: runs.index(judged)] if judged else ()) if run.measured)
    for series in reversed(in_series(run for run in before if judged and run.series != judged.series)):
        earlier = pooled(series).items()
        superseded += [CellResult(cell, own) for cell, own in earlier if cell in cells and own[0] not in in_use]
    lent: dict[Run, RunRole] = {result.run: "borrowed" for results in borrowed.values() for result in results}
    ordered = lent | {run: roles[run] for run in runs}
    return Selection(cells, ordered, superseded[::-1], deleted, judged, loans, previous, sources, whole, sittings)


def _left_out(spec: Spec, runs: list[Run], judged: Run | None) -> dict[Run, RunRole]:
    if judged:
        return {run: "not judged" for run in runs if run.id not in (judged.id, *judged.manifest.extends)}
    roles: dict[Run, RunRole] = {}
    pinned = pinned_runs(spec, runs)
    for run in runs:
        if run.id in spec.runs.exclude:
            roles[run] = "excluded"
        elif pinned and run.id not in pinned:
            roles[run] = "not pinned"
    # To withdraw a correction must not publish again what it corrected or masked. That takes a pin.
    replacing = (run for run in runs if run.finished and not (pinned and run in roles))
    replaced = {earlier for run in replacing for earlier in run.manifest.replaces}
    for run in runs:
        if run.id in replaced:
            roles.setdefault(run, "replaced")
    return roles


def _bound_cells(spec: Spec, runs: dict[str, Run]) -> Iterator[tuple[Cell, list[Result]]]:
    for name, variant in spec.variants.items():
        if variant.run is not None and not variant.follows:
            cells = pooled(with_extended(runs[variant.run], runs.values()))
            then = _name_then(name, variant.run_variant, variant.run, cells)
            yield from ((cell.of(name), results) for cell, results in cells.items() if cell.variant == then)


def _name_then(name: str, given: str | None, run: str, cells: Iterable[Cell]) -> str:
    names = list(dict.fromkeys(cell.variant for cell in cells))
    then = given or (names[0] if len(names) == 1 else name)
    if then not in names:
        raise InputError(
            f"variants.{name}: run {run} has no variant '{then}'. Set `run_variant`. {suggest(then, names)}"
        )
    return then


def _check_ids(spec: Spec, known: list[str], deleted: list[str]) -> None:
    wanted = [("runs.pin", run) for run in spec.runs.pin]
    wanted += [("runs.exclude", run) for run in spec.runs.exclude if run not in deleted]
    wanted += [
        (f"variants.{name}.run", variant.run)
        for name, variant in spec.variants.items()
        if variant.run and not variant.follows
    ]
    for key, run in wanted:
        if run not in known:
            choices = [*known[-5:], PREVIOUS] if key.startswith("variants.") else known[-5:]
            raise InputError(f"{key}: this report has no run '{run}'. {suggest(run, choices)}")


def _page_order(spec: Spec, runs: list[Run], cells: list[Cell]) -> list[Cell]:
    """Names go in the spec's order, then in the order in which they were first stored."""
    stored = [cell for run in runs for cell in run.results] + cells

    def ranks(*names: str | None) -> dict[str | None, int]:
        return {name: rank for rank, name in enumerate(dict.fromkeys(names))}

    groups = ranks(None, *spec.groups, *(cell.group for cell in stored))
    workloads = ranks(*spec.workloads, *(cell.workload for cell in stored))
    variants = ranks(spec.baseline, *spec.variants, *(cell.variant for cell in stored))

    def key(cell: Cell) -> tuple[float, ...]:
        point = (value or 0 for value in (cell.length, cell.depth, cell.rate, cell.concurrency))
        return groups[cell.group], workloads[cell.workload], *point, variants[cell.variant]

    return sorted(cells, key=key)
