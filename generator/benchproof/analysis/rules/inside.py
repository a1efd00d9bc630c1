"""Rules on what happened inside a round."""

from collections.abc import Iterator, Sequence
from statistics import median

from benchproof.analysis.experiment import Experiment
from benchproof.analysis.issues import Bias, Issue
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.inside import FEWEST_FOR_A_TREND, Stall
from benchproof.analysis.reduce.runs import Result
from benchproof.analysis.reduce.values import sped_up
from benchproof.analysis.rules.rule import TIMES, in_some_cell, rule
from benchproof.metrics import in_families, moved_by
from benchproof.spec.workload import REPLY_TIMES
from benchproof.text import wording

RAMP_SHARE = 0.1
FEWEST_REPLY_TIMES = 10  # in an open round. From an empty server, a shorter one finds a capacity over 10% too high
_MOST_STALLS_LISTED = 20
_KEPT_UP = 0.8  # of the offered rate, where only that tells whether a queue grew
_WAITING = moved_by("prefill", "decode") - in_families("capacity")
_THROUGHPUTS = moved_by("duration") - in_families("slo")
# Energy at one load is a fair comparison.
_SET_BY_THE_LOAD = (_THROUGHPUTS | in_families("steady")) - in_families("energy")
_TIMED = moved_by("prefill", "decode", "duration") | in_families("steady", "sustained")
_ARRIVALS = in_some_cell(
    "no load has arrivals of its own",
    lambda cell: cell.load_kind in ("open", None) or cell.setup.has_pauses,
)


@rule(
    "stall",
    "grave",
    "The server stalled",
    "Look in the engine's log at that time. If the cause was outside the server, measure again.",
    reach=_TIMED,
    is_measurement_artifact=False,
    needs=(TIMES,),
)
def stall(experiment: Experiment) -> Iterator[Issue]:
    """Every open request on the server, or on one replica, was silent for over 0.3 s, and for three times the longest
    wait of the round's other requests. The effect is sized by leaving out the requests that were held up."""
    for cell in experiment.cells:
        if found := [(stall, result) for result in cell.timed for stall in result.reduced.stalls]:
            longest = sorted(found, key=lambda entry: -entry[0].seconds)[:_MOST_STALLS_LISTED]
            times = [_when(stall, result) for stall, result in found if (stall, result) in longest]
            text = f"{cell.cell}: no request got any text {'; '.join(times)}."
            if len(found) > len(longest):
                text += f" Those are the longest of {len(found)} stalls."
            yield Issue(
                text,
                (cell.cell,),
                corrected_values=lambda r: r.reduced.unstalled,
                bias=_harm(cell, found),
                rounds=(longest[0][1],),
            )


def _when(stall: Stall, result: Result) -> str:
    where = "" if stall.replica is None else f" on replica {stall.replica}"
    return f"for {stall.seconds:.1f} s{where} in round {result.header.number}, {stall.start_s:.1f} s after its start"


@rule(
    "cold-start",
    "caution",
    "The server was still cold",
    "Leave `warmup` at its default, or raise it until the first requests are as quick as the rest.",
    reach=_TIMED,
    needs=(TIMES,),
)
def cold_start(experiment: Experiment) -> Iterator[Issue]:
    """A round's first requests took over 1.5 times as long as its later ones, and scatter does not explain it. The
    effect is sized by leaving them out."""
    for cell in experiment.cells:
        if found := [(cold, result) for result in cell.timed if (cold := result.reduced.cold_start)]:
            cold, result = max(found, key=lambda entry: entry[0].requests * entry[0].ratio)
            some = f"{cold.requests} requests" if cold.requests > 1 else "request"
            text = (
                f"{cell.cell}: in round {result.header.number}, the first {some} "
                f"took {cold.ratio:.1f} times as long as the later ones."
            )
            if len(found) > 1:
                text += f" {len(found)} rounds began cold."
            yield Issue(
                text, (cell.cell,), corrected_values=lambda r: r.reduced.warm, bias=_harm(cell, found), rounds=(result,)
            )


