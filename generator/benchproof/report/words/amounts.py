"""How large some changes are, in words."""

from collections.abc import Sequence
from typing import Literal

from benchproof.analysis.assessment import Change
from benchproof.analysis.compare.comparisons import Comparison
from benchproof.analysis.experiment import Experiment
from benchproof.metrics import METRICS
from benchproof.report.words import phrases
from benchproof.report.words.sentences import joined
from benchproof.text import wording

_QUANTITIES = ("throughput", "steady", "total", "capacity", "slo")  # one has more of these; any other figure is higher


def amount(pct: float, metric: str, noun: str | None = None, rival: str | None = None) -> str:
    """`25% more throughput than A`, `2.3× the throughput of A`. Without the noun, `25% more` and `2.3× as much`."""
    size, is_quantity = wording.change(pct).lstrip("+-"), METRICS[metric].family in _QUANTITIES
    if size.endswith("×") and noun:
        return joined(size, "the", noun, rival and f"of {rival}")
    if size.endswith("×"):
        return joined(size, "as much" if is_quantity else "as high", rival and f"as {rival}")
    more, less = ("more", "less") if is_quantity else ("higher", "lower")
    return joined(size, more if pct > 0 else less, noun, rival and f"than {rival}")


def amounts(experiment: Experiment, cases: Sequence[Change], with_name: bool = True, are_placed: bool = False) -> str:
    """`2.3× the throughput of A for one user, and 14% more at 16 users.` Of more than two cases, the extremes.

    `are_placed` is whether the reader has been told where the cases are, so that only what tells them apart is needed.
    """
    least = min(cases, key=lambda case: case.gain_pct)
    most = max((case for case in cases if case is not least), key=lambda case: case.gain_pct, default=least)
    shown = [case for case in cases if case is least or case is most]
    common, places = phrases.told_apart(experiment, [case.cell for case in cases])
    parts, before = [], None
    for case in shown:
        pct, rival = case.sign * case.gain_pct, phrases.variant(experiment, case.pair.baseline)
        is_new = (about := (case.metric, rival)) != before
        parts.append(
            amount(pct, case.metric, noun(case), rival if with_name else None) if is_new else amount(pct, case.metric)
        )
        before = about
    common = "" if are_placed else common
    if len({(case.metric, case.pair.baseline.cell.variant, size(case)) for case in cases}) == 1:
        where = "" if are_placed else phrases.places(experiment, (case.cell for case in cases))
        return f"{joined(parts[0], where)}."
    first, last = (joined(part, places[case.cell]) for part, case in zip(parts, shown, strict=True))
    text = f"from {first} to {last}." if len(cases) > 2 else f"{first}, and {last}."
    return f"{common}, {text}" if common else text


def size(change: Comparison) -> str:
    return wording.change(change.sign * change.gain_pct)


def sizes(cases: Sequence[Comparison]) -> str:
    """`+11% to +34%`."""
    low, high = (end(case.sign * case.gain_pct for case in cases) for end in (min, max))
    return size(cases[0]) if wording.change(low) == wording.change(high) else wording.change_range(low, high)


def noun(change: Change) -> str:
    """Between equal numbers of GPUs, a ratio per GPU is the ratio in all."""
    ours, theirs = (side.setup.gpus for side in change.pair.sides)
    total = METRICS[change.metric].over_all_gpus
    return phrases.plain(total if total and ours == theirs else change.metric)


def verb(metric: str, degree: Literal["best", "better", "worse"]) -> str:
    """`is faster`, `has the most capacity`."""
    if METRICS[metric].family == "capacity":
        return f"has {({'best': 'the most', 'better': 'more', 'worse': 'less'})[degree]} capacity"
    if METRICS[metric].kind not in ("speed", "latency"):
        return f"is {degree} in {wording.title(metric)}"
    speed = {"best": "fastest", "better": "faster", "worse": "slower"}[degree]
    return f"is {speed} per GPU" if METRICS[metric].over_all_gpus else f"is {speed}"


def from_to(change: Comparison) -> str:
    """`from 95 to 431 ms`."""
    if change.leaves_out_rounds and change.means:
        return f"{phrases.from_to(*change.means[::-1], change.metric)} in the rounds that both ran"
    candidate, baseline = (side.get(change.metric) or 0 for side in change.pair.sides)
    return phrases.from_to(baseline, candidate, change.metric)


def movement(change: Change) -> str:
    """`rises from 95 to 431 ms`."""
    return f"{'rises' if change.sign * change.gain_pct > 0 else 'falls'} {from_to(change)}"


def beside_rival(experiment: Experiment, change: Change) -> str:
    """`its TTFT is 431 ms, against 95 ms for A`."""
    if change.leaves_out_rounds:
        return placed_movement(change, None)
    values = [side.get(change.metric) or 0 for side in change.pair.sides]
    figures, unit = phrases.in_one_unit(values, change.metric)
    ours, theirs = (joined(figure, unit) for figure in figures)
    rival = phrases.variant(experiment, change.pair.baseline)
    return f"its {phrases.plain(change.metric)} is {ours}, against {theirs} for {rival}"


def placed_movement(change: Change, place: str | None, what: str | None = None) -> str:
    """`at 4 users, its TTFT rises from 95 to 431 ms`. With the place last, it would seem to rise with the load."""
    return joined(place and f"{place},", what or f"its {phrases.plain(change.metric)}", movement(change))
