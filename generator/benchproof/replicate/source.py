"""Opens another person's project, from a folder or a git address, without running anything of theirs.

A checkout would run hooks and filters, and fetch submodules. So a clone gets none, and its files are written out here
as git stores them. A folder's own git configuration can name programs too, so only commands that start none are used.
"""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from benchproof.errors import InputError
from benchproof.project import Project
from benchproof.record.secrets import MASK
from benchproof.report.site.git.repository import Repository

MAX_TREE_GB = 8
MAX_TREE_FILES = 500_000

_PROTOCOLS = "https:http:ssh:git:file"
_URL = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_SCP = re.compile(r"(?:[^@/]+@)?[\w.-]+:(?!:)")  # as in git@host:path
_LINK, _PROGRAM = "120000", "100755"


@dataclass(frozen=True)
class Theirs:
    project: Project
    name: str  # its address without credentials, or its folder's name
    is_folder: bool
    commit: str | None

    @property
    def author(self) -> str | None:
        """The name on the commit, without its mail address."""
        text = self._object("commit", self.commit) if self.commit else None
        match = re.search(rb"^author (.+?) <", text or b"", re.MULTILINE)
        return match[1].decode(errors="replace")[:200] if match else None

    def is_committed(self, path: Path) -> bool:
        return self._object("blob", f"{self.commit}:./{self.project.show(path)}") == path.read_bytes()

    def refuse_links_out(self) -> None:
        """Their runs are read without the user's leave, so none may lead to a file of the user's."""
        for folder, folders, names in os.walk(self.project.inside(self.project.runs)):
            for path in (Path(folder, name) for name in (*folders, *names)):
                if path.is_symlink():
                    self.project.inside(path)

    def lost_runs(self, report: str) -> list[str]:
        """Those that an earlier commit has. A folder's history is not searched, as that obeys its configuration."""
        return [] if self.is_folder else Repository(self.project.root).lost_runs().get(report, [])

    def _object(self, kind: str, name: str) -> bytes | None:
        return _answer(self.project.root, "cat-file", kind, name)


class _Entry(NamedTuple):
    mode: str
    blob: str
    size: int
    path: PurePosixPath


@contextmanager
def opened(source: str, own: Project) -> Iterator[Theirs]:
    """A clone lasts as long as the block. `own` is the project that is to measure."""
    path = Path(os.path.expanduser(source))  # noqa: PTH111  (Path's raises for an unknown user)
    if source and os.path.isdir(path) and not _is_bare(path):  # noqa: PTH112  (and for an overlong name)
        yield _folder(path.resolve(), source, own)
        return
    address, _, reference = source.partition("#")
    if os.path.isdir(address):  # noqa: PTH112
        address = Path(address).resolve().as_uri()
    if not (_URL.match(address) or _SCP.match(address)) or address.startswith("-"):
        raise InputError(f"{public_address(address)}: there is no such folder, and it is no git address.")
    with tempfile.TemporaryDirectory(prefix="benchproof-original-") as scratch:
        yield _cloned(address, reference, Path(scratch).resolve())


def public_address(address: str) -> str:
    """Without a password, a token or a query. An address on this machine keeps only its last part."""
    if not _URL.match(address):
        return re.sub(r"^([^@/:]+):[^@]*@", r"\1@", address)
    scheme, _, rest = address.partition("://")
    if scheme.lower() == "file":
        return f"the local repository {PurePosixPath(unquote(rest)).name}"
    # A password may hold a slash that was never escaped.
    return f"{scheme}://{rest.partition('?')[0].rpartition('@')[2]}"


def _is_bare(folder: Path) -> bool:
    return (folder / "HEAD").is_file() and (folder / "objects").is_dir() and not (folder / "specs").exists()


def _folder(root: Path, given: str, own: Project) -> Theirs:
    if own.root.is_relative_to(root):
        raise InputError(
            f"This folder is part of {given}, which a replication never changes. Run the command in a project of your "
            "own, or in an empty folder."
        )
    if not (root / "specs").is_dir():
        raise InputError(f"{given}: it has no specs/ folder, so it is no benchproof project.")
    return Theirs(Project(root), root.name, True, _commit(root, "HEAD"))


