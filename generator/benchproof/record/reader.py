"""Reads stored runs, one round at a time, checking each file against its hash."""

import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import structs

from benchproof.errors import InputError, IntegrityError
from benchproof.project import is_litter
from benchproof.record import layout
from benchproof.record.hashes import parse_sums, sha256
from benchproof.record.original import Original
from benchproof.record.secrets import MASK
from benchproof.record.types import FORMAT_VERSION, Begun, Cell, Findings, Manifest, Request, Round
from benchproof.record.upgrade import ImportedFile, import_dates, upgraded
from benchproof.text.textfile import CONFLICT, conflict_line

T = TypeVar("T")

MAX_ROUND_MB = 2048
_LFS_POINTER = b"version https://git-lfs"


class _Versioned(msgspec.Struct):
    format_version: int


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    manifest: Manifest
    sums: dict[str, str]
    digest: str  # the SHA-256 of SHA256SUMS, which stands for the whole run

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def closed(self) -> bool:
        """Whether the manifest is sealed. It isn't while the run goes on, or after it was killed."""
        return layout.MANIFEST in self.sums

    @property
    def finished(self) -> bool:
        return self.closed and self.manifest.status == "finished"

    def read(self, name: str) -> bytes:
        """A sealed file's bytes."""
        return read_file(self.folder, name, self.sums[name])

    def files(self, folder: str) -> list[str]:
        """The sealed files in a folder, in the order of their numbers."""
        names = (name for name in self.sums if name.startswith(f"{folder}/"))
        return sorted(names, key=lambda name: (len(name.partition("-")[0]), name))

    def round(self, name: str) -> Round:
        where = describe(self.folder, name)
        lines = unpack(self.read(name), where, MAX_ROUND_MB)
        header = _decode(next(lines, b""), Round, where)
        started = header.started or self._own_dates.get((None, header.cell, header.number))
        return structs.replace(header, started=started, requests=[_decode(line, Request, where) for line in lines])

    def rounds(self) -> Iterator[tuple[str, Round]]:
        return ((name, self.round(name)) for name in self.files(layout.ROUNDS))

    def findings(self) -> Iterator[tuple[str, Findings]]:
        return ((name, self.findings_in(name)) for name in self.files(layout.FINDINGS))

    def findings_in(self, name: str) -> Findings:
        findings = _decode(self.read(name), Findings, describe(self.folder, name))
        figures = [
            structs.replace(figure, started=self._own_dates.get((name, figure.cell, 0)))
            if figure.cell and not figure.started
            else figure
            for figure in findings.figures
        ]
        return structs.replace(findings, figures=figures)

    @cached_property
    def older_dates(self) -> dict[tuple[str | None, Cell, int], str]:
        if layout.IMPORT_INDEX not in self.sums:
            return {}
        where = describe(self.folder, layout.IMPORT_INDEX)
        index = b"".join(unpack(self.read(layout.IMPORT_INDEX), where, MAX_ROUND_MB))
        return import_dates(self.manifest, _decode(index, list[ImportedFile], where))

    @cached_property
    def _own_dates(self) -> dict[tuple[str | None, Cell, int], str]:
        """Empty where the manifest's one day says it all, so that such records read just as they were stored."""
        is_one_day = set(self.older_dates.values()) == {self.manifest.measured_on} and not self.manifest.measured_from
        return {} if is_one_day else self.older_dates

    def original(self) -> Original | None:
        if layout.ORIGINAL not in self.sums:
            return None
        return _decode(self.read(layout.ORIGINAL), Original, describe(self.folder, layout.ORIGINAL))

    def journal(self) -> list[Begun]:
        if layout.JOURNAL not in self.sums and not (self.folder / layout.JOURNAL).exists():
            return []
        begun = []
        for line in read_file(self.folder, layout.JOURNAL, self.sums.get(layout.JOURNAL)).splitlines():
            with suppress(msgspec.DecodeError):  # a crash can cut a line short
                begun.append(msgspec.json.decode(line, type=Begun))
        return begun

    def unsealed(self) -> list[str]:
        """Files that SHA256SUMS does not list, apart from those that an open run is still writing."""
        expected = {*self.sums, layout.SUMS, *(() if self.closed else layout.OPEN_FILES)}
        start = len(str(self.folder)) + 1
        found = {f"{place}/{name}"[start:] for place, _, names in os.walk(self.folder) for name in names}
        return sorted(name for name in found - expected if not is_litter(name.rpartition("/")[2]))


