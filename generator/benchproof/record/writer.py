"""Writes a run so that a crash at any moment loses at most the round in progress.

A file is put in place atomically, and is sealed once SHA256SUMS has a whole line for it.
"""

import fcntl
import gzip
import io
import os
import platform
import secrets
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import structs

from benchproof import __version__
from benchproof.errors import InputError
from benchproof.record import layout
from benchproof.record.hashes import format_sums, sha256, source_sha256
from benchproof.record.lineage import to_list
from benchproof.record.masking import Masker
from benchproof.record.reader import StoredRun, describe, open_runs
from benchproof.record.types import (
    FORMAT_VERSION,
    Begun,
    Cell,
    Client,
    Findings,
    Host,
    Launch,
    Manifest,
    Record,
    Round,
    TextKind,
)
from benchproof.text.terminal import printable
from benchproof.text.whole_files import is_unwritten, write_whole


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@contextmanager
def exclusive(runs: Path) -> Iterator[None]:
    """Holds a project's runs/ folder against other imports. A run takes no part in that."""
    with _locked(runs, "Another benchproof is importing into runs/. Wait for it to end."):
        _tell_git(runs)
        yield


@contextmanager
def measuring(report_folder: Path) -> Iterator[None]:
    """Holds a report against other runs of it, which might resume or extend the one in progress."""
    refusal = f"Another benchproof is writing to runs/{report_folder.name}, with a run of it. Wait for it to end."
    with _locked(report_folder, refusal):
        try:
            _tell_git(report_folder.parent)
            yield
        finally:
            with suppress(OSError):  # only if it is empty: a run that was refused leaves nothing
                report_folder.rmdir()


@contextmanager
def _locked(folder: Path, refusal: str) -> Iterator[None]:
    """The lock ends with the process."""
    folder.mkdir(parents=True, exist_ok=True)
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(refusal) from None
        yield
    finally:
        os.close(handle)


def _tell_git(runs: Path) -> None:
    """Git must not change the line ends of hashed files, nor add the drafts that a killed command leaves."""
    for name, text in ((".gitattributes", "* -text\n"), (".gitignore", "/*/.*/\n.*.tmp\n")):
        if is_unwritten(runs / name):
            write_whole(runs / name, text.encode())


