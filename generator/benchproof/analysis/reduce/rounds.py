"""Reduces a stored round to its metrics, so that only one round's requests are ever in memory."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping
from http import HTTPStatus
from operator import attrgetter
from statistics import fmean
from typing import Any, Literal, TypeGuard, TypeVar

import numpy as np
from msgspec import Struct, structs

from benchproof.analysis.reduce.ceiling import Utilisation, as_values, utilisation
from benchproof.analysis.reduce.consistency import against_second_counts, contradictions
from benchproof.analysis.reduce.inside import (
    Chosen,
    ColdStart,
    Overload,
    Stall,
    Timeline,
    all_stalls,
    cold_start,
    overload,
    steady_tok_s,
)
from benchproof.analysis.reduce.loads import has_tokens, load_kind, request_metrics
from benchproof.analysis.reduce.order_statistics import OrderStatistics
from benchproof.analysis.reduce.replies import Replies
from benchproof.analysis.reduce.requests import (
    any_chosen_to_cancel,
    goodput,
    latency_samples,
    percentiles,
    ratio,
    whole_requests,
)
from benchproof.analysis.reduce.values import Value, Values, launch_values, sped_up, weakest, with_derived
from benchproof.metrics import METRICS, in_families
from benchproof.metrics.latency import count_within, is_buffered, outcounts_its_text, patient, streamed_tokens
from benchproof.record.hashes import sha256
from benchproof.record.types import Evidence, Figure, Launch, Request, Round, Settings

K = TypeVar("K", str, int)

_HASH = re.compile("[0-9a-f]{12}")
_UNTIMED = {"unseen": in_families("tpot", "user-speed"), "buffered": in_families("tpot", "user-speed", "itl")}
QUANTILES = (*range(0, 100, 5), 97.5, 99, 100)


class Reduced(Struct, frozen=True, kw_only=True):
    """The results of one round, or of a cell for which the source gives only a median."""

    header: Round  # without its requests and samples
    evidence: Evidence
    values: Values
    failures: dict[str, int] = {}
    failed_prompts: str | None = None  # equal for two rounds in which the same prompts failed; None if that is unknown
    first_error: str | None = None
    failed_ms: float = 0  # how long the failed requests took, in all
    estimated: int = 0  # valid requests whose tokens were counted by a tokenizer
    uncounted: int = 0  # valid requests whose tokens nobody counted
    prompt_lengths: tuple[float, float] | None = None  # the means of asked and of counted
    ttft_quantiles_ms: list[float] = []
    contradictions: list[str] = []
    ranked: dict[str, OrderStatistics] = {}  # by latency
    prompt_sample: list[int] = []  # the smallest hashes of its prompts: two rounds that share prompts share some
    long: int = 0  # valid requests that ran past a forced length
    unseen: int = 0  # valid requests with tokens that were counted and not streamed
    untimed: Literal["buffered", "unseen"] | None = None  # why it has no TPOT
    buffered: int = 0  # valid requests whose events came in batches
    timed: bool = False  # whether its records tell when each request ran
    stalls: list[Stall] = []
    cold_start: ColdStart | None = None
    overload: Overload | None = None
    reply_times: float | None = None  # of an open loop: how many times as long as a reply its arrivals lasted
    slow_users_tpot_ms: float | None = None  # of a closed loop: what a quarter of its users' time was slower than
    slow_users_tok_s: float | None = None  # likewise, counting the wait for the first token
    # The figures that would change without the requests that a stall, or the cold start, held up.
    unstalled: dict[str, float] = {}
    warm: dict[str, float] = {}
    over_limit: dict[str, int] = {}  # of a probe: the valid requests that missed each limit of the SLO
    capped: int = 0  # requests that waited for `max_concurrency`
    held: int = 0  # turns of a trace's sessions that waited for the reply before them
    held_s: float = 0  # how long they waited, in all
    chosen_to_cancel: int = 0  # among `requests`: those that would have been cancelled, had they not ended first
    calling: int = 0  # valid replies that called a tool
    held_share: float = 0  # of the output tokens: those of such replies that had no event of their own
    replies: Replies = Replies()
    utilisation: Utilisation | None = None
    # The same figures for some of its requests alone, over the whole round's duration.
    parts: dict[str, "Reduced"] = {}  # of a mix or a trace
    turns: dict[int, "Reduced"] = {}  # of its conversations

    @property
    def judged(self) -> float:
        """The requests of which `slo_attainment` is a share."""
        return self.values["requests"].value - self.chosen_to_cancel if "requests" in self.values else 0


def reduce_round(
    round_: Round, launch: Launch | None, workload: Settings, parts: Mapping[str, Settings] | None = None
) -> Reduced:
    """`parts` are the settings of the workloads that it mixes."""
    line, parts = Timeline.of(round_.requests), parts or {}
    # The work that the server did for a cancelled request is in no count of tokens.
    is_counted = not any_chosen_to_cancel(round_.requests)
    paced = is_counted and not any(map(pause_s, (workload, *parts.values())))
    if any("cancel" in part for part in parts.values()):
        workload = workload | {"cancel": True}
    reduced = _reduce(round_, launch, workload, line if paced else None)
    reduced = structs.replace(reduced, timed=line is not None)
    if is_counted and has_tokens(workload) and (found := utilisation(round_, line, reduced.values, launch, workload)):
        if reduced.untimed:
            found = structs.replace(found, mbu=None, evenly_routed_mbu=None)
        reduced = structs.replace(reduced, utilisation=found, values=reduced.values | as_values(found, reduced.values))
    if (duration := reduced.values.get("duration_s")) and any(r.part or r.turn for r in round_.requests):
        whole = structs.replace(reduced.header, figures=[Figure(metric="duration_s", value=duration.value)])
        shared = {"slo": workload.get("slo")} if parts else workload
        by_part = _slices(whole, round_.requests, attrgetter("part"), lambda name: shared | parts.get(name, {}))
        by_turn = {} if parts else _slices(whole, round_.requests, attrgetter("turn"), lambda _: workload)
        reduced = structs.replace(reduced, parts=by_part, turns=by_turn)
    return _looked_inside(reduced, line, round_.requests, workload) if line else reduced


def pause_s(workload: Settings) -> float:
    """How long a conversation waits between a reply and its next turn, for a user or a tool, whichever is longer."""
    return max(middle(workload.get(key)) for key in ("think_s", "tool_delay_s"))


def middle(setting: Any) -> float:
    """Of a number, or of a range. It is 0 for a key that is not set."""
    return fmean(setting.values()) if isinstance(setting, dict) else float(setting or 0)


def _slices(
    whole: Round, requests: list[Request], key: Callable[[Request], K | None], settings: Callable[[K], Settings]
) -> dict[K, Reduced]:
    groups: dict[K, list[Request]] = {}
    for request in requests:
        if (name := key(request)) is not None:
            groups.setdefault(name, []).append(request)
    bare = structs.replace(whole, workers=[], notes=[])
    return {
        name: _reduce(structs.replace(bare, requests=groups[name]), None, settings(name)) for name in sorted(groups)
    }


def _reduce(round_: Round, launch: Launch | None, workload: Settings, busy: Timeline | None = None) -> Reduced:
    """Where both exist, a value recomputed from requests stands in place of the reported one. `busy` is its timeline,
    if its streams never paused."""
    reported = {f.metric: Value.of(f) for f in round_.figures if is_plain(f) and f.value is not None}
    kind = load_kind(round_, workload, imported=launch is not None and launch.mode == "imported")
    valid = [request for request in round_.requests if request.is_valid]
    buffered = sum(map(is_buffered, valid))
    untimed = _untimed(valid, buffered)
    recomputed: Values = {}
    if round_.requests:
        duration = reported.get("duration_s")
        metrics = request_metrics(round_, kind, workload, duration.value if duration else None)
        if busy and kind != "sustained":
            steady = steady_tok_s(busy, round_.requests, (round_.cell.concurrency or 1) if kind == "closed" else None)
            metrics |= {"steady_tok_s": steady} if steady else {}
        recomputed = {name: Value(value) for name, value in metrics.items()}
    # An engine's counters see more than its replies tell, so they come first and can't be contradicted.
    recomputed = {k: v for k, v in recomputed.items() if k not in reported or METRICS[k].kind != "engine"}
    averages = {figure.metric for figure in round_.figures if figure.is_average}
    exact = {name: value for name, value in reported.items() if name not in averages}
    dropped = _UNTIMED[untimed] if untimed else ()
    values = with_derived({k: v for k, v in (reported | recomputed).items() if k not in dropped}, launch)
    ttfts = np.array([request.ttft_us / 1e3 for request in patient(valid) if request.ttft_us is not None])
    samples = {} if kind == "sustained" else latency_samples(valid)
    return Reduced(
        header=structs.replace(round_, requests=[], samples={}, load_kind=kind),
        evidence="requests" if round_.requests else weakest(value.evidence for value in reported.values()),
        values=values,
        failures=_failures(round_, values),
        failed_prompts=_failed_prompts(round_.requests),
        first_error=next((request.error for request in round_.requests if request.error), None),
        failed_ms=sum((r.end_us or 0) - (r.start_us or 0) for r in round_.requests if r.failure and r.end_us) / 1e3,
        estimated=sum(request.tokens_from == "tokenizer" for request in valid),
        uncounted=sum(request.output_tokens is None for request in valid) if has_tokens(workload) else 0,
        prompt_lengths=_prompt_lengths(valid, values, _nominal_length(round_, workload)),
        ttft_quantiles_ms=[*percentiles(ttfts, QUANTILES).values()] if len(ttfts) else [],
        contradictions=against_second_counts(round_.figures, reported)
        + contradictions(exact, recomputed, launch_values(launch)),
        ranked={family: OrderStatistics.of(own) for family, own in samples.items() if len(own)},
        prompt_sample=sorted({int(r.prompt_sha256[:12], 16) for r in round_.requests if _is_hash(r.prompt_sha256)})[
            :16
        ],
        long=sum(map(_is_long, valid)),
        unseen=sum(r.unseen_tokens > 1 or outcounts_its_text(r) for r in valid),
        untimed=untimed,
        buffered=buffered,
        over_limit=_over_limit(patient(valid), workload.get("slo") or {}) if "search" in workload else {},
        capped=sum(bool(request.wait_us) for request in round_.requests),
        held=sum(bool(request.held_us) for request in round_.requests),
        held_s=sum(request.held_us or 0 for request in round_.requests) / 1e6,
        chosen_to_cancel=sum(r.cancel_after_us is not None and not r.cancelled for r in round_.requests),
        held_share=_held_share(valid),
        replies=Replies.of(valid),
        calling=sum(request.tool_calls > 0 for request in valid),
    )


def _looked_inside(reduced: Reduced, line: Timeline, requests: list[Request], workload: Settings) -> Reduced:
    header, values = reduced.header, reduced.values
    opens, closes = (edge / 1e6 for edge in header.window_us or (0, math.inf))
    lost = {
        stall: min(closes, stall.start_s + stall.seconds) - max(opens, stall.start_s)
        for stall in all_stalls(line, requests)
    }
    found = [one for one, seconds in lost.items() if seconds > 0]
    stalled = line.held_up_by(found)
    cold = None if header.load_kind == "sustained" else cold_start(line, header.cell.concurrency or 1, stalled)

    def without(slowed: Chosen, lost_s: float) -> dict[str, float]:
        """If every request was held up, only the time that was lost can be given back."""
        kept = [request for request, drop in zip(line.requests, slowed, strict=True) if not drop]
        window_s = (header.window_us[1] - header.window_us[0]) / 1e6 if header.window_us else None
        span_s = window_s or (float(line.last.max()) - line.start[0]) / 1e6
        factor = 1 if header.load_kind == "open" else span_s / max(span_s - lost_s, span_s / 100)
        if kept and header.load_kind == "closed":
            factor = line.speed_up(slowed, header.cell.concurrency or 1)
        again = whole_requests(kept, None) | goodput(kept, workload.get("slo"), None) if kept and not window_s else {}
        again |= {"user_tok_s": ratio(1000, again.get("tpot_p50_ms")), "output_tokens": None}
        own = {name: value for name, value in again.items() if value is not None and name in values}
        return own | sped_up(values, float(factor), ("steady_tok_s", "sustained_tok_s"))

    return structs.replace(
        reduced,
        stalls=found,
        cold_start=cold,
        overload=overload(line, bool(found)) if header.load_kind == "open" else None,
        reply_times=float(line.start[-1] - line.start[0]) / max(1, line.reply_us)
        if header.load_kind == "open"
        else None,
        slow_users_tpot_ms=line.tpot_by_time(0.75) if header.load_kind == "closed" else None,
        slow_users_tok_s=line.speed_by_time(0.25) if header.load_kind == "closed" else None,
        unstalled=without(stalled, sum(lost[one] for one in found)) if found else {},
        warm=without(np.arange(len(line.requests)) < cold.requests, 0) if cold else {},
    )


def _untimed(valid: list[Request], buffered: int) -> Literal["buffered", "unseen"] | None:
    """A late read makes one request look buffered now and then, so it takes a good share of them."""
    if sum(map(outcounts_its_text, valid)) > len(valid) / 10:
        return "unseen"
    return "buffered" if buffered > len(valid) / 4 else None


def _over_limit(valid: list[Request], slo: Mapping[str, float]) -> dict[str, int]:
    within = {name: count_within(valid, {name: limit}) for name, limit in slo.items()}
    return {name: len(valid) - count for name, count in within.items() if count is not None}


def _held_share(valid: list[Request]) -> float:
    held = sum(max(0, streamed_tokens(request) - (request.events or 0)) for request in valid if request.tool_calls)
    return held and held / sum(map(streamed_tokens, valid))


def _is_long(request: Request) -> bool:
    """Some servers count the token that ends a reply. A tokenizer's count is only near."""
    forced = request.forced_tokens
    return bool(
        forced and (request.output_tokens or 0) > 1 + forced * (1.2 if request.tokens_from == "tokenizer" else 1)
    )


