"""One HTTP/1.1 connection. `received` is the timing path: keep it short."""

import asyncio
from collections.abc import Callable
from time import perf_counter_ns
from typing import cast

import httptools

from benchproof.measure.client.backlog import Backlog
from benchproof.measure.client.exchange import Exchange
from benchproof.measure.client.receiver import Receiver

MAX_HEAD_KB = 1024
_FIRST_READS = 3  # a first token is among them, after the headers and an event that announces it
_READ_OVERHEAD_BYTES = 80  # what Python spends on keeping a read's time and bytes


class _Response:
    """The parser's callbacks for one reply. Body pieces go straight to a list, with no Python call."""

    def __init__(self, exchange: Exchange) -> None:
        self.on_body = exchange.raw.append
        self.exchange = exchange
        self.framed = False  # whether the headers say how the body ends
        self.keep_alive = False
        self.head_bytes = 0
        self.reads = 0
        self.parser = httptools.HttpResponseParser(self)

    def on_header(self, name: bytes, value: bytes) -> None:
        name = name.lower()
        if name in (b"content-length", b"transfer-encoding"):
            self.framed = True
        elif name == b"location":
            self.exchange.location = value

    def on_headers_complete(self) -> None:
        if (status := self.parser.get_status_code()) >= 200:
            self.exchange.status = status
            self.keep_alive = self.parser.should_keep_alive()

    def on_message_complete(self) -> None:
        self.exchange.whole = self.exchange.status is not None


class Connection(asyncio.Protocol):
    def __init__(
        self,
        backlog: Backlog,
        receiver: Receiver,
        on_end: Callable[["Connection", Exchange], None],
        sockets: set["Connection"],
    ) -> None:
        """It stays among `sockets` for as long as it holds one."""
        self._sockets = sockets
        self.open = False
        self.kept = False  # it was left idle, so the server may be closing it
        self._backlog = backlog
        self._receiver = receiver
        self._number: int | None = None  # its socket's, while the receiver reads it
        self._segments = 0  # that earlier replies came in
        self._on_end = on_end
        self._response: _Response | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        # Otherwise uvloop holds writes until the end of the loop's turn, and they are stamped too early.
        self._transport.set_write_buffer_limits(high=0)
        self.open = True

    def use_kernel_stamps(self) -> None:
        if self.open and self._receiver.available:
            self._number = self._receiver.take(self._transport, self)

    def send(self, exchange: Exchange, wire: bytes) -> None:
        self._response = _Response(exchange)
        if self._number is not None:
            self._receiver.set_streaming(self._number, False)
        exchange.start()
        self._transport.write(wire)

    def data_received(self, data: bytes) -> None:
        now = perf_counter_ns()
        self._receiver.unstamped += 1
        self.received(data, now)

    def received(self, data: bytes, arrived_ns: int) -> None:
        response = self._response
        if response is None:
            self.close()  # bytes that answer no request, such as a 408 on an idle connection
            return
        exchange, backlog = response.exchange, self._backlog
        # The kernel may stamp a later segment earlier, as when one was lost and sent again.
        now = exchange.read_ns = arrived_ns if arrived_ns > exchange.read_ns else exchange.read_ns
        exchange.raw.append(now)
        response.reads += 1
        if response.reads == _FIRST_READS and self._number is not None:
            self._receiver.set_streaming(self._number, True)
        exchange.unparsed += len(data) + _READ_OVERHEAD_BYTES
        backlog.reads += 1
        try:
            response.parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            exchange.fault = ("malformed", f"not valid HTTP: {error}")
            self._end(response, now, reusable=False)
            return
        if exchange.whole:
            self.kept = True
            self._end(response, now, reusable=response.keep_alive)
        elif exchange.status is None:
            response.head_bytes += len(data)
            if response.head_bytes > MAX_HEAD_KB * 1024:
                exchange.fault = ("malformed", f"the HTTP headers are larger than the limit of {MAX_HEAD_KB} KB")
                self._end(response, now, reusable=False)
        elif exchange.unparsed > exchange.call_at:
            backlog.add(exchange)

    def connection_lost(self, error: Exception | None) -> None:
        if error and self._number is not None:  # a write failed, but the server may have said why
            self._receiver.read_now(self._number)
        self._sockets.discard(self)
        self.hung_up(error)

    def hung_up(self, error: Exception | None) -> None:
        now = perf_counter_ns()
        if (response := self._response) is None:
            self.close()
            return
        exchange = response.exchange
        if not exchange.read_ns:
            exchange.fault = ("connect", "the server closed the connection before any reply")
        elif exchange.status is not None and not response.framed and error is None:
            exchange.whole = True
        else:
            exchange.fault = ("truncated", "the connection was lost in the middle of the reply")
        self._end(response, now, reusable=False)

    def close(self) -> None:
        """Drops the connection, and tells nobody about a request that is open on it."""
        self._release()
        if self._number is not None:
            self._receiver.release(self._number)
            self._number = None
        if self.open:
            self.open = False
            self._transport.abort()

    def _end(self, response: _Response, now: int, reusable: bool) -> None:
        if reusable:
            self._release()
        else:
            self.close()
        response.exchange.end_ns = now
        response.exchange.end_delay_ns = perf_counter_ns() - now
        self._on_end(self, response.exchange)

    def _release(self) -> None:
        if self._response is not None:
            if self._number is not None:
                before, self._segments = self._segments, self._receiver.segments(self._number)
                self._response.exchange.merged = max(0, self._segments - before - self._response.reads)
            del self._response.parser  # breaks a cycle: the garbage collector is off
            self._response = None
