"""Judges the spec's claims."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from benchproof.analysis.compare.comparisons import Comparison, compare, compare_part, flaw
from benchproof.analysis.compare.findings import CheckResult, FigureResult
from benchproof.analysis.compare.paired_checks import CheckPair
from benchproof.analysis.conclusions import bounds, phrases
from benchproof.analysis.conclusions.conclusion import (
    CERTAINTIES,
    Certainty,
    Cited,
    Conclusion,
    Recorded,
    foremost,
    grade,
    lowest,
)
from benchproof.analysis.conclusions.quality import reasons_on_counts, reasons_on_pairs
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.report import Report
from benchproof.analysis.stats.intervals import FEWEST_ROUNDS, MOST_ROUNDS, confidence_of_extension
from benchproof.analysis.weighing import Reason
from benchproof.metrics import METRICS
from benchproof.record.types import Cell, Check
from benchproof.spec.model import Spec
from benchproof.spec.page import Claim
from benchproof.spec.slo import SEARCHED
from benchproof.text import wording

Status = Literal["holds", "fails", "not-shown"]
Cause = Literal["missing", "withheld", "doubtful", "stated", "noisy", "first"]  # why it is not shown, gravest first

WORDS = {"holds": "Holds", "fails": "Fails", "not-shown": "Not shown"}
_POINT = ("workload", "concurrency", "rate", "length", "depth")


@dataclass(frozen=True)
class Judgement:
    """A claim at one cell, figure or check."""

    subject: str
    status: Status
    evidence: str
    cause: Cause | None = None
    cell: Cell | None = None
    rounds_needed: int | None = None
    reasons: list[Reason] = field(default_factory=list)
    ceiling: Certainty = "low"  # the most that its own evidence allows
    record: Recorded | None = None  # where a figure or a check comes from
    label: str = ""  # the subject, as a sentence words it
    variant: str | None = None  # whose figure or check it is
    rounds_to_add: int | None = None  # by extending the run
    between_runs: bool = False  # what leaves it open is the noise between runs, which no rounds narrow

    @property
    def needs_rounds(self) -> bool:
        return self.cell is not None and self.cause in ("noisy", "doubtful") and not self.between_runs

    @property
    def certainty(self) -> Certainty:
        return grade(self.reasons, self.ceiling if self.status != "not-shown" else lowest((self.ceiling, "low")))


@dataclass(frozen=True)
class ClaimResult:
    claim: Claim
    text: str
    judgements: list[Judgement]
    cited: Mapping[Cell, Cited] = field(default_factory=dict)

    @property
    def status(self) -> Status:
        statuses = {judgement.status for judgement in self.judgements}
        return "fails" if "fails" in statuses else "holds" if statuses == {"holds"} else "not-shown"

    @property
    def causes(self) -> set[Cause]:
        return {judgement.cause for judgement in self.judgements if judgement.cause}

    @property
    def unmet(self) -> bool:
        """It had its results, and they did not bear it out."""
        return self.status == "fails" or bool(self.causes - {"missing", "first"})

    @property
    def deciding(self) -> list[Judgement]:
        return [judgement for judgement in self.judgements if judgement.status == self.status]

    @property
    def certainty(self) -> Certainty:
        """One sure failure is enough to refute a claim, and it holds only as surely as its weakest case."""
        grades = [judgement.certainty for judgement in self.deciding]
        return max(grades, key=CERTAINTIES.index) if self.status == "fails" else lowest(grades)

    @property
    def reasons(self) -> list[Reason]:
        return foremost(reason for judgement in self.deciding for reason in judgement.reasons)

    @property
    def evidence(self) -> str:
        named = len(self.judgements) > 1
        parts = [f"for {j.label}, {j.evidence}" if named and j.label else j.evidence for j in self.deciding]
        text = "; ".join(parts[:2]) + (f"; and {len(parts) - 2} more" if len(parts) > 2 else "")
        if self.status != "holds" and (held := sum(j.status == "holds" for j in self.judgements)):
            text += f". It holds in {held} of its {len(self.judgements)} cases"
        return text

    @property
    def conclusion(self) -> Conclusion:
        cells = list(dict.fromkeys(judgement.cell for judgement in self.judgements if judgement.cell))
        text = f"the claim that {self.text}. Found: {self.evidence}."
        cited = [self.cited[one.cell] for one in self.deciding if one.cell and one.cell in self.cited]
        recorded = [one.record for one in self.deciding if one.record]
        return Conclusion("claim", WORDS[self.status], text, self.certainty, cells, self.reasons, cited, recorded)

    @property
    def rounds_needed(self) -> int | None:
        needs = [judgement.rounds_needed for judgement in self.deciding]
        return max(need for need in needs if need) if all(needs) else None

    @property
    def rounds_to_add(self) -> int | None:
        needs = [judgement.rounds_to_add for judgement in self.deciding]
        return max(need for need in needs if need) if all(needs) else None


def judge(report: Report, claim: Claim) -> ClaimResult:
    judgements = [*_on_cells(report, claim), *_on_findings(report, claim)]
    judgements += _absent_findings(report, claim) if judgements else ()
    if judgements and not _rests_on_the_judged_run(report, claim, judgements):
        judgements.append(Judgement("", "not-shown", "all its results come from other runs", "missing"))
    nothing = Judgement("", "not-shown", "there is no result for it", "missing")
    shared = report.weighing.on_claims()
    if any(
        _selects(report, claim, cell) and _can_have(report, cell, claim.metric)
        for cell in report.cells_with("missing-cells")
    ):
        shared += report.weighing.named("missing-cells")
    judgements = [
        replace(one, reasons=[*one.reasons, *shared], label=_label(report, one)) for one in judgements or [nothing]
    ]
    cells, baseline = report.selection.cells, report.spec.baseline or ""
    if claim.part:
        cells = {cell: whole.parts[claim.part] for cell, whole in cells.items() if claim.part in whole.parts}
    cited = {
        cell: Cited(cells[cell], claim.metric, cells.get(cell.of(baseline)) if claim.relative else None)
        for cell in (one.cell for one in judgements if one.cell in cells)
        if cell and claim.metric in cells[cell].values
    }
    return ClaimResult(claim, _sentence(claim, report.spec), judgements, cited)


def _label(report: Report, judgement: Judgement) -> str:
    cell = judgement.cell
    if cell and judgement.subject == str(cell) and (cell.group, cell.workload) in report.sweeps:
        return phrases.label(report, cell)
    return report.spec.variant_title(judgement.subject)


def _rests_on_the_judged_run(report: Report, claim: Claim, judgements: list[Judgement]) -> bool:
    """Bound variants alone must not pass a gate for a run that has nothing to do with them."""
    selection = report.selection
    cells = [j.cell for j in judgements if j.cell]
    cells += [cell.of(report.spec.baseline or "") for cell in cells if claim.relative]
    runs = {result.run for cell in cells if cell in selection.cells for result in selection.cells[cell].results}
    runs |= {judgement.record.run for judgement in judgements if judgement.record}
    return selection.judged is None or not runs or not runs.isdisjoint(selection.current)


def _sentence(claim: Claim, spec: Spec) -> str:
    variant, baseline = (name and spec.variant_title(name) for name in (claim.variant, spec.baseline))
    metric = wording.title(claim.metric) + (f" ({claim.label})" if claim.label else "")
    who = variant or "every variant"
    if claim.better_by_pct is not None:
        margin = f"at least {claim.better_by_pct:g}% " if claim.better_by_pct else ""
        text = f"{who} is {margin}better than {baseline} in {metric}"
    elif claim.no_worse_than_pct is not None:
        text = f"{who} is no more than {claim.no_worse_than_pct:g}% worse than {baseline} in {metric}"
    else:
        bound = f"at least {claim.at_least:g}" if claim.at_most is None else f"at most {claim.at_most:g}"
        text = f"{metric}{f' of {variant}' if variant else ''} is {bound} {METRICS[claim.metric].unit}"
    text = text.strip() + (f" for {spec.workload_title(claim.part)}" if claim.part else "")
    where = Cell(variant="", **{key: getattr(claim, key) for key in _POINT})
    clauses = (("on", claim.workload and spec.workload_title(claim.workload)), ("at", where.point), ("in", claim.group))
    return " ".join((text.strip(), *(f"{word} {place}" for word, place in clauses if place)))


def _is_about_cells(report: Report, claim: Claim) -> bool:
    of_variants = METRICS[claim.metric].kind in ("quality", "capacity") and claim.metric not in SEARCHED
    return not claim.label and (not of_variants or any(claim.metric in cell.values for cell in report.cells))


def _can_have(report: Report, cell: Cell, metric: str) -> bool:
    """A claim passes over workloads whose kind rules its metric out, such as all but searches for a capacity."""
    workload, found = report.spec.workloads.get(cell.workload), report.selection.cells.get(cell)
    if workload is None or (found and metric in found.values):
        return True
    return metric in SEARCHED if workload.search else workload.can_have(metric)


def _on_cells(report: Report, claim: Claim) -> Iterator[Judgement]:
    if not _is_about_cells(report, claim):
        return
    cells = report.selection.cells
    # A cell that was to be measured and wasn't counts against the claim. Imports have no such plan.
    measured = any(run.measured for run in report.selection.runs("shown", "empty"))
    declared = [cell for name in report.spec.variants for cell in report.spec.cells(name)] if measured else []
    # Of imports, only a variant that has no result at all is known to be missing.
    absent = [] if measured else [name for name in report.spec.variants if name not in report.variants]
    declared += [cell.of(name) for name in absent for cell in cells]
    for cell in dict.fromkeys((*cells, *declared)):
        if not _selects(report, claim, cell) or (claim.relative and cell.variant == report.spec.baseline):
            continue
        if not (claim.part or _can_have(report, cell, claim.metric)):
            continue
        if cell not in cells:
            yield _at(cell, "not-shown", "it was not measured", "missing")
        elif cells[cell].get("completed") == 0 and METRICS[claim.metric].kind != "count":
            yield _at(cell, "not-shown", "it has no valid request", "missing")
        elif claim.relative:
            yield _relative(report, claim, cell)
        else:
            yield _of_part(report, claim, cells[cell]) if claim.part else _absolute(report, claim, cells[cell])


def _of_part(report: Report, claim: Claim, whole: CellResult) -> Judgement:
    """A server that fails the other parts has an easy time with this one."""
    if (part := whole.parts.get(str(claim.part))) is None:
        return _at(whole.cell, "not-shown", "it has no such part", "missing")
    judgement, problem = _absolute(report, claim, part), flaw(whole, report.spec.tolerance_pct)
    return _doubted(judgement, problem, "withheld") if problem and judgement.status == "holds" else judgement


def _relative(report: Report, claim: Claim, cell: Cell) -> Judgement:
    comparison, unmatched = report.comparisons.get((cell, claim.metric)), report.selection.previous.unmatched
    if (base := cell.of(report.spec.baseline or "")) in unmatched:
        if why := unmatched[base]:
            return _at(cell, "not-shown", f"no earlier run is comparable: {why}", "withheld")
        return _at(cell, "not-shown", "there is no earlier run to compare with", "first")
    if comparison and claim.part:
        comparison = compare_part(report.spec, comparison, claim.part)
    if comparison is None:
        return _at(cell, "not-shown", "it or the baseline has no such figure", "missing")
    needed = _needed(claim)
    ahead = comparison.gain_pct >= needed
    judgement = _against_margin(comparison, needed)
    if judgement.cause == "noisy":
        judgement = _settled_before(report, comparison, needed, "holds" if ahead else "fails") or judgement
    reasons = report.weighing.on_change(comparison, (needed, math.inf) if ahead else (-math.inf, needed))
    if comparison.change_pct is not None and comparison.estimate is None:
        # With no interval nothing holds yet, but more rounds won't settle what a weakness decides.
        return _weighed(replace(judgement, ceiling="very-low" if comparison.stated else "low"), reasons)
    sides = (comparison.pair.candidate, comparison.pair.baseline)
    is_tail = (METRICS[claim.metric].percentile or 50) > 50
    few = next(filter(None, (bounds.too_few(side, claim.metric) for side in sides if is_tail)), None)
    if judgement.status == "holds" and few:
        judgement = _doubted(judgement, few, "noisy")
    if judgement.cause == "noisy" and claim.no_worse_than_pct is not None and _always_behind(comparison, needed):
        against = "" if comparison.method == "paired" else ", against the baseline's median"
        judgement = _doubted(judgement, f"it missed the threshold in every round{against}", "doubtful")
    return _weighed(replace(judgement, ceiling="high"), reasons)


def _settled_before(report: Report, comparison: Comparison, needed: float, status: Status) -> Judgement | None:
    """An extension's wider interval does not reopen what an earlier look settled, unless its rounds point the other
    way. The looks' risks were shared out so that all their intervals hold together."""
    for pair in comparison.pair.earlier_looks():
        then = _against_margin(compare(report.spec, pair, comparison.metric), needed)
        if then.status == status:
            rounds, now = len(pair.candidate.rounds), wording.percent(comparison.change_pct or 0)
            return replace(then, evidence=f"{then.evidence} after {rounds} rounds, and {now} with those added since")
    return None


