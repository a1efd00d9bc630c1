"""One round's load, and the interface of the kinds that pace it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from time import perf_counter_ns
from typing import ClassVar, TypeVar

from benchproof.engines.endpoint import Endpoint
from benchproof.measure.client.exchange import Job
from benchproof.measure.client.session import Session
from benchproof.record.types import LoadName
from benchproof.spec.workload import Workload

T = TypeVar("T")


@dataclass(frozen=True)
class Load:
    kind: "LoadKind"
    workload: Workload
    endpoints: list[Endpoint]
    jobs: list[Job]
    requests: int  # with conversations, more than the jobs
    streams: int = 1  # the most requests that can be open at once
    arrivals_s: Sequence[float] = ()
    sessions: Sequence[int | None] = ()  # of a trace: each job's, if it has one. A session's jobs go one at a time
    keep_text: bool = False
    keep_events: bool = True
    rotate: bool = True  # whether equally busy replicas take turns, or the first is preferred
    allowed_misses: int | None = None  # of a probe: its arrivals end once more requests have missed the SLO
    enough_jobs: int | None = None  # of a probe: its arrivals end after so many, if none has missed the SLO by then

    def part(self, indexes: Sequence[int], streams: int, first_replica: int) -> "Load":
        """Some of its jobs, for one of several workers. None can see the others' misses, so each is allowed them all,
        and none ends early for having had none."""
        first_replica %= len(self.endpoints)
        return replace(
            self,
            endpoints=self.endpoints[first_replica:] + self.endpoints[:first_replica],
            jobs=[self.jobs[index] for index in indexes],
            requests=max(1, self.requests * len(indexes) // len(self.jobs)),
            streams=streams,
            enough_jobs=None,
            arrivals_s=self.arrivals_s and [self.arrivals_s[index] for index in indexes],
            sessions=self.sessions and [self.sessions[index] for index in indexes],
        )


class Cue:
    """Says when a load starts, and when its window opens. A lone process waits for nobody."""

    window_ns: tuple[int, int] | None = None  # set by a kind that has a window, once it is open

    async def start_ns(self) -> int:
        return perf_counter_ns()

    async def window_opens_ns(self) -> int:
        return perf_counter_ns()


class LoadKind(ABC):
    """The defaults are those of streams that each send one request after another.

    A round stores its kind's name, by which `analysis.reduce.loads` finds the formulas for it. The two halves are
    apart because rendering may not depend on the client.
    """

    name: ClassVar[LoadName]
    has_window: ClassVar[bool] = False  # whether only the tokens inside a window of `duration_s` count
    warm_up_tokens: ClassVar[int | None] = None  # a limit for the warm-up's replies

    @abstractmethod
    async def send(self, load: Load, session: Session, cue: Cue, zero_ns: int) -> None:
        """Returns once every request has ended."""

    def streams(self, concurrency: int | None, requests: int) -> int:
        """The most requests that can be open at once."""
        return min(concurrency or 1, requests)

    def first_connections(self, load: Load) -> int:
        """How many are opened before the clock starts."""
        return load.streams

    def share_done(self, load: Load, session: Session, cue: Cue) -> float:
        return session.ended / load.requests

    def seconds(self, workload: Workload, arrivals_s: Callable[[], float]) -> float | None:
        """The least that a round takes, where a clock decides it. `arrivals_s` gives the span of its arrivals."""
        return None

    def surely_sent(self, prepared: Sequence[T], streams: int) -> Sequence[T]:
        """Those of a round's conversations that are sent however the server does."""
        return prepared

    def split(self, load: Load, workers: int) -> list[Load]:
        """Workers take the streams in turn, and each stream its even share of the jobs."""
        workers = min(workers, load.streams)
        parts: list[Load] = []
        for worker in range(workers):
            own = [index for index in range(len(load.jobs)) if index % load.streams % workers == worker]
            # Each worker's first replica follows the last one's streams, so that together they load all evenly.
            part = load.part(own, len(range(worker, load.streams, workers)), sum(part.streams for part in parts))
            parts.append(replace(part, rotate=workers == 1))
        return parts
