"""Sets each variant's checks against the baseline's, case by case."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from benchproof.analysis.compare.findings import CheckResult
from benchproof.analysis.stats.proportions import Outcomes, ScoreInterval
from benchproof.record.types import Case
from benchproof.spec.model import Spec
from benchproof.text import wording

CasePair = tuple[Case, Case]  # the candidate's, and the baseline's


@dataclass(frozen=True, eq=False)
class CheckPair:
    candidate: CheckResult
    baseline: CheckResult
    cases: list[CasePair] = field(default_factory=list)
    withheld: str | None = None  # why they can't be paired
    shared: bool = False  # one of them took the check for both

    @property
    def name(self) -> str:
        return self.candidate.check.name

    @property
    def is_accuracy(self) -> bool:
        """As opposed to a test for a broken set-up."""
        return self.name == "answers" or self.candidate.check.suite is not None

    @property
    def sides(self) -> tuple[CheckResult, CheckResult]:
        return self.candidate, self.baseline

    @cached_property
    def flips(self) -> list[CasePair]:
        """Those that were lost come first."""
        return sorted((pair for pair in self.cases if pair[0].passed != pair[1].passed), key=lambda p: p[0].passed)

    @cached_property
    def outcomes(self) -> Outcomes:
        return _outcomes((ours.passed, theirs.passed) for ours, theirs in self.cases)

    @cached_property
    def credited(self) -> Outcomes:
        """As if the baseline had passed the cases in which it alone gave no whole reply."""
        return _outcomes((ours.passed, theirs.passed or _lacks_alone(theirs, ours)) for ours, theirs in self.cases)

    @cached_property
    def excused(self) -> Outcomes:
        """Likewise for the candidate."""
        return _outcomes((ours.passed or _lacks_alone(ours, theirs), theirs.passed) for ours, theirs in self.cases)

    @cached_property
    def difference(self) -> ScoreInterval | None:
        return self.outcomes.difference_points() if self.cases else None

    @cached_property
    def change(self) -> ScoreInterval | None:
        return self.outcomes.change_pct()

    @cached_property
    def verdict(self) -> Literal["better", "worse", "inconclusive", "withheld"]:
        """Nothing is better for the baseline's errors and cut-off replies, and the candidate's own are no excuse."""
        if self.difference is None:
            return "withheld"
        if self.difference.high < 0:
            return "worse"
        return "better" if self.credited.difference_points().low > 0 else "inconclusive"

    @property
    def reason(self) -> str | None:
        """Why it has no verdict, where its interval doesn't show that."""
        if self.verdict == "inconclusive" and self.difference and self.difference.low > 0:
            return "the baseline's errors and cut-off replies could explain the gain"
        return self.withheld

    @property
    def flip_counts(self) -> str:
        lost, gained = self.outcomes.lost, self.outcomes.gained
        return f"{wording.count(lost, 'case')} lost and {gained} gained" if self.flips else "no case flipped"


def pair_checks(spec: Spec, results: list[CheckResult]) -> list[CheckPair]:
    """One for each check that both a variant and the baseline have a count of."""
    found: dict[tuple[str, str | None, str], list[CheckResult]] = {}
    for result in (result for result in results if result.interval):
        found.setdefault((result.check.name, result.check.group, result.check.variant), []).append(result)
    return [
        _pair(own, theirs)
        for (name, group, variant), own in found.items()
        if variant != spec.baseline and (theirs := found.get((name, group, spec.baseline or "")))
    ]


def _pair(own: list[CheckResult], theirs: list[CheckResult]) -> CheckPair:
    candidate, baseline = own[-1], theirs[-1]
    ours_cases, their_cases = candidate.check.cases, baseline.check.cases
    if several := [side[0].check.variant for side in (own, theirs) if len(side) > 1]:
        why = f"{wording.listing(several)} has several results. Import each as a variant of its own"
        return CheckPair(candidate, baseline, withheld=why)
    if bare := [side.check.variant for side in (candidate, baseline) if not side.check.cases]:
        return CheckPair(
            candidate, baseline, withheld=f"there is only a count for {wording.listing(bare)}, and no cases"
        )
    if ours_cases is their_cases and candidate.run.manifest.checked_as:
        return CheckPair(candidate, baseline, withheld="one check was taken for both", shared=True)
    # A release that stored no fingerprints asked all the variants of one run the same under each name.
    by_name = candidate.run is baseline.run
    ours, others = (dict(_keyed(cases, by_name)) for cases in (ours_cases, their_cases))
    if None in (key for key, _ in (*ours, *others)):
        return CheckPair(candidate, baseline, withheld="an earlier release did not store what each case asked")
    if ours.keys() != others.keys():
        alike = f"{len(ours.keys() & others.keys())} of {max(len(ours), len(others))}"
        why = f"only {alike} cases had the same prompt, settings and right answer"
        return CheckPair(candidate, baseline, withheld=why)
    return CheckPair(candidate, baseline, [(case, others[key]) for key, case in ours.items()])


def lacks_a_reply(case: Case) -> bool:
    """Whether it failed for an error, or for being cut off. An earlier release did not mark the latter."""
    return not case.passed and (case.cut_off or (case.reply is None and case.fingerprint is not None))


def _lacks_alone(case: Case, other: Case) -> bool:
    return lacks_a_reply(case) and not lacks_a_reply(other)


def _keyed(cases: list[Case], by_name: bool) -> Iterator[tuple[tuple[str | None, int], Case]]:
    seen = Counter[str | None]()
    for case in cases:
        key = case.fingerprint or (case.name if by_name else None)
        seen[key] += 1
        yield (key, seen[key]), case


def _outcomes(passes: Iterator[tuple[bool, bool]]) -> Outcomes:
    counts = Counter(passes)
    return Outcomes(counts[True, True], counts[False, True], counts[True, False], counts[False, False])
