"""Keeps slow results by the hash of all that they depend on. The cache is the user's, so no project can bring its own,
and deleting it changes nothing but the time that a build takes."""

import os
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

from msgspec import DecodeError, json, msgpack

from benchproof.record.hashes import sha256
from benchproof.report.site.stamp import tool_versions

T = TypeVar("T")

KEPT_DAYS = 30


class Cached(Generic[T]):
    """The place of one result. A cache that can't be read or written is an empty one."""

    def __init__(self, kind: type[T], *inputs: object) -> None:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "benchproof" / "built"
        self._kind = kind
        self._path = folder / sha256(json.encode((_tools(), str(kind), inputs)))

    def get(self) -> T | None:
        with suppress(OSError, DecodeError, UnicodeDecodeError):
            return msgpack.decode(self._path.read_bytes(), type=self._kind)
        return None

    def put(self, value: T) -> None:
        with suppress(OSError, OverflowError):
            _prepare(self._path.parent)
            with tempfile.NamedTemporaryFile(dir=self._path.parent, delete=False) as draft:
                draft.write(msgpack.encode(value))
            Path(draft.name).replace(self._path)

    def get_or(self, make: Callable[[], T]) -> T:
        if (value := self.get()) is None:
            self.put(value := make())
        return value


_tools = cache(tool_versions)


@cache
def _prepare(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for path in folder.iterdir():
        if path.stat().st_mtime < time.time() - KEPT_DAYS * 86_400:
            path.unlink()