def _harm(cell: CellResult, found: Sequence[tuple[object, Result]]) -> Bias | None:
    """A search is harmed only through the probe that ended it."""
    searches = (result.search for result in cell.rounds if result.search)
    ending = {probe.file for search in searches for probe in search.probes if probe.load == search.lowest_failed}
    return "understates" if not cell.setup.is_search or any(result.file in ending for _, result in found) else None


@rule(
    "overload",
    "grave",
    "The queue was still growing",
    "Lower the rate, or find the capacity with a `search`. If a search shows it, use longer probes or a longer log.",
    is_measurement_artifact=False,
    needs=(
        _ARRIVALS,
        TIMES,
    ),
)
def overload(experiment: Experiment) -> Iterator[Issue]:
    """In an open loop, latency kept rising, so the result depends on how long the round lasted. Either latency rose by
    over 50% and by over 0.02 s each second, or the last tenth of the requests all waited ten times as long as the first
    quarter and a second more."""
    for cell in experiment.cells:
        if found := [(queue, result) for result in cell.rounds if (queue := result.reduced.overload)]:
            queue, result = max(found, key=lambda entry: entry[0].growth)
            text = (
                f"{cell.cell}: in round {result.header.number}, latency rose from {wording.duration(queue.first_ms)} "
                f"at its start to {wording.duration(queue.last_ms)} at its end. A longer round would be "
                "slower still."
            )
            yield Issue(text, (cell.cell,), _WAITING, bias="flatters", rounds=(result,))
        elif count := sum(bool(_sustainable(result)) for result in cell.rounds):
            text = f"{cell.cell}: in {wording.count(count, 'search')}, the rate that passed had a growing queue."
            yield Issue(text, (cell.cell,), corrected_values=_sustainable)


def _sustainable(result: Result) -> dict[str, float]:
    """A queue that grows by a tenth of a second each second is offered a tenth more than the server can take."""
    search = result.search
    for probe in result.probes:
        if search and search.highest_passed and probe.file == search.file and probe.reduced.overload:
            return {search.metric: search.highest_passed / (1 + probe.reduced.overload.growth)}
    return {}


@rule(
    "short-window",
    "caution",
    "Arrivals ended before a steady state",
    f"Leave `requests` and `duration_s` out, or make arrivals last {REPLY_TIMES} times as long as a reply.",
    scope="levels",
    reach=moved_by("prefill", "decode") | in_families("cost"),
    is_measurement_artifact=False,
    needs=(_ARRIVALS, TIMES),
)
def short_window(experiment: Experiment) -> Iterator[Issue]:
    """An open loop, or the probe that gave a capacity, lasted under 10 times as long as a reply. That is too short for
    a queue to form, so the round can't establish a capacity, a bound on latency or the size of a fleet."""
    for cell in experiment.cells:
        if (reply_times := _reply_times(cell)) is not None and reply_times < FEWEST_REPLY_TIMES:
            text = f"{cell.cell}: arrivals lasted {reply_times:.1f} times as long as a reply, from an empty server."
            yield Issue(text, (cell.cell,), bias="flatters")


def _reply_times(cell: CellResult) -> float | None:
    """In its typical round. None for a closed loop, and where a growing queue has shown itself already."""
    rounds = [result.reduced for result in cell.at_capacity if result.header.load_kind == "open"]
    known = [r.reply_times for r in rounds if r.reply_times is not None and not r.overload]
    return median(known) if known else None


@rule(
    "rate-bound",
    "note",
    "Throughput is only the offered rate",
    "Compare latencies at this rate, or throughput in a closed loop or a `search`.",
    bearing="weakens",
    scope="comparisons",
    needs=(_ARRIVALS,),
)
def rate_bound(experiment: Experiment) -> Iterator[Issue]:
    """The load set the throughput, and a faster server would have shown about the same. Either the server kept up with
    an open loop's arrivals, or users spent most of their time between requests."""
    for (_, workload), cells in experiment.sweeps.items():
        bound = [cell for cell in cells if _kept_up(cell)]
        short = [cell for cell in bound if (times := _reply_times(cell)) is not None and times < FEWEST_REPLY_TIMES]
        for how, alike in (
            ("kept up with the arrivals", [c for c in bound if c not in short]),
            ("was sent too few arrivals to fall behind", short),
        ):
            if alike:
                text = (
                    f"In {workload}, {wording.listing(cell.cell.variant for cell in alike)} {how} in "
                    f"{wording.count(len(alike), 'case')}, so throughput is what was sent, not what could be served."
                )
                yield Issue(text, tuple(cell.cell for cell in alike), _SET_BY_THE_LOAD, bias="understates")


