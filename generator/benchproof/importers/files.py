"""Finds the files that a command line names, and what the page will call them."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchproof.errors import InputError
from benchproof.importers.parsing import source
from benchproof.importers.parsing.source import SourceFile
from benchproof.project import Project
from benchproof.record.hashes import sha256
from benchproof.record.homes import HOME
from benchproof.text import archives, textfile
from benchproof.text.numerals import Mark

MAX_FILES = 20_000
SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".log", ".out")
_HOME_IN_ARCHIVE = re.compile(r"(?:(?<=\.zip/)|(?<=\.tar/)|(?<=gz/))(?:home|Users)/[^/]+(?=/)")
_HIDDEN = (".", "~$", "__MACOSX")


@dataclass(frozen=True)
class FoundFile:
    path: Path  # absolute. That of an archive's member goes on below the archive's, and is never opened
    name: str
    in_folder: bool  # or in an archive
    origin: str | None = None  # of a member: a sentence that names its archive, for the page
    content: bytes | InputError | None = None  # a member's bytes, or why there are none
    is_in_project: bool = True

    @property
    def dated_path(self) -> str:
        """Where a date may stand. The name of a file from outside the project may lack the folder that has it."""
        return self.name if self.is_in_project else max(self.name, "/".join(self.path.parts[-3:]), key=len)

    def open(self, decimal: Mark | None = None) -> SourceFile:
        if isinstance(self.content, InputError):
            raise self.content
        if self.content is None:
            return SourceFile.open(self.path, self.name, decimal)
        return SourceFile(self.name, self.content, decimal)


def find_files(project: Project, paths: Sequence[Path]) -> list[FoundFile]:
    """Each file once. A folder is searched through, less its hidden files and the project's own folders.
    So is an archive that is named itself."""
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
            is_own = file.is_relative_to(project.root)
            # The page says nothing of where a file lies on this machine.
            name = file.relative_to(project.root if is_own else base).as_posix()
            home = None if is_own else HOME.match(file.as_posix())
            if home and home.end() > len(base.as_posix()):  # the name would begin with a person's
                name = file.as_posix()
            found.setdefault(file.resolve(), FoundFile(file, _printable(name), path.is_dir(), is_in_project=is_own))
            _check_count(len(found), path)
    return _without_homes(_with_members(list(found.values())))


def suffix_of(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def natural(text: str) -> list[tuple[int, str]]:
    """A sort key under which c8 comes before c16."""
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d{1,18})", text.lower())]


def _within(project: Project, folder: Path) -> Iterator[Path]:
    own = (project.runs, project.specs, project.docs, project.site)
    for path in sorted(folder.iterdir(), key=lambda path: (natural(path.name), path.name)):
        if path.name.startswith(_HIDDEN) or path in own:
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _within(project, path)


def _with_members(files: list[FoundFile]) -> list[FoundFile]:
    """Each archive gives way to its members. They are held in memory, so one limit is on them all."""
    found: list[FoundFile] = []
    held = 0
    for file in files:
        try:
            own = list(_members(file)) if not file.in_folder and archives.is_archive(file.path) else [file]
        except InputError as error:  # it is reported with the other bad files
            own = [FoundFile(file.path, file.name, False, content=error)]
        found += own
        _check_count(len(found), file.path)
        held += sum(len(one.content) for one in own if isinstance(one.content, bytes))
        if held > source.MAX_FILE_MB * 2**20:
            raise InputError(f"The archives unpack to more than the limit of {source.MAX_FILE_MB} MB. Name fewer.")
    return found


def _without_homes(files: list[FoundFile]) -> list[FoundFile]:
    """Several home folders are numbered, since no two files may have one name."""
    homes: dict[str, str] = {}

    def short(home: re.Match[str]) -> str:
        return homes.setdefault(home[0], f"~{len(homes) + 1}" if homes else "~")

    return [replace(file, name=_HOME_IN_ARCHIVE.sub(short, HOME.sub(short, file.name))) for file in files]


def _members(file: FoundFile) -> Iterator[FoundFile]:
    data = textfile.read_bytes(file.path, file.name, source.MAX_FILE_MB)
    origin = f"The files under {file.name} are from an archive whose SHA-256 is {sha256(data)}."
    members = archives.members(data, file.name, source.MAX_FILE_MB)
    names: set[str] = set()
    for member in sorted(members, key=lambda one: [(natural(part), part) for part in one.path.split("/")]):
        if any(part.startswith(_HIDDEN) for part in member.path.split("/")):
            continue
        if (name := f"{file.name}/{_printable(member.path)}") in names:
            raise InputError(f"{name}: the archive has two files of this name. Unpack it, and import the folder.")
        names.add(name)
        content = InputError(f"{name}: this is a link, and not a file.") if member.data is None else member.data
        yield FoundFile(file.path / member.path, name, True, origin, content)


def _check_count(count: int, path: Path) -> None:
    if count > MAX_FILES:
        raise InputError(f"{path.name}: it has more than {MAX_FILES:,} files, the limit. Name fewer.")


def _printable(name: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in name)
