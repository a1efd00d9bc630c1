"""What the quality checks found, in words."""

from collections.abc import Sequence

from benchproof.analysis.assessment import CheckChange
from benchproof.analysis.conclusions.quality import Accuracy, Fidelity, PassCounts
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.reduce.findings import CheckResult, FigureResult
from benchproof.analysis.reduce.runs import Run
from benchproof.record.types import Check
from benchproof.report.words import claims, phrases, verdicts
from benchproof.report.words.sentences import Record, Said, joined
from benchproof.text import wording

_VERBS = {"worse": "is worse than", "better": "is better than", "inconclusive": "is not clearly different from"}


def accuracy(experiment: Experiment, conclusion: Accuracy) -> Said:
    sentences = [_change(experiment, change) for change in conclusion.changes]
    if others := conclusion.others:
        listed = wording.listing(f"{count} {verdict}" for verdict, count in others.items())
        sentences.append(f"{'Other comparisons' if others.total() > 1 else 'The other comparison'}: {listed}.")
    sides = dict.fromkeys(side for change in conclusion.changes for side in change.sides)
    records = [Record(_count(experiment, [side.check], is_named=True), side.run, side.file) for side in sides]
    is_accuracy = any(change.is_accuracy for change in conclusion.changes)
    return Said(
        "Accuracy" if is_accuracy else "Checks, case by case", wording.lowered(sentences[0]), records, sentences[1:]
    )


def pass_counts(experiment: Experiment, conclusion: PassCounts) -> Said:
    results, failed = conclusion.results, failed_checks(experiment)
    sentences = [*failed.values()]
    if clean := [check.name for check in _counted(results) if check.name not in failed]:
        sentences.append(
            f"Every case passed in the {wording.listing(clean)} {'checks' if len(set(clean)) > 1 else 'check'}."
        )
    if lacking := [f"{r.check.name} (variant {r.check.variant})" for r in results if not r.interval]:
        sentences.append(f"Not checked: {wording.listing(lacking)}.")
    if conclusion.unchecked:
        sentences.append(f"There are no checks of {phrases.variants(experiment, conclusion.unchecked)}.")
    by_file: dict[tuple[Run, str], list[Check]] = {}
    for result in sorted((r for r in results if r.interval), key=lambda r: r.check.passed == r.check.total):
        by_file.setdefault((result.run, result.file), []).append(result.check)
    records = [Record(_count(experiment, checks), *where) for where, checks in by_file.items()]
    return Said("Quality", wording.lowered(joined(*sentences[:1])), records, sentences[1:])


def fidelity(experiment: Experiment, conclusion: Fidelity) -> Said:
    largest = conclusion.largest
    whose = f" for {experiment.spec.variant_title(largest.subject)}" if largest.subject else ""
    text, sentences = f"the largest KL divergence is {_value(largest)}{whose}{_against_limit(conclusion, largest)}.", []
    for stated in conclusion.stated_over_limit:
        sentences.append(
            f"{stated.title}, which is only stated, is {_value(stated)}{_against_limit(conclusion, stated)}."
        )
    return Said("Fidelity", text, [Record(_value(largest), largest.run, largest.file)], sentences)


def failed_checks(experiment: Experiment) -> dict[str, str]:
    """A sentence for each check in which a case failed."""
    counts: dict[str, list[str]] = {}
    for check in _counted(experiment.checks):
        if check.passed != check.total:
            who = experiment.spec.variant_title(check.variant)
            unmarked = f" ({check.unmarked} unmarked)" if check.unmarked else ""
            counts.setdefault(check.name, []).append(f"{who} passed {check.passed} of {check.total}{unmarked}")
    return {name: f"In the {name} check, {wording.listing(counts[name])}." for name in counts}


def _counted(results: Sequence[CheckResult]) -> list[Check]:
    return [result.check for result in results if result.interval and result.check.evidence != "stated"]


def _change(experiment: Experiment, change: CheckChange) -> str:
    ours, theirs = (experiment.spec.variant_title(side.check.variant) for side in change.sides)
    where = f"In {change.name}{phrases.in_group(experiment, change.candidate.check.group)}"
    if change.difference is None:
        return f"{where}, {ours} can't be paired with {theirs}, as {verdicts.check_reason(change)}."
    value, low, high = change.difference
    size = f"{value:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"
    evidence = f"{verdicts.counts(change)}, {size}; {verdicts.flips(change)}"
    text = f"{where}, {ours} {_VERBS[change.verdict]} {theirs}: {evidence}."
    if change.turns_on_unanswered:
        name, side = (ours, change.candidate) if value < 0 else (theirs, change.baseline)
        lack = "no whole reply or no marked answer" if side.check.unmarked else "no whole reply"
        text += f" But {name} often gave {lack}, which could explain that."
    return text


def _count(experiment: Experiment, checks: list[Check], is_named: bool = False) -> str:
    passed, total = sum(check.passed or 0 for check in checks), sum(check.total or 0 for check in checks)
    if len({check.name for check in checks}) == 1:
        text = f"{passed} of {total} {checks[0].name} cases"
    else:  # a task's cases are judged once for each of its metrics
        text = f"{passed} of {total} {'verdicts' if any(check.suite for check in checks) else 'cases'}"
    if is_named or len({check.variant for check in checks}) == 1 < len(experiment.variants):
        text += f" for {experiment.spec.variant_title(checks[0].variant)}"
    return text


def _value(found: FigureResult) -> str:
    return wording.quantity(found.figure.value, "kl", found.figure.resolution)


def _against_limit(conclusion: Fidelity, found: FigureResult) -> str:
    claim, value = conclusion.limits.get(found), found.figure.value
    if claim is None or value is None:
        return ""
    side = "over" if not claim.allows(value) else "near" if claims.is_near(claim, value) else "within"
    return f", {side} its limit of {claim.at_most:g}"
