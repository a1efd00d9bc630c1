"""Works a run's pass counts and fidelity figures out again, from the replies and the scores that it stores."""

import math
from collections.abc import Mapping
from functools import cache

from msgspec import Struct, structs

from benchproof.record.reader import StoredRun
from benchproof.record.types import Case, Check, Figure, Findings
from benchproof.scoring import fidelity
from benchproof.scoring.recounts import Recount, Subject
from benchproof.scoring.rules import MALFORMED, RETIRED, RULES, is_unmarked, judge

_ROUNDING = 1e-9  # machines differ in the last digits of a logarithm


class Recounted(Struct, frozen=True):
    findings: list[tuple[str, Findings]]  # each with its file's name
    recounts: list[tuple[Subject, Recount]]


def recount(run: StoredRun, runs: Mapping[str, StoredRun]) -> Recounted:
    """`runs` are the report's, by id: a reference may have been scored in another."""
    findings, recounts = [], []
    compare = cache(lambda *names: _fidelity(run, runs, *names))
    for file, stored in run.findings():
        checks, figures = [], []
        for check in stored.checks:
            checks.append(again := _check(check))
            if check.cases:
                recounts.append((Subject(file, check.name, check.variant, check.group), _how_counted(check, again)))
        for figure in stored.figures:
            if figure.value is not None and figure.variant and figure.source == fidelity.file_name(figure.variant):
                found = compare(figure.variant, figure.reference_variant, figure.reference_run)
                figure, how = _figure(figure, found)
                recounts.append((Subject(file, figure.metric, figure.variant or "", figure.group), how))
            figures.append(figure)
        findings.append((file, Findings(figures=figures, checks=checks)))
    return Recounted(findings, recounts)


def _check(check: Check) -> Check:
    if not check.cases:
        return check
    cases = [*map(_case, check.cases)]
    return structs.replace(check, cases=cases, passed=sum(case.passed for case in cases), total=len(cases))


def _case(case: Case) -> Case:
    try:
        verdict = judge(case)
    except MALFORMED:
        return structs.replace(case, expected=None)
    case = structs.replace(case, unmarked=is_unmarked(case))
    return (
        case
        if verdict is None or verdict[0] == case.passed
        else structs.replace(case, passed=verdict[0], reason=verdict[1])
    )


def _how_counted(stored: Check, again: Check) -> Recount:
    kept = [case for case in again.cases if not (case.expected and case.expected.rule in RULES)]
    changed = sum(then.passed != now.passed for then, now in zip(stored.cases, again.cases, strict=True))
    differs = changed or (stored.passed, stored.total) != (again.passed, again.total)
    scorer = next((case.expected.rule for case in kept if case.expected and case.expected.rule not in RETIRED), None)
    return Recount(len(kept), scorer, f"{stored.passed}/{stored.total}" if differs else None)


def _fidelity(
    run: StoredRun, runs: Mapping[str, StoredRun], variant: str, reference: str | None, reference_run: str | None
) -> fidelity.FidelityFigures | None:
    """Earlier releases did not name the reference. But only a run's own reference has scored the text twice."""
    home = runs.get(reference_run) if reference_run else run
    names = [reference] if reference else dict.fromkeys(launch.variant for launch in run.manifest.launches)
    candidates = filter(None, (fidelity.read_scores(home, name) for name in names if home))
    theirs, ours = (
        next((candidate for candidate in candidates if reference or candidate.again), None),
        fidelity.read_scores(run, variant),
    )
    if not (theirs and ours and ours.positions and len(theirs.positions) == len(ours.positions)):
        return None
    return fidelity.compare(ours, theirs, itself=home is run and theirs.variant == variant)


def _figure(stored: Figure, found: fidelity.FidelityFigures | None) -> tuple[Figure, Recount]:
    if found is None:
        return stored, Recount(kept=stored.samples or 1)
    again = found.applied_to(stored)
    if stored.interval is None:  # that release did not store where the passages end
        again = structs.replace(again, interval=None, unlisted=stored.unlisted)
    if all(math.isclose(a, b, abs_tol=_ROUNDING) for a, b in zip(_numbers(stored), _numbers(again), strict=True)):
        return stored, Recount()  # so that every machine builds the same bytes
    return again, Recount(stored=f"{stored.value:.4g}")


def _numbers(figure: Figure) -> tuple[float, ...]:
    return figure.value or 0, figure.samples or 0, figure.unlisted or 0, *(figure.interval or (0, 0))
