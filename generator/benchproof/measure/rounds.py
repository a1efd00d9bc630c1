"""Measures one round of one cell."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import json, structs

from benchproof.engines.driver import Driver
from benchproof.engines.endpoint import Endpoint
from benchproof.errors import InputError
from benchproof.measure.client.clock import LagMeter, allow_connections, run_quietly
from benchproof.measure.client.closed_loop import closed_loop
from benchproof.measure.client.exchange import Exchange
from benchproof.measure.client.job import Job
from benchproof.measure.client.session import Session
from benchproof.measure.dataset import Prompt
from benchproof.measure.outcome import to_request
from benchproof.measure.prompts import DatasetPrompts, random_prompt, shared_share
from benchproof.measure.tokenizer import Tokenizer, tokenizer_for
from benchproof.record.hashes import sha256
from benchproof.record.types import ClientLoad, Figure, Request, Round, Source
from benchproof.record.writer import now
from benchproof.spec.model import Spec
from benchproof.spec.plan import Plan, Step
from benchproof.spec.workload import Workload

# Entered just before a round's first timed request, and left just after its last. It is given the step, and a
# function that tells the share of the round that is done.
Timed = Callable[[Step, Callable[[], float]], AbstractContextManager[None]]


@dataclass
class Target:
    """A server that is ready for load, and the hashes of the prompts that it has been sent."""

    driver: Driver
    endpoints: list[Endpoint]
    root: Path
    seen: set[str] = field(default_factory=set)

    @cached_property
    def tokenizer(self) -> Tokenizer | None:
        try:
            return tokenizer_for(self.driver, self.root)
        except InputError:
            return None

    def count_tokens(self, text: str) -> int | None:
        return self.tokenizer.count(text) if self.tokenizer else None


class Workloads:
    """A spec's workloads, with their datasets read."""

    def __init__(self, spec: Spec, root: Path) -> None:
        self._spec = spec
        self._root = root
        self._datasets = DatasetPrompts(spec, root)

    def prepare(self, plan: Plan, drivers: dict[str, Driver]) -> list[Source]:
        """Fails now on what would fail in the middle of the run. Returns the files that the prompts come from."""
        sources = [dataset.source for dataset in self._datasets.datasets.values()]
        allow_connections(max(cell.concurrency or 1 for cell in plan.cells))
        for cell in plan.cells:
            if self._spec.workloads[cell.workload].dataset is None:
                self._prompts(Step(cell, 1), drivers[cell.variant], 1)
                sources += filter(None, [tokenizer_for(drivers[cell.variant], self._root).source])
        return list(dict.fromkeys(sources))

    def weight(self, step: Step) -> float:
        """How long a step takes beside others, roughly: the tokens that one stream waits for."""
        workload = self._spec.workloads[step.cell.workload]
        return workload.output_tokens * workload.requests_at(step.cell) / math.sqrt(step.cell.concurrency or 1)

    def rehearse(self, step: Step, seen: set[str]) -> Round:
        """What is known of a round before it is measured. `seen` is as in a Target."""
        workload = self._spec.workloads[step.cell.workload]
        requests = workload.requests_at(step.cell)
        prompts = self._datasets.take(step, workload.warmup + requests) if workload.dataset else []
        return Round(
            cell=step.cell,
            number=step.number,
            prompts_repeated=_repeats([sha256(json.encode(prompt)) for prompt in prompts], workload.warmup, seen),
            figures=[Figure(metric="requests", value=requests)],
        )

    def measure(self, step: Step, target: Target, timed: Timed) -> Iterator[Round]:
        """Warms up, then measures. Each round is handed over as it ends, to be sealed."""
        workload = self._spec.workloads[step.cell.workload]
        streams = step.cell.concurrency or 1
        prompts = self._prompts(step, target.driver, workload.warmup + workload.requests_at(step.cell))
        jobs = [_job(workload, target.driver.served_model, prompt) for prompt in prompts]
        hashes = [sha256(json.encode(prompt)) for prompt in prompts]
        first = workload.warmup
        notes = self._warm_up(workload, target, jobs[:first], streams)
        started, exchanges, load = _load(workload, target, jobs[first:], streams, lambda done: timed(step, done))
        yield Round(
            cell=step.cell,
            number=step.number,
            started=started,
            fingerprint=sha256("".join(hashes[first:]).encode()),
            prompts_repeated=_repeats(hashes, first, target.seen),
            shared_prompt_share=shared_share(prompts[first:]),
            client=load,
            notes=notes,
            requests=list(self._requests(step, target, exchanges, prompts[first:], hashes[first:])),
        )

    def _prompts(self, step: Step, driver: Driver, count: int) -> list[Prompt]:
        workload = self._spec.workloads[step.cell.workload]
        if (tokens := _prompt_length(workload, step)) is None:
            return self._datasets.take(step, count)
        tokenizer = tokenizer_for(driver, self._root)
        key = (self._spec.seed, str(step.cell.of("")), step.number)
        return [random_prompt(tokenizer, tokens, (key, i), workload.api == "completions") for i in range(count)]

    def _warm_up(self, workload: Workload, target: Target, jobs: list[Job], streams: int) -> list[str]:
        if not jobs:
            return []
        _, exchanges, _ = _load(workload, target, jobs, min(streams, len(jobs)), lambda _: nullcontext())
        for exchange in exchanges:
            exchange.parse()
        failures = [failure for exchange in exchanges if (failure := exchange.failure())]
        return [f"{len(failures)} of {len(jobs)} warm-up requests failed: {failures[0][1]}"] if failures else []

    def _requests(
        self, step: Step, target: Target, exchanges: list[Exchange], prompts: list[Prompt], hashes: list[str]
    ) -> Iterator[Request]:
        spec, workload = self._spec, self._spec.workloads[step.cell.workload]
        zero_ns = min(exchange.start_ns for exchange in exchanges)
        for exchange, prompt, digest in zip(exchanges, prompts, hashes, strict=True):
            request = to_request(exchange, zero_ns, target.count_tokens, spec.store_text)
            yield structs.replace(
                request if spec.store_events else structs.replace(request, gaps_us=[], chars=[], event_tokens=[]),
                asked_prompt_tokens=_prompt_length(workload, step),
                forced_tokens=workload.output_tokens if workload.ignore_eos else None,
                prompt_sha256=digest,
                prompt=prompt if spec.store_text else None,
            )