def _always_behind(comparison: Comparison, needed: float) -> bool:
    pair, metric = comparison.pair, comparison.metric
    rounds = [(a[metric].value, b[metric].value) for a, b in pair.paired_rounds if metric in a and metric in b]
    rounds = rounds or [(ours, pair.baseline.medians[metric].value) for ours in pair.candidate.by_round(metric)]
    return all(comparison.sign * (ours / theirs - 1) * 100 < needed for ours, theirs in rounds)


def _against_margin(comparison: Comparison, needed: float) -> Judgement:
    """`needed` is a gain, which is a change in the good direction."""
    cell, sign = comparison.cell, comparison.sign
    if comparison.change_pct is None:
        return _at(cell, "not-shown", f"the change is withheld: {comparison.reason}", "withheld")
    change = wording.percent(comparison.change_pct)
    if comparison.estimate is None or comparison.low_pct is None or comparison.high_pct is None:
        if comparison.stated:
            return _at(cell, "not-shown", f"{change}, but {comparison.reason}", "stated")
        cause: Cause = "noisy" if sign * comparison.change_pct >= needed else "doubtful"
        return _at(cell, "not-shown", f"{change}, but with {comparison.reason}", cause, FEWEST_ROUNDS)
    least, most = sorted((sign * comparison.low_pct, sign * comparison.high_pct))
    level = wording.level(comparison.estimate.confidence)
    evidence = f"{change} ({level} interval {wording.interval(comparison.low_pct, comparison.high_pct)})"
    if least >= needed or most < needed:
        return _at(cell, "holds" if least >= needed else "fails", evidence)
    if comparison.method == "runs":
        evidence += " against the mean of the earlier runs, by the noise between them"
        return replace(_at(cell, "not-shown", evidence, "noisy"), between_runs=True)
    rounds = comparison.estimate.rounds_to_clear(sign * needed)
    hint = f"{rounds} rounds would settle it 4 times in 5" if rounds else f"even {MOST_ROUNDS} rounds may not settle it"
    extension = confidence_of_extension(len(comparison.pair.candidate.results[-1].run.manifest.extends) + 1)
    more = comparison.estimate.rounds_to_add(sign * needed, extension) if comparison.method == "paired" else None
    return replace(_at(cell, "not-shown", f"{evidence}; {hint}", "noisy", rounds), rounds_to_add=more)


