"""Measures one round of one cell: warms up, applies the load, and records what happened."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial

from msgspec import structs

from benchproof.measure.apis import APIS
from benchproof.measure.apis.jobs import JobMaker
from benchproof.measure.loads import LOAD_KINDS
from benchproof.measure.loads.apply import Applied, Sent, Watch
from benchproof.measure.loads.load import Load, LoadKind
from benchproof.measure.prompts.script import Conversation, Script, ScriptedRequest, prompt_hash, shared_share
from benchproof.measure.step import Step
from benchproof.measure.target import Target
from benchproof.record.types import Request, Round
from benchproof.spec.model import Spec
from benchproof.spec.workload import Workload

# Entered just before a round's first timed request, and left just after its last. It is given the step, and a
# function that tells the share of the round that is done.
AroundTiming = Callable[[Step, Callable[[], float]], AbstractContextManager[None]]
Apply = Callable[[Load, Watch], Applied]


def measure_round(spec: Spec, step: Step, script: Script, target: Target, timed: AroundTiming, apply: Apply) -> Round:
    """The round's `status` is `incomplete` if it lost a worker, and `hung` if the client gave up on the server."""
    workload = spec.workloads[step.cell.workload]
    kind, streams = LOAD_KINDS[workload.load_kind], step.cell.concurrency
    jobs = JobMaker(workload, target.driver, running_counts=kind.has_window)
    load = replace(
        _load(kind, workload, target, jobs, script.timed, streams),
        arrivals_s=script.arrivals_s or (),
        keep_text=spec.store_text,
        keep_events=spec.store_events or kind.has_window,  # a window's tokens are counted from the events
    )
    warmed: list[Sent] = []
    if warm_up := [_shortened(conversation, kind.warm_up_tokens) for conversation in script.warmup]:
        at_once = len(warm_up) if workload.warmup is None else streams
        plain = _load(LOAD_KINDS["closed"], workload, target, jobs, warm_up, at_once)
        warmed = apply(replace(plain, keep_events=False), lambda _: nullcontext()).sent
    applied = apply(load, partial(timed, step))
    requests = [_request(spec, workload, target, scripted, request) for scripted, request in applied.sent]
    warm_prompts = [scripted.prompt for scripted, _ in warmed]
    target.seen.update(map(prompt_hash, warm_prompts))
    return Round(
        cell=step.cell,
        number=step.number,
        load_kind=kind.name,
        started=applied.started,
        fingerprint=script.fingerprint(),
        status="incomplete" if any(worker.lost for worker in applied.workers) else "hung" if applied.hung else None,
        window_us=applied.window_us,
        prompts_repeated=repeats([str(request.prompt_sha256) for request in requests], target.seen),
        shared_prompt_share=shared_share([scripted.prompt for scripted, _ in applied.sent], warm_prompts),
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


def _load(
    kind: LoadKind, workload: Workload, target: Target, maker: JobMaker, script: list[Conversation], streams: int | None
) -> Load:
    jobs = [*map(maker.job, script)]
    return Load(kind, workload, target.endpoints, jobs, sum(map(len, script)), kind.streams(streams, len(jobs)))


def _shortened(conversation: Conversation, most: int | None) -> Conversation:
    return [replace(one, max_tokens=min(one.max_tokens, most or one.max_tokens)) for one in conversation]


def _warm_up_notes(sent: list[Sent]) -> Iterator[str]:
    if errors := [request.error for _, request in sent if request.failure]:
        yield f"{len(errors)} of {len(sent)} warm-up requests failed: {errors[0]}"


def _request(spec: Spec, workload: Workload, target: Target, scripted: ScriptedRequest, request: Request) -> Request:
    if APIS[workload.api].has_tokens and request.output_tokens is None and request.failure is None:
        tokens = target.count_tokens(request.text or "")
        request = structs.replace(request, output_tokens=tokens, tokens_from=None if tokens is None else "tokenizer")
    return structs.replace(
        request,
        asked_prompt_tokens=scripted.prompt_tokens,
        forced_tokens=scripted.max_tokens if workload.ignore_eos and request.finish_reason != "window" else None,
        prompt_sha256=prompt_hash(scripted.prompt),
        prompt=scripted.prompt if spec.store_text else None,
        text=request.text if spec.store_text else None,
    )
