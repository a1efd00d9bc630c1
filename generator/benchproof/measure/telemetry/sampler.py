"""benchproof's end of the sampling process. Whatever happens to that process, the round stands."""

import os
import selectors
import subprocess
import sys
import time
from contextlib import suppress

from msgspec import json

from benchproof.measure.telemetry.readings import Readings, SamplingTask
from benchproof.measure.telemetry.sources import sources

ANSWER_S = 60


class Sampler:
    def __init__(self, task: SamplingTask) -> None:
        self._task = task
        self._names = list(sources(task))
        self._process: subprocess.Popen[bytes] | None = None
        self._error: str | None = None

    def begin(self) -> None:
        """Returns once the first readings are taken."""
        self._error = None
        self._ask()

    def end(self) -> dict[str, Readings]:
        answer = None if self._error else self._ask()
        return answer or dict.fromkeys(self._names, Readings(error=self._error))

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=5)

    def _ask(self) -> dict[str, Readings] | None:
        if not self._names:
            return None
        try:
            process = self._process or self._start()
            _send(process, b"\n")
            return json.decode(_receive(process), type=dict[str, Readings])
        except (OSError, ValueError) as error:
            self._error = f"the sampling process failed ({error})"
            self.close()
            return None

    def _start(self) -> subprocess.Popen[bytes]:
        # -P keeps files in the project's folder from standing in for modules.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "benchproof.measure.telemetry.sampling_process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        _send(self._process, json.encode(self._task) + b"\n")
        return self._process


def _send(process: subprocess.Popen[bytes], line: bytes) -> None:
    assert process.stdin
    process.stdin.write(line)
    process.stdin.flush()


def _receive(process: subprocess.Popen[bytes]) -> bytes:
    assert process.stdout
    deadline = time.monotonic() + ANSWER_S
    received = bytearray()
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        while b"\n" not in (answer := received.partition(b"\n@")[2]):
            if not selector.select(deadline - time.monotonic()):
                raise TimeoutError(f"no answer in {ANSWER_S:g} s")
            if not (data := os.read(process.stdout.fileno(), 2**20)):
                raise BrokenPipeError("it ended")
            received += data
    return bytes(answer.partition(b"\n")[0])
