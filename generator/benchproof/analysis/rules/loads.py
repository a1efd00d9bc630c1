"""Rules on particular kinds of load: sustained decode, capped arrivals, conversations and capacity searches."""

from collections import Counter
from collections.abc import Iterator
from statistics import median

from benchproof.analysis.experiment import Experiment
from benchproof.analysis.issues import Issue
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.rules.rule import COMPARED, RECORDS, gather, in_some_cell, rule
from benchproof.analysis.stats.intervals import requests_to_show
from benchproof.metrics import METRICS
from benchproof.text import wording

LEAST_DECODING = 0.95
MOST_CALLING_GAP = 0.2
_SEARCH = in_some_cell("there is no search", lambda cell: cell.setup.is_search)

_UNBRACKETED = {
    "above-max": "even the search's highest load met the SLO, so the figure is only a floor",
    "below-min": "even the search's lowest load missed the SLO, so there is no figure",
    "unfinished": "the search was cut short, so there is no figure",
}


@rule(
    "streams-not-decoding",
    "caution",
    "Not all streams were decoding",
    "Raise `output_tokens`, set `ignore_eos`, or raise `max_num_seqs`.",
    needs=(
        in_some_cell("there is no sustained decode", lambda cell: cell.load_kind == "sustained"),
        RECORDS,
    ),
)
def streams_not_decoding(experiment: Experiment) -> Iterator[Issue]:
    """In sustained decode, streams spent under 95% of the window decoding, or the window never opened."""
    for cell in experiment.cells:
        if cell.load_kind == "sustained":
            recorded = [result for result in cell.rounds if result.reduced.evidence == "requests"]
            share = min((result.get("decoding_share") or 0 for result in recorded), default=1)
            if share < LEAST_DECODING:
                text = f"{cell.cell}: in its worst round, streams decoded for {share:.0%} of the window."
                yield Issue(f"{text} For the rest they were queued, failed, or in prefill.", (cell.cell,))


@rule(
    "capacity-not-bracketed",
    "caution",
    "A search did not find the capacity",
    "Widen the search's `min` and `max`.",
    needs=(_SEARCH,),
)
def capacity_not_bracketed(experiment: Experiment) -> Iterator[Issue]:
    """A capacity search ended without both a load that met the SLO and one that missed it."""
    for cell in experiment.cells:
        for status, rounds in Counter(str(result.header.status) for result in cell.unbracketed).items():
            yield Issue(f"{cell.cell}: in {wording.count(rounds, 'round')}, {_UNBRACKETED[status]}.", (cell.cell,))


@rule(
    "capacity-from-probes",
    "note",
    "Capacity comes from short probes",
    "Confirm the figure with a long workload at that load.",
    needs=(_SEARCH,),
    is_footnote=True,
)
def capacity_from_probes(experiment: Experiment) -> Iterator[Issue]:
    """A capacity search found a result."""
    searches = {cell.cell: [result.search for result in cell.rounds if result.search] for cell in experiment.cells}
    gaps = {
        cell: found
        for cell, own in searches.items()
        if (found := [s.lowest_failed / s.highest_passed - 1 for s in own if s.lowest_failed and s.highest_passed])
    }
    if gaps:
        yield Issue(
            f"The next load tried was up to {max(map(max, gaps.values())):.0%} higher, and intervals include that "
            "step. A short probe can miss a rare burst, so a capacity is the rate that the probes of all rounds "
            "support. That can be below the rounds' mean.",
            tuple(gaps),
        )


@rule(
    "small-probes",
    "caution",
    "The probes had few requests",
    "Leave `requests` and `duration_s` out, or raise them.",
    scope="levels",
    needs=(_SEARCH,),
)
def small_probes(experiment: Experiment) -> Iterator[Issue]:
    """The probes that gave a capacity had too few requests to establish the required share within the SLO: 99% needs
    299. Small probes seldom run into a burst of misses, so the capacity tends to be too high."""
    for cell in experiment.cells:
        if (search := cell.results[-1].search) and search.metric == "capacity_req_s" and cell.at_capacity:
            count = median(probe.get("requests") or 0 for probe in cell.at_capacity)
            if search.attainment < 1 and count < (needed := requests_to_show(search.attainment)):
                text = f"{cell.cell}: the probes that passed had {count:,.0f} requests, and it takes {needed:,} to show"
                yield Issue(f"{text} that {100 * search.attainment:g}% meet the SLO.", (cell.cell,))


