"""A claim, its evidence and the gate's outcome, in words."""

import math
from collections.abc import Callable

from benchproof.analysis.claims.gate import Gate
from benchproof.analysis.claims.results import ClaimResult, Judgement, Lack, Level
from benchproof.analysis.compare.comparisons import Comparison
from benchproof.analysis.compare.paired_checks import CheckPair
from benchproof.analysis.conclusions.conclusion import Claimed
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.issues import Issue
from benchproof.analysis.pipeline import Analysis
from benchproof.analysis.reduce.findings import CheckResult, FigureResult
from benchproof.analysis.select.past_claims import PastClaim
from benchproof.analysis.stats.intervals import CONFIDENCE, MOST_ROUNDS, one_sided
from benchproof.metrics import METRICS
from benchproof.record.types import Cell
from benchproof.report.words import amounts, causes, phrases, verdicts
from benchproof.report.words.sentences import Record, Said, joined
from benchproof.spec.model import Spec
from benchproof.spec.page import Claim
from benchproof.text import wording

STATUSES = {"holds": "Holds", "fails": "Fails", "not-shown": "Not shown"}
_NEAR = 0.05
_UNDER_AN_SLO = ("slo", "capacity")  # the families of metrics that an SLO decides
_LACKS: dict[Lack, str] = {
    "no-result": "there is no result for it",
    "other-runs": "all its results come from other runs",
    "not-measured": "it was not measured",
    "no-valid-request": "it has no valid request",
    "no-part": "it has no such part",
    "no-figure": "it has no such figure",
    "no-figure-to-compare": "it or the baseline has no such figure",
    "no-baseline-check": "the baseline has no result in that check",
    "first-run": "there is no earlier run to compare with",
}
# For each outcome, its word and its reason. `some` is how many of the claims decided it.
_GATES = {
    "regressed": ("regressed", "{some} failed."),
    "failed": ("failed", "{some} failed."),
    "incomplete": ("incomplete", "The run lacks results for {some}."),
    "withheld": ("withheld", "{some} can't be judged, and more rounds won't help. See the evidence."),
    "runs-differ": (
        "too noisy to say",
        "{some} missed the threshold, but the earlier runs differ too much to be sure. More rounds won't help. "
        "See the history.",
    ),
    "few-cases": ("too few cases", "{some} missed the threshold, in too few cases to be sure. See the evidence."),
    "few-rounds": (
        "too few rounds",
        "{some} missed the threshold, in too few rounds or cases to be sure. Measure more.",
    ),
    "uncertain": ("not certain enough", "The certainty of {some} is below {certainty}."),
    "noisy": ("too noisy to say", "{some} could be neither confirmed nor refuted."),
    "not-shown": ("not shown", "{some} could be neither confirmed nor refuted."),
    "passed": ("passed", "Every claim holds."),
}


def claimed(analysis: Analysis, conclusion: Claimed) -> Said:
    result, claim = conclusion.result, conclusion.result.claim
    is_opening = analysis.headline and analysis.headline.conclusion is conclusion
    names, what = conclusion.variants, joined("author's" if is_opening else None, "claim on", _metric(claim))
    measured = {*analysis.variants, *(check.check.variant for check in analysis.checks), *names}
    who = phrases.variants(analysis, names) if names and len(measured) > 1 else None
    why = causes.in_brief(analysis, conclusion)
    if why and analysis.headline and len(analysis.headline.also) == len(names) > 2:  # the causes name each of them
        who = f"{len(names)} variants"
    if result.status == "not-shown":
        subject = joined(f"The {what} is not shown to hold", who and f"for {who}")
    else:
        verb = "fail" if result.status == "fails" else "meet"
        subject = f"{who or 'The server'} {verb}{'' if who and len(names) > 1 else 's'} the {what}"
    held, case = sum(case.status == "holds" for case in result.judgements), min(result.deciding, key=_margin(claim))
    text, details = _decisive(analysis, conclusion, case)
    more = [why, *details]
    if len(result.judgements) > 1 and result.status == "holds":
        more.append(f"That is the closest of its {len(result.judgements)} cases.")
    elif len(result.judgements) > 1:
        more.append(f"The claim holds in {held or 'none'} of its {len(result.judgements)} cases.")
    records = [_record(analysis.spec, case.finding) for case in result.deciding if case.finding]
    return Said(subject, text, records, more)


def _metric(claim: Claim) -> str:
    return wording.title(claim.metric) + (f" ({claim.label})" if claim.label else "")


