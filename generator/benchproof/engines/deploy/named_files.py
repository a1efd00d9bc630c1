"""Finds and hashes the local files and folders that an engine's keys name: configs, templates, scripts and charts."""

import os
import re
import shlex
import stat
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path
from string import Template
from typing import Any

from benchproof.engines.programs import at_home
from benchproof.project import Project
from benchproof.record.hashes import format_sums, sha256, sha256_file
from benchproof.record.secrets import plain_name
from benchproof.record.variables import is_public_variable

MAX_FILES = 2000  # in a folder
MAX_WHOLE_MB = 64  # more than this is weights or an image, and is sampled
_SAMPLES, _SAMPLE_BYTES = 32, 8192
_MAX_CONFIG_BYTES = 2**16
_SEARCHED_KEYS = (
    *("up", "down", "executable", "command", "wrap", "container_args", "args", "node_args"),
    *("options", "speculative", "env", "router", "prefill", "decode"),
)
_COMMAND_KEYS = ("up", "down", "command", "wrap", "router")  # text under these is a command line
_CONFIGS = (".yml", ".yaml", ".json", ".toml")
_WRITES = re.compile(r"&?>+[&|]?")
_SEPARATORS = re.compile(r"""[=,@\s"'{}\[\]]+""")
# These two are matched against the flag or the variable that gives a path.
_SCRATCH = re.compile(r"cache|tmp|download|(?:^|_)(?:temp|home|logs?|out|output)(?:_|$)")
_CREDENTIAL = re.compile(r"secret|passw|credential|(?:^|_)(?:key|keyfile|token)(?:_|$)")


@dataclass(frozen=True)
class _Word:
    """A word that may hold a path."""

    key: str  # the engine's key that it is under
    text: str
    label: str = ""  # the flag or the variable whose value it is
    is_private: bool = False  # whether it stands in text that a run doesn't publish


@dataclass(frozen=True)
class NamedFile:
    """A file or a folder, as it stood when it was found."""

    key: str
    name: str  # as the spec writes it; relative if it is in the project
    path: Path
    is_private: bool  # whether neither its name nor its hash may be published
    members: dict[Path, tuple[int, int]]  # the size and the time of change of the file, or of each in the folder

    @property
    def is_large(self) -> bool:
        return sum(size for size, _ in self.members.values()) > MAX_WHOLE_MB * 2**20

    def digest(self) -> str:
        """A folder's is that of its SHA256SUMS list. Raises OSError if a file has gone."""
        hash_of = _sampled_sha256 if self.is_large else sha256_file
        sums = {member.relative_to(self.path).as_posix(): hash_of(member) for member in self.members}
        digest = sums["."] if "." in sums else sha256(format_sums(sums))
        return f"sampled:{digest}" if self.is_large else digest


def named_files(settings: Mapping[str, Any], root: Path, weights: Collection[Path] = ()) -> dict[str, NamedFile]:
    """By name. `weights` are left out, since they have a hash of their own."""
    found: dict[str, NamedFile] = {}

    def add(file: NamedFile) -> None:
        if file.path not in weights and (file.name not in found or found[file.name].is_private > file.is_private):
            found[file.name] = file

    variables = os.environ | settings.get("env", {}) | {"PWD": str(root)}
    for key in _SEARCHED_KEYS:
        for word in _words_under(key, settings.get(key)):
            text = Template(word.text).safe_substitute(variables) if word.key == "up" else word.text
            for file in _files_in(replace(word, text=text), root):
                add(file)
    for config in [file for file in found.values() if file.path.suffix in _CONFIGS]:
        for file in _files_in(_Word(config.key, _config_text(config.path), is_private=True), root):
            if file.path.is_file():  # a config has many plain words, and one may well be a folder's name
                add(file)
    return found


def _words_under(key: str, value: Any, label: str = "") -> Iterator[_Word]:
    if isinstance(value, str) and (label or key) in _COMMAND_KEYS:
        value = _words_read(value)
    if isinstance(value, dict) and (label or key) == "env":
        for name, text in value.items():
            for part in dict.fromkeys((text, *text.split(os.pathsep))):
                yield _Word(key, part, name, is_private=not is_public_variable(name, text))
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _words_under(key, item, name)
    elif isinstance(value, list):
        for before, item in pairwise([None, *value]):
            yield from [_in_command(key, item, before)] if isinstance(item, str) else _words_under(key, item)
    elif isinstance(value, str):
        yield _Word(key, value, label)


