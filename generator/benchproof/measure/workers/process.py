"""A worker process on this machine, and the channel to it."""

import os
import socket
import subprocess
import sys
from multiprocessing.connection import Connection
from typing import Protocol


class Channel(Protocol):
    """`send` and `receive` raise ConnectionError, with the reason, once the worker is lost."""

    def send(self, data: bytes) -> None: ...

    def receive(self) -> bytes: ...

    def close(self) -> None: ...


class WorkerProcess:
    """The worker ends when its socket closes, so it doesn't outlive this process, even after a SIGKILL."""

    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            # -P keeps files in the project's folder from standing in for modules.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "benchproof.measure.workers.worker", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._channel = Connection(ours.detach())

    def send(self, data: bytes) -> None:
        try:
            self._channel.send_bytes(data)
        except OSError:
            raise self._loss() from None

    def receive(self) -> bytes:
        try:
            return self._channel.recv_bytes()
        except (EOFError, OSError):
            raise self._loss() from None

    def close(self) -> None:
        self._process.kill()
        self._process.wait()

    def _loss(self) -> ConnectionError:
        code = self._process.wait()
        return ConnectionError(f"it was killed by signal {-code}" if code < 0 else f"it exited with code {code}")