def _weighed(judgement: Judgement, reasons: list[Reason]) -> Judgement:
    """A weakness that reaches across the threshold leaves the claim unsupported, however many rounds there are."""
    judgement = replace(judgement, reasons=reasons)
    deciding = [reason for reason in reasons if reason.decides]
    if not deciding or judgement.cause in ("missing", "withheld", "stated"):
        return judgement
    named = (f"{reason.code} ({reason.effect})" if reason.effect else reason.code for reason in deciding)
    return _doubted(judgement, f"{wording.listing(named)} could overturn that", "withheld")


def _doubted(judgement: Judgement, why: str, cause: Cause) -> Judgement:
    evidence = f"{judgement.evidence}, but {why}"
    return replace(
        judgement, status="not-shown", evidence=evidence, cause=cause, rounds_needed=None, rounds_to_add=None
    )


def _absolute(report: Report, claim: Claim, cell: CellResult) -> Judgement:
    value = cell.values.get(claim.metric)
    if value is None:
        return _at(cell.cell, "not-shown", "it has no such figure", "missing")
    values = cell.by_round(claim.metric) or [value.value]
    worst = min(values) if claim.at_most is None else max(values)
    evidence = wording.quantity(worst, claim.metric, value.resolution)
    evidence += f" in the worst of {len(values)} rounds" if len(values) > 1 else ""
    judgement = _against_bound(claim, str(cell.cell), worst, evidence, value.evidence == "stated", cell.cell)
    holds, counted = judgement.status == "holds", METRICS[claim.metric].kind == "count"
    if value.evidence != "stated" and (counted or len(values) >= FEWEST_ROUNDS):
        judgement = replace(judgement, ceiling="high")
    elif holds and bounds.percentile_ends(cell, claim.metric):
        judgement = replace(judgement, ceiling="moderate")
    if cell.unbracketed and (claim.at_most is None) != holds:
        # A floor can confirm `at_least` and refute `at_most`, and nothing else.
        judgement = _doubted(judgement, "a search did not bracket the capacity", "withheld")
    elif holds and not counted and (problem := flaw(cell, report.spec.tolerance_pct)):
        judgement = _doubted(judgement, problem, "withheld")
    elif holds and 0 < len(cell.by_round(claim.metric)) < len(cell.rounds):
        judgement = _doubted(judgement, "some rounds lack the figure", "missing")
    elif doubt := bounds.step_doubt(claim, cell, holds):
        judgement = _doubted(judgement, doubt, "withheld")
    elif holds and (doubt := bounds.sampling_doubt(claim, cell)):
        judgement = _doubted(judgement, doubt, "noisy")
    elif holds and (caveat := bounds.without_interval(claim, cell)):
        judgement = replace(judgement, evidence=f"{judgement.evidence}, though {caveat}", ceiling="low")
    kept = bounds.meets(claim, worst)
    return _weighed(judgement, report.weighing.on_figure(cell, claim.metric, bounds.said_by(claim, kept), not kept))


