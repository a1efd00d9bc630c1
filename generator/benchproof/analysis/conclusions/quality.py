"""What the quality checks found. Speed must not stand alone at the top of a page whose checks found faults."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from benchproof.analysis.assess import Judge, support
from benchproof.analysis.assessment import CheckChange
from benchproof.analysis.conclusions.conclusion import Conclusion
from benchproof.analysis.reduce.findings import CheckResult, FigureResult
from benchproof.spec.page import Claim

MOST_PAIRS = 3
_GRAVEST_FIRST = ("worse", "better", "inconclusive", "withheld")


@dataclass(frozen=True, eq=False, kw_only=True)
class Accuracy(Conclusion):
    """Variants against the baseline, case by case."""

    kind = "quality"
    changes: list[CheckChange]
    others: Counter[str]  # the verdicts of those that it leaves out

    @property
    def has_news(self) -> bool:
        return any(change.verdict in ("better", "worse") for change in self.changes)

    @property
    def is_graded(self) -> bool:
        return self.has_news


@dataclass(frozen=True, eq=False, kw_only=True)
class PassCounts(Conclusion):
    kind = "quality"
    results: list[CheckResult]
    unchecked: list[str]  # variants

    @property
    def has_news(self) -> bool:
        return any(result.check.passed != result.check.total for result in self.results)


@dataclass(frozen=True, eq=False, kw_only=True)
class Fidelity(Conclusion):
    kind = "quality"
    largest: FigureResult  # of the KL divergences that were measured
    stated_over_limit: list[FigureResult]
    limits: dict[FigureResult, Claim]

    @property
    def has_news(self) -> bool:
        return any(not claim.allows(found.figure.value or 0) for found, claim in self.limits.items())


def quality_conclusions(judge: Judge) -> Iterator[Conclusion]:
    if changes := telling_check_changes(judge.check_changes):
        yield _accuracy(judge, changes)
    results = judge.experiment.checks
    checked = {result.check.variant for result in results}
    unchecked = [name for name in judge.experiment.variants if checked and name not in checked]
    if unchecked or any(result.interval is None or result.check.evidence != "stated" for result in results):
        has_no_count = not any(result.interval for result in results)
        basis = support([], judge.doubts.on_checks(results), is_open=has_no_count)
        yield PassCounts(support=basis, results=results, unchecked=unchecked)
    if fidelity := _fidelity(judge):
        yield fidelity


def telling_check_changes(changes: Sequence[CheckChange]) -> list[CheckChange]:
    """The gravest first. Two variants that pass or fail a smoke test alike are no news."""

    def weight(change: CheckChange) -> tuple[int, float]:
        return _GRAVEST_FIRST.index(change.verdict), -abs(change.difference.value if change.difference else 0)

    return sorted((c for c in changes if c.flips or (c.is_accuracy and not c.shared)), key=weight)


def _accuracy(judge: Judge, changes: list[CheckChange]) -> Accuracy:
    decided = [change for change in changes if change.verdict in ("better", "worse")]
    told = (decided or changes)[:MOST_PAIRS]
    doubts = judge.doubts.on_check_pairs(told, any(change.turns_on_unanswered for change in told))
    others = Counter[str](change.verdict for change in changes if change not in told)
    return Accuracy(support=support([], doubts, is_open=not decided), changes=told, others=others)


def _fidelity(judge: Judge) -> Fidelity | None:
    values = {f: f.figure.value for f in judge.experiment.figures if f.figure.metric == "kl" and f.figure.value}
    measured = [found for found in values if found.figure.evidence != "stated"]
    if not measured:
        return None
    limits = {found: claim for found in values if (claim := _limit(judge, found))}
    largest = max(measured, key=lambda found: values[found])
    doubts = judge.doubts.named("simulated", "fidelity-estimate")
    if any(found.recount and found.recount.stored for found in measured):
        doubts += judge.doubts.named("recount-differs")
    doubts += judge.doubts.general((found.figure.variant or "" for found in measured), "kl")
    return Fidelity(
        support=support([], doubts, is_open=largest.figure.interval is None),
        largest=largest,
        stated_over_limit=[f for f, claim in limits.items() if f not in measured and not claim.allows(values[f])],
        limits=limits,
    )


def _limit(judge: Judge, found: FigureResult) -> Claim | None:
    figure, claims = found.figure, (claim for claim in judge.spec.claims if claim.metric == "kl" and claim.at_most)
    return next((c for c in claims if c.label in (None, figure.label) and c.variant in (None, figure.variant)), None)
