"""What the quality checks found. Speed must not stand alone at the top of a page whose checks found faults."""

from collections.abc import Iterator

from benchproof.analysis.compare.findings import FigureResult
from benchproof.analysis.conclusions.bounds import is_near, meets
from benchproof.analysis.conclusions.conclusion import Certainty, Conclusion, conclude
from benchproof.analysis.report import Report
from benchproof.text import wording


def quality(report: Report) -> Iterator[Conclusion]:
    if text := " ".join(_checks(report)):
        variants = [result.check.variant for result in report.checks]
        reasons = [*report.weighing.named("simulated", "smoke-check"), *report.weighing.general(variants, "pass_rate")]
        done = [result for result in report.checks if result.interval]
        ceiling: Certainty = "low" if not done else "high" if all(one.run.measured for one in done) else "moderate"
        yield conclude("quality", "Quality", text, (), reasons, ceiling)
    kls = [found for found in report.figures if found.figure.metric == "kl" and found.figure.value]
    if measured := [found for found in kls if found.figure.evidence != "stated"]:
        worst = max(measured, key=lambda found: found.figure.value or 0)
        text = f"The largest KL divergence is {_value(worst)}{f' ({worst.subject})' if worst.subject else ''}"
        text += f"{_against_limit(report, worst)}."
        for found in (one for one in kls if one not in measured and "over" in _against_limit(report, one)):
            text += f" {found.title}, which is only stated, is {_value(found)}{_against_limit(report, found)}."
        reasons = report.weighing.named("simulated", "fidelity-estimate")
        reasons += report.weighing.general([found.figure.variant or "" for found in measured], "kl")
        yield conclude("quality", "Fidelity", text, (), reasons, "high" if worst.figure.interval else "low")


def _checks(report: Report) -> Iterator[str]:
    done = [result.check for result in report.checks if result.interval and result.check.evidence != "stated"]
    flawed: dict[str, list[str]] = {}
    for check in done:
        if check.passed != check.total:
            flawed.setdefault(check.name, []).append(f"{check.passed}/{check.total} for {check.variant}")
    yield from (f"The {name} check passed {wording.listing(counts)}." for name, counts in flawed.items())
    if clean := [check.name for check in done if check.name not in flawed]:
        yield f"Every case of {wording.listing(clean)} passed."
    if lacking := [f"{r.check.name} (variant {r.check.variant})" for r in report.checks if not r.interval]:
        yield f"Not checked: {wording.listing(lacking)}."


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