def _on_findings(report: Report, claim: Claim) -> Iterator[Judgement]:
    if claim.relative:
        yield from _on_pairs(report, claim) if claim.metric == "pass_rate" else ()
        return
    for found in report.figures:
        figure = found.figure
        scope = figure.cell or Cell(group=figure.group, variant=figure.variant or "", workload="")
        if figure.metric == claim.metric and claim.label in (None, figure.label) and _selects(report, claim, scope):
            record = Recorded(wording.quantity(figure.value, claim.metric, figure.resolution), found.run, found.file)
            yield _with_findings(report, claim, scope.variant, replace(_on_figure(claim, found), record=record))
    for result in report.checks if claim.metric == "pass_rate" else ():
        check = result.check
        if _selects_check(report, claim, check):
            record = Recorded(f"{check.name} of {report.spec.variant_title(check.variant)}", result.run, result.file)
            judgement = _with_findings(report, claim, check.variant, _on_check(claim, result))
            yield replace(judgement, record=record, reasons=[*judgement.reasons, *reasons_on_counts(report, [result])])


def _on_pairs(report: Report, claim: Claim) -> Iterator[Judgement]:
    pairs, baseline = {pair.candidate: pair for pair in report.check_pairs}, report.spec.baseline
    paired = {(pair.name, pair.candidate.check.group, pair.candidate.check.variant) for pair in report.check_pairs}
    for result in report.checks:
        check, subject = result.check, f"{result.check.variant}, {result.check.name}"
        if check.variant == baseline or check.name == "fidelity" or not _selects_check(report, claim, check):
            continue
        if pair := pairs.get(result):
            judgement = _on_pair(claim, pair, subject)
            reasons = reasons_on_pairs(report, [pair], turns=_turns_on_unanswered(claim, pair))
            judgement = replace(judgement, reasons=reasons)
        elif result.interval is None:
            judgement = _on_check(claim, result)
        elif (check.name, check.group, check.variant) in paired:
            continue  # one of several, for which the last speaks
        elif unmatched := [
            why for cell, why in report.selection.previous.unmatched.items() if cell.variant == baseline
        ]:
            why = next(filter(None, unmatched), None)
            text = f"no earlier run is comparable: {why}" if why else "there is no earlier run to compare with"
            judgement = Judgement(subject, "not-shown", text, "withheld" if why else "first")
        else:
            judgement = Judgement(subject, "not-shown", "the baseline has no result in that check", "missing")
        record = Recorded(f"{check.name} of {report.spec.variant_title(check.variant)}", result.run, result.file)
        yield replace(judgement, variant=check.variant, record=record)


