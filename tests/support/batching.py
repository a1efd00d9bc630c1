"""A made-up engine that batches continuously, step by step, and keeps the accounts that a real one does."""

import random
from collections import deque
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

from msgspec import structs

from benchproof.analysis.reduce.rounds import reduce_round
from benchproof.record.types import Figure, Request, Round


@dataclass(frozen=True)
class Batching:
    """Times are in ms. A step takes `step_ms`, `sequence_ms` for each request in it, and the prefill of new ones."""

    slots: int = 64
    kv_tokens: int = 100_000
    hit_rate: float = 0.8
    prefill_ms_a_token: float = 0.1
    step_ms: float = 10
    sequence_ms: float = 0.3
    accepted: float = 1  # tokens a step
    throttled: float = 0  # the share of its time in which it runs at half speed
    gateway_ms: float = 2
    prompt: int = 200
    tokens: int = 24

    def round(self, cell, number, seed, speed=1):
        """A closed loop of four requests for each user."""
        engine = _Running(self, random.Random(str(seed)), speed)
        engine.serve(cell.concurrency, max(16, 4 * cell.concurrency))
        requests = sorted((one.record(self) for one in engine.done), key=lambda request: request.start_us)
        figures = [Figure(metric=metric, value=value) for metric, value in engine.accounts().items()]
        return Round(cell=cell, number=number, load_kind="closed", requests=requests, figures=figures)


def batching_server(engines, seed, noise=0.02):
    """For `Experiment.anew`. `engines` are by variant, and each launch has a speed of its own."""

    def serve(cell, number, launch, workload):
        engine, speed = engines[cell.variant], random.Random(f"{seed} {launch.id}").lognormvariate(0, noise)
        launch.engine_settings["max_num_seqs"] = engine.slots
        round_ = engine.round(cell, number, (seed, launch.id), speed)
        return [reduce_round(structs.replace(round_, launch=launch.id), launch, workload)]

    return serve


@dataclass
class _Sequence:
    sent: float
    arrived: float
    length: int
    scheduled: float | None = None
    tokens: float = 0
    events: list = field(default_factory=list)

    def record(self, engine):
        times = [round(1e3 * time) for time in self.events]
        start = round(1e3 * self.sent)
        return Request(
            start_us=start,
            end_us=times[-1],
            ttft_us=times[0] - start,
            e2e_us=times[-1] - start,
            events=len(times),
            gaps_us=[after - before for before, after in pairwise(times)],
            chars=[round(4 * engine.accepted)] * len(times),
            prompt_tokens=engine.prompt,
            output_tokens=self.length,
            tokens_from="usage",
        )


class _Running:
    def __init__(self, engine, draw, speed):
        self.engine, self.draw, self.speed = engine, draw, speed
        self.now, self.waiting, self.running, self.done = 0, deque(), [], []
        self.preemptions, self.samples = 0, []

    def serve(self, users, count):
        for _ in range(users):
            self._send()
        while len(self.done) < count:
            for ended in self._step():
                self.done.append(ended)
                if len(self.done) + len(self.running) + len(self.waiting) < count:
                    self._send()

    def accounts(self):
        done, engine = self.done, self.engine
        times, waiting, running, used = zip(*self.samples, strict=True)
        return {
            "server_queue_ms": fmean(one.scheduled - one.arrived for one in done),
            "server_prefill_ms": fmean(one.events[0] - one.scheduled for one in done),
            "server_decode_ms": fmean(one.events[-1] - one.events[0] for one in done),
            "queue_depth": fmean(waiting, times),
            "running_batch": fmean(running, times),
            "running_batch_max": max(running),
            "kv_usage": fmean(used, times),
            "kv_usage_max": max(used),
            "preemptions": self.preemptions,
            "prefix_hit_rate": engine.hit_rate * self.draw.uniform(0.97, 1),
            "throttled_share": engine.throttled * self.draw.uniform(0.9, 1),
        } | ({"spec_accept_len": engine.accepted} if engine.accepted > 1 else {})

    def _send(self):
        delay, tokens = self.engine.gateway_ms * self.draw.uniform(0.8, 1.2), self.engine.tokens
        self.waiting.append(_Sequence(self.now, self.now + delay, self.draw.randint(tokens * 3 // 4, tokens * 5 // 4)))

    def _used(self):
        return sum(self.engine.prompt + one.tokens for one in self.running)

    def _step(self):
        engine, prefilled = self.engine, 0
        if not self.running:
            self.now = max(self.now, self.waiting[0].arrived)
        while self._used() > engine.kv_tokens:
            self.waiting.appendleft(self.running.pop())
            self.preemptions += 1
        while self.waiting and self.waiting[0].arrived <= self.now and len(self.running) < engine.slots:
            if self._used() + engine.prompt + self.waiting[0].tokens > engine.kv_tokens:
                break
            self.running.append(one := self.waiting.popleft())
            one.scheduled = self.now if one.scheduled is None else one.scheduled
            prefilled += engine.prompt * (1 - engine.hit_rate) + one.tokens
        ms = engine.step_ms + engine.sequence_ms * len(self.running) + engine.prefill_ms_a_token * prefilled
        ms *= (1 + engine.throttled) / self.speed * self.draw.uniform(0.9, 1.1)
        queued = sum(one.arrived <= self.now for one in self.waiting)
        self.samples.append((ms, queued, len(self.running), self._used() / engine.kv_tokens))
        self.now += ms
        for one in self.running:
            one.tokens += engine.accepted if one.events else 1
            one.events.append(self.now)
        ended = [one for one in self.running if one.tokens >= one.length]
        self.running = [one for one in self.running if one.tokens < one.length]
        return ended