def _margin(claim: Claim) -> Callable[[Judgement], float]:
    """Orders a claim's cases, from the one that bears it out least."""

    def margin(case: Judgement) -> float:
        if isinstance(case.evidence, Comparison) and not case.evidence.invalidated_by:
            return case.evidence.gain_pct
        if isinstance(case.evidence, Level):
            return case.evidence.estimate.value * (1 if claim.at_most is None else -1)
        return math.inf

    return margin


def _decisive(analysis: Analysis, conclusion: Claimed, case: Judgement) -> tuple[str, list[str | None]]:
    """What was found in the case that bears the claim out least, against the threshold; and then the details."""
    claim, found, evidence = conclusion.result.claim, case.evidence, case_evidence(conclusion.result.claim, case)
    where, threshold = _where(analysis, conclusion, case), f"the claim {_threshold(analysis.spec, claim)}"
    there, joint = f"{where}, " if where else "", "but" if case.status == "fails" else "and"
    is_under_slo = conclusion.cited and METRICS[claim.metric].family in _UNDER_AN_SLO
    slo = f"That is under {phrases.slo(conclusion.cited[0].cell)}." if is_under_slo else None
    has_change = isinstance(found, Comparison) and not found.invalidated_by
    if isinstance(found, Level) and case.status != "not-shown":
        return f"{there}it is {evidence}, {joint} {threshold}.", [slo]
    if not isinstance(found, Comparison) or case.status == "not-shown" or case.latest:
        start = "the change is " if has_change else "it is " if isinstance(found, Level) else ""
        return f"{there}{start}{evidence}.", [f"{wording.capitalised(threshold)}.", slo]
    if len(conclusion.variants) > 1:
        changes = [one.evidence for one in conclusion.result.deciding if isinstance(one.evidence, Comparison)]
        details = [slo, wording.capitalised(f"{there}the change is {evidence}.")]
        if (sizes := amounts.sizes(changes)).endswith("×") and claim.relative:
            return f"their figures are {sizes} the baseline's, {joint} the claim {_as_a_ratio(claim)}.", details
        return f"the change is {sizes}, {joint} {threshold}.", details
    way = "rose" if found.sign * found.gain_pct > 0 else "fell"
    figures = {phrases.figure(side, found.metric) for side in found.pair.sides}
    moved = f"stayed at {figures.pop()}" if len(figures) == 1 else f"{way} {amounts.from_to(found)}"
    text = f"{joined('it', moved, where)}, {joint} {threshold}."
    return text, [slo, f"That is a change of {evidence}."]


def _where(analysis: Analysis, conclusion: Claimed, case: Judgement) -> str:
    """The case's place, with its variant where the subject names several."""
    cell, has_variants = case.cell, len(conclusion.variants) > 1
    if cell and not case.finding and (cell.group, cell.workload) in analysis.sweeps:
        place = phrases.place(analysis, cell) + phrases.in_group(analysis, cell.group)
        return joined(f"with {analysis.spec.variant_title(cell.variant)}" if has_variants else None, place)
    is_one_of_many = len(conclusion.result.judgements) > 1 and (has_variants or not case.variant or bool(case.check))
    is_a_check = isinstance(case.finding, CheckResult) and not conclusion.result.claim.label
    return f"for {_label(analysis, conclusion.result.claim, case)}" if is_one_of_many or is_a_check else ""


def _threshold(spec: Spec, claim: Claim) -> str:
    """`allows 10% more than release`, `asks for at least 20 req/s`."""
    if not claim.relative:
        words, bound = ("asks for at least", claim.at_least) if claim.at_most is None else ("allows", claim.at_most)
        return joined(words, f"{bound:g}", phrases.unit(claim.metric))
    baseline, gain = spec.variant_title(spec.baseline or ""), claim.least_gain_pct
    if not gain:
        return f"asks for {'no worse' if claim.better_by_pct is None else 'better'} than {baseline}"
    way = "more" if gain * METRICS[claim.metric].sign > 0 else "less"
    return f"{'asks for' if gain > 0 else 'allows'} {abs(gain):g}% {way} than {baseline}"


def _as_a_ratio(claim: Claim) -> str:
    """`allows 1.5×`."""
    ratio = 1 + claim.least_gain_pct * METRICS[claim.metric].sign / 100
    return f"{'asks for' if claim.least_gain_pct > 0 else 'allows'} {ratio:g}×"


