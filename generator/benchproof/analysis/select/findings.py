"""The figures and checks that a report lists on their own, outside its tables of cells."""

from collections.abc import Iterator

from msgspec import structs

from benchproof.analysis.reduce.findings import CheckResult, FigureResult
from benchproof.analysis.reduce.rounds import is_plain
from benchproof.analysis.reduce.runs import Run
from benchproof.analysis.select.selection import Selection
from benchproof.record.types import Check, Figure


def select_findings(selection: Selection) -> tuple[list[FigureResult], list[CheckResult]]:
    """A variant's findings come from the runs that its cells come from. Where measured runs have one twice,
    the newest stands; imports keep all of theirs."""
    names: dict[tuple[Run, str], str] = {}  # a variant's name in a run -> its name on the page
    for cell in selection.cells.values():
        names |= {(result.run, result.header.cell.variant): cell.cell.variant for result in cell.results}
    figures: dict[object, FigureResult] = {}
    checks: dict[object, CheckResult] = {}
    for run in selection.used:
        if selection.roles[run] == "shown":
            without_cells = {launch.variant for launch in run.manifest.launches} - {c.variant for c in run.results}
            names |= {(run, variant): variant for variant in without_cells}
        all_named = run.measured or run.lender  # so what belongs to no variant that is shown stays out
        for file, findings in run.findings_for_all:
            for figure in findings.figures:
                then = figure.cell.variant if figure.cell else figure.variant
                name = names.get((run, then or ""), None if all_named else then)
                if run.lender and (figure.cell or figure.group or not then):
                    continue
                if (name or not then) and not (figure.cell and is_plain(figure)):
                    shown = _scoped(figure, name)
                    key = (shown.metric, shown.label, shown.cell, name, shown.group) if run.measured else object()
                    figures[key] = FigureResult(
                        shown, run, file, None, run.recount_of(file, figure.metric, then, figure.group)
                    )
            for check in findings.checks:
                if name := names.get((run, check.variant), None if all_named else check.variant):
                    key = (check.name, name, check.group) if run.measured else object()
                    recount = run.recount_of(file, check.name, check.variant, check.group)
                    checks[key] = CheckResult(structs.replace(check, variant=name), run, file, recount)
    return [*figures.values(), *_in_rounds(selection)], _without_summaries(list(checks.values()))


def _without_summaries(results: list[CheckResult]) -> list[CheckResult]:
    """A count says nothing new beside the cases that add up to it, which another import may have brought."""

    def key(check: Check) -> object:
        return check.suite, check.name, check.variant, check.group, check.passed, check.total

    detailed = {key(result.check) for result in results if result.check.cases}
    return [result for result in results if result.check.cases or key(result.check) not in detailed]


def _in_rounds(selection: Selection) -> Iterator[FigureResult]:
    for cell in selection.cells.values():
        for result in cell.rounds:
            for figure in result.header.figures:
                if not is_plain(figure) and figure.metric != "failed":
                    shown = _scoped(structs.replace(figure, cell=cell.cell), cell.cell.variant)
                    yield FigureResult(shown, result.run, result.file, result.header.number)


def _scoped(figure: Figure, variant: str | None) -> Figure:
    if figure.cell and variant:
        return structs.replace(figure, cell=figure.cell.of(variant), variant=variant, group=figure.cell.group)
    return structs.replace(figure, variant=variant)
