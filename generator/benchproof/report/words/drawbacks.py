"""What speaks against a variant that is faster, in words."""

from collections.abc import Iterator

from benchproof.analysis.conclusions.drawbacks import Drawbacks, WeakerChecks
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.reduce.cells import failed_of_sent
from benchproof.report.words import amounts, phrases
from benchproof.text import wording


def drawbacks(experiment: Experiment, found: Drawbacks, is_gain: bool = True) -> list[str]:
    """A sentence for each, the gravest first."""
    clauses, (failed, sent) = [], failed_of_sent(found.failing)
    if found.failing and not found.failed_alike:
        places = phrases.places(experiment, (cell.cell for cell in found.failing))
        clauses.append(f"{failed:,} of its {sent:,.0f} requests failed {places}")
    if found.least_within_slo:
        share = wording.share(found.least_within_slo.values["slo_attainment"].value)
        clauses.append(f"as few as {share} of its requests met {phrases.slo(found.least_within_slo)}")
    clauses += weaker_checks(experiment, found.checks)
    if found.is_kl_over_limit:
        clauses.append("its KL divergence is over the limit")
    if loss := found.loss:
        where = phrases.place(experiment, loss.cell) if len(experiment.cells) > len(experiment.variants) else None
        # Among several loads, a rise from one figure to another could be read as a rise with the load.
        clauses.append(
            f"{where}, {amounts.beside_rival(experiment, loss)}" if where else amounts.placed_movement(loss, None)
        )
    alike = f"That leaves out the same {failed:,} of {sent:,.0f} prompts, which failed on both."
    return [*([alike] if found.failed_alike else []), *against(clauses, is_gain)]


def against(clauses: list[str], is_gain: bool = True) -> list[str]:
    """Each as a sentence. After a gain, the first begins with "But"."""
    sentences = [f"{wording.capitalised(clause)}." for clause in clauses]
    return [f"But {clauses[0]}.", *sentences[1:]] if clauses and is_gain else sentences


def gpu_counts(found: Drawbacks) -> str | None:
    return f"It uses {wording.count(found.gpus[0], 'GPU')} against {found.gpus[1]}." if found.gpus else None


def weaker_checks(experiment: Experiment, checks: WeakerChecks) -> Iterator[str]:
    if checks.worse:
        losses = (f"{-c.difference.value:.1f} points lower in {c.name}" for c in checks.worse if c.difference)
        baseline = experiment.spec.variant_title(checks.worse[0].baseline.check.variant)
        yield f"its pass rate is {wording.listing(losses)} than that of {baseline}"
    if checks.perhaps_worse:
        names = wording.listing(checks.perhaps_worse)
        yield f"it passed fewer cases of the {names} check than the baseline, which may be chance"
    if checks.behind_another:
        yield f"it passed fewer cases of the {wording.listing(checks.behind_another)} check than another variant"