def statement(spec: Spec, claim: Claim) -> str:
    """What the claim says, to follow "the claim that"."""
    others = [name for name in spec.variants if name != spec.baseline]
    only = others[0] if claim.relative and len(others) == 1 else None
    variant, baseline = (name and spec.variant_title(name) for name in (claim.variant or only, spec.baseline))
    metric, who = _metric(claim), variant or "every variant"
    if claim.better_by_pct is not None:
        margin = f"at least {claim.better_by_pct:g}% " if claim.better_by_pct else ""
        text = f"{who} is {margin}better than {baseline} in {metric}"
    elif claim.no_worse_than_pct is not None:
        text = f"{who} is no more than {claim.no_worse_than_pct:g}% worse than {baseline} in {metric}"
    else:
        bound = f"at least {claim.at_least:g}" if claim.at_most is None else f"at most {claim.at_most:g}"
        text = joined(metric, variant and f"of {variant}", "is", bound, phrases.unit(claim.metric))
    load = Cell(
        variant="", workload="", **{key: getattr(claim, key) for key in ("concurrency", "rate", "length", "depth")}
    )
    part, workload = (name and spec.workload_title(name) for name in (claim.part, claim.workload))
    group = claim.group and f"“{spec.group_title(claim.group)}”"
    clauses = (("for", part), ("on", workload), ("at", phrases.point(load)), ("in", group))
    return joined(text, *(f"{word} {place}" for word, place in clauses if place))


def evidence(experiment: Experiment, result: ClaimResult) -> str:
    """That of the first cases that decided it."""
    parts = []
    for case in result.deciding[:2]:
        label, text = _label(experiment, result.claim, case), case_evidence(result.claim, case)
        parts.append(f"for {label}, {text}" if label and len(result.judgements) > 1 else text)
    if len(result.deciding) > 2:
        parts.append(f"and {len(result.deciding) - 2} more")
    text, held = "; ".join(parts), sum(case.status == "holds" for case in result.judgements)
    return (
        f"{text}. It holds in {held} of its {len(result.judgements)} cases"
        if held and result.status != "holds"
        else text
    )


def subject(claim: Claim, case: Judgement) -> str:
    """What the case is about, by the names in the spec."""
    if isinstance(case.finding, CheckResult):
        return f"{case.variant}, {case.finding.check.name}"
    if isinstance(case.finding, FigureResult):
        return ", ".join(filter(None, (case.finding.subject, None if claim.label else case.finding.figure.label)))
    return str(case.cell) if case.cell else ", ".join(filter(None, (case.variant, case.check)))


def case_evidence(claim: Claim, case: Judgement) -> str:
    text = _found(claim, case)
    if case.caveat:
        text += f", {'but' if case.cause and not case.overturned_by else 'though'} {case.caveat.text}"
    if case.overturned_by:
        effects = ((doubt.issue.code, verdicts.effect(doubt)) for doubt in case.overturned_by)
        named = (f"{code} ({effect})" if effect else code for code, effect in effects)
        text += f", but {wording.listing(named)} could overturn that"
    return text


def as_past(experiment: Experiment, result: ClaimResult) -> PastClaim:
    return PastClaim(
        claim=result.claim,
        status=result.status,
        causes=result.causes,
        cells=[case.cell for case in result.deciding if case.cell],
        text=statement(experiment.spec, result.claim),
        evidence=evidence(experiment, result),
        first_evidence=case_evidence(result.claim, result.deciding[0]),
    )


def gate_outcome(gate: Gate, is_extendable: bool = False) -> Said:
    """`is_extendable` is whether the run is the one that `run --extend` would add to."""
    word, reason = _GATES[gate.outcome]
    some = f"{len(gate.results)} of {wording.count(gate.total, 'claim')}"
    sentences = [reason.format(some=some, certainty=gate.certainty)]
    if gate.outcome in ("noisy", "not-shown", "few-rounds"):
        word = f"passed, but {word}" if gate.exit_code == 0 else word
        needed, to_add = [r.rounds_needed for r in gate.results], [r.rounds_to_add for r in gate.results]
        if all(needed):
            sentences.append(f"About {max(filter(None, needed))} rounds would probably be enough.")
        if is_extendable and all(to_add):
            sentences.append(f"To keep the rounds so far instead, it takes run --extend {max(filter(None, to_add))}.")
    return Said(word, joined(*sentences))


def _label(experiment: Experiment, claim: Claim, case: Judgement) -> str:
    if case.cell and not case.finding and (case.cell.group, case.cell.workload) in experiment.sweeps:
        return phrases.label(experiment, case.cell)
    return experiment.spec.variant_title(subject(claim, case))


