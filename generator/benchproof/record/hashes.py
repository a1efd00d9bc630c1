"""SHA-256 of files, and the SHA256SUMS list that seals a run."""

import hashlib
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path, PurePosixPath

from benchproof.errors import IntegrityError
from benchproof.text.textfile import CONFLICT, conflict_line

_LINE = re.compile(r"([0-9a-f]{64}) [ *](.+)")


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def sha256_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def format_sums(sums: Mapping[str, str]) -> bytes:
    return "".join(f"{sums[name]}  {name}\n" for name in sorted(sums)).encode()


def parse_sums(data: bytes, where: str) -> dict[str, str]:
    if marker := conflict_line(data.decode(errors="replace")):
        raise IntegrityError(f"{where}:{marker}: {CONFLICT}")
    sums = {}
    whole_lines = data[: data.rfind(b"\n") + 1]  # a crash can cut the last one short
    for number, line in enumerate(whole_lines.decode(errors="replace").splitlines(), 1):
        match = _LINE.fullmatch(line)
        if not match or match[2].startswith("/") or ".." in PurePosixPath(match[2]).parts:
            raise IntegrityError(f"{where}:{number}: not a hash and the name of a file in this run.")
        sums[match[2]] = match[1]
    return sums


@cache
def source_sha256() -> str:
    """The hash of the SHA256SUMS list of this package's Python files."""
    package = Path(__file__).parent.parent
    sums = {path.relative_to(package).as_posix(): sha256_file(path) for path in package.rglob("[!.]*.py")}
    return sha256(format_sums(sums))
