"""One engine process: its start, its log, and the end of its whole process group."""

import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from benchproof.errors import EngineError

GRACE_S = 20
MAX_LOG_MB = 64

# The guard waits on a pipe that only benchproof holds open. Even SIGKILL closes that pipe.
_GUARD = 'read _; kill -s KILL -- "-$0"'


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port: int = probe.getsockname()[1]
        return port


class EngineProcess:
    def __init__(self, command: list[str], env: Mapping[str, str], folder: Path) -> None:
        # The raw log may hold secrets, so it has no name on disk. Appending keeps reads from moving its end.
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                command,
                cwd=folder,
                env={"PYTHONUNBUFFERED": "1", **os.environ, **env},
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            self._log.close()
            raise EngineError(f"`{command[0]}` could not be started: {error.strerror}.") from None
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, str(self._process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._final_log: str | None = None

    def ending(self, wait_s: float = 0) -> str | None:
        """How the process ended, or None while it runs."""
        try:
            code = self._process.wait(wait_s)
        except subprocess.TimeoutExpired:
            return None
        return f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"

    def log(self) -> str:
        """All that it has printed. Of a log over the limit, the start and the end."""
        if self._final_log is not None:
            return self._final_log
        handle = self._log.fileno()
        size, half = os.fstat(handle).st_size, MAX_LOG_MB * 2**19
        if size <= 2 * half:
            return os.pread(handle, size, 0).decode(errors="replace")
        start, end = os.pread(handle, half, 0), os.pread(handle, half, size - half)
        return (start + b"\n[%d bytes left out]\n" % (size - 2 * half) + end).decode(errors="replace")

    def stop(self) -> None:
        """Asks the group to end, then kills what is left. A second Ctrl-C cuts the wait short."""
        if self._final_log is not None:
            return
        try:
            self._signal(signal.SIGTERM)
            self._await_group(GRACE_S)
        finally:
            self._signal(signal.SIGKILL)
            self._process.wait()
            self._guard.kill()
            self._guard.communicate()
            self._final_log = self.log()
            self._log.close()

    def _await_group(self, seconds: float) -> None:
        if self.ending(seconds) is not None:
            # Children get a moment more. The wait is short, since unreaped ones never seem to end.
            deadline = time.monotonic() + 2
            while self._signal(0) and time.monotonic() < deadline:
                time.sleep(0.02)

    def _signal(self, number: int) -> bool:
        """Whether any process of the group was there to receive it."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)
            return True
        return False
