"""The steps from a spec and its runs to a report."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from benchproof.analysis.attempts import Memory, PastClaim, list_attempts
from benchproof.analysis.compare.borrowing import Lenders
from benchproof.analysis.conclusions.change import changes
from benchproof.analysis.conclusions.citations import Prose, cite_all, review
from benchproof.analysis.conclusions.claims import ClaimResult, judge
from benchproof.analysis.conclusions.headline import headline
from benchproof.analysis.conclusions.quality import quality
from benchproof.analysis.conclusions.ranking import load_rankings, ranking_conclusions
from benchproof.analysis.conclusions.trade_off import find_curves, trade_offs
from benchproof.analysis.contests import hold_contests
from benchproof.analysis.goal.recommendation import recommend
from benchproof.analysis.history.shifts import shift_conclusions
from benchproof.analysis.limitations import Limitation, find_limitations
from benchproof.analysis.reduce.runs import Run, reduce_in
from benchproof.analysis.report import Report, compare_runs
from benchproof.analysis.traffic.mixes import find_crowding, mix_conclusions
from benchproof.analysis.traffic.replies import reasoning_conclusions, turn_conclusions
from benchproof.analysis.weighing import Weighing
from benchproof.errors import InputError, suggest
from benchproof.metrics import METRICS
from benchproof.record.types import Manifest, Round
from benchproof.spec.file import SpecFile


def analyse(
    file: SpecFile,
    runs: list[Run],
    only: str | None = None,
    strays: Mapping[str, list[Run]] | None = None,
    lenders: Lenders | None = None,
    memory: Memory | None = None,
) -> Report:
    """`runs` are oldest first. With `only`, that run is judged alone, without the prose, which may cite the others."""

    def judge_past(then: SpecFile, seen: list[Run], run: str | None) -> list[PastClaim]:
        def judge_now() -> list[PastClaim]:
            return [*map(PastClaim.of, _judged(compare_runs(then, seen, run, lenders)))]

        # What another report lends can change, though these runs can't.
        is_settled = not any(variant.origin for variant in then.spec.variants.values())
        return memory(seen, judge_now) if memory and is_settled else judge_now()

    with file.naming():
        measured = compare_runs(file, runs, only, lenders)
        measured.attempts = list_attempts(measured, strays or {}, judge_past)
        claims = _judged(measured)
        band = file.spec.noise_band_pct
        report = replace(
            measured,
            comparisons={key: measured.weighing.qualified(one, band) for key, one in measured.comparisons.items()},
        )
        report.limitations, report.claims = measured.limitations, claims
        report.prose = Prose("", [], {}) if only else cite_all(report)
        report.weighing = _weighing(report, report.prose.limitations or file.spec.limitation_texts)
        report.contests = hold_contests(report)
        report.recommendation = advice = recommend(report)
        by_load, curves, crowding = load_rankings(report), find_curves(report), find_crowding(report)
        report.conclusions = [
            *(result.conclusion for result in claims),
            *([advice.conclusion] if advice else []),
            *shift_conclusions(report),
            *ranking_conclusions(report, by_load),
            *changes(report),
            *trade_offs(report, curves),
            *mix_conclusions(report, crowding),
            *reasoning_conclusions(report),
            *turn_conclusions(report),
            *quality(report),
        ]
        report.headline = headline(report, by_load, curves, crowding)
    return report


def _judged(report: Report) -> list[ClaimResult]:
    report.limitations = find_limitations(report)
    report.weighing = _weighing(report, report.spec.limitation_texts)
    return [judge(report, claim) for claim in report.spec.claims]


def _weighing(report: Report, texts: list[str]) -> Weighing:
    own = [(one, text) for one, text in zip(report.spec.limitations, texts, strict=False) if not isinstance(one, str)]
    for stated, _ in own:
        known = (*report.spec.variants, *report.variants)
        for name in (
            name for name in stated.variants if name not in known and report.cells and not report.selection.judged
        ):
            raise InputError(f"limitations: there is no variant '{name}'. {suggest(name, known)}")
        for name in (name for name in stated.metrics if name not in METRICS):
            raise InputError(f"limitations: there is no metric '{name}'. {suggest(name, METRICS)}")
    lent = (one for loan in report.selection.loans for one in loan.lender.weighing.own_for(loan))
    return Weighing(report.limitations, [*own, *lent])


def foresee(
    file: SpecFile, manifest: Manifest, rounds: list[Round], earlier: list[Run], lenders: Lenders
) -> list[Limitation]:
    """The limitations that a rehearsed design will earn, whatever its results.

    It refuses what would stop the analysis once they are in, such as a variant that is bound to no run.
    """
    reduced = [(str(index), reduce_in(manifest, one)) for index, one in enumerate(rounds)]
    with file.naming():
        run = Run(manifest.run, manifest, rounds=reduced, rehearsed=True)
        return find_limitations(compare_runs(file, [*earlier, run], run.id, lenders))


def awaited_figures(file: SpecFile, runs: list[Run], lenders: Lenders) -> list[str]:
    """Checks the prose's references, and returns the names in them that only an import could bring."""
    with file.naming():
        return review(
            file.spec, cache(lambda: {found.figure.metric for found in compare_runs(file, runs, None, lenders).figures})
        )
