"""What publishing and verifying need to know from git."""

import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import quote

from benchproof.errors import BenchproofError, InputError
from benchproof.project import Project
from benchproof.record.layout import MANIFEST
from benchproof.report.site.outputs import as_bytes

REMOTE = "origin"
_DRAFT = "refs/benchproof/draft"  # fast-import needs a name to commit under. It is reset before it would be stored.
_GITHUB = re.compile(r"(?:https://(?:[^@/]+@)?|ssh://git@|git@)github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?")


@dataclass(frozen=True)
class Repository:
    root: Path

    def git(self, *args: str, stdin: IO[bytes] | None = None) -> str:
        done = self._run(args, stdin)
        if done.returncode:
            raise BenchproofError(f"`git {args[0]}` failed: {done.stderr.strip()}")
        return done.stdout

    def ask(self, *args: str) -> str | None:
        """The answer, or None if git has none."""
        done = self._run(args)
        return None if done.returncode else done.stdout.strip()

    def head(self) -> str:
        if not (commit := self.commit_of("HEAD")):
            raise InputError("Publishing needs a git repository with a commit. Run `git init`, and commit the project.")
        return commit

    def uncommitted(self, project: Project) -> list[str]:
        """What goes into the site and is not in the commit. An ignored file is as absent there as an untracked one."""
        sources = map(project.show, (project.specs, project.runs, project.docs, project.config))
        inputs = (*sources, f":!{project.show(project.pages)}", ":!*.DS_Store", ":!*/._*")
        changed = self.git("diff", "--name-only", "--relative", "-z", "HEAD", "--", *inputs)
        untracked = self.git("ls-files", "--others", "-z", "--", *inputs)
        return sorted(filter(None, (changed + untracked).split("\0")))

    def commit_of(self, reference: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", f"{reference}^{{commit}}")

    def lacks(self, commit: str, other: str) -> bool:
        """True if `other` has history that `commit` lacks. A shallow clone that doesn't have `other` gives False."""
        return bool(self.ask("rev-list", "--max-count=1", "--end-of-options", other, f"^{commit}", "--"))

    def lost_runs(self) -> dict[str, list[str]]:
        """By report, the runs that some commit before this one has, and the tree lacks."""
        listing = ("log", "--full-history", "-m", "--no-renames", "--relative", "--name-only", "-z", "--format=")
        paths = self.ask(*listing, "--", f":(glob)runs/*/*/{MANIFEST}") if shutil.which("git") else None
        committed = {path.strip() for path in (paths or "").split("\0")} - {""}
        lost: dict[str, list[str]] = {}
        for _, report, run, _ in sorted(path.split("/") for path in committed if not (self.root / path).exists()):
            lost.setdefault(report, []).append(run)
        return lost

    def is_shallow(self) -> bool:
        return bool(shutil.which("git")) and self.ask("rev-parse", "--is-shallow-repository") == "true"

    def web_addresses(self, commit: str) -> tuple[str | None, str | None]:
        """Where GitHub shows the commit, and where it serves the project's files at it."""
        if not (full_name := self.github_name()):
            return None, None
        home, folder = f"https://github.com/{full_name}", quote(self.ask("rev-parse", "--show-prefix") or "")
        return f"{home}/commit/{commit}", f"{home}/raw/{commit}/{folder}"

    def pages_address(self) -> str | None:
        """Where GitHub Pages serves it. A custom domain is reached from there."""
        if not (full_name := self.github_name()):
            return None
        owner, name = full_name.split("/")
        host = f"{owner.lower()}.github.io"
        return f"https://{host}/" if name.lower() == host else f"https://{host}/{name}/"

    def github_name(self) -> str | None:
        """OWNER/REPOSITORY, if the remote is on GitHub."""
        match = _GITHUB.fullmatch(self.ask("config", f"remote.{REMOTE}.url") or "")
        return match[1] if match else None

    def sizes(self, branch: str) -> dict[str, int]:
        entries = (self.ask("ls-tree", "-r", "-l", "-z", "--full-tree", branch) or "").split("\0")
        rows = (entry.split(maxsplit=4) for entry in entries if entry)
        return {row[4]: int(row[3]) for row in rows if row[3].isdigit()}

    def new_commit(self, parent: str | None, message: str, removed: list[str], added: dict[str, bytes | Path]) -> str:
        """Stores a commit that no branch leads to, and returns its hash. Places start at the repository's top.

        fast-import takes the bytes as they are, with no filter or change of line ends, and leaves the index alone.
        """
        # Left to guess, git would put this machine's name into a public commit.
        if not (committer := self.ask("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT")):
            raise InputError("Git doesn't know who commits. Set `user.name` and `user.email` with `git config`.")
        with tempfile.TemporaryFile() as script:
            script.write(f"commit {_DRAFT}\nmark :1\ncommitter {committer}\n".encode())
            script.write(_counted(f"{message}\n".encode()))
            if parent:
                script.write(f"from {parent}\n".encode())
            script.writelines(b"D %b\n" % _quoted(place) for place in removed)
            for place, content in added.items():
                script.write(b"M 100644 inline %b\n%b" % (_quoted(place), _counted(as_bytes(content))))
            script.write(f"\nget-mark :1\nreset {_DRAFT}\n\ndone\n".encode())
            script.seek(0)
            return self.git("fast-import", "--quiet", "--done", stdin=script).strip()

    def _run(self, args: tuple[str, ...], stdin: IO[bytes] | None = None) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                ["git", *args],
                cwd=self.root,
                stdin=stdin,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                check=False,
            )
        except FileNotFoundError:
            raise InputError("Publishing needs git. Install it.") from None


def _counted(data: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(data), data)


def _quoted(place: str) -> bytes:
    return b'"%b"' % re.sub(rb'["\\\n]', lambda match: b"\\%03o" % ord(match[0]), os.fsencode(place))
