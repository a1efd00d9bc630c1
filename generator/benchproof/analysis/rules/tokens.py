"""Rules on the tokens of the replies: whether they were counted, seen, and as many as they should be."""

from collections.abc import Collection, Iterator
from functools import partial

from benchproof.analysis.compare.work_done import counts_more_than_it_streams
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.issues import Bearing, Issue
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.runs import Result
from benchproof.analysis.reduce.values import sped_up
from benchproof.analysis.rules.measurement import hidden_tails
from benchproof.analysis.rules.rule import (
    COMPARED,
    RECORDS,
    REPLIES,
    gather,
    in_every_round,
    in_some_cell,
    rule,
)
from benchproof.metrics import WITHIN_SLO, in_families, moved_by
from benchproof.metrics.speed import PERCENTILES
from benchproof.text import wording

_PER_REPLY = in_families("e2e", "request-rate") | WITHIN_SLO
_PACES = in_families("tpot", "itl", "user-speed")
_ON_THE_COUNT = moved_by("token-counts") | _PACES | _PER_REPLY
_TO_THE_ANSWER = in_families("first_answer")
_TIMED_BY_EVENTS = moved_by("prefill", "decode") - in_families("e2e")
_FEWEST_BUFFERED = 10  # a late read makes a request look buffered now and then
_FORCED = in_some_cell("no reply's length is forced", lambda cell: cell.setup.forces_length)


@rule(
    "short-outputs",
    "grave",
    "Replies ended early",
    "Use an engine that honours `ignore_eos`, and keep prompt and output within its context.",
    bearing="confounds",
    needs=(
        _FORCED,
        RECORDS,
    ),
)
def short_outputs(experiment: Experiment) -> Iterator[Issue]:
    """A reply ended before its forced length. The effect is sized as if such replies had done no work."""
    for cell in experiment.cells:
        if short := cell.short:
            text = f"{cell.cell}: {wording.count(short, 'valid request')} ended below the forced length."
            yield Issue(text, (cell.cell,), corrected_values=_at_full_length, bearing=_tolerated(experiment, cell))


@rule(
    "long-outputs",
    "grave",
    "Replies ran past their length",
    "Use a server that honours the limit on output tokens.",
    bearing="confounds",
    needs=(
        _FORCED,
        RECORDS,
    ),
)
def long_outputs(experiment: Experiment) -> Iterator[Issue]:
    """A reply ran more than one token past its forced length."""
    for cell in experiment.cells:
        if cell.long:
            text = f"{cell.cell}: {wording.count(cell.long, 'valid request')} ran past the forced length."
            yield Issue(text, (cell.cell,), bearing=_tolerated(experiment, cell))


def _at_full_length(result: Result) -> dict[str, float]:
    full = max(0.01, 1 - (result.get("short") or 0) / (result.get("completed") or 1))
    factors = {"req_s": full, "goodput_req_s": full, "slo_attainment": full, "e2e_mean_ms": 1 / full}
    return {name: value * factor for name, factor in factors.items() if (value := result.get(name))}


def _tolerated(experiment: Experiment, cell: CellResult) -> Bearing | None:
    return "weakens" if cell.bad_share_pct() <= 5 and not cell.is_spoilt(experiment.spec.tolerance_pct) else None


@rule(
    "outputs-differ",
    "caution",
    "The variants may not have done equal work",
    "Force the length with `ignore_eos`, or use `temperature: 0` and a limit that every reply reaches.",
    scope="comparisons",
    reach=moved_by("duration") | in_families("steady") | _PER_REPLY,
    needs=(COMPARED, REPLIES),
)
def outputs_differ(experiment: Experiment) -> Iterator[Issue]:
    """Reply lengths were not forced, and the variants' mean lengths differ by over 5% or are unknown. Figures for a
    whole reply, such as E2E, can't be compared. The effect on throughput is sized as if the replies had the other
    variant's length."""
    unknown = []
    for pair in experiment.pairs:
        sides = (pair.candidate, pair.baseline)
        if all(map(_forced, sides)) or any(side.get("completed") == 0 for side in sides):
            continue
        a, b = pair.candidate.cell, pair.baseline.cell
        ours, theirs = map(_mean_output, sides)
        if ours is None or theirs is None:
            unknown.append((f"Output lengths in {a.workload} are not known to be equal.", a))
        elif abs(ours / theirs - 1) > 0.05:
            text = f"{a}: {ours:.0f} tokens a reply, against {theirs:.0f} for {b.variant}."
            again = partial(_at_length, pair.candidate, ours, theirs)
            yield Issue(text, (a,), corrected_values=again, invalidates=_PER_REPLY, bearing="confounds")
    yield from gather(unknown)


