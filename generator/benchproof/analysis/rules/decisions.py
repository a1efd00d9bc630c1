"""Rules on what a run decided for itself, and on what a recommendation assumes."""

from collections.abc import Iterator
from typing import get_args

from benchproof.analysis.experiment import Experiment
from benchproof.analysis.issues import Issue
from benchproof.analysis.rules.rule import rule
from benchproof.analysis.stats.intervals import FEWEST_ROUNDS
from benchproof.record.types import Dropped
from benchproof.text import wording


@rule(
    "stopped-early",
    "note",
    "Results decided how many rounds there are",
    "Measure a fixed number of `rounds`.",
    is_footnote=True,
)
def stopped_early(experiment: Experiment) -> Iterator[Issue]:
    """A run has `max_rounds`, or was extended, so its results decided how many rounds it got. The entry says when the
    results were examined, and how much wider the intervals are to allow for that."""
    for run in experiment.selection.used:
        if (stopping := run.manifest.stopping) is None:
            continue
        level = wording.level(stopping.confidence)
        if stopping.extends:
            looks = wording.count(len(stopping.extends) + 1, "look")
            text = f"Run {run.id} adds {wording.count(run.manifest.planned_rounds or 0, 'round')} to run {run.series}"
            yield Issue(f"{text}, whose results were known. That makes {looks}, so intervals are at {level}.")
            continue
        rounds = wording.listing(stopping.looks, 20)
        text = f"Run {run.id} could stop after {rounds} rounds, so its intervals are at {level}."
        yield Issue(f"{text} A change that stopped a run early tends to look a little larger than it is.")
        stops = run.manifest.stops
        dropped = [(after, stop) for after, stop in stops.values() if stop.cause in get_args(Dropped)]
        if early := sum(after < FEWEST_ROUNDS and stop.cause == "beaten" for after, stop in dropped):
            text = f"It dropped {wording.count(early, 'cell')} as beaten in under {FEWEST_ROUNDS} rounds"
            yield Issue(f"{text}. That assumes that a dropped cell is no noisier than the others.")


@rule(
    "linear-scaling",
    "note",
    "The sizing assumes linear scaling",
    "Measure that many replicas at that rate.",
    at_plan=True,
)
def linear_scaling(experiment: Experiment) -> Iterator[Issue]:
    """The goal has a `rate`."""
    if experiment.spec.goal and experiment.spec.goal.rate:
        yield Issue(
            "Each further replica is taken to serve as much as those that were measured, with the load shared evenly. "
            "Nothing is kept in reserve for bursts or failures, and a closed loop's users never arrive all at once."
        )


@rule(
    "shared-checks",
    "note",
    "Checks were taken once for several variants",
    "Run the checks with no `goal`.",
    at_plan=True,
    is_footnote=True,
)
def shared_checks(experiment: Experiment) -> Iterator[Issue]:
    """Variants that differ only in how requests are scheduled share one variant's results of the checks."""
    takers: dict[str, list[str]] = {}
    for run in experiment.selection.used:
        for variant, taker in run.manifest.checked_as.items():
            takers.setdefault(taker, []).append(experiment.spec.variant_title(variant))
    for taker, names in takers.items():
        yield Issue(
            f"The checks of {experiment.spec.variant_title(taker)} stand for {wording.listing(names)}, "
            "where only the scheduling of requests differs. Under load, batching can still change a reply's rounding."
        )
