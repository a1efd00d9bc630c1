"""What publishing and verifying need to know from git."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from benchproof.errors import BenchproofError, InputError
from benchproof.record.layout import MANIFEST

REMOTE = "origin"
_GITHUB = re.compile(r"(?:https://(?:[^@/]+@)?|ssh://git@|git@)github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?")


@dataclass(frozen=True)
class Repository:
    root: Path

    def git(self, *args: str) -> str:
        done = self._run(args)
        if done.returncode:
            raise BenchproofError(f"`git {args[0]}` failed: {done.stderr.strip()}")
        return done.stdout

    def ask(self, *args: str) -> str | None:
        """The answer, or None if git has none."""
        done = self._run(args)
        return None if done.returncode else done.stdout.strip()

    def head(self) -> str:
        if not (commit := self.ask("rev-parse", "--verify", "HEAD")):
            raise InputError("Publishing needs a git repository with a commit. Run `git init`, and commit the project.")
        return commit

    def uncommitted(self) -> list[str]:
        """What goes into the site and is not in the commit. An ignored file is as absent there as an untracked one."""
        inputs = ("specs", "runs", "docs", "mkdocs.yml", ":!docs/reports", ":!*.DS_Store", ":!*/._*")
        changed = self.git("diff", "--name-only", "--relative", "-z", "HEAD", "--", *inputs)
        untracked = self.git("ls-files", "--others", "-z", "--", *inputs)
        return sorted(filter(None, (changed + untracked).split("\0")))

    def lost_runs(self) -> dict[str, list[str]]:
        """By report, the runs that some commit before this one has, and the tree lacks."""
        listing = ("log", "--full-history", "-m", "--no-renames", "--relative", "--name-only", "-z", "--format=")
        paths = self.ask(*listing, "--", f":(glob)runs/*/*/{MANIFEST}") if shutil.which("git") else None
        committed = {path.strip() for path in (paths or "").split("\0")} - {""}
        lost: dict[str, list[str]] = {}
        for _, report, run, _ in sorted(path.split("/") for path in committed if not (self.root / path).exists()):
            lost.setdefault(report, []).append(run)
        return lost

    def web_addresses(self, commit: str) -> tuple[str | None, str | None]:
        """Where GitHub shows the commit, and where it serves the project's files at it."""
        if not (match := self._on_github()):
            return None, None
        home, folder = f"https://github.com/{match[1]}", quote(self.ask("rev-parse", "--show-prefix") or "")
        return f"{home}/commit/{commit}", f"{home}/raw/{commit}/{folder}"

    def pages_address(self) -> str | None:
        """Where GitHub Pages serves it. A custom domain is reached from there."""
        if not (match := self._on_github()):
            return None
        owner, name = match[1].split("/")
        host = f"{owner.lower()}.github.io"
        return f"https://{host}/" if name.lower() == host else f"https://{host}/{name}/"

    def _on_github(self) -> re.Match[str] | None:
        return _GITHUB.fullmatch(self.ask("config", f"remote.{REMOTE}.url") or "")

    def sizes(self, branch: str) -> dict[str, int]:
        entries = (self.ask("ls-tree", "-r", "-l", "-z", "--full-tree", branch) or "").split("\0")
        rows = (entry.split(maxsplit=4) for entry in entries if entry)
        return {row[4]: int(row[3]) for row in rows if row[3].isdigit()}

    def _run(self, args: tuple[str, ...]) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(["git", *args], cwd=self.root, capture_output=True, encoding="utf-8", check=False)
        except FileNotFoundError:
            raise InputError("Publishing needs git. Install it.") from None
