"""Measures one round of one cell: warms up, applies the load, and records what happened."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial

from msgspec import structs

from benchproof.measure.client.exchange import Exchange
from benchproof.measure.jobs import JobMaker
from benchproof.measure.load import Load, apply
from benchproof.measure.outcome import to_request
from benchproof.measure.prompts import Ask, Conversation, Script, prompt_hash, shared_share
from benchproof.measure.target import Target
from benchproof.record.types import Request, Round
from benchproof.spec.model import Spec
from benchproof.spec.plan import Step
from benchproof.spec.workload import Workload

# Entered just before a round's first timed request, and left just after its last. It is given the step, and a
# function that tells the share of the round that is done.
Timed = Callable[[Step, Callable[[], float]], AbstractContextManager[None]]

SUSTAINED_WARMUP_TOKENS = 32


def measure_round(spec: Spec, step: Step, script: Script, target: Target, timed: Timed) -> Round:
    workload = spec.workloads[step.cell.workload]
    streams = step.cell.concurrency or 1
    hold_s = workload.duration_s if workload.sustained else None
    load = replace(_load(workload, target, script.timed, streams), arrivals_s=script.arrivals_s, hold_s=hold_s)
    warmed = _warm_up(workload, target, script.warmup, streams)
    applied = apply(load, workload, target.endpoints, partial(timed, step))
    zero_ns = min(exchange.due_ns or exchange.start_ns for exchange in applied.exchanges)
    requests = [_request(spec, workload, target, exchange, zero_ns) for exchange in applied.exchanges]
    warm_prompts = [exchange.job.sent_for.prompt for exchange in warmed]
    target.seen.update(map(prompt_hash, warm_prompts))
    window = applied.window_ns
    return Round(
        cell=step.cell,
        number=step.number,
        started=applied.started,
        fingerprint=script.fingerprint(),
        window_us=((window[0] - zero_ns) // 1000, (window[1] - zero_ns) // 1000) if window else None,
        prompts_repeated=repeats([str(request.prompt_sha256) for request in requests], target.seen),
        shared_prompt_share=shared_share([e.job.sent_for.prompt for e in applied.exchanges], warm_prompts),
        client=applied.client,
        notes=list(_warm_up_notes(warmed)),
        requests=requests,
    )


def repeats(hashes: list[str], seen: set[str]) -> int:
    """How many of the prompts had been sent before. Adds them to `seen`."""
    known = len(seen)
    seen.update(hashes)
    return len(hashes) - (len(seen) - known)


def _load(workload: Workload, target: Target, conversations: list[Conversation], streams: int) -> Load:
    maker = JobMaker(workload, target.driver)
    return Load([*map(maker.job, conversations)], sum(map(len, conversations)), min(streams, len(conversations)))


def _warm_up(workload: Workload, target: Target, conversations: list[Conversation], streams: int) -> list[Exchange]:
    if not conversations:
        return []
    if workload.sustained:
        conversations = [[replace(a, max_tokens=min(a.max_tokens, SUSTAINED_WARMUP_TOKENS))] for (a,) in conversations]
    load = _load(workload, target, conversations, streams)
    return apply(load, workload, target.endpoints, lambda _: nullcontext()).exchanges


def _warm_up_notes(exchanges: list[Exchange]) -> Iterator[str]:
    for exchange in exchanges:
        exchange.parse()
    if failures := [failure for exchange in exchanges if (failure := exchange.failure())]:
        yield f"{len(failures)} of {len(exchanges)} warm-up requests failed: {failures[0][1]}"


def _request(spec: Spec, workload: Workload, target: Target, exchange: Exchange, zero_ns: int) -> Request:
    ask: Ask = exchange.job.sent_for
    request = to_request(exchange, zero_ns, target.count_tokens, spec.store_text)
    if not spec.store_events and not workload.sustained:  # a window's tokens are counted from the events
        request = structs.replace(request, gaps_us=[], chars=[], event_tokens=[])
    return structs.replace(
        request,
        asked_prompt_tokens=ask.prompt_tokens,
        forced_tokens=ask.max_tokens if workload.ignore_eos and not exchange.cut else None,
        prompt_sha256=prompt_hash(ask.prompt),
        prompt=ask.prompt if spec.store_text else None,
    )
