"""Rules that tell what the author has taken back."""

from collections.abc import Iterator

from benchproof.analysis.experiment import Experiment
from benchproof.analysis.issues import Issue
from benchproof.analysis.rules.rule import rule
from benchproof.text import wording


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
    """A retraction was taken back or worded anew."""
    for notice in experiment.file.notices:
        if notice is not experiment.file.retraction:
            verb = "retracted" if notice.kind == "retraction" else "reinstated"
            yield Issue(f"The report was {verb} on {notice.day}: {wording.sentence(notice.reason)}")
