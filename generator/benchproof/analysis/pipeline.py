"""The steps from a spec and its runs to a report."""

from functools import cache

from benchproof.analysis.conclusions import answer
from benchproof.analysis.conclusions.citations import Prose, cite_all, review
from benchproof.analysis.conclusions.claims import judge
from benchproof.analysis.limitations import Limitation, find_limitations
from benchproof.analysis.reduce.runs import Run, reduce_in
from benchproof.analysis.report import Report, compare_runs
from benchproof.record.types import Manifest, Round
from benchproof.spec.file import SpecFile


def analyse(file: SpecFile, runs: list[Run], only: str | None = None) -> Report:
    """`runs` are oldest first. With `only`, that run is judged alone, without the prose, which may cite the others."""
    with file.naming():
        report = compare_runs(file, runs, only)
        report.limitations = find_limitations(report)
        report.claims = [judge(report, claim) for claim in file.spec.claims]
        report.answer = answer.answer(report)
        report.prose = Prose("", [], {}) if only else cite_all(report)
    return report


def foresee(file: SpecFile, manifest: Manifest, rounds: list[Round], earlier: list[Run]) -> list[Limitation]:
    """The limitations that a rehearsed design will earn, whatever its results.

    It refuses what would stop the analysis once they are in, such as a variant that is bound to no run.
    """
    reduced = [(str(index), reduce_in(manifest, one)) for index, one in enumerate(rounds)]
    with file.naming():
        run = Run(manifest.run, manifest, rounds=reduced, rehearsed=True)
        return find_limitations(compare_runs(file, [*earlier, run], run.id))


def awaited_figures(file: SpecFile, runs: list[Run]) -> list[str]:
    """Checks the prose's references, and returns the names in them that only an import could bring."""
    with file.naming():
        return review(file.spec, cache(lambda: {found.figure.metric for found in compare_runs(file, runs).figures}))
