"""Keeps a user's measurements, in any project, from sharing a server, a GPU or cores with one another or an import.

Each command writes its footprint to a file, and holds a lock on it. The system ends the lock with the process, so the
file of a killed command is known for what it is, and the next command deletes it. A run waits for the whole of any run
that it would share something with. An import is brief, so it waits only for the round in progress, and the next round
waits for it.
"""

import fcntl
import os
import secrets
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path

import msgspec

from benchproof.engines.hosts.listeners import all_cores
from benchproof.errors import InputError
from benchproof.record.tags import state_folder
from benchproof.text import wording

Say = Callable[[str], None]

POLL_S = 0.2
_own: ContextVar[frozenset[Path]] = ContextVar("own_footprints", default=frozenset())


def allowed_cores() -> frozenset[int]:
    return frozenset(os.sched_getaffinity(0)) if sys.platform == "linux" else all_cores()


class Footprint(msgspec.Struct, frozen=True, kw_only=True):
    """What a command uses."""

    who: str
    pid: int = msgspec.field(default_factory=os.getpid)
    host: str = msgspec.field(default_factory=socket.gethostname)  # the nodes of a cluster may share the folder
    is_timed: bool = True  # False if nothing can spoil it: an import, or a simulation
    is_brief: bool = False
    servers: frozenset[str] = frozenset()
    gpus: dict[str, str] = {}  # the number of each, by an id that is the same in every job
    cores: frozenset[int] = frozenset()  # those that its processes may run on
    busy: int | None = 1  # how many of those it keeps busy. None: it may be all

    def __str__(self) -> str:
        return f"{self.who} (process {self.pid}{'' if self.host == socket.gethostname() else f' on {self.host}'})"


def clashes(ours: Footprint, others: Iterable[Footprint]) -> Iterator[tuple[Footprint, str]]:
    """Each that it would disturb, or be disturbed by, with what the two would share."""
    others = list(others)
    near = [other for other in others if other.host == ours.host and other.cores & ours.cores]
    together = [ours, *near]
    cores = frozenset[int]().union(*(one.cores for one in together))
    is_crowded = sum(len(cores) if one.busy is None else one.busy for one in together) > len(cores)
    for other in others:
        shared = sorted(ours.servers & other.servers)
        if other.host == ours.host and (gpus := [ours.gpus[gpu] for gpu in ours.gpus if gpu in other.gpus]):
            shared.append(f"{'GPU' if len(gpus) == 1 else 'GPUs'} {', '.join(gpus)}")
        if other in near and is_crowded and (ours.is_timed or other.is_timed):
            shared.append(_named(ours.cores & other.cores))
        if shared:
            yield other, wording.listing(shared)


def spare_cores() -> int:
    """How many of this process's cores are left by the user's other measurements."""
    cores = allowed_cores()
    with _register() as folder:
        others = [one for one in _others(folder).values() if one.host == socket.gethostname() and not one.is_brief]
    taken = (min(len(one.cores & cores), len(cores) if one.busy is None else one.busy) for one in others)
    return max(0, len(cores) - sum(taken))


