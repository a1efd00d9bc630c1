"""Hashes the files and folders that a command names: its manifests, values, charts and scripts."""

import os
import re
import shlex
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

from benchproof.engines.programs import at_home
from benchproof.record.hashes import format_sums, sha256, sha256_file

MAX_FILES = 2000  # in a folder
MAX_MB = 64  # more than this is weights or an image, and no set-up
_WRITES = re.compile(r"&?>+[&|]?")


def named_files(command: str, root: Path) -> dict[str, str]:
    """Each hash by the path as it is written. A folder's is that of its SHA256SUMS list, without hidden files."""
    found = {}
    for name in dict.fromkeys(_names(command)):
        path = root / at_home(name)
        # `.` and `/` are no chart, and the project's own folder changes with every round.
        if os.path.exists(path) and not root.resolve().is_relative_to(path.resolve()):  # noqa: PTH110
            files = list(islice(_files(path), MAX_FILES + 1))
            if 0 < len(files) <= MAX_FILES and sum(file.stat().st_size for file in files) <= MAX_MB * 2**20:
                sums = {file.relative_to(path).as_posix(): sha256_file(file) for file in files}
                found[name] = sums["."] if files == [path] else sha256(format_sums(dict(sorted(sums.items()))))
    return found


def _names(command: str) -> Iterator[str]:
    """Every word that could be a path, and its parts after `=`, `,` and `@`. What the command writes is left out."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:  # a here-document, say
        words = command.split()
    written = {word for before, word in pairwise(words) if _WRITES.fullmatch(before)}
    for word in words:
        if word not in written:
            yield from filter(None, (word, *re.split(r"[=,@]", word)))


def _files(path: Path) -> Iterator[Path]:
    if path.is_file() and os.access(path, os.R_OK):
        yield path
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        files = (Path(folder, name) for name in names if not name.startswith("."))
        yield from (file for file in files if file.is_file() and os.access(file, os.R_OK))
