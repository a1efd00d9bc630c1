"""Whether another report's findings were replicated, in words."""

from collections import Counter

from benchproof.analysis.compare.setup_facts import Difference
from benchproof.analysis.conclusions.replication import Replicated, Replication, Retest, Why, claim_of
from benchproof.analysis.experiment import Experiment
from benchproof.metrics import METRICS
from benchproof.record.original import Original, TheirChange, TheirChoice, TheirClaim, TheirFigure
from benchproof.record.types import Cell
from benchproof.report.words import claims, phrases
from benchproof.report.words.sentences import Said, joined
from benchproof.text import wording

UNSTATED = "not stated"
OUTCOMES: dict[Replicated, str] = {"yes": "Replicated", "no": "Not replicated", "open": "Open"}
_WHY: dict[Why, str] = {
    "not-shown": "the original did not show it either way",
    "other-hardware": "it depends on the hardware, which is not known to be the same",
    "simulated": "this run is simulated",
    "not-measured": "it was not measured here",
    "partly-measured": "only some of its cases were measured here",
    "withheld": "a weakness of this run could overturn it",
    "noisy": "the rounds are too few, or vary too much, to tell",
}
_STATUSES = {"holds": "held", "fails": "failed", "not-shown": "was not shown"}


def replication(experiment: Experiment, conclusion: Replication) -> Said:
    counted, deciding = [retest for retest in conclusion.retests if retest.counts], conclusion.deciding
    if not counted:
        return _nothing_counts(experiment, conclusion.retests)
    first, more = deciding[0], []
    subject = {"yes": "The original was replicated", "no": "The original was not replicated"}.get(
        conclusion.replicated, "The replication is open"
    )
    if first.why:
        more.append(f"{wording.capitalised(_WHY[first.why])}.")
    if conclusion.replicated == "no":
        more.append(_unlike(conclusion.differences))
    if conclusion.replicated == "open" and len(deciding) < len(counted):  # what was settled is the news
        example = joined(wording.capitalised(_side_by_side(experiment, first)), *more)
        return Said(subject, wording.lowered(_tally(conclusion.retests)), more=[example])
    if len(conclusion.retests) > 1:
        more.append(_tally(conclusion.retests))
    return Said(subject, _side_by_side(experiment, first), more=more)


def _unlike(differences: list[Difference]) -> str:
    """The settings that may explain a refutation, which the amount that was measured does not."""
    keys = [one.key for one in differences if one.key not in ("rounds", "measured", "benchproof")]
    return f"The set-ups differ in {wording.listing(keys, 3)}." if keys else "No recorded setting differs."


def _nothing_counts(experiment: Experiment, retests: list[Retest]) -> Said:
    if absolute := next((retest for retest in retests if retest.why == "other-hardware"), None):
        reason = "That depends on the hardware, which is not known to be the same."
        return Said("The replication is open", _side_by_side(experiment, absolute), more=[reason])
    return Said("There is nothing to replicate", "the original settled no claim, and found no change.")


def _tally(retests: list[Retest]) -> str:
    counts = Counter(outcome(retest)[0].lower() for retest in retests)
    if len(counts) == 1:
        [word] = counts
        if word == "not replicated":
            return f"{'Neither' if len(retests) == 2 else 'None'} of their {len(retests)} findings is replicated."
        return f"{'Both' if len(retests) == 2 else f'All {len(retests)}'} of their findings are {word}."
    parts = (f"{count} {'is' if count == 1 else 'are'} {word}" for word, count in counts.items())
    return f"Of their {len(retests)} findings, {wording.listing(parts)}."


def _side_by_side(experiment: Experiment, retest: Retest) -> str:
    theirs, ours = found(experiment, retest)
    if theirs is None:
        return f"they found that {statement(experiment, retest)}."
    here = f", and this run {ours}" if ours else ""
    return f"for {_topic(experiment, retest)}, they found {theirs}{here}."


def _topic(experiment: Experiment, retest: Retest) -> str:
    finding, title = retest.finding, experiment.spec.variant_title
    if isinstance(finding, TheirChoice):
        return f"the best {phrases.plain(finding.metric)}"
    if isinstance(finding, TheirFigure):
        return f"the {phrases.plain(finding.metric)} of {title(finding.cell.variant)}"
    if isinstance(finding, TheirChange):
        metric, variant, against = finding.metric, finding.cases[0].cell.variant, finding.cases[0].against.variant
        rival = f" against {title(against)}"
    else:
        claim, case = claim_of(finding), retest.case or finding.cases[0][0]
        metric, variant = claim.metric, case.cell.variant if case.cell else case.variant or ""
        rival = f" against {title(experiment.spec.baseline or '')}" if claim.relative else ""
    return joined(f"the {phrases.plain(metric)}", variant and f"of {title(variant)}") + rival