@rule(
    "brief-replies",
    "note",
    "Replies were far below their limit",
    "Force the length with `ignore_eos`, or use prompts that ask for longer replies.",
    bearing="weakens",
    needs=(in_every_round("some rounds don't count their tokens", lambda result: result.get("output_tokens")),),
)
def brief_replies(experiment: Experiment) -> Iterator[Issue]:
    """Reply lengths were not forced, and replies averaged under a quarter of `output_tokens`, or under two thirds in an
    import. The workload was therefore much lighter than its description suggests."""
    for cell in experiment.cells:
        limit, mean = cell.setup.output_tokens, _mean_output(cell)
        share = 1 / 4 if cell.setup.is_measured else 2 / 3
        if limit and mean and mean < limit * share and not _forced(cell):
            yield Issue(f"{cell.cell}: replies had {mean:.0f} tokens on average, of {limit}.", (cell.cell,), _PER_REPLY)


def _at_length(cell: CellResult, length: float, other: float, result: Result) -> dict[str, float]:
    ttft, tpot = result.get("ttft_p50_ms"), result.get("tpot_p50_ms")
    if result not in cell.results or not ttft or not tpot:
        return {}
    factor = other / length * (ttft + tpot * (length - 1)) / (ttft + tpot * (other - 1))
    return sped_up(result.reduced.values, factor, ("steady_tok_s",))


def _forced(cell: CellResult) -> bool:
    """Whether the length is fixed, or is not part of what is measured."""
    by_request = cell.headline in (None, "output_tok_s", "output_tok_s_per_gpu", "total_tok_s", "req_s", "user_tok_s")
    fixed = cell.setup.forces_length or not cell.setup.has_tokens
    return fixed or not (by_request or cell.headline in WITHIN_SLO)


def _mean_output(cell: CellResult) -> float | None:
    counts = [(_output_tokens(result), result.get("completed")) for result in cell.timed or cell.results]
    known = [(tokens, requests) for tokens, requests in counts if tokens and requests]
    return sum(tokens for tokens, _ in known) / sum(requests for _, requests in known) if known else None


def _output_tokens(result: Result) -> float | None:
    rate, requests = result.get("output_tok_s"), result.get("req_s")
    seconds = result.get("duration_s") or (requests and (result.get("completed") or 0) / requests)
    return result.get("output_tokens") or (rate * seconds if rate and seconds else None)


@rule(
    "no-answer",
    "caution",
    "Replies ended before their answer",
    "Raise `output_tokens`, or have the model reason less.",
    is_measurement_artifact=False,
    needs=(
        in_every_round(
            "some rounds don't tell where an answer began", lambda result: result.get("unanswered") is not None
        ),
    ),
)
def no_answer(experiment: Experiment) -> Iterator[Issue]:
    """A reply ended while the model was still reasoning. It misses an SLO on `first_answer_ms`, but can meet any other.
    The effect is sized by ranking such replies as the slowest to answer."""
    counted = [(cell, *cell.unanswered) for cell in experiment.cells]
    for cell, count, valid in sorted((row for row in counted if row[1]), key=lambda row: -row[1] / row[2]):
        slo = cell.setup.slo
        passes = bool(slo) and "first_answer_ms" not in slo
        some = "no reply reached an answer" if count == valid else f"{count:,} of {valid:,} replies reached no answer"
        text = f"{cell.cell}: {some}."
        if passes:
            text += " The SLO has no `first_answer_ms`, so they can still meet it."
        voids = ("first_answer_mean_ms", *(name for name in hidden_tails(count, valid) if name in _TO_THE_ANSWER))
        metrics = (*_TO_THE_ANSWER, *(name for name in _PER_REPLY if passes or name not in WITHIN_SLO))
        yield Issue(text, (cell.cell,), metrics, _with_the_unanswered, invalidates=voids)