def _in_command(key: str, word: str, before: Any) -> _Word:
    """It goes under the key that `varies` would name for it. A program and an image change with the version."""
    flag = word.partition("=")[0] if "=" in word else before if str(before).startswith("-") else ""
    if key in ("up", "down"):
        return _Word("up", word, flag, is_private=True)
    if key == "command" and before is None:
        return _Word("executable", word)
    return _Word("image" if word.endswith(".sif") else key, word, flag)


def _words_read(command: str) -> list[str]:
    """The words of a command line, without the files that it redirects output to."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:  # a here-document, say
        words = command.split()
    written = {word for before, word in pairwise(words) if _WRITES.fullmatch(before)}
    return [word for word in words if word not in written]


def _files_in(word: _Word, root: Path) -> Iterator[NamedFile]:
    """The whole word may be a path, and so may a part: as in `--values=a,b`, in JSON, or the source of a mount."""
    parts = (word.text, *re.split(r"[=,@]", word.text), *_SEPARATORS.split(word.text))
    label, project = plain_name(word.label), root.resolve()
    for name in dict.fromkeys(name for part in parts for name in (part, part.partition(":")[0]) if name):
        path = root / at_home(name)
        if not os.path.exists(path) or not _can_be_input(path.resolve(), project, label):  # noqa: PTH110
            continue
        is_inside = path.resolve().is_relative_to(project)
        is_private = not is_inside and (word.is_private or bool(_CREDENTIAL.search(label)))
        file = NamedFile(word.key, name, path, is_private, dict(islice(_members(path), MAX_FILES + 1)))
        # A large folder elsewhere that is no model or adapter is a shared store, which changes for others' reasons.
        is_store = file.is_large and path.is_dir() and not is_inside and not any(path.glob("*config.json"))
        if 0 < len(file.members) <= MAX_FILES and not is_store:
            is_absolute = is_inside and name.startswith(("/", "~"))
            yield replace(file, name=f"./{path.resolve().relative_to(project)}") if is_absolute else file


def _can_be_input(path: Path, project: Path, label: str) -> bool:
    """False for what is known to change by itself: logs, caches, the system's files, and benchproof's own."""
    own = Project(project)
    if project.is_relative_to(path) or path in (own.specs, own.site, Path.home(), Path("/dev")):
        return False
    if path.is_relative_to(own.runs) or path.parts[1] in ("proc", "sys"):
        return False
    if path.is_dir():
        is_shared = bool(path.stat().st_mode & stat.S_ISVTX)  # as /tmp is
        return not is_shared and not _SCRATCH.search(label)
    return path.suffix not in (".log", ".pid")


def _members(path: Path) -> Iterator[tuple[Path, tuple[int, int]]]:
    for file in _walk(path):
        with suppress(OSError):  # an engine's own files come and go
            if file.is_file() and os.access(file, os.R_OK):
                status = file.stat()
                yield file, (status.st_size, status.st_mtime_ns)


def _walk(path: Path) -> Iterator[Path]:
    yield path
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        yield from (Path(folder, name) for name in names if not name.startswith("."))


def _config_text(path: Path) -> str:
    """Empty for a file that is too long to be a config."""
    with suppress(OSError):
        if path.stat().st_size <= _MAX_CONFIG_BYTES:
            return re.sub(r"(?m)(?:^|\s)#.*", "", path.read_text(encoding="utf-8", errors="replace"))
    return ""


def _sampled_sha256(path: Path) -> str:
    """Of the size, and of pieces that are spread evenly from the first byte to the last."""
    size = path.stat().st_size
    if size <= _SAMPLES * _SAMPLE_BYTES:
        return sha256_file(path)
    with path.open("rb") as file:
        starts = ((size - _SAMPLE_BYTES) * index // (_SAMPLES - 1) for index in range(_SAMPLES))
        return sha256(b"%d:" % size + b"".join(os.pread(file.fileno(), _SAMPLE_BYTES, start) for start in starts))
