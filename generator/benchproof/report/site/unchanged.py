"""Tells whether a project's site is still the one that a build would make. It hashes every input, and renders none."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable
from pathlib import Path

from benchproof.project import Project
from benchproof.report.cache import Cached

_REPORT_PACKAGE = Path(__file__).parents[1]


class LastBuild:
    """Make it before a build reads anything, so that a file which changes meanwhile is not taken as built."""

    def __init__(self, project: Project) -> None:
        self._outputs = (project.pages, project.site)
        own = (path for path in project.docs.glob("*") if path != project.pages)
        design = (_REPORT_PACKAGE / "templates", _REPORT_PACKAGE / "assets")
        self._inputs = (project.config, project.specs, project.runs, *sorted(own), *design)
        self._at_start = _digest(self._inputs, _last_change)
        inputs = _digest(self._inputs, _content)
        self._entry = Cached(str, inputs) if inputs else None

    def stands(self) -> bool:
        built = self._entry and self._entry.get()
        return bool(built) and built == _digest(self._outputs, _last_change)

    def note(self) -> None:
        untouched = self._at_start == _digest(self._inputs, _last_change)
        if self._entry and untouched and (built := _digest(self._outputs, _last_change)):
            self._entry.put(built)


def _content(path: Path, _: os.stat_result) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def _last_change(_: Path, status: os.stat_result) -> bytes:
    """Enough to see that a file was touched, since no edit can set this time back."""
    return f"{status.st_ino} {status.st_size} {status.st_ctime_ns}".encode()


def _digest(tops: Iterable[Path], mark: Callable[[Path, os.stat_result], bytes]) -> str | None:
    """Of the files' names and marks. None where there is a link or the like, which only a build can judge."""
    digest = hashlib.sha256()

    def add(path: Path, name: str) -> bool:
        mode = (status := path.lstat()).st_mode
        digest.update(os.fsencode(name) + b"\0")
        if stat.S_ISREG(mode):
            digest.update(b"\1" + mark(path, status))
        elif stat.S_ISDIR(mode):
            return all(add(path / inner, f"{name}/{inner}") for inner in sorted(os.listdir(path)))  # noqa: PTH208
        return stat.S_ISREG(mode)

    try:
        return digest.hexdigest() if all(add(top, top.name) for top in tops if os.path.lexists(top)) else None
    except OSError:
        return None
