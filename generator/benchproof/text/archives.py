"""Unpacks gzip, zip and tar in memory and within a limit. A member's path is only ever a name."""

import gzip
import io
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from benchproof.errors import InputError

GZIP = b"\x1f\x8b"
ZIP = b"PK\x03\x04"
MAX_MEMBERS = 100_000
_WORKBOOK = "xl/workbook.xml"
_DAMAGED = (OSError, EOFError, ValueError, NotImplementedError, zlib.error, zipfile.BadZipFile, tarfile.TarError)


@dataclass(frozen=True)
class PackedFile:
    path: str  # relative, with no `..`
    data: bytes | None  # None for a link or a device


def is_archive(path: Path) -> bool:
    """By its content. A workbook is a zip too, and so are documents, but each of those is one file."""
    with suppress(*_DAMAGED), path.open("rb") as file:
        if (head := file.read(tarfile.BLOCKSIZE)).startswith(ZIP):
            return {_WORKBOOK, "mimetype", "[Content_Types].xml"}.isdisjoint(zipfile.ZipFile(file).namelist())
        file.seek(0)
        return _is_tar(gzip.GzipFile(fileobj=file).read(tarfile.BLOCKSIZE) if head.startswith(GZIP) else head)
    return False


def is_workbook(data: bytes, name: str) -> bool:
    return data.startswith(ZIP) and _WORKBOOK in _open_zip(data, name).namelist()


def members(data: bytes, name: str, limit_mb: int) -> list[PackedFile]:
    if data.startswith(ZIP):
        return list(zip_members(data, name, limit_mb))
    return list(_tar_members(gunzipped(data, name, limit_mb) if data.startswith(GZIP) else data, name, limit_mb))


def gunzipped(data: bytes, name: str, limit_mb: int) -> bytes:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            unpacked = file.read(limit_mb * 2**20 + 1)
    except _DAMAGED as error:
        raise InputError(f"{name}: not a whole gzip file ({error}).") from None
    _check_size(len(unpacked), name, limit_mb)
    return unpacked


def zip_members(data: bytes, name: str, limit_mb: int) -> Iterator[PackedFile]:
    archive = _open_zip(data, name)
    entries = [entry for entry in archive.infolist() if not entry.filename.endswith(("/", "\\"))]
    _check_count(len(entries), name)
    _check_size(sum(entry.file_size for entry in entries), name, limit_mb)
    for entry in entries:
        if entry.flag_bits & 1:
            raise InputError(f"{name}: it is locked with a password. Unpack it, and import the folder.")
        # Only with these does zipfile stop at the size that the entry states.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{name}: it is not packed with Deflate. Unpack it, and import the folder.")
        try:
            with archive.open(entry) as file:
                content = file.read(entry.file_size + 1)
        except _DAMAGED as error:
            raise InputError(f"{name}: not a whole zip file ({error}).") from None
        yield PackedFile(_inside(entry.filename), None if stat.S_ISLNK(entry.external_attr >> 16) else content)


def _open_zip(data: bytes, name: str) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(io.BytesIO(data))
    except _DAMAGED:
        raise InputError(f"{name}: not a whole zip file or workbook. Copy it again, or save it as CSV.") from None


def _is_tar(head: bytes) -> bool:
    return head[257:263] in (b"ustar\0", b"ustar ")


def _tar_members(data: bytes, name: str, limit_mb: int) -> Iterator[PackedFile]:
    size = 0
    try:
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
            for count, entry in enumerate(archive, 1):
                _check_count(count, name)
                _check_size(size := size + max(entry.size, 0), name, limit_mb)  # a sparse file is larger than its bytes
                if not entry.isdir():
                    file = archive.extractfile(entry) if entry.isfile() else None
                    yield PackedFile(_inside(entry.name), file.read() if file else None)
            # tarfile takes a header that is cut or damaged for the end.
            if data[archive.offset : archive.offset + tarfile.BLOCKSIZE] != bytes(tarfile.BLOCKSIZE):
                raise EOFError("it ends too early")
    except _DAMAGED as error:
        raise InputError(f"{name}: not a whole tar file ({error}).") from None


def _inside(path: str) -> str:
    return "/".join(part for part in path.replace("\\", "/").split("/") if part not in ("", ".", ".."))


def _check_size(size: int, name: str, limit_mb: int) -> None:
    if size > limit_mb * 2**20:
        raise InputError(f"{name}: it unpacks to more than the limit of {limit_mb} MB.")


def _check_count(count: int, name: str) -> None:
    if count > MAX_MEMBERS:
        raise InputError(f"{name}: it has more than {MAX_MEMBERS:,} members, the limit.")
