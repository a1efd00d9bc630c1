"""Measures one round of one cell: warms up, applies the load, and records what happened."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from msgspec import structs

from benchproof.measure.apis import APIS
from benchproof.measure.apis.jobs import JobMaker
from benchproof.measure.loads import LOAD_KINDS
from benchproof.measure.loads.apply import Sent
from benchproof.measure.loads.load import Load, LoadKind
from benchproof.measure.prompts.images import abridged
from benchproof.measure.prompts.messages import Prompt, as_messages, image_urls, map_images, message_text
from benchproof.measure.prompts.script import Script, prompt_hash, shared_share
from benchproof.measure.prompts.writer import Conversation, ScriptedRequest
from benchproof.measure.step import Step
from benchproof.measure.target import Target
from benchproof.measure.workers.executor import Executor
from benchproof.record.disclosure import WARM_UP_FAILURE, Disclosure
from benchproof.record.types import Request, Round
from benchproof.spec.model import Spec
from benchproof.spec.workload import Workload

# Entered just before a round's first timed request, and left just after its last. It is given the step, and a
# function that tells the share of the round that is done.
AroundTiming = Callable[[Step, Callable[[], float]], AbstractContextManager[None]]


class Length(NamedTuple):
    """How long a round is to be, once its warm-up has shown how long a reply takes."""

    longer: Script | None = None  # in place of its usual script
    enough: int | None = None  # the conversations after which a probe with no miss may end


Lengthen = Callable[[list[Sent]], Length]


class LoadMaker:
    """Turns a workload's conversations into a load on one target."""

    def __init__(self, workload: Workload, parts: dict[str, Workload], target: Target, running_counts: bool) -> None:
        self._workload = workload
        self._parts = {name if workload.mix else None: keys for name, keys in parts.items()}
        self._makers = {name: JobMaker(keys, target.driver, running_counts) for name, keys in self._parts.items()}
        self._endpoints = [
            replace(endpoint, headers=self._headers(endpoint.headers) | endpoint.headers)
            for endpoint in target.endpoints
        ]

    def keys_of(self, request: ScriptedRequest) -> Workload:
        return self._parts[request.part]

    def load(self, kind: LoadKind, script: list[Conversation], streams: int | None) -> Load:
        jobs = [self._makers[conversation[0].part].job(conversation) for conversation in script]
        return Load(
            kind, self._workload, self._endpoints, jobs, sum(map(len, script)), kind.streams(streams, len(jobs))
        )

    def _headers(self, given: dict[str, str]) -> dict[str, str]:
        return {name: value for keys in self._parts.values() for name, value in APIS[keys.api].headers(given).items()}


def measure_round(
    spec: Spec, step: Step, script: Script, target: Target, timed: AroundTiming, executor: Executor, lengthen: Lengthen
) -> Round:
    """The round's `status` is `incomplete` if it lost a worker, and `hung` if the client gave up on the server."""
    workload, parts = spec.workloads[step.cell.workload], spec.parts(step.cell.workload)
    kind, streams = LOAD_KINDS[workload.load_kind], workload.streams(step.cell)
    maker = LoadMaker(workload, parts, target, running_counts=kind.has_window)

    def timed_load(script: Script) -> Load:
        return replace(
            maker.load(kind, script.timed, streams),
            arrivals_s=script.arrivals_s or (),
            sessions=[conversation[0].session for conversation in script.timed] if workload.trace else (),
            keep_text=spec.store_text,
            keep_events=spec.store_events or kind.has_window,  # a window's tokens are counted from the events
        )

    load = timed_load(script)  # before the warm-up, so that the server isn't left idle after it
    warmed: list[Sent] = []
    if warm_up := [_shortened(conversation, kind.warm_up_tokens) for conversation in script.warmup]:
        at_once = min(len(warm_up), streams or len(warm_up)) if workload.warmup is None else step.cell.concurrency
        plain = maker.load(LOAD_KINDS["closed"], warm_up, at_once)
        warmed = executor.warm_up(step.cell, replace(plain, keep_events=False))
    longer, enough = lengthen(warmed)
    if longer:
        load = timed_load(longer)
    if workload.search and kind.name == "open":
        judged = sum(request.cancel_s is None for turns in (longer or script).timed for request in turns)
        load = replace(load, allowed_misses=workload.search.allowed_misses(max(1, judged)), enough_jobs=enough)
    applied = executor.measure(step.cell, load, partial(timed, step))
    requests = [_request(spec, maker.keys_of(scripted), target, scripted, one) for scripted, one in applied.sent]
    for scripted, _ in () if spec.store_text else (*warmed, *applied.sent):
        if scripted.is_private:
            target.private_texts.add(_all_sent(scripted))
    target.seen.update(prompt_hash(scripted.prompt) for scripted, _ in warmed)
    return Round(
        cell=step.cell,
        number=step.number,
        load_kind=kind.name,
        started=applied.started,
        unsent=0 if load.allowed_misses is None else load.requests - len(requests),
        status="incomplete" if any(worker.lost for worker in applied.workers) else "hung" if applied.hung else None,
        window_us=applied.window_us,
        prompts_repeated=repeats([str(request.prompt_sha256) for request in requests], target.seen),
        shared_prompt_share=_shared_share(maker, applied.sent, warmed),
        client=applied.client,
        workers=applied.workers,
        notes=list(_warm_up_notes(warmed, spec.disclosure)),
        requests=requests,
    )


