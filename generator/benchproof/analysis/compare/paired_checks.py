"""Sets each variant's checks against the baseline's, case by case."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from benchproof.analysis.issues import Issue
from benchproof.analysis.reduce.findings import CheckResult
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
    invalidated_by: Issue | None = None  # why they can't be paired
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
        """As if the baseline had passed the cases in which it alone gave no whole reply, or marked no answer."""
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


def pair_checks(spec: Spec, results: list[CheckResult]) -> list[CheckPair]:
    """One for each check that both a variant and the baseline have a count of."""
    counted: dict[tuple[str, str | None, str], list[CheckResult]] = {}
    for result in (result for result in results if result.interval):
        counted.setdefault((result.check.name, result.check.group, result.check.variant), []).append(result)
    return [
        _pair(candidates, baselines)
        for (name, group, variant), candidates in counted.items()
        if variant != spec.baseline and (baselines := counted.get((name, group, spec.baseline or "")))
    ]


def _pair(candidates: list[CheckResult], baselines: list[CheckResult]) -> CheckPair:
    candidate, baseline = candidates[-1], baselines[-1]

    def unpaired(why: str, shared: bool = False) -> CheckPair:
        return CheckPair(candidate, baseline, invalidated_by=Issue(why, code="unpaired-cases"), shared=shared)

    if several := [side[0].check.variant for side in (candidates, baselines) if len(side) > 1]:
        return unpaired(f"{wording.listing(several)} has several results. Import each as a variant of its own")
    if bare := [side.check.variant for side in (candidate, baseline) if not side.check.cases]:
        return unpaired(f"there is only a count for {wording.listing(bare)}, and no cases")
    if candidate.check.cases is baseline.check.cases and candidate.run.manifest.checked_as:
        return unpaired("one check was taken for both", shared=True)
    # Cases with no fingerprint can be paired by name within one run, which asked all its variants the same.
    by_name = candidate.run is baseline.run
    ours, theirs = (dict(_keyed(side.check.cases, by_name)) for side in (candidate, baseline))
    if None in (key for key, _ in (*ours, *theirs)):
        return unpaired("an earlier release did not store what each case asked")
    if ours.keys() != theirs.keys():
        alike = f"{len(ours.keys() & theirs.keys())} of {max(len(ours), len(theirs))}"
        return unpaired(f"only {alike} cases had the same prompt, settings and right answer")
    return CheckPair(candidate, baseline, [(case, theirs[key]) for key, case in ours.items()])


def lacks_a_reply(case: Case) -> bool:
    """Whether it failed for an error, or for being cut off. An earlier release did not mark the latter."""
    return not case.passed and (case.cut_off or (case.reply is None and case.fingerprint is not None))


def _lacks_alone(case: Case, other: Case) -> bool:
    return _is_unscored(case) and not _is_unscored(other)


def _is_unscored(case: Case) -> bool:
    return lacks_a_reply(case) or (case.unmarked and not case.passed)


def _keyed(cases: list[Case], by_name: bool) -> Iterator[tuple[tuple[str | None, int], Case]]:
    seen = Counter[str | None]()
    for case in cases:
        key = case.fingerprint or (case.name if by_name else None)
        seen[key] += 1
        yield (key, seen[key]), case


def _outcomes(passes: Iterator[tuple[bool, bool]]) -> Outcomes:
    counts = Counter(passes)
    return Outcomes(counts[True, True], counts[False, True], counts[True, False], counts[False, False])
