"""Writes a file whole or not at all, so that neither a full disk nor Ctrl-C leaves it empty or cut short."""

import os
import secrets
import shutil
from pathlib import Path


def write_whole(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Writes a draft beside the file, and renames it into place. A file keeps its mode, and a link its target.

    Without `durable` it doesn't wait for the disk, which suits files that can be made again after a power cut.
    """
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def is_unwritten(path: Path) -> bool:
    """True if nothing is at the path, or only an empty file, which is what a plain write leaves on a full disk."""
    if path.is_symlink():
        return False
    return not path.exists() or (path.is_file() and path.stat().st_size == 0)