def _on_pair(claim: Claim, pair: CheckPair, subject: str) -> Judgement:
    if pair.shared:
        return Judgement(subject, "fails" if claim.better_by_pct else "holds", str(pair.withheld))
    if pair.change is None:
        why = pair.withheld or "the baseline passed no case"
        return Judgement(subject, "not-shown", f"the change is withheld: {why}", "withheld")
    needed, (change, low, high) = _needed(claim), pair.change
    counts = " against ".join(f"{side.check.passed}/{side.check.total}" for side in pair.sides)
    evidence = f"{counts}, {wording.percent(change)} (95% interval {wording.interval(low, high)}), {pair.flip_counts}"
    if low < needed <= high:
        cases = pair.outcomes.cases_to_clear(needed)
        outcome = f"would show that it {'holds' if change >= needed else 'fails'}"
        hint = f"about {float(f'{cases:.2g}'):,.0f} cases {outcome}" if cases else "no number of cases may settle it"
        cause: Cause = "noisy" if change >= needed else "doubtful"
        return Judgement(subject, "not-shown", f"{evidence}; at these rates {hint}", cause)
    ceiling: Certainty = "high" if all(side.run.measured for side in pair.sides) else "moderate"
    judgement = Judgement(subject, "holds" if low >= needed else "fails", evidence, ceiling=ceiling)
    if low >= needed and _turns_on_unanswered(claim, pair):
        return _doubted(judgement, "the baseline's errors and cut-off replies could overturn that", "withheld")
    return judgement