def _cloned(address: str, reference: str, root: Path) -> Theirs:
    name = public_address(address)
    clone = ["clone", "--quiet", "--no-checkout", "--no-recurse-submodules", "--template=", "--", address, str(root)]
    try:
        done = _git(root, clone, _PROTOCOLS)
    except FileNotFoundError:
        raise InputError("A git address needs git. Install it, or give the project's folder.") from None
    if done.returncode:
        said = _without_credentials(done.stderr.decode(errors="replace").strip(), address)
        raise InputError(f"{name}: git could not clone it. {said}")
    commit = _commit(root, reference or "HEAD") or (_commit(root, f"origin/{reference}") if reference else None)
    if commit is None:
        raise InputError(f"{name}: it has no commit" + (f", tag or branch '{reference}'." if reference else "."))
    _git(root, ["update-ref", "--no-deref", "HEAD", commit])
    _write_out(root, _entries(root, commit, name))
    if not (root / "specs").is_dir():
        raise InputError(
            f"{name}: it has no specs/ folder at its top. If the project is further in, clone it, and give that folder."
        )
    return Theirs(Project(root), name, False, commit)


def _without_credentials(text: str, address: str) -> str:
    login = address.partition("://")[2].rpartition("@")[0]
    with suppress(ValueError):
        for secret in filter(None, (login, *login.split(":"), urlsplit(address).query)):
            text = text.replace(secret, MASK).replace(unquote(secret), MASK)
    return text


def _commit(root: Path, reference: str) -> str | None:
    found = _answer(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{reference}^{{commit}}")
    return found.decode().strip() if found else None


def _entries(root: Path, commit: str, name: str) -> list[_Entry]:
    """The commit's files and links. A submodule is neither."""
    entries = []
    for line in (_answer(root, "ls-tree", "-r", "-l", "-z", commit) or b"").split(b"\0")[:-1]:
        facts, _, place = line.partition(b"\t")
        mode, kind, blob, size = facts.decode().split()
        path = PurePosixPath(os.fsdecode(place))
        if path.is_absolute() or {"..", ".git"} & {part.lower() for part in path.parts}:
            raise InputError(f"{name}: it has a file at {path}, which git itself would refuse to write.")
        if kind == "blob":
            entries.append(_Entry(mode, blob, int(size), path))
    if len(entries) > MAX_TREE_FILES or sum(entry.size for entry in entries) > MAX_TREE_GB * 10**9:
        raise InputError(f"{name}: it is over the limit of {MAX_TREE_GB} GB or {MAX_TREE_FILES:,} files.")
    return entries


def _write_out(root: Path, entries: list[_Entry]) -> None:
    """Links come last, and nothing is written through one."""
    command = ["git", "cat-file", "--batch"]
    with subprocess.Popen(command, cwd=root, env=_environment(), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as git:
        assert git.stdin and git.stdout
        for entry in sorted(entries, key=lambda entry: entry.mode == _LINK):
            git.stdin.write(f"{entry.blob}\n".encode())
            git.stdin.flush()
            git.stdout.readline()
            data, path = git.stdout.read(entry.size + 1)[:-1], root / entry.path
            if os.path.lexists(path) or os.path.realpath(path.parent) != str(path.parent):
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            if entry.mode == _LINK:
                path.symlink_to(os.fsdecode(data.partition(b"\0")[0]) or ".")
            else:
                path.write_bytes(data)
                path.chmod(0o755 if entry.mode == _PROGRAM else 0o644)


def _answer(root: Path, *args: str) -> bytes | None:
    """None if git has none, or is not installed: a folder needs no git."""
    with suppress(FileNotFoundError):
        done = _git(root, list(args))
        return None if done.returncode else done.stdout
    return None


def _git(root: Path, args: list[str], protocols: str = "") -> subprocess.CompletedProcess[bytes]:
    command = ["git", "-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", *args]
    return subprocess.run(command, cwd=root, env=_environment(protocols), capture_output=True, check=False)


def _environment(protocols: str = "") -> dict[str, str]:
    """With no protocol allowed, a partial clone can't fetch a missing object through a program that it names."""
    elsewhere = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    inherited = {name: value for name, value in os.environ.items() if name not in elsewhere}
    return inherited | {"GIT_ALLOW_PROTOCOL": protocols, "GIT_NO_REPLACE_OBJECTS": "1"}
