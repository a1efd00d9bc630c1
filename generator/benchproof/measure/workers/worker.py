"""A worker process. It takes orders on the socket that its argument names, and ends when that closes."""

import asyncio
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from multiprocessing.connection import Connection
from time import perf_counter_ns

from benchproof.engines.hosts.facts import this_host
from benchproof.measure.client.file_limit import allow_connections
from benchproof.measure.loads.apply import drive
from benchproof.measure.loads.load import Cue, Load
from benchproof.measure.loads.open_loop import until
from benchproof.measure.workers import messages as m
from benchproof.record.hashes import source_sha256

BEAT_S = 0.5
_BUNDLE = 64
_MOST_CONNECTIONS = 1_000_000


class _WorkerLoop(Cue):
    def __init__(self, channel: Connection) -> None:
        self._channel = channel
        self._zero_ns = 0

    def serve(self) -> None:
        # As plain bytes, so that a coordinator of another version can read it.
        self._channel.send_bytes(source_sha256().encode())
        self._say(m.Hello(this_host(), allow_connections(_MOST_CONNECTIONS)))
        while True:
            order = self._hear()
            if isinstance(order, m.Ping):
                self._say(m.Pong(perf_counter_ns()))
            elif isinstance(order, Load):
                self._apply(order)

    async def start_ns(self) -> int:
        self._say(m.Ready())
        self._zero_ns = await self._times.get()
        await until(self._zero_ns)
        return self._zero_ns

    async def window_opens_ns(self) -> int:
        self._say(m.Decoding())
        return await self._times.get()

    def _apply(self, load: Load) -> None:
        self._times: asyncio.Queue[int] = asyncio.Queue()
        driven = drive(load, self._in_touch, self)
        self._say(m.Done(driven.client, driven.hung))
        sent = driven.drain(load, self._zero_ns)
        while driven.exchanges:
            self._say(m.Bundle(list(islice(sent, _BUNDLE)), last=not driven.exchanges))

    @contextmanager
    def _in_touch(self, share_done: Callable[[], float]) -> Iterator[None]:
        """While the load runs, its own loop hears the coordinator and reports to it: no thread disturbs the timing."""
        loop = asyncio.get_running_loop()

        def beat() -> None:
            loop.call_later(BEAT_S, beat)  # the last one goes with the loop
            self._say(m.Beat(share_done()))

        beat()
        loop.add_reader(self._channel.fileno(), self._hear_time)
        os.set_blocking(self._channel.fileno(), True)  # the loop has made it non-blocking
        try:
            yield
        finally:
            loop.remove_reader(self._channel.fileno())

    def _hear_time(self) -> None:
        if isinstance(order := self._hear(), m.Start | m.OpenWindow):
            self._times.put_nowait(order.at_ns)

    def _hear(self) -> object:
        with suppress(EOFError, OSError):
            return pickle.loads(self._channel.recv_bytes())
        os._exit(0)  # the coordinator has gone, so the load must stop at once

    def _say(self, report: m.FromWorker) -> None:
        with suppress(OSError):
            return self._channel.send_bytes(pickle.dumps(report))
        os._exit(0)


if __name__ == "__main__":
    _WorkerLoop(Connection(int(sys.argv[1]))).serve()
