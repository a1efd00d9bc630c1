"""What the coordinator and a worker say to each other. Both ends run the same source, so messages are pickled."""

from dataclasses import dataclass

from benchproof.measure.loads.apply import Sent
from benchproof.measure.loads.load import Load
from benchproof.record.types import ClientLoad, Host


@dataclass(frozen=True)
class Ping:
    pass


@dataclass(frozen=True)
class Start:
    at_ns: int  # on the worker's clock, as is every time here


@dataclass(frozen=True)
class OpenWindow:
    at_ns: int


ToWorker = Ping | Load | Start | OpenWindow


@dataclass(frozen=True)
class Hello:
    host: Host
    max_connections: int


@dataclass(frozen=True)
class Pong:
    clock_ns: int


@dataclass(frozen=True)
class Ready:
    """Its connections are open."""


@dataclass(frozen=True)
class Beat:
    share_done: float


@dataclass(frozen=True)
class Decoding:
    """All of its sustained streams have had text."""


@dataclass(frozen=True)
class Done:
    client: ClientLoad | None
    hung: bool


@dataclass(frozen=True)
class Bundle:
    """They follow Done, in batches. Their times count from the Start."""

    sent: list[Sent]
    last: bool


@dataclass(frozen=True)
class Lost:
    reason: str


FromWorker = Hello | Pong | Ready | Beat | Decoding | Done | Bundle | Lost