def _repeats(hashes: list[str], warmup: int, seen: set[str]) -> int:
    """How many prompts after the warm-up had been sent before. Adds them all to `seen`."""
    seen.update(hashes[:warmup])
    known = len(seen)
    seen.update(hashes[warmup:])
    return len(hashes[warmup:]) - (len(seen) - known)


def _prompt_length(workload: Workload, step: Step) -> int | None:
    return workload.input_tokens if isinstance(workload.input_tokens, int) else step.cell.length


def _job(workload: Workload, model: str | None, prompt: Prompt) -> Job:
    body: dict[str, Any] = {
        "model": model,
        "max_tokens": workload.output_tokens,
        "temperature": workload.temperature,
        "ignore_eos": workload.ignore_eos or None,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if workload.api == "chat":
        body["messages"] = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    else:
        body["prompt"] = prompt
    path = "/v1/chat/completions" if workload.api == "chat" else "/v1/completions"
    return Job(path, json.encode({k: v for k, v in body.items() if v is not None}), workload.output_tokens)


def _load(
    workload: Workload,
    target: Target,
    jobs: list[Job],
    streams: int,
    timed: Callable[[Callable[[], float]], AbstractContextManager[None]],
) -> tuple[str, list[Exchange], ClientLoad | None]:
    """Sends the jobs. Returns when it started, what happened, and how well the client kept up."""

    async def load() -> tuple[str, list[Exchange], ClientLoad | None]:
        with (
            closing(Session(target.endpoints, streams, workload.timeout_s, workload.stall_s)) as session,
            timed(lambda: session.ended / len(jobs)),
        ):
            await session.open_connections()
            started, meter = now(), LagMeter()
            await closed_loop(session, jobs, streams)
            return started, session.exchanges, meter.stop()

    return run_quietly(load)
