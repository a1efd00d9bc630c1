"""A shell that ends an engine when benchproof is gone, however it went."""

import os
import secrets
import subprocess

MARK = "BENCHPROOF_LAUNCH"

# It waits on a pipe that only benchproof holds open. Even SIGKILL closes that pipe. Where there is a /proc, the mark
# in their environment gives away the processes that have left the engine's group.
_SCRIPT = """
read group && { read _; kill -s KILL -- "-$group"; }
[ $# -gt 0 ] && exec "$@"
for file in $(grep -lsF "$0" /proc/[0-9]*/environ); do file=${file#/proc/}; kill -s KILL "${file%/*}"; done
"""


class Guard:
    """It starts before the engine, so that there is no moment at which the engine is unguarded."""

    def __init__(self, cleanup: list[str]) -> None:
        self.env = {MARK: secrets.token_hex(12)}
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, self.env[MARK], *cleanup],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def enlist(self) -> None:
        """Called in the engine's process, between fork and exec."""
        assert self._shell.stdin
        os.write(self._shell.stdin.fileno(), b"%d\n" % os.getpid())

    def dismiss(self, wait_s: float) -> None:
        """Has it clean up now, as it would if benchproof were killed."""
        try:
            self._shell.communicate(timeout=wait_s)
        except subprocess.TimeoutExpired:
            self._shell.kill()
            self._shell.wait()
