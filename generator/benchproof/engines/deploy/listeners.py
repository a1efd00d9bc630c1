"""Finds, through Linux's /proc, a stranger that has taken an engine's port while the engine was loading."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_PROC = Path("/proc")
_LISTENING = "0A"
_START_FIELD = 19  # of /proc/PID/stat, counted from after the program's name


def older_listener(port: int, pid: int) -> int | None:
    """A process that listens on the port, and can't belong to `pid` because it started first."""
    sockets, started = set(_sockets(port)), _start(_PROC / str(pid))
    for folder in _PROC.glob("[0-9]*") if sockets and started else ():
        if 0 < _start(folder) < started and not sockets.isdisjoint(_open_files(folder)):
            return int(folder.name)
    return None


def _sockets(port: int) -> Iterator[str]:
    for table in ("net/tcp", "net/tcp6"):
        with suppress(OSError):
            for row in map(str.split, (_PROC / table).read_text().splitlines()):
                if row[1].endswith(f":{port:04X}") and row[3] == _LISTENING:
                    yield f"socket:[{row[9]}]"


def _start(folder: Path) -> int:
    try:
        return int((folder / "stat").read_bytes().rpartition(b")")[2].split()[_START_FIELD])
    except OSError:
        return 0


def _open_files(folder: Path) -> Iterator[str]:
    with suppress(OSError):
        for link in (folder / "fd").iterdir():
            with suppress(OSError):
                yield str(link.readlink())
