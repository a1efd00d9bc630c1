"""Finds the files that a command line names, and what the page will call them."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchproof.errors import InputError
from benchproof.project import Project

MAX_FILES = 20_000
SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".log", ".out")


@dataclass(frozen=True)
class FoundFile:
    path: Path  # absolute
    name: str
    in_folder: bool


def find_files(project: Project, paths: Sequence[Path]) -> list[FoundFile]:
    """Each file once. A folder is searched through, less its hidden files and the project's own folders."""
    given = [Path(os.path.normpath(project.root / path)) for path in paths]
    for path, typed in zip(given, paths, strict=True):
        if not path.exists():
            raise InputError(f"{typed}: there is no such file or folder.")
        if not (path.is_dir() or path.is_file()):
            raise InputError(f"{typed}: this is not a plain file. Save its output to one.")
    outside = [path.parent for path in given if not path.is_relative_to(project.root)]
    base = Path(os.path.commonpath(outside)) if outside else project.root
    found: dict[Path, FoundFile] = {}
    for path in given:
        for file in _within(project, path) if path.is_dir() else [path]:
            # The page says nothing of where a file lies on this machine.
            name = file.relative_to(project.root if file.is_relative_to(project.root) else base).as_posix()
            found.setdefault(file.resolve(), FoundFile(file, _printable(name), path.is_dir()))
            if len(found) > MAX_FILES:
                raise InputError(f"{path.name}: it has more than {MAX_FILES:,} files, the limit. Name fewer.")
    return list(found.values())


def suffix_of(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def natural(text: str) -> list[tuple[int, str]]:
    """A sort key under which c8 comes before c16."""
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d{1,18})", text.lower())]


def _within(project: Project, folder: Path) -> Iterator[Path]:
    own = (project.runs, project.specs, project.docs, project.site)
    for path in sorted(folder.iterdir(), key=lambda path: (natural(path.name), path.name)):
        if path.name.startswith((".", "~$", "__MACOSX")) or path in own:
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _within(project, path)


def _printable(name: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in name)
