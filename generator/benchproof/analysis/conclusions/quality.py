"""What the quality checks found. Speed must not stand alone at the top of a page whose checks found faults."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from benchproof.analysis.compare.findings import CheckResult, FigureResult
from benchproof.analysis.compare.paired_checks import CheckPair
from benchproof.analysis.conclusions import phrases
from benchproof.analysis.conclusions.bounds import is_near, meets
from benchproof.analysis.conclusions.conclusion import Certainty, Conclusion, Recorded, conclude
from benchproof.analysis.limitations.checks import is_small, unanswered, unmarked
from benchproof.analysis.limitations.design import undeclared_in
from benchproof.analysis.reduce.runs import Run
from benchproof.analysis.report import Report
from benchproof.analysis.weighing import Reason
from benchproof.record.types import Check
from benchproof.text import wording

MOST_PAIRS = 3
_VERBS = {"worse": "is worse than", "better": "is better than", "inconclusive": "is not shown to differ from"}


def quality(report: Report) -> Iterator[Conclusion]:
    yield from _paired(report)
    if text := " ".join(_checks(report)):
        variants = [result.check.variant for result in report.checks]
        reasons = [*report.weighing.named("simulated"), *report.weighing.general(variants, "pass_rate")]
        done = [result for result in report.checks if result.interval]
        reasons += reasons_on_counts(report, done)
        ceiling: Certainty = "low" if not done else "high" if all(one.run.measured for one in done) else "moderate"
        by_file: dict[tuple[Run, str], list[Check]] = {}
        for result in sorted(done, key=lambda one: one.check.passed == one.check.total):
            by_file.setdefault((result.run, result.file), []).append(result.check)
        counts = [Recorded(_count(report, checks), *where) for where, checks in by_file.items()]
        yield replace(conclude("quality", "Quality", text, (), reasons, ceiling), recorded=counts)
    kls = [found for found in report.figures if found.figure.metric == "kl" and found.figure.value]
    if measured := [found for found in kls if found.figure.evidence != "stated"]:
        worst = max(measured, key=lambda found: found.figure.value or 0)
        whose = f" ({report.spec.variant_title(worst.subject)})" * bool(worst.subject)
        text = f"The largest KL divergence is {_value(worst)}{whose}"
        text += f"{_against_limit(report, worst)}."
        for found in (one for one in kls if one not in measured and "over" in _against_limit(report, one)):
            text += f" {found.title}, which is only stated, is {_value(found)}{_against_limit(report, found)}."
        differs = any(found.recount and found.recount.stored for found in measured)
        reasons = report.weighing.named("simulated", "fidelity-estimate", *["recount-differs"] * differs)
        reasons += report.weighing.general([found.figure.variant or "" for found in measured], "kl")
        fidelity = conclude("quality", "Fidelity", text, (), reasons, "high" if worst.figure.interval else "low")
        yield replace(fidelity, recorded=[Recorded(_value(worst), worst.run, worst.file)])


def telling_pairs(report: Report) -> list[CheckPair]:
    """The gravest first. Two variants that pass or fail a smoke test alike are no news."""

    def rank(pair: CheckPair) -> tuple[int, float]:
        return [*_VERBS, "withheld"].index(pair.verdict), -abs(pair.difference.value if pair.difference else 0)

    told = (pair for pair in report.check_pairs if pair.flips or (pair.is_accuracy and not pair.shared))
    return sorted(told, key=rank)


def reasons_on_counts(report: Report, results: Sequence[CheckResult]) -> list[Reason]:
    """The limitations that touch these counts, and may not touch another check's."""
    touched = {
        "smoke-check": any(is_small(result.check) for result in results),
        "unanswered-cases": any(unanswered(result.check) for result in results),
        "unmarked-answers": any(unmarked(result.check) for result in results),
        "not-recomputed": any(result.recount and result.recount.scorer for result in results),
        "recount-differs": any(result.recount and result.recount.stored for result in results),
    }
    return report.weighing.named(*(code for code, touches in touched.items() if touches))


def reasons_on_pairs(report: Report, pairs: Sequence[CheckPair], turns: bool) -> list[Reason]:
    """`turns` says that the statement turns on the cases that got no whole reply."""
    sides = [side for pair in pairs for side in pair.sides]
    unlike = any(undeclared_in(report, pair) for pair in pairs)
    return [
        *report.weighing.named("simulated", *["undeclared-difference"] * unlike),
        *(
            replace(reason, decides=True) if reason.code == "unanswered-cases" and turns else reason
            for reason in reasons_on_counts(report, sides)
        ),
        *report.weighing.general([side.check.variant for side in sides], "pass_rate"),
    ]


