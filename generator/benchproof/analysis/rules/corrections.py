"""Rules that tell what the author has taken back."""

from collections.abc import Iterator

from benchproof.analysis.experiment import Experiment
from benchproof.analysis.issues import Issue
from benchproof.analysis.rules.rule import rule
from benchproof.analysis.select.revisions import Correction, Revision
from benchproof.record.secrets import MASK
from benchproof.text import wording

MOST_TOLD = 12


@rule(
    "retracted",
    "grave",
    "The results were retracted",
    "Use other results. A retraction that was mistaken is taken back with `benchproof retract --undo`.",
    at_plan=True,
    bearing="confounds",
    scope="report",
)
def retracted(experiment: Experiment) -> Iterator[Issue]:
    """The report was retracted, or takes results from one that was. The gate does not pass on it."""
    if notice := experiment.file.retraction:
        yield Issue(f"The author retracted the report on {notice.day}: {wording.sentence(notice.reason)}")


@rule("corrected", "note", "Corrections", "Nothing: a correction stays on the record.", is_footnote=True)
def corrected(experiment: Experiment) -> Iterator[Issue]:
    """A fact of an import, or a typo in a table's figure, was corrected, and no result was lost by it. The entry gives
    the old value and the new. Or a retraction was taken back or worded anew."""
    claims = {attempt.run: attempt.claims or [] for attempt in experiment.attempts}
    for revision in experiment.revisions.values():
        if revision.corrections:
            text = (
                f"Import {revision.old.id} was corrected on {revision.new.manifest.started[:10]}: {mended(revision)}."
            )
            failed = {past.claim: past.text for past in claims.get(revision.old, []) if past.status == "fails"}
            turned = (
                failed[now.claim]
                for now in claims.get(revision.new, [])
                if now.claim in failed and now.status != "fails"
            )
            yield Issue(" ".join((text, *(f"Until then, the claim that {claim} failed." for claim in turned))))
    for notice in experiment.file.notices:
        if notice is not experiment.file.retraction:
            verb = "retracted" if notice.kind == "retraction" else "reinstated"
            yield Issue(f"The report was {verb} on {notice.day}: {wording.sentence(notice.reason)}")


def mended(revision: Revision) -> str:
    """What each corrected value was and is."""
    variants: dict[str, dict[str, None]] = {}
    for correction in revision.corrections:
        own = variants.setdefault(_change(correction), {})
        if correction.cell and correction.key != "variant":
            own[str(correction.cell) if correction.is_figure else correction.cell.variant] = None
    told = [f"for {wording.listing(own)}, {change}" if own else change for change, own in variants.items()]
    rest = [f"and {len(told) - MOST_TOLD} more"] if len(told) > MOST_TOLD else []
    return "; ".join((*told[:MOST_TOLD], *rest))


def _change(correction: Correction) -> str:
    """A value that is now hidden or gone may have been private, so it is not repeated."""
    key, was, now = correction.key, correction.was, correction.now
    if correction.is_figure:
        return f"{wording.title(key)} was {was:,.10g}, and is now {now:,.10g}"
    if now is None:
        return f"{key} is no longer stated"
    if MASK in f"{was} {now}":
        return f"{key} has changed, and its value is hidden"
    return f"{key} was {'not stated' if was is None else wording.setting(was)}, and is now {wording.setting(now)}"
