"""A loopback server that sends exactly the bytes that a test gives it."""

import json
import socket
import socketserver
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
END = b"0\r\n\r\n"
DONE = b"data: [DONE]\n\n"
CLOSE = object()  # close the connection
HANG = object()  # keep it open, and say no more


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def event(**payload):
    return b"data: " + json.dumps(payload, ensure_ascii=False).encode() + b"\n\n"


def delta(finish_reason=None, **fields):
    return event(choices=[{"index": 0, "delta": fields, "finish_reason": finish_reason}])


def usage(output, prompt=5):
    return event(choices=[], usage={"prompt_tokens": prompt, "completion_tokens": output})


def stream(*parts):
    """A whole reply: each bytes part is a chunk, and each number a pause in seconds."""
    return [HEAD, *(chunk(part) if isinstance(part, bytes) else part for part in parts), END]


def healthy(tokens=3):
    return stream(*[delta(content=" word")] * tokens, delta("stop"), usage(tokens), DONE)


def plain(status, body=b""):
    return [b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body)]


def while_file_exists(path, script):
    """A script for a server that `up` and `down` turn on and off, by making and removing a file."""
    return lambda request: (script(request) if callable(script) else script) if path.exists() else [CLOSE]


@dataclass
class Received:
    method: str
    path: str
    headers: dict
    body: dict | None
    index: int  # among all the server's requests
    on_connection: int  # among its connection's


class ScriptedServer:
    """`script` is a list of bytes, pauses, CLOSE and HANG, or a function from a Received to such a list."""

    def __init__(self, script, tls=None):
        self.received = []
        self.connections = 0
        self._script = script if callable(script) else lambda _: script
        self._tls = tls
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._server = _Server(("127.0.0.1", 0), lambda connection, *_: self._serve(connection))
        self.port = self._server.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._stopped.set()
        self._server.shutdown()
        self._server.server_close()

    def _serve(self, connection):
        with self._lock:
            self.connections += 1
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):
            connection = self._tls.wrap_socket(connection, server_side=True) if self._tls else connection
            with connection, connection.makefile("rb") as reader:
                served = 0
                while (request := self._read(reader, served)) and self._play(connection, self._script(request)):
                    served += 1

    def _read(self, reader, served):
        if not (line := reader.readline()):
            return None
        headers = {}
        while header := reader.readline().strip():
            name, _, value = header.decode().partition(":")
            headers[name.lower()] = value.strip()
        body = reader.read(int(headers.get("content-length", 0)))
        with self._lock:
            method, path = line.decode().split()[:2]
            sent = json.loads(body or "null")
            self.received.append(Received(method, path, headers, sent, len(self.received), served))
            return self.received[-1]

    def _play(self, connection, parts):
        for part in parts:
            if part is HANG:
                self._stopped.wait(60)
            if part is CLOSE or self._stopped.is_set():
                return False
            if isinstance(part, bytes):
                connection.sendall(part)
            elif part is not HANG:
                time.sleep(part)
        return True


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    block_on_close = False
    request_queue_size = 256