def _record(spec: Spec, finding: FigureResult | CheckResult) -> Record:
    if isinstance(finding, CheckResult):
        text = f"{finding.check.name} of {spec.variant_title(finding.check.variant)}"
    else:
        text = wording.quantity(finding.figure.value, finding.figure.metric, finding.figure.resolution)
    return Record(text, finding.run, finding.file)


def _found(claim: Claim, case: Judgement) -> str:
    match case.evidence:
        case Issue(text=text):
            return f"no earlier run is comparable: {text}"
        case Comparison():
            return _change(case, case.evidence)
        case Level():
            return _level(claim, case, case.evidence)
        case CheckPair():
            return _check_pair(case, case.evidence)
        case CheckResult():
            return _check(case, case.evidence)
        case FigureResult(figure=figure):
            return f"it was not measured. {figure.note}".rstrip(". ")
    return _LACKS[case.evidence]


def _change(case: Judgement, comparison: Comparison) -> str:
    if comparison.invalidated_by:
        return f"the change is withheld: {verdicts.why_invalid(comparison.invalidated_by)}"
    change = wording.percent(comparison.sign * comparison.gain_pct)
    if comparison.log_ratio is None:
        return (
            f"{change}, but {verdicts.STATED}" if comparison.is_stated else f"{change}, but with {verdicts.FEW_ROUNDS}"
        )
    ratio = comparison.log_ratio.one_sided()
    level, interval = wording.level(ratio.confidence), wording.interval(*ratio.percent()[1:])
    text = f"{change} ({level} interval {interval})"
    if case.latest:
        now = wording.percent(case.latest.sign * case.latest.gain_pct)
        return f"{text} after {len(comparison.pair.candidate.rounds)} rounds, and {now} with those added since"
    if case.cause and case.is_between_runs:
        return f"{text} against the mean of the earlier runs, by the noise between them"
    if case.cause not in ("noisy", "doubtful") or case.caveat:
        return text
    if case.rounds_needed:
        return f"{text}. The rounds vary too much to tell, and about {case.rounds_needed} would probably be enough"
    return f"{text}. The rounds vary too much to tell, and even {MOST_ROUNDS} may not be enough"


def _level(claim: Claim, case: Judgement, level: Level) -> str:
    estimate, rounds = level.estimate, level.source.by_round(claim.metric) if level.source else []
    text = wording.quantity(estimate.value, claim.metric, level.resolution)
    if estimate.is_stated:
        return f"{text}, {'within' if case.is_met else 'outside'} the bound, but stated and not measured"
    if estimate.basis == "worst-round":
        return f"{text} in the worst of {len(rounds)} rounds" if len(rounds) > 1 else text
    if level.source and estimate.has_interval and math.isfinite(estimate.ends[1]):
        ends = " to ".join(wording.number(end, claim.metric, level.resolution) for end in estimate.ends)
        return f"{text} ({wording.level(one_sided(level.source.confidence or CONFIDENCE))} interval {ends})"
    return f"{text}, near the limit" if case.is_met and is_near(claim, estimate.value) else text


def is_near(claim: Claim, value: float) -> bool:
    bound = claim.allowed[claim.at_most is not None]
    return METRICS[claim.metric].kind != "count" and value != bound and abs(value - bound) < _NEAR * abs(bound)


def _check(case: Judgement, result: CheckResult) -> str:
    check = result.check
    if result.interval is None:
        return f"not supported: {check.unsupported}".rstrip(".")
    text = f"{check.passed}/{check.total} (95% interval {result.interval[0]:.0%} to {result.interval[1]:.0%})"
    if case.cause == "stated":
        return f"{text}, but it is stated, not measured"
    return f"{text}; it needs more cases" if case.cause else text


def _check_pair(case: Judgement, pair: CheckPair) -> str:
    if pair.change is None:
        why = pair.invalidated_by.text if pair.invalidated_by else verdicts.NONE_PASSED
        return why if pair.shared else f"the change is withheld: {why}"
    change = (
        f"{wording.percent(pair.change.value)} (95% interval {wording.interval(pair.change.low, pair.change.high)})"
    )
    text = f"{verdicts.counts(pair)}, {change}, {verdicts.flips(pair)}"
    if case.cause not in ("noisy", "doubtful"):
        return text
    if not case.cases_needed:
        return f"{text}; at these rates no number of cases may settle it"
    cases, outcome = float(f"{case.cases_needed:.2g}"), "holds" if case.is_met else "fails"
    return f"{text}; at these rates about {cases:,.0f} cases would show that it {outcome}"
