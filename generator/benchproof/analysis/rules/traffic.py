"""Rules on traffic as users make it: request logs, their sessions, and requests that are given up."""

from collections.abc import Iterator

from benchproof.analysis.experiment import Experiment
from benchproof.analysis.issues import Issue
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.rules.rule import gather, in_some_cell, rule
from benchproof.text import wording
from benchproof.text.traces import extent

MOST_HELD = 0.05
MOST_LEFT_OUT = 0.05
_TRACE = in_some_cell("no request log is replayed", lambda cell: cell.setup.is_trace)


@rule(
    "cancelled-requests",
    "note",
    "Some requests were cancelled on purpose",
    "Remove `cancel`.",
    needs=(in_some_cell("no workload cancels requests", lambda cell: _total(cell, "cancelled") is not None),),
)
def cancelled_requests(experiment: Experiment) -> Iterator[Issue]:
    """A workload has `cancel`. Of the requests that were chosen for it only the quick ones can finish, so none of them
    counts in a latency or in the share within the SLO. Throughput counts every reply that finished."""
    for cell in experiment.cells:
        if (cancelled := _total(cell, "cancelled")) is not None:
            chosen = cancelled + sum(result.reduced.chosen_to_cancel for result in cell.timed)
            sent = cancelled + (_total(cell, "requests") or 0)
            text = f"{cell.cell}: {chosen:,} of {sent:,} requests were chosen to be given up, and {cancelled:,} were"
            text += " still open when their time came. Latencies and the share within the SLO are those of the"
            yield Issue(f"{text} {sent - chosen:,} that were not chosen.", (cell.cell,))


@rule(
    "turns-held",
    "caution",
    "Sessions fell behind the log",
    "To send every request at its logged time, give `trace_map: {session: false}`.",
    scope="levels",
    needs=(_TRACE,),
)
def turns_held(experiment: Experiment) -> Iterator[Issue]:
    """Over 5% of a log's requests were sent late, because the reply before them in their session had not ended. The
    server then got a gentler load than the log's."""
    for cell in experiment.cells:
        rounds = [result.reduced for result in cell.at_capacity]
        held = sum(reduced.held for reduced in rounds)
        sent = sum(result.get(count) or 0 for result in cell.at_capacity for count in ("requests", "cancelled"))
        if held > MOST_HELD * sent:
            wait = wording.duration(1e3 * sum(reduced.held_s for reduced in rounds) / held)
            text = f"{cell.cell}: {held:,} of {sent:,.0f} requests waited for the reply before them in their session,"
            yield Issue(f"{text} for {wait} on average. That wait is in no latency.", (cell.cell,))


@rule(
    "part-of-a-log",
    "note",
    "Only the start of the log was replayed",
    "Leave `requests` and `duration_s` out, or cut the log to its busiest stretch.",
    at_plan=True,
    needs=(_TRACE,),
)
def part_of_a_log(experiment: Experiment) -> list[Issue]:
    """`requests` or `duration_s` keeps a round to the start of a request log. The rest of it may be busier."""
    cut = ((cell.cell, shape) for cell in experiment.cells if (shape := cell.setup.trace))
    return gather(
        (f"{cell.workload} replays {extent(shape.requests, shape.logged, None)}. The rest may be busier.", cell)
        for cell, shape in cut
        if shape.requests < shape.logged
    )


@rule(
    "rows-left-out",
    "caution",
    "Many rows of the log could not be replayed",
    "If those requests did reach the server, fill in their lengths, or give one for every reply with `output_tokens`.",
    at_plan=True,
    scope="levels",
    needs=(_TRACE,),
)
def rows_left_out(experiment: Experiment) -> list[Issue]:
    """Over 5% of a request log's rows have no prompt or no reply. They are taken for requests that failed. If they
    are only requests whose tokens went uncounted, the real traffic is heavier than the replay."""
    text = "{} leaves out {:,} of the log's {:,} rows, which have no prompt or no reply."
    shapes = ((cell.cell, shape) for cell in experiment.cells if (shape := cell.setup.trace))
    return gather(
        (text.format(cell.workload, shape.left_out, rows), cell)
        for cell, shape in shapes
        if shape.left_out > MOST_LEFT_OUT * (rows := shape.logged + shape.left_out)
    )


def _total(cell: CellResult, count: str) -> int | None:
    """Over its rounds, or over a search's probes."""
    counts = [value for result in cell.timed if (value := result.get(count)) is not None]
    return int(sum(counts)) if counts else None
