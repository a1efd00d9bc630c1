"""Ends an engine when benchproof is gone, however it went.

This file is also a script, which the guard runs by its path. So it imports nothing of benchproof.
"""

import os
import secrets
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

MARK = "BENCHPROOF_LAUNCH"
# The shell waits on a pipe that only benchproof holds open. Even SIGKILL closes that pipe.
_SCRIPT = 'read group && { read _; kill -s KILL -- "-$group"; }; exec "$@"'
# The new process gives the guard its id, and only then becomes the engine. Its input is the guard's pipe until then, so
# the guard waits for it even if benchproof is already dead. To do this between fork and exec would run Python's fork
# hooks, which discard a KeyboardInterrupt. A shell would drop variables that it can't name, such as bash's functions.
_ENLIST = """
import os, signal, sys
os.write(0, b"%d\\n" % os.getpid())
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(ignored_by_python, signal.SIG_DFL)
try:
    os.execvp(sys.argv[1], sys.argv[1:])
except OSError as error:
    sys.exit(f"`{sys.argv[1]}` could not be started: {error.strerror}.")
"""


class Guard:
    """It starts before the engine, so that there is no moment at which the engine is unguarded.

    `cleanup` is a command that ends what is outside the engine's process group, such as its container.
    """

    def __init__(self, cleanup: list[str], folder: Path, env: Mapping[str, str]) -> None:
        self._mark = secrets.token_hex(12)
        self._has_cleanup = bool(cleanup)
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, "guard", *(cleanup or [sys.executable, "-P", __file__, self._mark])],
            cwd=folder,
            env={**os.environ, **env} if cleanup else None,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def start(
        self, command: list[str], folder: Path, env: Mapping[str, str], log: IO[bytes]
    ) -> subprocess.Popen[bytes]:
        """Starts the guarded command in a session of its own."""
        return subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _ENLIST, *command],
            cwd=folder,
            env={**env, MARK: self._mark},
            stdin=self._shell.stdin,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def dismiss(self, wait_s: float, cleaned: bool = False) -> None:
        """Cleans up now, once the engine's group has been killed."""
        if cleaned or not self._has_cleanup:
            end_marked(self._mark)
            self._shell.kill()  # which spares it the start of another Python
        try:
            self._shell.communicate(timeout=wait_s)
        except subprocess.TimeoutExpired:
            self._shell.kill()
            self._shell.wait()


def end_marked(mark: str) -> None:
    """The mark in their environment gives away the engine's processes that have left its group."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(MARK) == mark:
                process.kill()


if __name__ == "__main__":
    end_marked(sys.argv[1])
