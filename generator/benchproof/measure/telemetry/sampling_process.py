"""The sampling process. In benchproof's own, parsing a page of metrics would hold the GIL and delay timestamps.

It reads its task from standard input. Then one line begins a round and the next ends it, and it answers both.
It ends with its input, so it can't outlive benchproof.
"""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from msgspec import json

from benchproof.engines.gpus.vendor import GpuError
from benchproof.engines.hosts.pipe import answer
from benchproof.measure.telemetry.readings import Reading, Readings, SamplingTask
from benchproof.measure.telemetry.sources import Read, sources

SETTLE_S = 0.05  # an engine counts a request a moment after it has answered it


class Recorder:
    def __init__(self, read: Read) -> None:
        self._read = read
        self._error: str | None = None
        self._before = self._take()

    def record(self, every_s: float, ended: threading.Event) -> Readings:
        during = []
        while not ended.wait(every_s):
            during.append(self._take())
        time.sleep(SETTLE_S)
        after = self._take()
        return Readings(before=self._before, during=list(filter(None, during)), after=after, error=self._error)

    def _take(self) -> Reading | None:
        began = time.monotonic()
        try:
            values = self._read()
        except (OSError, ValueError, GpuError) as error:
            self._error = self._error or str(error)
            return None
        return Reading((began + time.monotonic()) / 2, values)


def main() -> None:
    lines = sys.stdin.buffer
    found = sources(task := json.decode(lines.readline(), type=SamplingTask))
    if task.meters:  # or opening their library or helper would blur the first reading's time
        Recorder(found["power"][0])
    with ThreadPoolExecutor() as threads:
        while lines.readline():
            time.sleep(SETTLE_S)
            ended = threading.Event()
            readings_by_source = {
                name: threads.submit(Recorder(read).record, every_s, ended) for name, (read, every_s) in found.items()
            }
            try:
                answer({})
                lines.readline()
            finally:
                ended.set()
            answer({name: readings.result() for name, readings in readings_by_source.items()})


if __name__ == "__main__":
    main()
