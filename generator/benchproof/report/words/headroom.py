"""A request log in words: what it holds, and how many times its traffic each set-up can take."""

from benchproof.analysis.conclusions.headroom import CAPACITY, Headroom, Pace
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.reduce.cells import CellResult
from benchproof.report.words import phrases
from benchproof.report.words.sentences import Grid, Said, joined
from benchproof.text import wording
from benchproof.text.traces import extent

MOST_ROWS = 8
_TWICE = {"yes": "Twice the traffic fits.", "no": "Twice the traffic does not fit."}


def headroom(experiment: Experiment, conclusion: Headroom) -> Said:
    best, logged = conclusion.paces[0], phrases.quantity(conclusion.logged_req_s, CAPACITY)
    cell = best.cell
    who = phrases.variant(experiment, cell) if len(experiment.variants) > 1 else "The server"
    traffic = "the logged traffic"
    if len({other.sweep for other in experiment.cells if other.setup.is_search}) > 1:
        traffic += f" of {experiment.spec.sweep_title(*cell.sweep)}"
    if best.multiple is None:
        who = "No variant can" if len(conclusion.paces) > 1 else f"{who} can't"
        text = f"even that, the lowest load that was tried, misses {phrases.slo(cell)}. The log has {logged}."
        return Said(f"{who} take {_so_many_times(best.lowest_tried, traffic)}", text)
    bound = "at least" if best.is_floor else "only" if best.multiple < 1 else None
    subject = joined(who, "can take", bound, _so_many_times(best.multiple, traffic))
    capacity = phrases.figure(cell, CAPACITY)
    text = f"with the same bursts, it meets {phrases.slo(cell)} at {capacity}. The log has {logged}."
    more = [
        _TWICE.get(best.takes_twice, "These rounds are not enough to show whether twice the traffic fits."),
        "No higher load was tried." if best.is_floor else None,
        f"The multiple is likely between {_times(best.interval[0])} and {_times(best.interval[1])}."
        if best.interval
        else None,
        f"That rests on {extent(conclusion.replayed, conclusion.shape.logged, None)}."
        if conclusion.replayed < conclusion.shape.logged
        else None,
    ]
    return Said(subject, text, more=more, table=_by_variant(experiment, conclusion.paces))


def logged_traffic(cells: list[CellResult]) -> str | None:
    """The log that these cells replay, if they replay one and the same."""
    shape = cells[-1].setup.trace
    if shape is None or any(cell.setup.trace != shape for cell in cells):
        return None
    text = f"It replays a log: {extent(shape.requests, shape.logged, shape.span_s)}"
    if shape.mean_req_s and shape.peak_req_s:
        mean, peak = phrases.amount(shape.mean_req_s), phrases.amount(shape.peak_req_s)
        text += f", {mean} a second on average and {peak} a second in the busiest {shape.peak_window_s} s"
    medians = f"The median prompt has {shape.prompts.median:,} {shape.prompts.unit}"
    if shape.replies:
        medians += f", and the median reply {shape.replies.median:,} tokens"
    left_out = f"It leaves out {wording.count(shape.left_out, 'row')} with no prompt or no reply."
    return joined(f"{text}.", f"{medians}.", left_out if shape.left_out else None)


def _by_variant(experiment: Experiment, paces: list[Pace]) -> Grid | None:
    if len(paces) < 2:
        return None
    answers = {"yes": "yes", "no": "no"}
    rows = [
        (phrases.variant(experiment, pace.cell), [_multiple(pace), answers.get(pace.takes_twice, "not settled")])
        for pace in paces[:MOST_ROWS]
    ]
    return Grid("Within the SLO", ["Times the log", "Takes twice"], rows)


def _multiple(pace: Pace) -> str:
    if pace.multiple is None:
        return f"under {_times(pace.lowest_tried)}"
    return joined("at least" if pace.is_floor else None, _times(pace.multiple))


def _so_many_times(multiple: float, traffic: str) -> str:
    return traffic if _times(multiple) == "1" else f"{_times(multiple)} times {traffic}"


def _times(multiple: float) -> str:
    """Two digits, or three where two would round it across 1 or 2."""
    return phrases.amount(multiple, 3 if phrases.amount(multiple, 2) in ("1", "2") else 2)
