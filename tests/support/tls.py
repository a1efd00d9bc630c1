"""A certificate authority for the tests, and a TLS server whose bytes on the wire a test can cut, join or spoil."""

import socket
import ssl
from contextlib import suppress

import trustme

from benchproof.engines.endpoint import Endpoint

AUTHORITY = trustme.CA()


def server_context(name="127.0.0.1", version=ssl.TLSVersion.TLSv1_3, **validity):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.maximum_version = version
    AUTHORITY.issue_cert(name, **validity).configure_cert(context)
    return context


def trusting(url):
    return Endpoint.parse(url, {}, authorities=AUTHORITY.cert_pem.bytes().decode())


class Peer:
    """The server's end of a connection, after the handshake. It sends nothing further unasked, not even `tickets`."""

    def __init__(self, connection, context):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.send = connection.sendall
        self._connection, self._incoming, self._outgoing = connection, ssl.MemoryBIO(), ssl.MemoryBIO()
        self._session = context.wrap_bio(self._incoming, self._outgoing, server_side=True)
        self._until_done(self._session.do_handshake)
        self.tickets = self._outgoing.read()
        if self._session.version() != "TLSv1.3":  # there these bytes end the handshake
            self.send(self.tickets)

    def read_request(self):
        request = b""
        while not request.endswith(b"{}"):
            request += self._until_done(self._session.read)

    def records(self, *parts):
        for part in parts:
            self._session.write(part)
        return self._outgoing.read()

    def close_notify(self):
        with suppress(ssl.SSLWantReadError):
            self._session.unwrap()
        return self._outgoing.read()

    def wait_for_close(self):
        while self._connection.recv(65536):
            pass

    def _until_done(self, step):
        while True:
            with suppress(ssl.SSLWantReadError):
                return step()
            self.send(self._outgoing.read())
            if not (data := self._connection.recv(65536)):
                raise ConnectionError
            self._incoming.write(data)