def _is_hash(text: str | None) -> TypeGuard[str]:
    return text is not None and _HASH.match(text) is not None


def is_plain(figure: Figure) -> bool:
    """Whether it fills a metric's column. Any other figure is listed on its own."""
    return figure.label is None and figure.metric in METRICS


def _kind(request: Request) -> str:
    """Older runs and imports have a 429 as `http`."""
    return "rate-limited" if request.status == HTTPStatus.TOO_MANY_REQUESTS else str(request.failure)


def _failures(round_: Round, values: Values) -> dict[str, int]:
    if round_.requests:
        return dict(Counter(_kind(request) for request in round_.requests if request.failure))
    kinds = {f.label: int(f.value) for f in round_.figures if f.metric == "failed" and f.label and f.value}
    rest = int(values["failed"].value) - sum(kinds.values()) if "failed" in values else 0
    return kinds | ({"unknown": rest} if rest > 0 else {})


def _failed_prompts(requests: list[Request]) -> str | None:
    """An import has no hashes of its prompts, so there it takes the same places among prompts of the same lengths.

    A request that timed out or was cut off has held up the others, and so can't be left out.
    """
    failed = [request for request in requests if request.failure]
    if not failed or any(request.failure in ("timeout", "truncated") for request in failed):
        return None
    if all(request.prompt_sha256 for request in failed):
        return sha256(repr((len(requests), sorted(str(request.prompt_sha256) for request in failed))).encode())
    return sha256(repr(["failed" if request.failure else request.prompt_tokens for request in requests]).encode())


def _nominal_length(round_: Round, workload: Settings) -> object:
    """None where a request holds more than its prompt."""
    is_plain_text = "images" not in workload and workload.get("api") != "rerank"
    return (round_.cell.length or workload.get("input_tokens")) if is_plain_text else None


def _prompt_lengths(valid: list[Request], values: Values, nominal: object) -> tuple[float, float] | None:
    pairs = [(r.asked_prompt_tokens, r.prompt_tokens) for r in valid if r.asked_prompt_tokens and r.prompt_tokens]
    if pairs:
        return fmean(asked for asked, _ in pairs), fmean(counted for _, counted in pairs)
    tokens, completed = values.get("input_tokens"), values.get("completed")
    if isinstance(nominal, int) and tokens and completed and completed.value:
        return nominal, tokens.value / completed.value
    return None