def _turns_on_unanswered(claim: Claim, pair: CheckPair) -> bool:
    """Whether it would be open, had either side's replies all been whole and right."""
    found, least, most = pair.change, pair.credited.change_pct(), pair.excused.change_pct()
    needed = _needed(claim)
    return bool(found and least and most and (least.low < needed <= found.low or found.high < needed <= most.high))


def _needed(claim: Claim) -> float:
    """The least gain that bears a relative claim out."""
    return claim.better_by_pct if claim.better_by_pct is not None else -(claim.no_worse_than_pct or 0)


def _selects_check(report: Report, claim: Claim, check: Check) -> bool:
    scope = Cell(group=check.group, variant=check.variant, workload="")
    return (claim.label is None or claim.label in check.labels) and _selects(report, claim, scope)


def _absent_findings(report: Report, claim: Claim) -> Iterator[Judgement]:
    """A variant whose check never ran counts against a claim on every variant."""
    if (claim.relative and claim.metric != "pass_rate") or _is_about_cells(report, claim):
        return
    if claim.metric == "pass_rate":
        checks = [result.check for result in report.checks]
        present = {(check.variant, label) for check in checks for label in check.labels}
        declared = [name for name in report.spec.checks.chosen() if claim.label in (None, name)]
        stored = sorted(check.name for check in checks if claim.label is None or claim.label in check.labels)
        labels = [name for name in dict.fromkeys((*declared, *stored)) if name != "fidelity"]
        present |= {(report.spec.baseline or "", label) for label in labels if claim.relative}
    else:
        figures = (f.figure for f in report.figures if f.figure.metric == claim.metric)
        present = {(figure.variant or "", "") for figure in figures if claim.label in (None, figure.label)}
        # A figure of the whole report is no variant's to lack, and a reference need not be scored against itself.
        labels = [] if ("", "") in present else [""]
        if METRICS[claim.metric].kind == "quality":
            present.add((getattr(report.spec.checks.fidelity, "reference", None) or report.spec.baseline or "", ""))
    for variant in dict.fromkeys((*report.spec.variants, *report.variants, *(r.check.variant for r in report.checks))):
        for label in labels:
            if _covers(report, claim, variant) and (variant, label) not in present:
                subject = ", ".join(filter(None, (variant, label)))
                yield Judgement(subject, "not-shown", "it was not measured", "missing", variant=variant)


