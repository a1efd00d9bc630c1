"""A helper process that answers a line of JSON with a line of JSON, and ends with its input."""

import os
import selectors
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

from msgspec import json

T = TypeVar("T")

ANSWER_S = 60
_MARK = b"\n@"  # sets an answer apart from what a GPU's library may print


class Pipe:
    """`reach` is a command that runs the module on another host. Each method can raise OSError or ValueError."""

    def __init__(self, module: str, reach: Sequence[str] = ()) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        # -P keeps files in the project's folder from standing in for modules.
        self._process = subprocess.Popen(
            [*reach, sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            start_new_session=True,
        )

    def tell(self, message: object) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # the wait for an answer tells why
            self._process.stdin.write(json.encode(message) + b"\n")
            self._process.stdin.flush()

    def ask(self, message: object, answer: type[T]) -> T:
        self.tell(message)
        return json.decode(self._receive(), type=answer)

    def close(self) -> None:
        """SIGTERM, since a killed `srun` would leave its task behind."""
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.communicate(timeout=5)
        self._errors.close()

    def _receive(self) -> bytes:
        assert self._process.stdout
        deadline = time.monotonic() + ANSWER_S
        received = bytearray()
        with selectors.DefaultSelector() as selector:
            selector.register(self._process.stdout, selectors.EVENT_READ)
            while b"\n" not in (answer := received.partition(_MARK)[2]):
                if not selector.select(deadline - time.monotonic()):
                    raise TimeoutError(f"no answer in {ANSWER_S:g} s{self._complaint()}")
                if not (data := os.read(self._process.stdout.fileno(), 2**20)):
                    raise BrokenPipeError(f"it ended{self._complaint()}")
                received += data
        return bytes(answer.partition(b"\n")[0])

    def _complaint(self) -> str:
        lines = os.pread(self._errors.fileno(), 2**16, 0).decode(errors="replace").strip().splitlines()
        return f": {' '.join(lines[-2:])}" if lines else ""


def answer(value: object) -> None:
    """For the helper's side."""
    sys.stdout.buffer.write(_MARK + json.encode(value) + b"\n")
    sys.stdout.buffer.flush()