def _with_the_unanswered(result: Result) -> dict[str, float]:
    ranked, valid = result.reduced.ranked.get("first_answer"), result.get("completed") or 0
    answered = valid - (result.get("unanswered") or 0)
    return {f"first_answer_p{p}_ms": ranked.at(p / 100 * valid / answered) for p in PERCENTILES} if ranked else {}


@rule(
    "unseen-tokens",
    "caution",
    "Tokens were counted and not streamed",
    "Have the server stream its reasoning and its special tokens, or turn reasoning off.",
    reach=moved_by("token-counts") - in_families("energy", "cost") | in_families("ttft") | WITHIN_SLO,
    needs=(RECORDS, REPLIES),
)
def unseen_tokens(experiment: Experiment) -> Iterator[Issue]:
    """The server's usage counts tokens that were never streamed, such as hidden or summarised reasoning. Throughput
    includes them, and TPOT does not. If only a comparison with another variant's text reveals them, the count may be
    wrong, so changes that depend on it are withheld."""
    for cell, rivals in experiment.rivals.items():
        if count := sum(result.reduced.unseen for result in cell.timed):
            untimed = sum(result.reduced.untimed == "unseen" for result in cell.timed)
            streamed = "TPOT covers the streamed ones, and the wait for the answer includes the rest."
            effect = f"There is no TPOT{_in_some(cell, untimed)}." if untimed else streamed
            text = f"{cell.cell}: the usage of {wording.count(count, 'request')} has tokens that never arrived."
            yield Issue(f"{text} {effect}", (cell.cell,), invalidates=_judged_by_tpot(cell) if untimed else ())
        if rival := next((one for one in rivals if counts_more_than_it_streams(cell, one)), None):
            tokens, events, _ = cell.replies.streamed
            text = f"{cell.cell}: its usage has {tokens / events:.1f} tokens for each event, and an event has the text "
            text += f"of one token of {rival.cell.variant}. Either reasoning is hidden, or the count is too high."
            yield Issue(text, (cell.cell,), _ON_THE_COUNT, bias="flatters", invalidates=_ON_THE_COUNT)


@rule(
    "held-back-calls",
    "caution",
    "Tool calls were not streamed token by token",
    "Read E2E for replies that call tools.",
    reach=_TIMED_BY_EVENTS,
    needs=(in_some_cell("no reply called a tool", lambda cell: any(result.reduced.calling for result in cell.timed)),),
)
def held_back_calls(experiment: Experiment) -> Iterator[Issue]:
    """The engine's parser held back the markup of tool calls, so over a tenth of a round's tokens had no event of their
    own. The effect on TPOT is sized as if they had all come before the first event."""
    for cell in experiment.cells:
        if (share := max((result.reduced.held_share for result in cell.timed), default=0)) > 0.1:
            text = f"{cell.cell}: up to {share:.0%} of the tokens were held back in tool calls."
            yield Issue(
                f"{text} That lengthens TTFT and shortens TPOT.", (cell.cell,), corrected_values=_without_the_held
            )


def _without_the_held(result: Result) -> dict[str, float]:
    kept, values = max(0.01, 1 - result.reduced.held_share), result.reduced.values
    slower = {name: values[name].value / kept for name in in_families("tpot") & values.keys()}
    return slower | {name: values[name].value * kept for name in in_families("user-speed") & values.keys()}