def _turns_on_unanswered(pair: CheckPair) -> bool:
    """Whether the side that is clearly behind would not be, had its replies all been whole and right."""
    if pair.verdict == "worse":
        return pair.excused.difference_points().high >= 0
    return pair.verdict == "inconclusive" and pair.reason is not None


def _paired(report: Report) -> Iterator[Conclusion]:
    if not (pairs := telling_pairs(report)):
        return
    decided = [pair for pair in pairs if pair.verdict in ("better", "worse")]
    shown = (decided or pairs)[:MOST_PAIRS]
    text = " ".join(_pair_sentence(report, pair) for pair in shown)
    others = Counter(pair.verdict for pair in pairs if pair not in shown)
    if others:
        listed = wording.listing(f"{count} {verdict}" for verdict, count in others.items())
        text += f" {'Other comparisons' if others.total() > 1 else 'The other comparison'}: {listed}."
    sides = list(dict.fromkeys(side for pair in shown for side in pair.sides))
    ceiling: Certainty = "low" if not decided else "high" if all(side.run.measured for side in sides) else "moderate"
    subject = "Accuracy" if any(pair.is_accuracy for pair in shown) else "Checks, case by case"
    reasons = reasons_on_pairs(report, shown, any(map(_turns_on_unanswered, shown)))
    found = conclude("quality", subject, text, (), reasons, ceiling)
    yield replace(found, recorded=[Recorded(_count(report, [side.check], True), side.run, side.file) for side in sides])


def _pair_sentence(report: Report, pair: CheckPair) -> str:
    ours, theirs = (report.spec.variant_title(side.check.variant) for side in pair.sides)
    where = f"In {pair.name}{phrases.in_group(report, pair.candidate.check.group)}"
    counts = " against ".join(f"{side.check.passed}/{side.check.total}" for side in pair.sides)
    if pair.difference is None:
        return f"{where}, {ours} can't be paired with {theirs}, as {pair.withheld}."
    value, low, high = pair.difference
    size = f"{value:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"
    behind = ours if value < 0 else theirs
    doubt = f" But {behind} often gave no whole reply, which could explain that." * _turns_on_unanswered(pair)
    return f"{where}, {ours} {_VERBS[pair.verdict]} {theirs}: {counts}, {size}; {pair.flip_counts}.{doubt}"


def _count(report: Report, checks: list[Check], named: bool = False) -> str:
    passed, total = sum(check.passed or 0 for check in checks), sum(check.total or 0 for check in checks)
    alone = named or len({check.variant for check in checks}) == 1 < len(report.variants)
    kind = f"{checks[0].name} " * (len({check.name for check in checks}) == 1)
    # A task's cases are judged once for each of its metrics.
    noun = "verdicts" if not kind and any(check.suite for check in checks) else "cases"
    return f"{passed} of {total} {kind}{noun}" + f" for {report.spec.variant_title(checks[0].variant)}" * alone


def failed_checks(report: Report) -> dict[str, str]:
    """A sentence for each check in which a case failed."""
    flawed: dict[str, list[str]] = {}
    for check in (result.check for result in report.checks if result.interval and result.check.evidence != "stated"):
        if check.passed != check.total:
            who = report.spec.variant_title(check.variant)
            flawed.setdefault(check.name, []).append(f"{check.passed}/{check.total} for {who}")
    return {name: f"The {name} check passed {wording.listing(counts)}." for name, counts in flawed.items()}


def _checks(report: Report) -> Iterator[str]:
    done = [result.check for result in report.checks if result.interval and result.check.evidence != "stated"]
    flawed = failed_checks(report)
    yield from flawed.values()
    if clean := [check.name for check in done if check.name not in flawed]:
        yield f"Every case of {wording.listing(clean)} passed."
    if lacking := [f"{r.check.name} (variant {r.check.variant})" for r in report.checks if not r.interval]:
        yield f"Not checked: {wording.listing(lacking)}."
    checked = {result.check.variant for result in report.checks}
    if checked and (others := [name for name in report.variants if name not in checked]):
        yield f"There are no checks of {phrases.variants(report, others)}."


def _value(found: FigureResult) -> str:
    return wording.quantity(found.figure.value, "kl", found.figure.resolution)


def _against_limit(report: Report, found: FigureResult) -> str:
    figure, value = found.figure, found.figure.value or 0
    for claim in report.spec.claims:
        if (
            claim.metric == "kl"
            and claim.at_most
            and claim.label in (None, figure.label)
            and claim.variant in (None, figure.variant)
        ):
            side = "over" if not meets(claim, value) else "near" if is_near(claim, value) else "within"
            return f", {side} its limit of {claim.at_most:g}"
    return ""