class RunWriter:
    """Every record and log that passes through here loses its private text, and is masked."""

    def __init__(self, folder: Path, manifest: Manifest, sums: dict[str, str], masker: Masker) -> None:
        self.folder = folder
        self.manifest = manifest
        self.masker = masker
        self._sums = sums
        self._counts = Counter(name.partition("/")[0] for name in sums)

    @classmethod
    def create(
        cls,
        report_folder: Path,
        kind: Literal["measured", "imported"],
        spec_text: str,
        masker: Masker,
        host: Host | None = None,
        hidden_as: str | None = None,
        **fields: Any,
    ) -> "RunWriter":
        """Starts a run in runs/<report>/. `spec_text` is masked already. `fields` are further ones of its manifest.

        With `hidden_as`, it is written in a folder of that name, which the caller renames once it is whole.
        """
        started, earlier = now(), open_runs(report_folder)
        digests = {run.id: run.digest if run.finished else None for run in earlier}
        manifest = Manifest(
            format_version=FORMAT_VERSION,
            report=report_folder.name,
            run=_new_id(started),
            kind=kind,
            status="running",
            started=started,
            client=Client(
                version=__version__, source_sha256=source_sha256(), python=platform.python_version(), host=host
            ),
            earlier_runs=to_list([run.manifest for run in earlier], digests),
            earlier_count=len(earlier),
            disclosed=sorted(masker.disclosure.kinds),
            **fields,
        )
        # Readers skip hidden folders, so they never meet a run that has no manifest yet.
        writer = cls(report_folder / f".{manifest.run}", manifest, {}, masker)
        try:
            writer.update()
            writer.add_file(layout.SPEC, spec_text.encode())
            writer.folder = writer.folder.rename(report_folder / (hidden_as or manifest.run))
        finally:
            shutil.rmtree(report_folder / f".{manifest.run}", ignore_errors=True)
        return writer

    @classmethod
    def reopen(cls, run: StoredRun, masker: Masker) -> "RunWriter":
        """Continues a run that did not finish. The files that it left unsealed are dropped."""
        if others := [name for name in run.unsealed() if not layout.LEFT_UNSEALED.fullmatch(name)]:
            raise InputError(f"{describe(run.folder, others[0])} is no part of the run. Move it away, and try again.")
        sums = {name: digest for name, digest in run.sums.items() if name not in layout.OPEN_FILES}
        writer = cls(run.folder, run.manifest, sums, masker)
        writer._write(layout.SUMS, format_sums(sums))
        for name in run.unsealed():
            (run.folder / name).unlink()
        disclosed = run.manifest.disclosed
        if disclosed is not None:
            disclosed = sorted(masker.disclosure.kinds.union(disclosed))
        writer.update(status="running", ended=None, stop_reason=None, disclosed=disclosed)
        return writer

    def update(self, **fields: Any) -> None:
        """Changes fields of the manifest."""
        self.manifest = structs.replace(self.manifest, **fields)
        self._write(layout.MANIFEST, _readable(self.masker.record(self.manifest)))

    def put_launch(self, launch: Launch) -> None:
        """Adds a launch, or replaces the one with its id."""
        launches = {known.id: known for known in self.manifest.launches} | {launch.id: launch}
        self.update(launches=list(launches.values()))

    def begin_round(self, cell: Cell, number: int) -> None:
        """Journals a round's start, so that abandoning it leaves a trace."""
        line = msgspec.json.encode(Begun(cell=cell, number=number, time=now())) + b"\n"
        _append(self.folder / layout.JOURNAL, line)

    def add_round(self, round_: Round) -> str:
        """Seals a round: a line for the round, then a line for each request. Returns the file's name."""
        masked = self.masker.record(round_)
        records = (structs.replace(masked, requests=[]), *masked.requests)
        name = layout.round_file(self._counts[layout.ROUNDS] + 1, round_)
        return self.add_file(name, compress(msgspec.json.encode(record) + b"\n" for record in records))

    def add_findings(self, findings: Findings) -> str:
        name = f"{layout.FINDINGS}/{self._counts[layout.FINDINGS] + 1:04}.json"
        return self.add_file(name, _readable(self.masker.record(findings)))

    def add_log(self, name: str, text: str, kind: TextKind | None = None) -> str:
        """A log of a private `kind` is stored as a count of its lines, unless the spec discloses that kind."""
        if kind and kind not in self.masker.disclosure.kinds:
            text = f"Lines printed: {len(text.splitlines())}. To keep them, add `{kind}` to the spec's `disclose`.\n"
        return self.add_file(f"{layout.LOGS}/{name}.log.gz", compress([self.masker.log(printable(text)).encode()]))

    def add_file(self, name: str, data: bytes) -> str:
        """Seals bytes as they are: the caller vouches that they hold no secret."""
        sealed = {name: sha256(data)}
        # Wherever Ctrl-C or a full disk strikes, `close` must list exactly the files that are there.
        try:
            self._write(name, data)
            self._sums |= sealed
        except BaseException:
            self._sums.pop(name, None)
            (self.folder / name).unlink(missing_ok=True)
            raise
        _append(self.folder / layout.SUMS, format_sums(sealed))
        self._counts[name.partition("/")[0]] += 1
        return name

    def close(self, stop_reason: str | None = None) -> None:
        """Seals the manifest. With a reason, the run counts as stopped early and can be reopened."""
        self.update(status="stopped" if stop_reason else "finished", ended=now(), stop_reason=stop_reason)
        paths = (self.folder / name for name in layout.OPEN_FILES)
        self._sums |= {path.name: sha256(path.read_bytes()) for path in paths if path.exists()}
        self._write(layout.SUMS, format_sums(self._sums))

    def _write(self, name: str, data: bytes) -> None:
        write_whole(self.folder / name, data)


def compress(parts: Iterable[bytes]) -> bytes:
    """Gzip with no date in it, so that equal content gives equal bytes."""
    buffer = io.BytesIO()
    with gzip.GzipFile(fileobj=buffer, mode="wb", mtime=0, compresslevel=4) as file:
        file.writelines(parts)
    return buffer.getvalue()


def _append(path: Path, data: bytes) -> None:
    """All of it or, on a full disk, none: half a line would spoil the line that is appended next."""
    with path.open("ab", buffering=0) as file:
        size, rest = file.tell(), memoryview(data)
        try:
            while rest:
                rest = rest[file.write(rest) :]
            os.fsync(file.fileno())
        except OSError:
            file.truncate(size)
            raise


def _readable(record: Record) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record), indent=1) + b"\n"


def _new_id(started: str) -> str:
    """The random part keeps apart the runs that two clones begin in the same second."""
    return f"{datetime.fromisoformat(started):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