@rule(
    "own-replies",
    "note",
    "Conversations diverge",
    "Set `ignore_eos`, so that every variant's history has the same length.",
    at_plan=True,
    needs=(COMPARED,),
)
def own_replies(experiment: Experiment) -> list[Issue]:
    """Variants are compared on conversations, whose later prompts hold each variant's own replies."""
    text = "In {}, each variant's own replies go into its later prompts. Only the user's turns are the same."
    cells = (pair.candidate for pair in experiment.pairs if pair.candidate.setup.conversations)
    return gather((text.format(cell.cell.workload), cell.cell) for cell in cells)


def _calling_share(cell: CellResult) -> float | None:
    valid = sum(result.get("completed") or 0 for result in cell.timed if result.run.measured)
    return sum(result.reduced.calling for result in cell.timed) / valid if valid else None


@rule(
    "no-tool-calls",
    "caution",
    "The agent called no tool",
    "Give the requests `tools`, start the engine with its tool-call parser, or send `tool_choice: required`.",
    needs=(in_some_cell("no workload expects tool calls", lambda cell: cell.setup.expects_tool_calls),),
)
def no_tool_calls(experiment: Experiment) -> list[Issue]:
    """A workload sets the size or the delay of tools' results, and no reply called a tool."""
    text = "In {}, no reply of {} called a tool, so no result was sent: these are plain conversations."
    idle = (cell.cell for cell in experiment.cells if cell.setup.expects_tool_calls and _calling_share(cell) == 0)
    return gather((text.format(cell.workload, cell.variant), cell) for cell in idle)


@rule(
    "tool-calls-differ",
    "caution",
    "The variants called tools unequally often",
    "Give every engine its tool-call parser, and send `tool_choice: required`.",
    bearing="confounds",
    scope="comparisons",
    needs=(COMPARED, in_some_cell("there are no conversations", lambda cell: cell.setup.conversations)),
)
def tool_calls_differ(experiment: Experiment) -> Iterator[Issue]:
    """In conversations, two variants' shares of replies that called a tool are over 20 points apart. Their later
    prompts and pauses then differ, so changes are withheld."""
    for pair in (pair for pair in experiment.pairs if pair.candidate.setup.conversations):
        ours, theirs = _calling_share(pair.candidate), _calling_share(pair.baseline)
        if ours is not None and theirs is not None and abs(ours - theirs) > MOST_CALLING_GAP:
            cell, other = pair.candidate.cell, pair.baseline.cell.variant
            text = f"{cell}: {ours:.0%} of replies called a tool, against {theirs:.0%} for {other}."
            yield Issue(text, (cell,), invalidates=tuple(name for name, metric in METRICS.items() if metric.comparable))


@rule(
    "capped",
    "note",
    "Requests waited for the cap",
    "Raise `max_concurrency`, or lower the rate.",
    needs=(in_some_cell("no open loop has a cap", lambda cell: cell.setup.max_concurrency), RECORDS),
    is_footnote=True,
)
def capped(experiment: Experiment) -> Iterator[Issue]:
    """A request arrived while `max_concurrency` others were open. Its wait counts in the latencies, although the server
    never saw it."""
    for cell in experiment.cells:
        if count := sum(result.reduced.capped for result in cell.rounds):
            wait, cap = wording.duration(cell.get("cap_wait_mean_ms")), cell.setup.max_concurrency
            text = f"{cell.cell}: {wording.count(count, 'arrival')} waited for one of {cap} places."
            yield Issue(f"{text} The mean wait of all arrivals is {wait}, and the latencies include it.", (cell.cell,))