@rule(
    "buffered-stream",
    "caution",
    "The stream was buffered",
    "Turn off buffering in any proxy, or connect to the engine itself.",
    reach=_TIMED_BY_EVENTS,
    is_measurement_artifact=False,
    needs=(RECORDS, REPLIES),
)
def buffered_stream(experiment: Experiment) -> Iterator[Issue]:
    """Events arrived in batches in over a quarter of a round's requests, so the round has no TPOT or ITL. The rule also
    fires if over 2% of a cell's requests, and at least 10, arrived that way. Those requests are kept, and make TPOT
    look better than it was."""
    for cell in experiment.cells:
        if count := sum(result.reduced.untimed == "buffered" for result in cell.timed):
            text = f"{cell.cell}: in {wording.count(count, 'round')}, events arrived in batches."
            effect = f"There is no TPOT or ITL{_in_some(cell, count)}, and TTFT includes the wait for a batch."
            yield Issue(f"{text} {effect}", (cell.cell,), bias="understates", invalidates=_judged_by_tpot(cell))
        elif (some := sum(result.reduced.buffered for result in cell.timed)) >= _FEWEST_BUFFERED:
            valid = sum(result.get("completed") or 0 for result in cell.timed)
            text = f"{cell.cell}: {some} of {valid:.0f} requests arrived in batches, so their pace is unknown."
            if some > valid / 50:
                yield Issue(text, (cell.cell,), (*_PACES, *_judged_by_tpot(cell)), bias="flatters")


def _in_some(cell: CellResult, rounds: int) -> str:
    return f" for {rounds} of its {len(cell.timed)} rounds" if rounds < len(cell.timed) else ""


def _judged_by_tpot(cell: CellResult) -> Collection[str]:
    return WITHIN_SLO if "tpot_ms" in (cell.setup.slo) else ()


@rule(
    "estimated-tokens",
    "caution",
    "Tokens were not counted by the server",
    "Use a server that reports `usage` in its streams.",
    reach=moved_by("token-counts"),
    needs=(RECORDS, REPLIES),
)
def estimated_tokens(experiment: Experiment) -> list[Issue]:
    """A server reported no `usage`. The reply's tokens were counted with a tokenizer, if there was one."""
    texts = {
        "estimated": "For {}, a tokenizer counted the replies' text, which can differ from what was generated.",
        "uncounted": "For {}, there was no usage and no tokenizer, so token rates are unknown.",
    }
    return gather(
        (text.format(cell.cell.variant), cell.cell)
        for field, text in texts.items()
        for cell in experiment.cells
        if any(getattr(result.reduced, field) for result in cell.results)
    )


@rule(
    "disputed-usage",
    "caution",
    "The server's count of tokens was not believed",
    "Fix the usage that the server or its gateway reports, or connect to the engine itself.",
    reach=moved_by("token-counts"),
    needs=(RECORDS, REPLIES),
)
def disputed_usage(experiment: Experiment) -> Iterator[Issue]:
    """A reply's usage is impossible: it has fewer tokens than the reply had events or words, or more than the reply's
    limit. The events, the words or the limit are counted instead."""
    for cell in experiment.cells:
        if count := cell.replies.disputed:
            text = f"{cell.cell}: the usage of {wording.count(count, 'request')} contradicts the stream."
            yield Issue(f"{text} The tokens are counted from the stream instead.", (cell.cell,))


@rule(
    "multi-token-events",
    "note",
    "Events hold several tokens",
    "Read TPOT for the pace of tokens, and ITL for the pauses that a reader sees.",
    needs=(in_every_round("some rounds have no ITL", lambda result: result.get("itl_p50_ms") is not None),),
    is_footnote=True,
)
def multi_token_events(experiment: Experiment) -> Iterator[Issue]:
    """ITL p50 is over 1.5 times TPOT p50, so ITL is not a time per token."""
    pairs = {cell.cell: (cell.get("itl_p50_ms"), cell.get("tpot_p50_ms")) for cell in experiment.cells}
    ratios = {cell: itl / tpot for cell, (itl, tpot) in pairs.items() if itl and tpot and itl > 1.5 * tpot}
    if ratios:
        times = wording.span(ratios.values(), 1)
        text = f"In {wording.count(len(ratios), 'cell')}, ITL p50 is {times} times TPOT p50: it is not per token."
        yield Issue(text, tuple(ratios), ("itl_p50_ms",))
