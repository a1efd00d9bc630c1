"""What the quality checks found. Speed must not stand alone at the top of a page whose checks found faults."""

from collections.abc import Iterator
from dataclasses import replace

from benchproof.analysis.compare.findings import FigureResult
from benchproof.analysis.conclusions import phrases
from benchproof.analysis.conclusions.bounds import is_near, meets
from benchproof.analysis.conclusions.conclusion import Certainty, Conclusion, Recorded, conclude
from benchproof.analysis.reduce.runs import Run
from benchproof.analysis.report import Report
from benchproof.record.types import Check
from benchproof.text import wording


def quality(report: Report) -> Iterator[Conclusion]:
    if text := " ".join(_checks(report)):
        variants = [result.check.variant for result in report.checks]
        reasons = [*report.weighing.named("simulated", "smoke-check"), *report.weighing.general(variants, "pass_rate")]
        done = [result for result in report.checks if result.interval]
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
        reasons = report.weighing.named("simulated", "fidelity-estimate")
        reasons += report.weighing.general([found.figure.variant or "" for found in measured], "kl")
        fidelity = conclude("quality", "Fidelity", text, (), reasons, "high" if worst.figure.interval else "low")
        yield replace(fidelity, recorded=[Recorded(_value(worst), worst.run, worst.file)])


def _count(report: Report, checks: list[Check]) -> str:
    passed, total = sum(check.passed or 0 for check in checks), sum(check.total or 0 for check in checks)
    alone = len({check.variant for check in checks}) == 1 < len(report.variants)
    kind = f"{checks[0].name} " * (len({check.name for check in checks}) == 1)
    return f"{passed} of {total} {kind}cases" + f" for {report.spec.variant_title(checks[0].variant)}" * alone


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
