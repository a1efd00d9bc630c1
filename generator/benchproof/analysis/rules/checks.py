"""Rules on the quality checks."""

from collections.abc import Iterator

from benchproof.analysis.compare.paired_checks import lacks_a_reply
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.issues import Issue
from benchproof.analysis.rules.rule import Need, rule
from benchproof.record.types import Case, Check
from benchproof.scoring.recounts import Recount
from benchproof.text import wording
from benchproof.text.terminal import shortened

_FIDELITY = "fidelity"
_CHECKED = Need("there are no quality checks", lambda experiment: bool(experiment.checks))
_KNOWN_ENDINGS = Need(
    "some checks don't tell how each reply ended",
    lambda experiment: all(
        result.recount and not result.recount.kept for result in experiment.checks if result.interval
    ),
)
_RECOUNTED = Need("no check has replies or scores to work from", lambda experiment: any(_recounts(experiment)))


def is_small(check: Check) -> bool:
    return 0 < (check.total or 0) < 100


def unanswered(check: Check) -> list[Case]:
    return [*filter(lacks_a_reply, check.cases)]


@rule(
    "smoke-check",
    "note",
    "Quality checks are smoke tests",
    "Run 100 cases or more, or a task benchmark.",
    needs=(_CHECKED,),
)
def smoke_check(experiment: Experiment) -> Iterator[Issue]:
    """A quality check has under 100 cases."""
    if checks := [result.check for result in experiment.checks if is_small(result.check)]:
        sizes = wording.listing(f"{check.name} has {wording.count(check.total or 0, 'case')}" for check in checks)
        yield Issue(f"{sizes}: enough to catch a broken set-up, not to show equal quality.")


@rule(
    "unanswered-cases",
    "caution",
    "Some cases got no whole reply",
    "Raise the check's `max_tokens`, or fix the errors that its record shows.",
    needs=(_CHECKED, _KNOWN_ENDINGS),
)
def unanswered_cases(experiment: Experiment) -> Iterator[Issue]:
    """A case failed because its reply was cut off at `max_tokens`, or its request got an error."""
    for check in sorted((result.check for result in experiment.checks), key=lambda check: -len(unanswered(check))):
        if cases := unanswered(check):
            cut = sum(case.cut_off for case in cases)
            counts = {"cut off at max_tokens": cut, "with an error or no text": len(cases) - cut}
            causes = (f"{count} {cause}" for cause, count in counts.items() if count)
            yield Issue(
                f"In {check.name}, {experiment.spec.variant_title(check.variant)} failed {len(cases)} of {check.total} "
                f"cases for want of a whole reply: {wording.listing(causes)}."
                + next((f" The first: {shortened(case.reason, 80)}" for case in cases if not case.cut_off), "")
            )


def unmarked(check: Check) -> list[Case]:
    """The cases whose reply was whole, and marked no answer."""
    return [case for case in check.cases if case.unmarked]


@rule(
    "unmarked-answers",
    "caution",
    "Some replies marked no answer",
    "Read those replies. With `instruction`, ask for a mark that the model is used to, such as `\\boxed{}`.",
    needs=(_CHECKED,),
)
def unmarked_answers(experiment: Experiment) -> Iterator[Issue]:
    """Replies to `checks.answers` did not mark their answer. They count as failed, though they may have been right."""
    for check in (result.check for result in experiment.checks):
        if cases := unmarked(check):
            title = experiment.spec.variant_title(check.variant)
            effect = "They count as failed, though they may have been right."
            if any(case.passed for case in cases):
                effect = "An earlier release picked it out of their prose, and may have misjudged it."
            yield Issue(f"{len(cases)} of {title}'s {check.total} replies did not mark their answer. {effect}")


@rule(
    "recount-differs",
    "caution",
    "A stored result differs from its replies",
    "Read the cases in its record. Either this release judges replies in another way, or the record is wrong.",
    needs=(_RECOUNTED,),
)
def recount_differs(experiment: Experiment) -> Iterator[Issue]:
    """A pass count or a fidelity figure, worked out again from the replies or scores, is not what the run stored."""
    for name, variant, recount in _recounts(experiment):
        if recount.stored:
            yield Issue(
                f"For {name} of {variant} the run stored {recount.stored}, and its records now give another result. "
                "The page shows the new one."
            )


@rule(
    "not-recomputed",
    "note",
    "Some quality results could not be recomputed",
    "Measure a built-in check again, with `disclose: [questions]` if its cases are your own and may be public. Another "
    "program's verdicts can only be read in the record.",
    needs=(_CHECKED,),
)
def not_recomputed(experiment: Experiment) -> Iterator[Issue]:
    """A check's replies could not be judged again, or a fidelity figure worked out again, at this build."""
    names: dict[str, list[str]] = {}
    for name, _, recount in (found for found in _recounts(experiment) if found[2].kept):
        if recount.scorer:
            why = f"each verdict is {recount.scorer}'s own, and benchproof only counts them. It does not record which "
            why += "replies were cut off at a token limit, so a wordier variant may fail for that alone"
        elif name == _FIDELITY:
            why = "the figures stand as the run stored them, since the reference's scores are not among the runs"
        else:
            why = "some or all cases can't be scored again, since the run lacks their replies or their scoring rule"
        names.setdefault(why, []).append(name)
    for result in (result for result in experiment.checks if result.interval and not result.check.cases):
        names.setdefault("there is only a count, and no replies", []).append(result.check.name)
    return (Issue(f"In {wording.listing(own)}, {why}.") for why, own in names.items())


@rule(
    "imported-checks",
    "note",
    "Some quality checks were imported",
    "Run the checks with benchproof, which records the set-up that answered.",
    needs=(_CHECKED,),
)
def imported_checks(experiment: Experiment) -> Iterator[Issue]:
    """A check's result was imported."""
    if names := [result.check.name for result in experiment.checks if result.interval and not result.run.measured]:
        yield Issue(f"Which set-up answered {wording.listing(names)}, and how it was asked, is the source's word.")


def _recounts(experiment: Experiment) -> Iterator[tuple[str, str, Recount]]:
    """Each with its check's name, and its variant's title."""
    title = experiment.spec.variant_title
    yield from (
        (result.check.name, title(result.check.variant), result.recount)
        for result in experiment.checks
        if result.recount
    )
    yield from ((_FIDELITY, title(figure.subject), figure.recount) for figure in experiment.figures if figure.recount)
