"""The files of another project that its spec names. They are copied into one folder of the user's project.

They never keep their own places, where a stranger could choose the name of a git hook, a workflow or a template.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from benchproof.errors import InputError
from benchproof.measure.prompts.entries import read_entries
from benchproof.record.hashes import format_sums, sha256
from benchproof.record.layout import slug
from benchproof.replicate.mentions import ADDRESS, FILE_KEYS, MODEL_KEYS, WORD, may_be_path

HOME = "specs/originals"
MAX_FILE_MB = 100  # a larger one could not be pushed to GitHub, and is most likely weights
MAX_FILES = 20_000
MAX_TOTAL_MB = 1024

_SECTIONS = ("engine", "variants", "workloads", "checks")
# Text under these keys is sent or shown, and is never opened.
_NOT_PATHS = ("title", "description", "extra_body", "headers", "instruction", "ready_path", "image", "driver")
_WITH_IMAGES = ("dataset", "file")
_IMAGE_KEYS = ("image", "images", "url", "image_url", "audio_url", "video_url")


@dataclass(frozen=True)
class Copy:
    data: bytes
    is_program: bool


@dataclass
class Named:
    """A file or a folder that the spec names, with all that must be copied for it."""

    copies: dict[str, Copy]  # by their places in their project
    is_data: bool = False  # prompts or cases, as opposed to something that a program reads
    images: list[str] = field(default_factory=list)  # those that it names, and that are not in their project


class TheirFiles:
    def __init__(self, root: Path, report: str, spec_data: dict[str, Any]) -> None:
        self._root = root
        self._bytes = self._count = 0
        self.named: dict[str, Named] = {}
        self.left: dict[str, str] = {}  # why a file that their project has is not copied
        _rewritten(spec_data, self._collect)
        sums = {place: sha256(copy.data) for named in self.named.values() for place, copy in named.copies.items()}
        # Other contents give another folder, so nothing is ever overwritten.
        self.folder = f"{HOME}/{slug(report)}-{sha256(format_sums(sums))[:8]}"

    def relocated(self, spec_data: dict[str, Any]) -> dict[str, Any]:
        """The spec, with each of these files named by its new place."""

        def moved(word: str, _: str) -> str:
            place = os.path.normpath(word)
            return f"{self.folder}/{place}" if place in self.named else word

        return _rewritten(spec_data, moved)

    def used_by(self, spec_data: dict[str, Any]) -> dict[str, Named]:
        """Those that a relocated spec still names, after the user's changes."""
        words: set[str] = set()

        def note(word: str, _: str) -> str:
            words.add(word)
            return word

        _rewritten(spec_data, note)
        return {place: named for place, named in self.named.items() if f"{self.folder}/{place}" in words}

    def _collect(self, word: str, key: str) -> str:
        place = os.path.normpath(word)
        if place not in self.named and (copies := self._read(place)):
            self.named[place] = Named(copies, is_data=key in FILE_KEYS and place in copies)
        if key in _WITH_IMAGES and (named := self.named.get(place)) and not named.images:
            for image in _images(self._root, place):
                beside = os.path.normpath(PurePosixPath(place).parent / image.replace("\\", "/"))
                if beside in named.copies:
                    continue
                if not ADDRESS.match(image) and not image.startswith("~") and (copies := self._read(beside)):
                    named.copies |= copies
                else:
                    named.images.append(image)
        return word

    def _read(self, place: str) -> dict[str, Copy]:
        """Empty for what is not theirs to give. Hidden files, such as .cache/ and .env, belong to one machine."""
        path = self._root / place
        if place == "." or place.startswith(("/", "~", ".")) or "/." in place or not os.path.lexists(path):
            return {}
        if not self._is_inside(path):
            self.left[place] = "it is a link that leads out of their project"
            return {}
        members = [member for member in _members(path) if self._is_inside(member) and member.is_file()]
        if any(member.stat().st_size > MAX_FILE_MB * 2**20 for member in members):
            self.left[place] = f"it is larger than {MAX_FILE_MB} MB"
            return {}
        self._count += len(members)
        self._bytes += sum(member.stat().st_size for member in members)
        if self._count > MAX_FILES or self._bytes > MAX_TOTAL_MB * 2**20:
            raise InputError(
                f"{place}: with it, the files that their spec names are over the limit of {MAX_FILES:,} files or "
                f"{MAX_TOTAL_MB:,} MB."
            )
        return {
            member.relative_to(self._root).as_posix(): Copy(member.read_bytes(), bool(member.stat().st_mode & 0o100))
            for member in members
        }

    def _is_inside(self, path: Path) -> bool:
        """A link to a hidden file, such as git's configuration, leads out of what they have published."""
        real = Path(os.path.realpath(path))
        return real.is_relative_to(self._root) and "/." not in f"/{real.relative_to(self._root).as_posix()}"


def _members(path: Path) -> Iterator[Path]:
    yield path
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__pycache__")))
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def _images(root: Path, place: str) -> list[str]:
    """The files and addresses that a dataset's lines name. benchproof or the server would read them."""
    found: dict[str, None] = {}

    def note(value: Any, key: str = "") -> bool:
        if isinstance(value, dict):
            for name, item in value.items():
                note(item, name.strip().lower())
        elif isinstance(value, list):
            for item in value:
                note(item, key)
        elif isinstance(value, str) and key in _IMAGE_KEYS and value[:5] not in ("", "data:") and "\0" not in value:
            found[value] = None
        return True

    with suppress(InputError):  # measuring will say what is wrong with it
        read_entries(root, place, "prompts", note)
    return list(found)


def _rewritten(spec_data: dict[str, Any], change: Callable[[str, str], str]) -> dict[str, Any]:
    """`change` gets each word that may be a path, with the key that it stands under."""

    def in_text(match: re.Match[str], key: str) -> str:
        is_part = match.string[: match.start()].endswith(("$", "}")) and not match["here"]
        if is_part or not may_be_path(match["word"]):
            return match[0]
        return (match["here"] or "") + change(match["word"], key)

    def walk(value: Any, key: str, are_names: bool = False) -> Any:
        if isinstance(value, dict):
            return {
                name: item if name in _NOT_PATHS and not are_names else walk(item, name) for name, item in value.items()
            }
        if isinstance(value, list):
            return [walk(item, key) for item in value]
        if not isinstance(value, str):
            return value
        # A file's name may hold a space, so the whole value is tried first.
        is_whole = key in FILE_KEYS or key in MODEL_KEYS
        if (is_whole or may_be_path(value)) and (moved := change(value, key)) != value:
            return moved
        return value if is_whole else WORD.sub(lambda match: in_text(match, key), value)

    return {
        key: walk(value, key, key in ("variants", "workloads")) if key in _SECTIONS else value
        for key, value in spec_data.items()
    }
