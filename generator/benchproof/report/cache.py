"""Keeps slow results by the hash of all that they depend on. The cache is the user's, so no project can bring its own,
and deleting it changes nothing but the time that a build takes."""

import hashlib
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

from msgspec import DecodeError, json, msgpack

from benchproof.record.hashes import sha256
from benchproof.report.site.stamp import tool_versions
from benchproof.text.whole_files import write_whole

T = TypeVar("T")

KEPT_DAYS = 30
_SEAL_BYTES = 32
_ENTRY_OR_DRAFT = re.compile(r"[0-9a-f]{64}|\.[0-9a-f]{16}\.tmp")
_in_use = ContextVar("in_use", default=True)


class Cached(Generic[T]):
    """The place of one result. An entry that can't be read, or that is not as it was written, is no entry."""

    def __init__(self, kind: type[T], *inputs: object) -> None:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "benchproof" / "built"
        self._kind = kind
        self._path = folder / sha256(json.encode((_tools(), str(kind), inputs)))

    def get(self) -> T | None:
        with suppress(OSError, DecodeError, UnicodeDecodeError):
            data = self._path.read_bytes() if _in_use.get() else b""
            if data[:_SEAL_BYTES] == self._seal(payload := data[_SEAL_BYTES:]):
                return msgpack.decode(payload, type=self._kind)
        return None

    def put(self, value: T) -> None:
        if not _in_use.get():
            return
        with suppress(OSError, OverflowError):
            _prepare(self._path.parent)
            payload = msgpack.encode(value)
            write_whole(self._path, self._seal(payload) + payload, durable=False)

    def get_or(self, make: Callable[[], T]) -> T:
        if (value := self.get()) is None:
            self.put(value := make())
        return value

    def _seal(self, payload: bytes) -> bytes:
        """It covers the entry's name too, so that no entry can stand in for another."""
        return hashlib.sha256(self._path.name.encode() + payload).digest()


@contextmanager
def without_cache() -> Iterator[None]:
    """Nothing is read from the cache or put in it, so that a check rests on the records alone."""
    token = _in_use.set(False)
    try:
        yield
    finally:
        _in_use.reset(token)


_tools = cache(tool_versions)


@cache
def _prepare(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for path in folder.iterdir():
        if _ENTRY_OR_DRAFT.fullmatch(path.name) and path.stat().st_mtime < time.time() - KEPT_DAYS * 86_400:
            path.unlink()
