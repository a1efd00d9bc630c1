"""benchproof's end of the sampling process. Whatever happens to that process, the round stands."""

from benchproof.engines.hosts.pipe import Pipe
from benchproof.measure.telemetry.readings import Readings, SamplingTask
from benchproof.measure.telemetry.sources import sources


class Sampler:
    def __init__(self, task: SamplingTask) -> None:
        self._task = task
        self._names = list(sources(task))
        self._pipe: Pipe | None = None
        self._error: str | None = None

    def begin(self) -> None:
        """Returns once the first readings are taken."""
        self._error = None
        self._ask()

    def end(self) -> dict[str, Readings]:
        answer = None if self._error else self._ask()
        return answer or dict.fromkeys(self._names, Readings(error=self._error))

    def close(self) -> None:
        if pipe := self._pipe:
            self._pipe = None
            pipe.close()

    def _ask(self) -> dict[str, Readings] | None:
        if not self._names:
            return None
        try:
            if self._pipe is None:
                self._pipe = Pipe("benchproof.measure.telemetry.sampling_process")
                self._pipe.tell(self._task)
            return self._pipe.ask(None, dict[str, Readings])
        except (OSError, ValueError) as error:
            self._error = f"the sampling process failed ({error})"
            self.close()
            return None
