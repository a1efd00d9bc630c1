"""One HTTP/1.1 connection, plain or under TLS. `received` is the timing path: keep it short."""

import asyncio
from collections.abc import Callable
from ssl import SSLError
from time import perf_counter_ns
from typing import cast

import httptools

from benchproof.measure.client.backlog import Backlog
from benchproof.measure.client.exchange import Exchange
from benchproof.measure.client.receiver import Receiver
from benchproof.measure.client.tls import Tls

MAX_HEAD_KB = 1024
_FIRST_READS = 3  # a first token is among them, after the headers and an event that announces it
_READ_OVERHEAD_BYTES = 80  # what Python spends on keeping a read's time and bytes

OnEnd = Callable[["Connection", Exchange], None]


class _Response:
    """The parser's callbacks for one reply. Body pieces go straight to a list, with no Python call."""

    __slots__ = ("exchange", "framed", "head_bytes", "keep_alive", "on_body", "parser", "reads")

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
    __slots__ = (
        "_backlog",
        "_number",
        "_on_end",
        "_receiver",
        "_response",
        "_segments",
        "_sockets",
        "_transport",
        "kept",
        "open",
    )

    def __init__(self, backlog: Backlog, receiver: Receiver, on_end: OnEnd, sockets: set["Connection"]) -> None:
        """It stays among `sockets` for as long as it holds one."""
        self._sockets = sockets
        self.open = False
        self.kept = False  # it was left idle, so the server may be closing it
        self._backlog = backlog
        self._receiver = receiver
        self._number: int | None = None  # its socket's, while the receiver reads it
        self._segments = 0  # that are accounted for, as they came before the open reply or held none of it
        self._on_end = on_end
        self._response: _Response | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        # Otherwise uvloop holds writes until the end of the loop's turn, and they are stamped too early.
        self._transport.set_write_buffer_limits(high=0)
        self.open = True

    async def get_ready(self) -> None:
        """Once it is connected, and before any request. Raises OSError."""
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
        exchange = response.exchange
        # The kernel may stamp a later segment earlier, as when one was lost and sent again.
        now = exchange.read_ns = arrived_ns if arrived_ns > exchange.read_ns else exchange.read_ns
        exchange.raw.append(now)
        response.reads += 1
        if response.reads == _FIRST_READS and self._number is not None:
            self._receiver.set_streaming(self._number, True)
        exchange.unparsed += len(data) + _READ_OVERHEAD_BYTES
        try:
            response.parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            exchange.fault = ("malformed", f"not valid HTTP: {error}")
            self._end(response, now, reusable=False)
            return
        if exchange.whole:
            self.kept = True
            self._end(response, now, reusable=response.keep_alive and self._can_carry_more())
        elif exchange.status is None:
            response.head_bytes += len(data)
            if response.head_bytes > MAX_HEAD_KB * 1024:
                exchange.fault = ("malformed", f"the HTTP headers are larger than the limit of {MAX_HEAD_KB} KB")
                self._end(response, now, reusable=False)
        elif exchange.unparsed > exchange.call_at:
            self._backlog.add(exchange)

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
        exchange, why = response.exchange, f" (TLS: {error.reason})" if isinstance(error, SSLError) else ""
        if not exchange.read_ns:
            exchange.fault = ("connect", f"the server closed the connection before any reply{why}")
        elif exchange.status is not None and not response.framed and error is None:
            exchange.whole = True
        else:
            exchange.fault = ("truncated", f"the connection was lost in the middle of the reply{why}")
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

    def _can_carry_more(self) -> bool:
        return True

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
            self._response.exchange.merged = max(0, self._new_segments() - self._response.reads)
            del self._response.parser  # breaks a cycle: the garbage collector is off
            self._response = None

    def _new_segments(self) -> int:
        """Those that have come since it last looked."""
        if self._number is None:
            return 0
        before, self._segments = self._segments, self._receiver.segments(self._number)
        return self._segments - before


class TlsConnection(Connection):
    """It decrypts what a plain connection would read, so its replies have the same clock."""

    __slots__ = ("_handshake", "_tls")

    def __init__(self, backlog: Backlog, receiver: Receiver, on_end: OnEnd, sockets: set[Connection], tls: Tls) -> None:
        super().__init__(backlog, receiver, on_end, sockets)
        self._tls = tls
        self._handshake: asyncio.Future[None] | None = None

    async def get_ready(self) -> None:
        await super().get_ready()
        if self.open:
            self._handshake = asyncio.get_running_loop().create_future()
            self.received(b"", 0)  # with nothing to answer, it opens the handshake
            await self._handshake

    def send(self, exchange: Exchange, wire: bytes) -> None:
        """The request is encrypted before its clock starts."""
        super().send(exchange, self._tls.encrypt(wire))
        if self._tls.has_ended:
            self._transport.abort()  # which is reported like any loss, once the caller has returned

    def received(self, data: bytes, arrived_ns: int) -> None:
        tls = self._tls
        plain = tls.decrypt(data)
        if (unsent := tls.unsent()) and self.open:
            self._transport.write(unsent)
        if plain:
            Connection.received(self, plain, arrived_ns)  # `super()` is slow enough to show here
        elif self._response is not None:
            self._segments += 1  # it held a ticket, or the start of a record
        else:
            self._new_segments()
            if tls.is_established and self._handshake and not self._handshake.done():
                self._handshake.set_result(None)
        if tls.has_ended:
            self.hung_up(tls.error)

    def hung_up(self, error: Exception | None) -> None:
        if self._handshake and not self._handshake.done():
            self._handshake.set_exception(
                error if isinstance(error, OSError) else ConnectionError("the server hung up in the TLS handshake")
            )
        super().hung_up(error)

    def _can_carry_more(self) -> bool:
        return not self._tls.has_ended
