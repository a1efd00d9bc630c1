"""The notices that retract a report, or take a retraction back. The latest stands, and none is ever changed.

Each is a file of its own beside the report's runs, so that two clones can be merged, and a lost one can be named.
"""

import secrets
from pathlib import Path
from typing import Literal

import msgspec

from benchproof.errors import IntegrityError
from benchproof.record.hashes import sha256
from benchproof.record.types import Record
from benchproof.text import textfile
from benchproof.text.whole_files import write_whole


class Notice(Record, frozen=True, kw_only=True):
    kind: Literal["retraction", "reinstatement"]
    number: int  # from 1. It gives the order, even where a clock was wrong
    day: str
    reason: str
    superseded_by: str | None = None  # the report to read in its place


def read_notices(report_folder: Path) -> list[Notice]:
    """Oldest first. Of two that were written side by side, the retraction stands."""
    notices = []
    for where, data in _files(report_folder).items():
        try:
            notices.append(msgspec.json.decode(textfile.decode(data, where), type=Notice))
        except (msgspec.DecodeError, RecursionError) as error:
            raise IntegrityError(f"runs/{where}: not a valid notice ({error}). Restore it from git.") from None
    return sorted(notices, key=lambda notice: (notice.number, notice.kind == "retraction"))


def notice_digests(report_folder: Path) -> dict[str, str]:
    """By each one's place in runs/."""
    return {where: sha256(data) for where, data in _files(report_folder).items()}


def write_notice(report_folder: Path, notice: Notice) -> Path:
    path = report_folder / f"notice-{notice.number}-{secrets.token_hex(3)}.json"
    write_whole(path, msgspec.json.format(msgspec.json.encode(notice), indent=1) + b"\n")
    return path


def _files(report_folder: Path) -> dict[str, bytes]:
    places = {f"{report_folder.name}/{path.name}": path for path in sorted(report_folder.glob("notice-*.json"))}
    return {where: textfile.read_bytes(path, f"runs/{where}", 1) for where, path in places.items()}
