"""Reads sockets on Linux with the kernel's stamp of when their bytes arrived, however late the loop is.

Segments that wait unread merge under the last one's stamp. So sockets that wait for a first token are read first, and
each reply's segments are counted.
"""

import asyncio
import select
import socket
import struct
import sys
import time
from array import array
from collections.abc import Callable
from functools import cache
from time import perf_counter_ns
from typing import Protocol

_SO_TIMESTAMPNS = 35  # Python does not name it
_TIMESPEC = struct.Struct("ll")
_STAMP_BYTES = socket.CMSG_SPACE(_TIMESPEC.size)
_DATA_SEGMENTS_IN = struct.Struct("152xI")  # its place in `tcp_info`
_READ_BYTES = 65536
_READS_BETWEEN_LOOKS = 64  # at the sockets that wait for a first token
_PRECISE_NS = 20_000  # two clocks that were read within this were read together
_STEP_NS = 100_000


class Listener(Protocol):
    def received(self, data: bytes, arrived_ns: int) -> None: ...

    def hung_up(self, error: OSError | None) -> None: ...


@cache
def _stamping() -> socket.socket | None:
    """The kernel starts to stamp a moment after the first socket asks, and goes on while one is open."""
    if sys.platform != "linux":
        return None
    keeper = socket.socket(type=socket.SOCK_DGRAM)
    try:
        keeper.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
    except OSError:
        keeper.close()
        return None
    time.sleep(0.02)
    return keeper


class WallClock:
    """Stamps are wall-clock time. It runs at the pace of the client's clock, but somebody may set it."""

    def __init__(self) -> None:
        self.ahead_ns = 0
        self.set_ns = 0  # when it was last seen to have been set. A stamp from before then can't be converted
        while not self.check():
            pass

    def check(self) -> bool:
        before, wall, after = perf_counter_ns(), time.time_ns(), perf_counter_ns()
        ahead_ns = wall - (before + after) // 2
        if abs(ahead_ns - self.ahead_ns) > _STEP_NS + after - before:
            if after - before > _PRECISE_NS and not self.set_ns:
                return False
            self.ahead_ns, self.set_ns = ahead_ns, after
        return True


class Receiver:
    """The event loop's transports still connect, write and close. It only takes over their reading."""

    def __init__(self) -> None:
        self.delays_ns = array("f")  # from each stamp to its read
        self.unstamped = 0
        self.available = _stamping() is not None
        self._sockets: dict[int, tuple[socket.socket, Listener]] = {}
        self._streaming: set[int] = set()
        if self.available:
            self._clock = WallClock()
            self._first, self._later = select.epoll(), select.epoll()
            self._loop = asyncio.get_running_loop()
            self._loop.add_reader(self._first, self._read_first)
            self._loop.add_reader(self._later, self._read_later)

    @property
    def reads(self) -> int:
        return len(self.delays_ns) + self.unstamped

    def forget_reads(self) -> None:
        del self.delays_ns[:]
        self.unstamped = 0

    def take(self, transport: asyncio.Transport, listener: Listener) -> int:
        """Returns the socket's number, which must be given to `release` before the transport closes it."""
        transport.pause_reading()
        number: int = transport.get_extra_info("socket").fileno()
        view = socket.socket(fileno=number)
        view.setblocking(False)
        view.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        self._sockets[number] = view, listener
        self._first.register(number, select.EPOLLIN)
        return number

    def release(self, number: int) -> None:
        self._sockets.pop(number)[0].detach()
        (self._later if number in self._streaming else self._first).unregister(number)
        self._streaming.discard(number)

    def set_streaming(self, number: int, streaming: bool) -> None:
        """One that is not is read ahead of the others."""
        if streaming != (number in self._streaming):
            self._streaming ^= {number}
            source, target = (self._first, self._later) if streaming else (self._later, self._first)
            source.unregister(number)
            target.register(number, select.EPOLLIN)

    def segments(self, number: int) -> int:
        """Those with data that the socket has had. 0 if the kernel doesn't say."""
        info = self._sockets[number][0].getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _DATA_SEGMENTS_IN.size)
        return _DATA_SEGMENTS_IN.unpack(info)[0] if len(info) == _DATA_SEGMENTS_IN.size else 0

    def read_now(self, number: int) -> None:
        self._read([(number, 0)])

    def close(self) -> None:
        """Once every socket is released."""
        if self.available:
            for poller in (self._first, self._later):
                self._loop.remove_reader(poller)
                poller.close()

    def _read_first(self) -> None:
        if ready := self._first.poll(0):
            self._read(ready)

    def _read_later(self) -> None:
        """All that are ready, so that the loop's lag bounds how long one has waited."""
        ready = self._later.poll(0, len(self._streaming) + 1)
        for start in range(0, len(ready), _READS_BETWEEN_LOOKS):
            if start:
                self._read_first()
            self._read(ready[start : start + _READS_BETWEEN_LOOKS])

    def _read(self, ready: list[tuple[int, int]]) -> None:
        """The timing path: keep it short. The system calls come first, all in a row, because each one pushes the
        interpreter out of the processor's caches."""
        sockets, reads = self._sockets, []
        for number, _ in ready:
            try:
                view, listener = sockets[number]
                reads.append((listener, view.recvmsg(_READ_BYTES, _STAMP_BYTES)))
            except (KeyError, BlockingIOError):  # it was closed, or read, since the poll
                continue
            except OSError as error:
                listener.hung_up(error)
        now = perf_counter_ns()
        self._clock.check()
        ahead_ns, set_ns, unpack = self._clock.ahead_ns, self._clock.set_ns, _TIMESPEC.unpack
        note_delay: Callable[[float], None] = self.delays_ns.append
        for listener, (data, stamps, _, _) in reads:
            if not data:
                listener.hung_up(None)
                continue
            if stamps:
                seconds, nanoseconds = unpack(stamps[0][2])
                if set_ns < (arrived_ns := seconds * 1_000_000_000 + nanoseconds - ahead_ns) <= now:
                    note_delay(now - arrived_ns)
                    listener.received(data, arrived_ns)
                    continue
            self.unstamped += 1
            listener.received(data, now)