def repeats(hashes: list[str], seen: set[str]) -> int:
    """How many of the prompts had been sent before. Adds them to `seen`."""
    known = len(seen)
    seen.update(hashes)
    return len(hashes) - (len(seen) - known)


def _shared_share(maker: LoadMaker, timed: list[Sent], warmed: list[Sent]) -> float | None:
    """None where the text doesn't tell: how many tokens an image takes, or a batch shares, is up to the model."""

    def with_tools(scripted: ScriptedRequest) -> Prompt:
        """A chat template writes them before the first message."""
        tools = (scripted.fields or {}).get("tools") or maker.keys_of(scripted).extra_body.get("tools")
        return [{"tools": tools}, *as_messages(scripted.prompt)] if tools else scripted.prompt

    if any(image_urls(scripted.prompt) or "documents" in (scripted.fields or ()) for scripted, _ in timed):
        return None
    return shared_share(*([with_tools(scripted) for scripted, _ in sent] for sent in (timed, warmed)))


def _shortened(conversation: Conversation, most: int | None) -> Conversation:
    return [replace(one, max_tokens=min(one.max_tokens, most or one.max_tokens)) for one in conversation]


def _warm_up_notes(sent: list[Sent], disclosure: Disclosure) -> Iterator[str]:
    if failed := [
        structs.replace(request, prompt=_all_sent(scripted)) for scripted, request in sent if request.failure
    ]:
        yield f"{len(failed)} of {len(sent)} {WARM_UP_FAILURE}: {disclosure.error(failed[0])}"


def _all_sent(scripted: ScriptedRequest) -> list[object]:
    """What a request held of the user's dataset or log."""
    return [scripted.prompt, *(scripted.fields or {}).values()]


def _words(scripted: ScriptedRequest) -> int:
    """A chat template may leave parts of earlier replies out, so those are not counted."""
    texts = [message_text(message) for message in as_messages(scripted.prompt) if message["role"] != "assistant"]
    documents = (scripted.fields or {}).get("documents") or ()
    return sum(len(text.split()) for text in (*texts, *documents) if isinstance(text, str))


def _asked_model(workload: Workload, target: Target, scripted: ScriptedRequest) -> str | None:
    if "model" in target.driver.ignored_fields:
        return None
    name = ({"model": target.driver.served_model} | (scripted.fields or {}) | workload.extra_body)["model"]
    return name if isinstance(name, str) else None


def _request(spec: Spec, workload: Workload, target: Target, scripted: ScriptedRequest, request: Request) -> Request:
    if APIS[workload.api].has_tokens and request.output_tokens is None and request.is_valid:
        tokens = target.count_tokens(request.text or "")
        request = structs.replace(request, output_tokens=tokens, tokens_from=None if tokens is None else "tokenizer")
    prompt: object = None
    text = None
    if spec.store_text:
        prompt, text = map_images(scripted.prompt, abridged), request.text
    elif request.failure and "errors" not in spec.disclosure.kinds:
        # The writer needs these to see what the error quotes. It stores neither.
        prompt, text = _all_sent(scripted), request.text
    return structs.replace(
        request,
        part=scripted.part or scripted.trace_part,
        turn=scripted.turn,
        asked_prompt_tokens=scripted.prompt_tokens,
        prompt_words=_words(scripted),
        asked_model=_asked_model(workload, target, scripted) if request.model else None,
        forced_tokens=scripted.max_tokens if workload.ignore_eos and request.finish_reason != "window" else None,
        prompt_sha256=prompt_hash(scripted.prompt),
        prompt=prompt,
        text=text,
    )