class Occupant:
    """A command whose footprint the others can see, until `close`."""

    def __init__(self) -> None:
        self._footprint = Footprint(who="")
        self._stack = ExitStack()
        self._path: Path | None = None

    def enter(self, footprint: Footprint, say: Say, deadline: float | None = None) -> bool:
        """Returns whether it had to wait. `deadline` is on the monotonic clock."""
        self._footprint, told = footprint, set[Path]()
        while True:
            with _register() as folder:
                in_the_way = {} if self._footprint.is_brief else self._in_the_way(folder, of_brief=False)
                if not in_the_way:
                    self._write(folder)
                    return bool(told)
            path, whom = next(iter(in_the_way.items()))
            if deadline is not None and time.monotonic() > deadline:
                raise InputError(f"The time limit passed while waiting for {whom}. Nothing was started.")
            if path not in told:
                told.add(path)
                say(f"Waiting for {whom}. Nothing starts until it has ended.")
            time.sleep(POLL_S)

    @property
    def had_company(self) -> bool:
        """Whether other work has been let onto its cores, as there were enough for both."""
        return self._footprint.is_timed and self._path is not None and self._path.with_suffix(".company").exists()

    def close(self) -> None:
        self._stack.close()

    @contextmanager
    def timing(self, say: Say) -> Iterator[None]:
        """Around a round. It takes its lock before it looks, and an import shows itself before it looks at that lock,
        so at least one of the two sees the other."""
        assert self._path
        while True:
            with self._path.with_suffix(".round").open("wb") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                with _register() as folder:
                    in_the_way = self._in_the_way(folder, of_brief=True)
                if not in_the_way:
                    yield
                    return
            _outwait(in_the_way, "Pausing between rounds for {}.", say)

    def await_rounds(self, say: Say) -> None:
        with _register() as folder:
            in_the_way = self._in_the_way(folder, of_brief=False)
        rounds = {path.with_suffix(".round"): whom for path, whom in in_the_way.items()}
        _outwait(rounds, "Waiting for the end of this round of {}. The run will then pause for it.", say)

    def _in_the_way(self, folder: Path, of_brief: bool) -> dict[Path, str]:
        """A run and an import must come to the same answer, so the import's is taken for both."""
        others = _others(folder)
        runs = [other for other in others.values() if not other.is_brief]
        if of_brief:
            briefs = (other for other in others.values() if other.is_brief)
            seen = ((brief, clash) for brief in briefs for clash in clashes(brief, [*runs, self._footprint]))
            shared = [(brief, what) for brief, (run, what) in seen if run is self._footprint]
        else:
            shared = [*clashes(self._footprint, runs)]
        paths = {id(other): path for path, other in others.items()}
        return {paths[id(other)]: f"{other}, as the two would share {what}" for other, what in shared}

    def _write(self, folder: Path) -> None:
        self._path = path = folder / f"{secrets.token_hex(8)}.json"
        file = self._stack.enter_context(path.open("xb", buffering=0))
        self._stack.callback(_remove, path)
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(msgspec.json.encode(self._footprint))
        ours = self._footprint
        others = {place: other for place, other in _others(folder).items() if place != path}
        apart = [other for other, _ in clashes(ours, others.values())]
        for place, other in others.items():
            if other.host == ours.host and other.cores & ours.cores and other not in apart:
                for one in (place, path):
                    one.with_suffix(".company").touch()
        self._stack.callback(_own.reset, _own.set(_own.get() | {path}))


@contextmanager
def occupying(footprint: Footprint, say: Say) -> Iterator[Occupant]:
    occupant = Occupant()
    try:
        occupant.enter(footprint, say)
        yield occupant
    finally:
        occupant.close()


@contextmanager
def taking_turn(who: str) -> Iterator[None]:
    """For work that takes one core for a short while. It keeps to cores that no run uses, if there are any."""
    cores, say = allowed_cores(), partial(print, file=sys.stderr, flush=True)
    with _register() as folder:
        others = _others(folder).values()
    used = (other.cores for other in others if other.host == socket.gethostname() and not other.is_brief)
    with ExitStack() as stack:
        if sys.platform == "linux" and cores > (unused := cores.difference(*used)) and unused:
            os.sched_setaffinity(0, unused)
            stack.callback(os.sched_setaffinity, 0, cores)
        footprint = Footprint(who=who, is_timed=False, is_brief=True, cores=allowed_cores())
        stack.enter_context(occupying(footprint, say)).await_rounds(say)
        yield


def _outwait(locks: dict[Path, str], message: str, say: Say) -> None:
    for path, whom in locks.items():
        if _is_held(path):
            say(message.format(whom))
        while _is_held(path):
            time.sleep(POLL_S)


@contextmanager
def _register() -> Iterator[Path]:
    """The folder of the footprints, which nobody else changes meanwhile. A job's home may be read-only."""
    folder = state_folder() / "running"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    if not os.access(folder, os.W_OK):
        (folder := Path(tempfile.gettempdir()) / f"benchproof-running-{os.getuid()}").mkdir(exist_ok=True, mode=0o700)
    with (folder / "lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder


def _others(folder: Path) -> dict[Path, Footprint]:
    found = {}
    for path in sorted(set(folder.glob("*.json")) - _own.get()):
        if not _is_held(path):
            _remove(path)
        else:
            with suppress(FileNotFoundError):  # it has just ended
                found[path] = msgspec.json.decode(path.read_bytes(), type=Footprint)
    return found


def _is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return False
    return False


def _remove(path: Path) -> None:
    for suffix in (".round", ".company", ".json"):
        path.with_suffix(suffix).unlink(missing_ok=True)


def _named(cores: frozenset[int]) -> str:
    """As `taskset -c` takes them."""
    starts = sorted(core for core in cores if core - 1 not in cores)
    ends = sorted(core for core in cores if core + 1 not in cores)
    spans = (str(start) if start == end else f"{start}-{end}" for start, end in zip(starts, ends, strict=True))
    return f"{'core' if len(cores) == 1 else 'cores'} {','.join(spans)}"
