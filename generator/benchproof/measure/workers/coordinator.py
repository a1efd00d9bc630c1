"""Leads the workers through a round: their clocks, a common start, a common window, and their records."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from statistics import fmean
from time import perf_counter_ns

from msgspec import structs

from benchproof.errors import BenchproofError
from benchproof.measure.client.exchange import Job
from benchproof.measure.loads.apply import Applied, Sent, Watch
from benchproof.measure.loads.load import Load
from benchproof.measure.workers import messages as m
from benchproof.measure.workers.on_ray import RayCluster
from benchproof.measure.workers.process import WorkerProcess
from benchproof.measure.workers.remote import Inbox, RemoteWorker
from benchproof.record.types import ClientLoad, Request, Worker
from benchproof.record.writer import now

SILENCE_S = 120  # a worker that says nothing for this long is lost
PINGS = 8
LEAD_NS = 50_000_000  # from the order to start to the start, on top of the time that orders take to arrive


class Coordinator:
    """Workers last from round to round. One that is lost is replaced before the next."""

    def __init__(self, on_ray: bool) -> None:
        self._cluster = RayCluster() if on_ray else None
        self._workers: list[RemoteWorker] = []
        self._inbox: Inbox = SimpleQueue()

    def start_workers(self, count: int) -> list[m.Hello]:
        """Starts workers until there are so many, or fails."""
        if self._cluster:
            self._cluster.require_cpus(count)
        self._take_reports()
        self._workers = [worker for worker in self._workers if not worker.lost]
        while len(self._workers) < count:
            channel = self._cluster.start_worker() if self._cluster else WorkerProcess()
            self._workers.append(RemoteWorker(channel, self._inbox))
        self._await(self._workers, lambda worker: worker.hello)
        if lost := next((worker.lost for worker in self._workers if worker.lost), None):
            hint = " Every node needs this version of benchproof, and each worker a free CPU." if self._cluster else ""
            raise BenchproofError(f"A worker could not be started: {lost}.{hint}")
        return [worker.hello for worker in self._workers if worker.hello]

    def most_on_ray(self) -> int:
        assert self._cluster
        return max(1, self._cluster.most_workers(sum(not worker.lost for worker in self._workers)))

    def apply(self, count: int, load: Load, watch: Watch) -> Applied:
        self.start_workers(count)
        shares = dict(zip(self._workers, load.kind.split(load, count), strict=False))
        team = list(shares)
        self._read_clocks(team)
        with watch(lambda: fmean(worker.share_done for worker in team)):
            for worker, share in shares.items():
                worker.tell(share)
            self._await(team, lambda worker: worker.ready)
            zero_ns = self._start(team)
            started = now()
            opens_ns = self._open_window(team) if load.kind.has_window else None
            self._await(team, lambda worker: worker.done)
            end_us = (perf_counter_ns() - zero_ns) // 1000
        self._await(team, lambda worker: worker.delivered)
        parts = [(share, _records(n, worker, share, end_us)) for n, (worker, share) in enumerate(shares.items(), 1)]
        sent, first_us = _merged(load, parts)
        opens_us = None if opens_ns is None else (opens_ns - zero_ns) // 1000 - first_us
        applied = Applied(
            started=started,
            sent=sent,
            client=_worst([worker.done.client for worker in team if worker.done and worker.done.client]),
            window_us=None if opens_us is None else (opens_us, opens_us + round((load.workload.duration_s or 0) * 1e6)),
            hung=any(worker.done and worker.done.hung for worker in team),
            workers=[_described(worker, own) for worker, (_, own) in zip(team, parts, strict=True)],
        )
        for worker in team:
            worker.begin()
        return applied

    def close(self) -> None:
        for worker in self._workers:
            worker.dismiss("the run ended")
        for worker in self._workers:
            worker.join()
        if self._cluster:
            self._cluster.close()

    def _read_clocks(self, team: list[RemoteWorker]) -> None:
        for worker in team:
            for _ in range(PINGS):
                worker.ping()
                self._await([worker], lambda worker: worker.ponged)

    def _start(self, team: list[RemoteWorker]) -> int:
        """Returns at the start, with its time."""
        zero_ns = perf_counter_ns() + LEAD_NS + 4 * sum(worker.clock[0] for worker in team if worker.clock)
        for worker in team:
            worker.tell(m.Start(worker.its_time(zero_ns)))
        time.sleep(max(0, zero_ns - perf_counter_ns()) / 1e9)
        return zero_ns

    def _open_window(self, team: list[RemoteWorker]) -> int | None:
        self._await(team, lambda worker: worker.decoding or worker.done)
        opens_ns = perf_counter_ns()
        decoding = [worker for worker in team if worker.decoding]
        for worker in decoding:
            worker.tell(m.OpenWindow(worker.its_time(opens_ns)))
        return opens_ns if decoding else None

    def _await(self, team: list[RemoteWorker], reached: Callable[[RemoteWorker], object]) -> None:
        """Until each has reached a state, or is lost."""
        while waited_for := [worker for worker in team if not (worker.lost or reached(worker))]:
            self._take_reports(wait_s=1)
            for worker in waited_for:
                if time.monotonic() - worker.heard_s > SILENCE_S:
                    worker.dismiss(f"nothing was heard from it for {SILENCE_S} s")

    def _take_reports(self, wait_s: float = 0) -> None:
        with suppress(Empty):
            while True:
                worker, report, came_ns = self._inbox.get(timeout=wait_s)
                worker.take(report, came_ns)
                wait_s = 0


def _records(number: int, worker: RemoteWorker, share: Load, end_us: int) -> list[Sent]:
    if worker.delivered:
        return worker.sent
    return _stand_ins(share, f"worker {number} was lost with its records: {worker.lost}", end_us)


def _described(worker: RemoteWorker, sent: list[Sent]) -> Worker:
    assert worker.hello
    return Worker(
        host=worker.hello.host,
        requests=len(sent),
        first_send_us=min((r.start_us or 0) + (r.delay_us or 0) for _, r in sent) if worker.delivered else None,
        clock_offset_us=worker.clock[1] // 1000 if worker.clock else None,
        clock_error_us=worker.clock[0] // 1000 + 1 if worker.clock else None,
        client=worker.done.client if worker.done else None,
        lost=None if worker.delivered else worker.lost,
    )


def _stand_ins(share: Load, error: str, end_us: int) -> list[Sent]:
    """A failed request for each that a lost worker was given, so that the round still accounts for all."""
    jobs = share.kind.surely_sent(share.jobs, share.streams)
    failed = Request(start_us=0, end_us=end_us, failure="client", error=error)
    return [(turn.sent_for, failed) for job in jobs for turn in _with_follow_ups(job)]


def _with_follow_ups(job: Job) -> Iterator[Job]:
    yield job
    while job.follow_up:
        yield (job := job.follow_up(job.new_reply()))


def _merged(load: Load, parts: list[tuple[Load, list[Sent]]]) -> tuple[list[Sent], int]:
    """The requests in order of starting, with times from the first; and how long after the cue that one came."""
    first_us = min(request.start_us or 0 for _, sent in parts for _, request in sent)
    merged = []
    for share, sent in parts:
        shift = load.endpoints.index(share.endpoints[0])
        for sent_for, request in sent:
            start_us, end_us = (request.start_us or 0) - first_us, (request.end_us or 0) - first_us
            replica = (request.replica + shift) % len(load.endpoints)
            merged.append((sent_for, structs.replace(request, start_us=start_us, end_us=end_us, replica=replica)))
    return sorted(merged, key=lambda sent: sent[1].start_us or 0), first_us


def _worst(loads: list[ClientLoad]) -> ClientLoad | None:
    if not loads:
        return None
    names = (name for name in ClientLoad.__struct_fields__ if name != "clock")
    worst = {name: max(getattr(load, name) for load in loads) for name in names}
    return ClientLoad(**worst, clock="kernel" if all(load.clock == "kernel" for load in loads) else "client")
