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

import psutil

MARK = "BENCHPROOF_LAUNCH"
# The shell waits on a pipe that only benchproof holds open. Even SIGKILL closes that pipe.
_SCRIPT = 'read group && { read _; kill -s KILL -- "-$group"; }; exec "$@"'


class Guard:
    """It starts before the engine, so that there is no moment at which the engine is unguarded.

    `cleanup` is a command that ends what is outside the engine's process group, such as its container.
    """

    def __init__(self, cleanup: list[str], folder: Path, env: Mapping[str, str]) -> None:
        self.env = {MARK: secrets.token_hex(12)}
        self._has_cleanup = bool(cleanup)
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, "guard", *(cleanup or [sys.executable, "-P", __file__, self.env[MARK]])],
            cwd=folder,
            env={**os.environ, **env} if cleanup else None,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def enlist(self) -> None:
        """Called in the engine's process, between fork and exec."""
        assert self._shell.stdin
        os.write(self._shell.stdin.fileno(), b"%d\n" % os.getpid())

    def dismiss(self, wait_s: float, cleaned: bool = False) -> None:
        """Cleans up now, once the engine's group has been killed."""
        if cleaned or not self._has_cleanup:
            end_marked(self.env[MARK])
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
