"""One engine process: its start, its log, and the end of its whole process group."""

import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from benchproof.engines.deploy.guard import Guard
from benchproof.engines.deploy.invocation import Invocation
from benchproof.engines.programs import find_program
from benchproof.errors import EngineError
from benchproof.record.disclosure import LOG_TAIL
from benchproof.text.terminal import printable, shortened

GRACE_S = 20
MAX_LOG_MB = 64
TAIL_LINES = 15
TAIL_WIDTH = 500
# An exception's name starts its message. Further on, it is only quoted, as in a warning of what could go wrong.
_FAULT = re.compile(r"(?:^|[\])] )[\w.]*\w(?:Error|Exception): ")


def older_listener(port: int, pid: int) -> int | None:
    """A stranger that took an engine's port while it loaded: it listens there, and started before `pid` did."""
    with suppress(psutil.Error):  # macOS shows other users' sockets to root alone
        started = psutil.Process(pid).create_time()
        for one in psutil.net_connections("tcp"):
            listens = one.status == psutil.CONN_LISTEN and one.laddr and one.laddr.port == port
            if listens and one.pid and psutil.Process(one.pid).create_time() < started:
                return one.pid
    return None


class EngineProcess:
    def __init__(self, invocation: Invocation, folder: Path) -> None:
        command = _found(invocation.command, invocation.env)
        # The raw log may hold secrets, so it has no name on disk. Appending keeps reads from moving its end.
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._guard = Guard(_found(invocation.cleanup, {}), folder, invocation.env)
        try:
            self._process = subprocess.Popen(
                command,
                cwd=folder,
                env={"PYTHONUNBUFFERED": "1", **os.environ, **invocation.env, **self._guard.env},
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                preexec_fn=self._guard.enlist,
            )
        except OSError as error:
            self._log.close()
            self._guard.dismiss(GRACE_S)
            raise EngineError(f"`{command[0]}` could not be started: {error.strerror}.") from None
        self.pid = self._process.pid
        self._asked = False
        self._final_log: str | None = None

    @property
    def succeeded(self) -> bool:
        return self._process.poll() == 0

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

    def ask_to_stop(self) -> None:
        if not self._asked:
            self._asked = True
            self._signal(signal.SIGTERM)

    def stop(self, cleaned: bool = False) -> None:
        """Asks the group to end, then kills what is left. A second Ctrl-C cuts the wait short.

        `cleaned` says that the caller has done the invocation's cleanup.
        """
        if self._final_log is not None:
            return
        try:
            self.ask_to_stop()
            self._await_group(GRACE_S)
        finally:
            self._signal(signal.SIGKILL)
            self._guard.dismiss(GRACE_S, cleaned)
            self.ending(GRACE_S)  # a process that is stuck in a GPU's driver outlives even SIGKILL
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
            os.killpg(self.pid, number)
            return True
        return False


def _found(command: list[str], env: Mapping[str, str]) -> list[str]:
    return [find_program(program, env) or program for program in command[:1]] + command[1:]


def log_tail(log: str) -> str:
    """A worker's error is the cause, and the tracebacks of its parents follow it, so the first error is shown too."""
    lines = printable(log).strip().splitlines()
    if not lines:
        return "Its log is empty."
    earlier = [line for line in lines[-500:-TAIL_LINES] if _FAULT.search(line) and "WARNING" not in line]
    shown = [*earlier[:1], "..."] if earlier else []
    return "\n  ".join((LOG_TAIL, *(shortened(line, TAIL_WIDTH) for line in (*shown, *lines[-TAIL_LINES:]))))