def _kept_up(cell: CellResult) -> bool:
    if cell.load_kind == "closed" and (e2e_ms := cell.get("e2e_mean_ms")):
        return any(seconds * 1e3 * (turns - 1) > e2e_ms * turns for turns, seconds in cell.setup.conversations)
    if cell.load_kind != "open" or not (cell.cell.rate or cell.setup.is_trace):
        return False
    if cell.failures.get("timeout") or cell.failures.total() > (1 - _KEPT_UP) * (cell.get("requests") or 0):
        return False
    if cell.rounds and all(result.reduced.overload for result in cell.rounds):
        return False
    counts = [result.get("completed") or 0 for result in cell.rounds if result.reduced.timed]
    served = cell.get("req_s")
    return min(counts, default=0) >= FEWEST_FOR_A_TREND or not served or served >= _KEPT_UP * (cell.cell.rate or 0)


@rule(
    "ramp-and-drain",
    "note",
    "Throughput includes the ramp and the drain",
    "Send more requests for each stream, or read `steady_tok_s`.",
    bearing="weakens",
    needs=(TIMES,),
)
def ramp_and_drain(experiment: Experiment) -> Iterator[Issue]:
    """A closed loop's throughput is over 10% away from `steady_tok_s`, which covers only the time in which every stream
    was busy."""
    for cell in (cell for cell in experiment.cells if cell.load_kind == "closed"):
        whole, steady = cell.get("output_tok_s"), cell.get("steady_tok_s")
        explained = any(result.reduced.stalls or result.reduced.cold_start for result in cell.rounds)
        lost = cell.failures.total() / (cell.get("requests") or 1)
        if whole and steady and abs(steady / whole - 1) > RAMP_SHARE + lost / max(1 - lost, 0.01) and not explained:
            text = (
                f"{cell.cell}: {wording.quantity(whole, 'output_tok_s')} over the whole round, and "
                f"{wording.quantity(steady, 'steady_tok_s')} while every stream was busy."
            )
            yield Issue(text, (cell.cell,), _THROUGHPUTS - in_families("cost"), _steady)


@rule(
    "uneven-speeds",
    "caution",
    "Some users were much slower than the median request",
    "Find which replica or stream is slow, and read `tpot_p90_ms`.",
    reach=("user_tok_s", "tpot_p50_ms"),
    is_measurement_artifact=False,
    needs=(TIMES,),
)
def uneven_speeds(experiment: Experiment) -> Iterator[Issue]:
    """In a closed loop, users spent a quarter of their time on replies with over 1.5 times the median TPOT. Fast
    streams finish more requests, so the median hides the slow ones. The effect is sized with the speed that users got
    for three quarters of their time."""
    for cell in experiment.cells:
        slow = [tpot for result in cell.rounds if (tpot := _for_slow_users(result).get("tpot_p50_ms"))]
        if 2 * len(slow) > len(cell.rounds):
            speed = wording.rounded(1000 / median(slow))
            text = f"{cell.cell}: for a quarter of their time, users got {speed} tokens/s or less."
            yield Issue(text, (cell.cell,), corrected_values=_for_slow_users)


def _for_slow_users(result: Result) -> dict[str, float]:
    slow, usual, reduced = result.reduced.slow_users_tpot_ms, result.get("tpot_p50_ms"), result.reduced
    if not slow or not usual or slow <= 1.5 * usual or reduced.stalls or reduced.cold_start:
        return {}
    return {"tpot_p50_ms": slow, "user_tok_s": 1000 / slow}


def _steady(result: Result) -> dict[str, float]:
    whole, steady = result.get("output_tok_s"), result.get("steady_tok_s")
    return sped_up(result.reduced.values, steady / whole) if whole and steady else {}
