"""Leads the workers through a round: their clocks, a common start, a common window, and their records."""

import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from statistics import fmean
from time import perf_counter_ns

from benchproof.errors import BenchproofError
from benchproof.measure.loads.load import Applied, Load, Sent, Watch
from benchproof.measure.workers import messages as m
from benchproof.measure.workers.on_ray import RayCluster
from benchproof.measure.workers.process import WorkerProcess
from benchproof.measure.workers.remote import Inbox, Member
from benchproof.measure.workers.shares import merge, split, stand_ins, worst
from benchproof.record.types import Worker
from benchproof.record.writer import now

SILENCE_S = 120  # a worker that says nothing for this long is lost
PINGS = 8
LEAD_NS = 50_000_000  # from the order to start to the start, on top of the time that orders take to arrive


class Crew:
    """Workers last from round to round. One that is lost is replaced before the next."""

    def __init__(self, size: int, on_ray: bool) -> None:
        self._size = size
        self._cluster = RayCluster(size) if on_ray else None
        self._members: list[Member] = []
        self._inbox: Inbox = SimpleQueue()

    def muster(self) -> list[m.Hello]:
        """Brings the crew up to its size, or fails."""
        self._take_reports()
        self._members = [member for member in self._members if not member.lost]
        while len(self._members) < self._size:
            line = self._cluster.start_worker() if self._cluster else WorkerProcess()
            self._members.append(Member(line, self._inbox))
        self._await(self._members, lambda member: member.hello)
        if lost := next((member.lost for member in self._members if member.lost), None):
            hint = " Every node needs this version of benchproof, and each worker a free CPU." if self._cluster else ""
            raise BenchproofError(f"A worker could not be started: {lost}.{hint}")
        return [member.hello for member in self._members if member.hello]

    def apply(self, workers: int, load: Load, watch: Watch) -> Applied:
        self.muster()
        shares = dict(zip(self._members, split(load, workers), strict=False))
        team = list(shares)
        self._read_clocks(team)
        with watch(lambda: fmean(member.share_done for member in team)):
            for member, share in shares.items():
                member.tell(share)
            self._await(team, lambda member: member.ready)
            zero_ns = self._start(team)
            started = now()
            opens_ns = self._open_window(team) if load.hold_s else None
            self._await(team, lambda member: member.done)
            end_us = (perf_counter_ns() - zero_ns) // 1000
        self._await(team, lambda member: member.delivered)
        parts = [(share, _records(n, member, share, end_us)) for n, (member, share) in enumerate(shares.items(), 1)]
        sent, first_us = merge(load, parts)
        opens_us = None if opens_ns is None else (opens_ns - zero_ns) // 1000 - first_us
        applied = Applied(
            started=started,
            sent=sent,
            client=worst([member.done.client for member in team if member.done and member.done.client]),
            window_us=None if opens_us is None else (opens_us, opens_us + round((load.hold_s or 0) * 1e6)),
            hung=any(member.done and member.done.hung for member in team),
            workers=[_described(member, own) for member, (_, own) in zip(team, parts, strict=True)],
        )
        for member in team:
            member.begin()
        return applied

    def close(self) -> None:
        for member in self._members:
            member.dismiss("the run ended")
        for member in self._members:
            member.join()
        if self._cluster:
            self._cluster.close()

    def _read_clocks(self, team: list[Member]) -> None:
        for member in team:
            for _ in range(PINGS):
                member.ping()
                self._await([member], lambda member: member.ponged)

    def _start(self, team: list[Member]) -> int:
        """Returns at the start, with its time."""
        zero_ns = perf_counter_ns() + LEAD_NS + 4 * sum(member.clock[0] for member in team if member.clock)
        for member in team:
            member.tell(m.Start(member.its_time(zero_ns)))
        time.sleep(max(0, zero_ns - perf_counter_ns()) / 1e9)
        return zero_ns

    def _open_window(self, team: list[Member]) -> int | None:
        self._await(team, lambda member: member.decoding or member.done)
        opens_ns = perf_counter_ns()
        decoding = [member for member in team if member.decoding]
        for member in decoding:
            member.tell(m.OpenWindow(member.its_time(opens_ns)))
        return opens_ns if decoding else None

    def _await(self, team: list[Member], reached: Callable[[Member], object]) -> None:
        """Until each has reached a state, or is lost."""
        while waited_for := [member for member in team if not (member.lost or reached(member))]:
            self._take_reports(wait_s=1)
            for member in waited_for:
                if time.monotonic() - member.heard_s > SILENCE_S:
                    member.dismiss(f"nothing was heard from it for {SILENCE_S} s")

    def _take_reports(self, wait_s: float = 0) -> None:
        with suppress(Empty):
            while True:
                member, report, came_ns = self._inbox.get(timeout=wait_s)
                member.take(report, came_ns)
                wait_s = 0


def _records(number: int, member: Member, share: Load, end_us: int) -> list[Sent]:
    if member.delivered:
        return member.sent
    return stand_ins(share, f"worker {number} was lost with its records: {member.lost}", end_us)


def _described(member: Member, sent: list[Sent]) -> Worker:
    assert member.hello
    return Worker(
        host=member.hello.host,
        requests=len(sent),
        first_send_us=min((r.start_us or 0) + (r.delay_us or 0) for _, r in sent) if member.delivered else None,
        clock_offset_us=member.clock[1] // 1000 if member.clock else None,
        clock_error_us=member.clock[0] // 1000 + 1 if member.clock else None,
        client=member.done.client if member.done else None,
        lost=None if member.delivered else member.lost,
    )
