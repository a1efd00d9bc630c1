"""Sends requests to a variant's replicas, and sees each one to its end."""

import asyncio
import errno
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from time import perf_counter_ns

from benchproof import __version__
from benchproof.engines.endpoint import Endpoint, tls_context
from benchproof.measure.client.backlog import Backlog
from benchproof.measure.client.connection import Connection, TlsConnection
from benchproof.measure.client.exchange import Exchange, Job
from benchproof.measure.client.file_limit import SPARE_FILES, allow_connections
from benchproof.measure.client.receiver import Receiver
from benchproof.measure.client.tls import Tls
from benchproof.record.types import FailureKind

CONNECT_TIMEOUT_S = 30
CONNECTING_AT_ONCE = 64  # more can overflow a server's accept queue
SWEEP_S = 0.25
MAX_STALLS = 2  # in a row: then the server has hung

_PROMPT_CLOSE_NS = 20_000_000
_LOCAL_ERRORS = frozenset({errno.EMFILE, errno.ENFILE, errno.EADDRNOTAVAIL, errno.ENOMEM})


@dataclass
class _Replica:
    endpoint: Endpoint
    open_requests: int = 0
    last_used: int = 0
    idle: list[Connection] = field(default_factory=list)
    opening: set[asyncio.Task[None]] = field(default_factory=set)  # spare connections on their way
    heads: dict[str, bytes] = field(default_factory=dict)

    def wire(self, job: Job) -> bytes:
        if job.path not in self.heads:
            self.heads[job.path] = _request_head(self.endpoint, job.path)
        return b"%s%d\r\n\r\n%s" % (self.heads[job.path], len(job.body), job.body)


