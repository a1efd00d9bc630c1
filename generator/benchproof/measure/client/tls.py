"""TLS on bytes that others read and write, so that a record keeps the time of the read that completed it."""

import ssl

_RECORD_BYTES = 16384  # the most that one record holds


class Tls:
    """The client's end of one connection. The context checks the certificate, and `host` against it."""

    __slots__ = ("_incoming", "_outgoing", "_session", "error", "has_ended", "is_established")

    def __init__(self, context: ssl.SSLContext, host: str) -> None:
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._session = context.wrap_bio(self._incoming, self._outgoing, server_hostname=host)
        self.is_established = False
        self.has_ended = False  # by the server's close_notify, or else by `error`
        self.error: ssl.SSLError | None = None

    def encrypt(self, data: bytes) -> bytes:
        """Nothing, if the session ends instead."""
        try:
            self._session.write(data)
        except ssl.SSLError as error:
            self.has_ended, self.error = True, error
            return b""
        return self._outgoing.read()

    def decrypt(self, data: bytes) -> bytes:
        """What the records that `data` completes hold, up to any that ends the session. Those of the handshake, and
        session tickets, hold nothing."""
        incoming, plain = self._incoming, b""
        incoming.write(data)
        try:
            if not self.is_established:
                self._session.do_handshake()
                self.is_established = True
            # OpenSSL takes one record for each read. To read until it raises would cost as much again.
            while incoming.pending:
                if not (piece := self._session.read(_RECORD_BYTES)):
                    self.has_ended = True
                    break
                plain += piece
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLZeroReturnError:
            self.has_ended = True
        except ssl.SSLError as error:
            self.has_ended, self.error = True, error
        return plain

    def unsent(self) -> bytes:
        """What the protocol itself has to tell the server, as in a handshake."""
        return self._outgoing.read()