def statement(experiment: Experiment, retest: Retest) -> str:
    """What the original found, to follow "they found that"."""
    finding, title = retest.finding, experiment.spec.variant_title
    match finding:
        case TheirClaim():
            return f"the claim that {claims.statement(experiment.spec, claim_of(finding))} {_STATUSES[finding.status]}"
        case TheirChange(cases=[first, *_]):
            how = "level with" if finding.direction == "level" else f"{finding.direction} than"
            where = _places(experiment, [case.cell for case in finding.cases])
            names = f"{title(first.cell.variant)} is {how} {title(first.against.variant)}"
            return joined(f"{names} in {phrases.plain(finding.metric)}", where)
        case TheirChoice():
            within = "within the SLO" if finding.has_slo else ""
            return joined(f"{title(finding.cell.variant)} has the best {phrases.plain(finding.metric)}", within)
        case TheirFigure():
            value = phrases.quantity(finding.figure.value, finding.metric)
            where = _places(experiment, [finding.cell])
            return joined(f"the {phrases.plain(finding.metric)} of {title(finding.cell.variant)} is {value}", where)
    raise AssertionError(finding)


def heading(experiment: Experiment, retest: Retest) -> str:
    """The finding, as a row of the table has it. A variant's name keeps its spelling."""
    finding = retest.finding
    if isinstance(finding, TheirClaim):
        text = claims.statement(experiment.spec, claim_of(finding))
        return f"Their claim, which {_STATUSES[finding.status]}: {text}"
    text = statement(experiment, retest)
    return wording.capitalised(text) if isinstance(finding, TheirFigure) else text


def found(experiment: Experiment, retest: Retest) -> tuple[str | None, str | None]:
    """What the original found, and what this run did."""
    finding, title = retest.finding, experiment.spec.variant_title
    if isinstance(finding, TheirChoice):
        ours = title(retest.best) if retest.best else None if retest.why == "not-measured" else "none that qualifies"
        return title(finding.cell.variant), ours
    theirs, ours = (None if value is None else _figure(retest, value) for value in (retest.theirs, retest.ours))
    return theirs, ours


def case_label(experiment: Experiment, retest: Retest) -> str:
    """Which case the two figures are of, if the finding has several."""
    if (case := retest.case) is None:
        is_mean = isinstance(retest.finding, TheirChange) and len(retest.cited) > 1
        return f"The figures are means over {len(retest.cited)} cases." if is_mean else ""
    variant = experiment.spec.variant_title(case.cell.variant if case.cell else case.variant or "")
    where = _places(experiment, [case.cell]) if case.cell else case.name and f"in {case.name}"
    return joined("The figures are those of", variant, where) + "."


def outcome(retest: Retest) -> tuple[str, str]:
    """Its word, and the reason if it is not settled."""
    word = OUTCOMES[retest.replicated] if retest.counts else "Not judged"
    return word, _WHY[retest.why] if retest.why else ""


def whose(experiment: Experiment, difference: Difference) -> str:
    """The variants or workloads that have it. Empty if all do."""
    title = experiment.spec.variant_title if difference.scope == "variants" else experiment.spec.workload_title
    return wording.listing(map(title, difference.names))


def credit(original: Original) -> str:
    """Whose report it is, and in which state."""
    place = f"the folder {original.source}" if original.is_folder else original.source
    parts = [f"The original is “{original.title}”, the report {original.report} in {place}"]
    if original.commit:
        parts.append(joined(f"at commit {original.commit[:12]}", original.author and f"by {original.author}"))
    if original.is_uncommitted:
        parts.append("with changes that were not committed")
    return joined(
        ", ".join(parts) + ".",
        f"It was measured {'on' if len(original.days) == 1 else 'from'} {' to '.join(original.days)}."
        if original.days
        else None,
        "Its results were simulated." if original.simulated else None,
        *original.credits,
        *(f"Its own page says: “{text}”" for text in original.retractions),
    )


def _figure(retest: Retest, value: float) -> str:
    finding = retest.finding
    if isinstance(finding, TheirFigure):
        return phrases.quantity(value, finding.metric)
    if isinstance(finding, TheirClaim):
        claim = claim_of(finding)
        if claim.metric == "pass_rate":
            return f"{value:+.1f} points" if claim.relative else wording.share(value)
        if not claim.relative:
            return wording.share(value) if METRICS[claim.metric].is_fraction else phrases.quantity(value, claim.metric)
    return "0.0%" if abs(value) < 0.05 else wording.percent(value)


def _places(experiment: Experiment, cells: list[Cell]) -> str:
    """A workload that was not measured here goes by its name alone."""
    if all((cell.group, cell.workload) in experiment.sweeps for cell in cells):
        return phrases.places(experiment, cells) + phrases.in_group(experiment, cells[0].group)
    return f"on {wording.listing(experiment.spec.workload_title(cell.workload) for cell in cells)}"
