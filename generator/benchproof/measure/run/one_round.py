"""Measures one round of one cell: warms up, applies the load, and records what happened."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial

from msgspec import structs

from benchproof.measure.apis.openai import JobMaker
from benchproof.measure.loads.load import Applied, Load, Sent, Watch
from benchproof.measure.prompts.script import Ask, Conversation, Script, prompt_hash, shared_share
from benchproof.measure.run.plan import Step
from benchproof.measure.run.target import Target
from benchproof.record.types import Request, Round
from benchproof.spec.model import Spec
from benchproof.spec.workload import Workload

# Entered just before a round's first timed request, and left just after its last. It is given the step, and a
# function that tells the share of the round that is done.
Timed = Callable[[Step, Callable[[], float]], AbstractContextManager[None]]
Apply = Callable[[Load, Watch], Applied]

SUSTAINED_WARMUP_TOKENS = 32


def measure_round(spec: Spec, step: Step, script: Script, target: Target, timed: Timed, apply: Apply) -> Round:
    """The round's `status` is `incomplete` if it lost a worker, and `hung` if the client gave up on the server."""
    workload = spec.workloads[step.cell.workload]
    streams = step.cell.concurrency or 1
    load = replace(
        _load(workload, target, script.timed, streams),
        arrivals_s=script.arrivals_s,
        hold_s=workload.duration_s if workload.sustained else None,
        keep_text=spec.store_text,
        keep_events=spec.store_events or workload.sustained,  # a window's tokens are counted from the events
    )
    warmed = _warm_up(workload, target, script.warmup, streams, apply)
    applied = apply(load, partial(timed, step))
    requests = [_request(spec, workload, target, ask, request) for ask, request in applied.sent]
    warm_prompts = [ask.prompt for ask, _ in warmed]
    target.seen.update(map(prompt_hash, warm_prompts))
    return Round(
        cell=step.cell,
        number=step.number,
        started=applied.started,
        fingerprint=script.fingerprint(),
        status="incomplete" if any(worker.lost for worker in applied.workers) else "hung" if applied.hung else None,
        window_us=applied.window_us,
        prompts_repeated=repeats([str(request.prompt_sha256) for request in requests], target.seen),
        shared_prompt_share=shared_share([ask.prompt for ask, _ in applied.sent], warm_prompts),
        client=applied.client,
        workers=applied.workers,
        notes=list(_warm_up_notes(warmed)),
        requests=requests,
    )


def repeats(hashes: list[str], seen: set[str]) -> int:
    """How many of the prompts had been sent before. Adds them to `seen`."""
    known = len(seen)
    seen.update(hashes)
    return len(hashes) - (len(seen) - known)


def _load(workload: Workload, target: Target, conversations: list[Conversation], streams: int) -> Load:
    jobs = [*map(JobMaker(workload, target.driver).job, conversations)]
    return Load(workload, target.endpoints, jobs, sum(map(len, conversations)), min(streams, len(jobs)))


def _warm_up(
    workload: Workload, target: Target, conversations: list[Conversation], streams: int, apply: Apply
) -> list[Sent]:
    if not conversations:
        return []
    if workload.sustained:
        conversations = [[replace(a, max_tokens=min(a.max_tokens, SUSTAINED_WARMUP_TOKENS))] for (a,) in conversations]
    load = replace(_load(workload, target, conversations, streams), keep_events=False)
    return apply(load, lambda _: nullcontext()).sent


def _warm_up_notes(sent: list[Sent]) -> Iterator[str]:
    if errors := [request.error for _, request in sent if request.failure]:
        yield f"{len(errors)} of {len(sent)} warm-up requests failed: {errors[0]}"


def _request(spec: Spec, workload: Workload, target: Target, ask: Ask, request: Request) -> Request:
    if request.output_tokens is None and request.failure is None:
        tokens = target.count_tokens(request.text or "")
        request = structs.replace(request, output_tokens=tokens, tokens_from=None if tokens is None else "tokenizer")
    return structs.replace(
        request,
        asked_prompt_tokens=ask.prompt_tokens,
        forced_tokens=ask.max_tokens if workload.ignore_eos and request.finish_reason != "window" else None,
        prompt_sha256=prompt_hash(ask.prompt),
        prompt=ask.prompt if spec.store_text else None,
        text=request.text if spec.store_text else None,
    )
