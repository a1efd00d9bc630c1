"""The coordinator's view of one worker: what it has reported, and where its clock stands."""

import pickle
import threading
import time
from collections.abc import Callable
from queue import SimpleQueue
from time import perf_counter_ns

from benchproof.measure.loads.apply import Sent
from benchproof.measure.workers import messages as m
from benchproof.measure.workers.process import Channel
from benchproof.record.hashes import source_sha256

Inbox = SimpleQueue[tuple["RemoteWorker", m.FromWorker, int]]  # with the time at which each report came


class RemoteWorker:
    """A thread sends and another receives, so that a frozen worker never holds up the coordinator."""

    def __init__(self, channel: Channel, inbox: Inbox) -> None:
        self.hello: m.Hello | None = None
        self.lost: str | None = None
        self.heard_s = time.monotonic()
        self._channel = channel
        self._inbox = inbox
        self._outbox: SimpleQueue[m.ToWorker | None] = SimpleQueue()
        self._ping_ns = 0
        self.begin()
        self._threads = [
            threading.Thread(target=self._until_lost, args=(work,), daemon=True) for work in (self._send, self._receive)
        ]
        for thread in self._threads:
            thread.start()

    def begin(self) -> None:
        """Forgets the last round."""
        self.clock: tuple[int, int] | None = None  # the most that the offset can be wrong by, and the offset
        self.ponged = self.ready = self.decoding = self.delivered = False
        self.share_done = 0.0
        self.done: m.Done | None = None
        self.sent: list[Sent] = []

    def tell(self, order: m.ToWorker) -> None:
        self.heard_s = time.monotonic()
        self._outbox.put(order)

    def ping(self) -> None:
        self.ponged, self._ping_ns = False, perf_counter_ns()
        self.tell(m.Ping())

    def its_time(self, our_ns: int) -> int:
        return our_ns + (self.clock[1] if self.clock else 0)

    def take(self, report: m.FromWorker, came_ns: int) -> None:
        self.heard_s = time.monotonic()
        match report:
            case m.Hello():
                self.hello = report
            case m.Pong(clock_ns):
                # Its clock was read between our two readings. The quickest exchange pins it down best.
                half_ns = (came_ns - self._ping_ns) // 2
                reading = (half_ns, clock_ns - self._ping_ns - half_ns)
                self.clock, self.ponged = min(self.clock or reading, reading), True
            case m.Ready():
                self.ready = True
            case m.Beat(share_done):
                self.share_done = share_done
            case m.Decoding():
                self.decoding = True
            case m.Done():
                self.done, self.share_done = report, 1
            case m.Bundle(sent, last):
                self.sent += sent
                self.delivered = last
            case m.Lost(reason):
                self.dismiss(reason)

    def dismiss(self, reason: str) -> None:
        if self.lost is None:
            self.lost = reason
            self._outbox.put(None)
            self._channel.close()

    def join(self) -> None:
        for thread in self._threads:
            thread.join(timeout=5)

    def _until_lost(self, work: Callable[[], None]) -> None:
        try:
            work()
        except ConnectionError as error:
            self._inbox.put((self, m.Lost(str(error)), 0))

    def _send(self) -> None:
        for order in iter(self._outbox.get, None):
            self._channel.send(pickle.dumps(order))

    def _receive(self) -> None:
        if self._channel.receive() != source_sha256().encode():
            raise ConnectionError("it runs another version of benchproof")
        while self.lost is None:
            data = self._channel.receive()
            came_ns = perf_counter_ns()
            self._inbox.put((self, pickle.loads(data), came_ns))
