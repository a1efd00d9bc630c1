"""Rules on particular kinds of load: sustained decode, conversations and capacity searches."""

from collections import Counter
from collections.abc import Iterator

from benchproof.analysis.limitations.rule import COMPARED, RECORDS, Instance, gather, in_some_cell, rule
from benchproof.analysis.report import Report
from benchproof.text import wording

LEAST_DECODING = 0.95
_SEARCH = in_some_cell("there is no search", lambda cell: "search" in cell.workload)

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
def streams_not_decoding(report: Report) -> Iterator[Instance]:
    """In sustained decode, streams spent under 95% of the window decoding, or the window never opened."""
    for cell in report.cells:
        if cell.load_kind == "sustained":
            recorded = [result for result in cell.rounds if result.reduced.evidence == "requests"]
            share = min((result.get("decoding_share") or 0 for result in recorded), default=1)
            if share < LEAST_DECODING:
                text = f"{cell.cell}: in its worst round, streams decoded for {share:.0%} of the window."
                yield Instance(f"{text} For the rest they were queued, failed, or in prefill.", (cell.cell,))


@rule(
    "capacity-not-bracketed",
    "caution",
    "A search did not find the capacity",
    "Widen the search's `min` and `max`.",
    needs=(_SEARCH,),
)
def capacity_not_bracketed(report: Report) -> Iterator[Instance]:
    """A capacity search ended without both a load that met the SLO and one that missed it."""
    for cell in report.cells:
        for status, rounds in Counter(str(result.header.status) for result in cell.unbracketed).items():
            yield Instance(f"{cell.cell}: in {wording.count(rounds, 'round')}, {_UNBRACKETED[status]}.", (cell.cell,))


@rule(
    "capacity-from-probes",
    "note",
    "Capacity comes from short probes",
    "Confirm the figure with a long workload at that load.",
    needs=(_SEARCH,),
)
def capacity_from_probes(report: Report) -> Iterator[Instance]:
    """A capacity search found a result."""
    searches = {cell.cell: [result.search for result in cell.rounds if result.search] for cell in report.cells}
    gaps = {
        cell: found
        for cell, own in searches.items()
        if (found := [s.lowest_failed / s.highest_passed - 1 for s in own if s.lowest_failed and s.highest_passed])
    }
    if gaps:
        yield Instance(
            f"The next load tried was up to {max(map(max, gaps.values())):.0%} higher, and intervals include that "
            "step. A load just over the capacity can also pass a probe before its queue has grown.",
            tuple(gaps),
        )


@rule(
    "own-replies",
    "note",
    "Conversations diverge",
    "Set `ignore_eos`, so that every variant's history has the same length.",
    at_plan=True,
    needs=(COMPARED,),
)
def own_replies(report: Report) -> list[Instance]:
    """Variants are compared on conversations, whose later prompts hold each variant's own replies."""
    text = "In {}, each variant's own replies go into its later prompts. Only the user's turns are the same."
    cells = (pair.candidate for pair in report.pairs if pair.candidate.workload.get("turns"))
    return gather((text.format(cell.cell.workload), cell.cell) for cell in cells)