def run_folders(report_folder: Path) -> list[Path]:
    return sorted(
        path for path in report_folder.glob("*") if path.is_dir() and path.name[0] != "." and not is_litter(path.name)
    )


def open_runs(report_folder: Path) -> list[StoredRun]:
    return in_order([open_run(folder) for folder in run_folders(report_folder)])


def in_order(runs: list[StoredRun]) -> list[StoredRun]:
    """Oldest first. A run comes after those that it lists as earlier, even if its clock was wrong."""
    by_id = {run.id: run for run in runs}
    waiting = {run.id: run.manifest.earlier_runs.keys() & by_id.keys() for run in runs}
    left, ordered = sorted(runs, key=lambda run: (run.manifest.started, run.id)), list[StoredRun]()
    placed: set[str] = set()
    while left:
        # Only forged manifests can leave none that is ready.
        ordered.append(left.pop(next((index for index, run in enumerate(left) if waiting[run.id] <= placed), 0)))
        placed.add(ordered[-1].id)
    return ordered


def open_run(folder: Path) -> StoredRun:
    where = describe(folder, layout.MANIFEST)
    # The version comes first: a newer format may seal its files in another way.
    with suppress(msgspec.DecodeError):
        version = msgspec.json.decode(read_file(folder, layout.MANIFEST), type=_Versioned).format_version
        if version > FORMAT_VERSION:
            raise InputError(
                f"{where}: the run has format {version}, and this benchproof reads up to {FORMAT_VERSION}. "
                "Upgrade benchproof."
            )
    listing = read_file(folder, layout.SUMS)
    sums = parse_sums(listing, describe(folder, layout.SUMS))
    manifest = _decode(data := read_file(folder, layout.MANIFEST, sums.get(layout.MANIFEST)), Manifest, where)
    return StoredRun(folder, upgraded(manifest, folder, sums, MASK.encode() in data), sums, sha256(listing))


def read_file(folder: Path, name: str, expected: str | None = None) -> bytes:
    path, where = folder / name, describe(folder, name)
    if _has_link(path, name.count("/") + 3) and not path.resolve().is_relative_to(folder.parent.parent.resolve()):
        raise IntegrityError(f"{where}: a link that leads out of runs/.")
    if not path.is_file():
        raise IntegrityError(f"{where}: missing.")
    data = path.read_bytes()
    digest = sha256(data)
    if data.startswith(_LFS_POINTER) and digest != expected:
        raise IntegrityError(f"{where}: a Git LFS pointer in place of the file. Run `git lfs pull`.")
    if expected is None or digest == expected:
        return data
    if line := conflict_line(data.decode(errors="replace")):
        raise IntegrityError(f"{where}:{line}: {CONFLICT}")
    if sha256(data.replace(b"\r\n", b"\n")) == expected:
        raise IntegrityError(f"{where}: changed to CRLF line ends. Add `runs/** -text` to .gitattributes.")
    raise IntegrityError(f"{where}: changed since it was sealed.")


def _has_link(path: Path, depth: int) -> bool:
    """Whether the file or a folder that far above it is a link. To resolve every path would double a check's time."""
    return any(os.path.islink(str(path).rsplit("/", up)[0]) for up in range(depth))  # noqa: PTH114


def describe(folder: Path, name: str) -> str:
    return f"runs/{folder.parent.name}/{folder.name}/{name}"


def unpack(data: bytes, where: str, limit_mb: int) -> Iterator[bytes]:
    """The lines of a run's gzip file, up to a limit."""
    left = limit_mb * 2**20
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            while line := file.readline(left + 1):
                if (left := left - len(line)) < 0:
                    raise InputError(f"{where}: it unpacks to more than the limit of {limit_mb} MB.")
                yield line
    except (OSError, EOFError, zlib.error) as error:
        raise IntegrityError(f"{where}: not a whole gzip file ({error}).") from None


def _decode(data: bytes, kind: type[T], where: str) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise IntegrityError(f"{where}: not a valid record ({error}).") from None