def _with_findings(report: Report, claim: Claim, variant: str, judgement: Judgement) -> Judgement:
    own = {"kl": ("fidelity-estimate",), "kv_cache_tokens": ("capacity-as-reported",)}
    reasons = report.weighing.named("simulated", *own.get(claim.metric, ()))
    return replace(judgement, variant=variant, reasons=[*reasons, *report.weighing.general([variant], claim.metric)])


def _on_figure(claim: Claim, found: FigureResult) -> Judgement:
    figure = found.figure
    subject = ", ".join(filter(None, (found.subject, None if claim.label else figure.label)))
    if figure.value is None:
        return Judgement(subject, "not-shown", f"it was not measured: {figure.note}".rstrip("."), "missing")
    evidence = wording.quantity(figure.value, figure.metric, figure.resolution)
    judgement = _against_bound(claim, subject, figure.value, evidence, figure.evidence == "stated", figure.cell)
    if figure.metric != "kl" or not found.run.measured:
        return judgement
    if doubt := bounds.kl_doubt(claim, figure, judgement.status == "holds"):
        straddles = figure.interval and len({bounds.meets(claim, end) for end in figure.interval}) > 1
        cause: Cause = "noisy" if judgement.status == "holds" else "doubtful"
        return _doubted(
            judgement, doubt, cause if straddles and (figure.unlisted or 0) < bounds.MOST_UNLISTED else "withheld"
        )
    return replace(judgement, ceiling="high" if figure.interval else "low")


def _on_check(claim: Claim, result: CheckResult) -> Judgement:
    check, subject = result.check, f"{result.check.variant}, {result.check.name}"
    if result.interval is None:
        return Judgement(subject, "not-shown", f"not supported: {check.unsupported}".rstrip("."), "missing")
    low, high = result.interval
    evidence = f"{check.passed}/{check.total} (95% interval {low:.0%} to {high:.0%})"
    if check.evidence == "stated":
        return Judgement(
            subject, "not-shown", f"{evidence}, but it is stated, not measured", "stated", ceiling="very-low"
        )
    if bounds.meets(claim, low) != bounds.meets(claim, high):
        cause: Cause = "noisy" if bounds.meets(claim, (check.passed or 0) / (check.total or 1)) else "doubtful"
        return Judgement(subject, "not-shown", f"{evidence}; it needs more cases", cause)
    ceiling: Certainty = "high" if result.run.measured else "moderate"
    return Judgement(subject, "holds" if bounds.meets(claim, low) else "fails", evidence, ceiling=ceiling)


def _against_bound(
    claim: Claim, subject: str, value: float, evidence: str, stated: bool, cell: Cell | None
) -> Judgement:
    if stated:
        side = "within" if bounds.meets(claim, value) else "outside"
        return Judgement(
            subject,
            "not-shown",
            f"{evidence}, {side} the bound, but stated and not measured",
            "stated",
            cell,
            ceiling="very-low",
        )
    if not bounds.meets(claim, value):
        return Judgement(subject, "fails", evidence, None, cell)
    return Judgement(subject, "holds", evidence + ", near the limit" * bounds.is_near(claim, value), None, cell)


def _selects(report: Report, claim: Claim, cell: Cell) -> bool:
    is_there = all(getattr(claim, key) in (None, getattr(cell, key)) for key in ("group", *_POINT))
    if claim.part and cell.workload in report.spec.workloads:
        is_there &= claim.part in (report.spec.workloads[cell.workload].mix or ())
    return is_there and _covers(report, claim, cell.variant)


def _covers(report: Report, claim: Claim, variant: str) -> bool:
    """A claim on every variant leaves out the previous run, which was judged in its day."""
    own = report.spec.variants.get(variant)
    return claim.variant == variant if claim.variant else not (own and own.follows)


def _at(cell: Cell, status: Status, evidence: str, cause: Cause | None = None, rounds: int | None = None) -> Judgement:
    return Judgement(str(cell), status, evidence, cause, cell, rounds)