class Session:
    """`exchanges` lists every request in the order of sending. `close` ends the session.

    Once the server has `hung`, further requests fail unsent: each would otherwise wait out `stall_s` again.
    """

    def __init__(
        self, endpoints: list[Endpoint], streams: int, timeout_s: float | None, stall_s: float, rotate: bool = True
    ) -> None:
        self.exchanges: list[Exchange] = []
        self.ended = 0
        self.hung = False
        self._stalls = 0
        self._rotate = rotate
        self._streams = streams
        self._timeout_s = timeout_s
        self._stall_s = stall_s
        self._replicas = [_Replica(endpoint) for endpoint in endpoints]
        self.receiver = Receiver()
        self._backlog = Backlog(streams, self.receiver)
        self._sockets: set[Connection] = set()
        # Some files are left for all else that the process does, so that a flood costs requests and not their records.
        self._most_sockets = allow_connections(streams * (1 + len(endpoints))) + SPARE_FILES // 2
        self._open: dict[Exchange, Connection | None] = {}  # each with the connection that it was sent on
        self._connecting: dict[Exchange, asyncio.Task[None]] = {}
        self._loop = asyncio.get_running_loop()
        self._progress_ns = perf_counter_ns()
        self._sweeper = self._loop.call_later(SWEEP_S, self._sweep)

    async def open_connections(self, count: int | None = None) -> None:
        """By default one for each stream. A failure is left for the request that needs the connection to report."""
        count = count or self._streams
        wanted = (self._replicas[index % len(self._replicas)] for index in range(count))

        async def keep_opening() -> None:
            for replica in wanted:
                try:
                    replica.idle.append(await self._connect(replica))
                except OSError:
                    return

        await asyncio.gather(*(keep_opening() for _ in range(min(count, CONNECTING_AT_ONCE))))
        self.receiver.forget_reads()  # those of handshakes, which are not timed

    def keep_spares(self, count: int) -> None:
        """Opens a connection in the background to each replica that has fewer idle than this."""

        async def open_spare(replica: _Replica) -> None:
            with suppress(OSError):
                connection = await self._connect(replica)
                connection.kept = True
                replica.idle.insert(0, connection)

        for replica in self._replicas:
            if len(replica.idle) + len(replica.opening) < count:
                task = self._loop.create_task(open_spare(replica))
                replica.opening.add(task)
                task.add_done_callback(replica.opening.discard)

    def send(self, job: Job, on_end: Callable[[Exchange], None]) -> Exchange:
        """Goes to the replica with the fewest open requests; among equals, to the longest unused or the first."""
        replicas = self._replicas
        index = min(range(len(replicas)), key=lambda i: (replicas[i].open_requests, replicas[i].last_used))
        exchange = Exchange(job, index, on_end)
        self.exchanges.append(exchange)
        replica = replicas[index]
        replica.open_requests += 1
        replica.last_used = len(self.exchanges) if self._rotate else 0
        if not self._open:
            self._progress_ns = perf_counter_ns()
        self._open[exchange] = None
        if self.hung:
            exchange.start_ns = perf_counter_ns()
            exchange.timer = self._loop.call_later(0, self.abandon, exchange, "timeout", "not sent: the server hung")
            return exchange
        if job.cancel_s is not None and (self._timeout_s is None or job.cancel_s < self._timeout_s):
            exchange.timer = self._loop.call_later(job.cancel_s, self._cancel, exchange)
        elif self._timeout_s is not None:
            reason = f"not finished within timeout_s, {self._timeout_s:g} s"
            exchange.timer = self._loop.call_later(self._timeout_s, self.abandon, exchange, "timeout", reason)
        while replica.idle:
            if (connection := replica.idle.pop()).open:
                self._open[exchange] = connection
                connection.send(exchange, replica.wire(job))
                return exchange
        self._send_on_new_connection(exchange)
        return exchange

    def converse(self, job: Job, on_end: Callable[[Exchange], None]) -> Exchange:
        """Sends a job, and each of its follow-ups once the reply before it has ended. Returns the first turn.

        A failed turn leaves whatever text came, so every variant is sent as many turns.
        """
        follow_up = job.follow_up
        if follow_up is None:
            return self.send(job, on_end)

        def next_turn(exchange: Exchange) -> None:
            exchange.parse()
            following = follow_up(exchange.reply)
            if following.pause_s:
                self._loop.call_later(following.pause_s, self.converse, following, on_end)
            else:
                self.converse(following, on_end)

        return self.send(job, next_turn)

    def abandon(self, exchange: Exchange, kind: FailureKind, reason: str, end_ns: int | None = None) -> None:
        """Ends an open request from this side."""
        if task := self._connecting.pop(exchange, None):
            task.cancel()
        if connection := self._open[exchange]:
            connection.close()
        exchange.fault = (kind, reason)
        exchange.end_ns = end_ns or perf_counter_ns()
        self._finish(exchange)

    def cut(self, exchange: Exchange) -> None:
        """Ends an open request that has done its part. It stays valid."""
        exchange.cut = True
        self.abandon(exchange, "truncated", "the client ended it")

    def close(self) -> None:
        self._sweeper.cancel()
        self._backlog.close()
        for task in (*self._connecting.values(), *(task for replica in self._replicas for task in replica.opening)):
            task.cancel()
        for connection in list(self._sockets):
            connection.close()
        self.receiver.close()

    def _cancel(self, exchange: Exchange) -> None:
        """Hangs up, as a user who gives up does. A reply that has just ended is left to close in good order."""
        exchange.parse()
        if not exchange.reply.over:
            exchange.cancelled = True
            self.abandon(exchange, "truncated", "the client cancelled it")

    async def _connect(self, replica: _Replica) -> Connection:
        endpoint = replica.endpoint
        if len(self._sockets) >= self._most_sockets:
            raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
        shared = (self._backlog, self.receiver, self._connection_done, self._sockets)
        if endpoint.tls:
            connection: Connection = TlsConnection(*shared, Tls(tls_context(endpoint.authorities), endpoint.host))
        else:
            connection = Connection(*shared)
        self._sockets.add(connection)
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT_S):
                await self._loop.create_connection(lambda: connection, endpoint.host, endpoint.port)
                await connection.get_ready()
        except BaseException:
            connection.close()
            self._sockets.discard(connection)
            raise
        return connection

    def _send_on_new_connection(self, exchange: Exchange) -> None:
        async def connect_and_send() -> None:
            try:
                connection = await self._connect(replica)
                if not connection.open:
                    raise ConnectionError("the server closed the connection at once")
            except OSError as error:
                del self._connecting[exchange]
                kind: FailureKind = "client" if error.errno in _LOCAL_ERRORS else "connect"
                self.abandon(exchange, kind, error.strerror or str(error) or "connecting timed out")
            else:
                del self._connecting[exchange]
                self._open[exchange] = connection
                connection.send(exchange, replica.wire(exchange.job))

        replica = self._replicas[exchange.replica]
        exchange.start()  # stands only if the request is never written
        self._connecting[exchange] = self._loop.create_task(connect_and_send())

    def _connection_done(self, connection: Connection, exchange: Exchange) -> None:
        if connection.open:
            self._replicas[exchange.replica].idle.append(connection)
        if connection.kept and not exchange.read_ns:
            # The one retry: the server closed a kept-alive connection just as it was reused.
            exchange.retried = True
            exchange.was_held = (exchange.end_ns or 0) - exchange.start_ns > _PROMPT_CLOSE_NS
            exchange.fault = exchange.end_ns = self._open[exchange] = None
            self._send_on_new_connection(exchange)
        else:
            self._finish(exchange)

    def _finish(self, exchange: Exchange) -> None:
        if exchange.timer:
            exchange.timer.cancel()
        exchange.timer = None
        del self._open[exchange]
        self._replicas[exchange.replica].open_requests -= 1
        self.ended += 1
        self._progress_ns = perf_counter_ns()
        if exchange.whole:
            self._stalls = 0
        exchange.on_end(exchange)  # first, since it may send the next request
        self._backlog.add_ended(exchange)

    def _sweep(self) -> None:
        """Ends requests whose server won't: it holds the reply open, never stops, or has gone silent."""
        self._sweeper = self._loop.call_later(SWEEP_S, self._sweep)
        now = perf_counter_ns()
        quiet_since = now - int(SWEEP_S * 1e9)
        for exchange in list(self._open):
            reply = exchange.reply
            if reply.over:
                self.abandon(exchange, "truncated", "the server held the reply open", exchange.read_ns)
            elif exchange.has_error_body:
                self.abandon(exchange, "truncated", "the server's error message went on and on")
            elif len(reply.times_ns) > 4 * exchange.job.max_tokens + 1000:
                self.abandon(exchange, "malformed", "the stream ran on far past max_tokens")
            elif exchange.raw and exchange.read_ns < quiet_since:
                self._backlog.add(exchange)
        if now - self._progress_ns > self._stall_s * 1e9:
            self._end_if_stalled(now)

    def _end_if_stalled(self, now: int) -> None:
        """One request may wait long behind others, so only the silence of all of them counts."""
        for exchange in self._open:
            exchange.parse()
            self._progress_ns = max([self._progress_ns, *exchange.reply.times_ns[-1:]])
        if self._open and now - self._progress_ns > self._stall_s * 1e9:
            self._stalls += 1
            self.hung = self._stalls >= MAX_STALLS
            for exchange in list(self._open):
                self.abandon(exchange, "timeout", f"no request got any text within stall_s, {self._stall_s:g} s")


def _request_head(endpoint: Endpoint, path: str) -> bytes:
    """The request up to the value of Content-Length."""
    defaults = {
        "Host": endpoint.authority,
        "User-Agent": f"benchproof/{__version__}",
        "Accept": "text/event-stream",
        "Accept-Encoding": "identity",
        "Content-Type": "application/json",
    }
    headers = {name.lower(): f"{name}: {value}\r\n" for name, value in (*defaults.items(), *endpoint.headers.items())}
    headers.pop("content-length", None)
    return f"POST {endpoint.target(path)} HTTP/1.1\r\n{''.join(headers.values())}Content-Length: ".encode()
