"""A project in git, with a bare repository as its origin."""

import subprocess


class Repository:
    def __init__(self, workspace, monkeypatch):
        self.root = workspace.root
        self.origin = workspace.root.parent / "origin.git"
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
        self.git("init", "--bare", self.origin)
        self.git("init", "--initial-branch", "main")
        self.git("config", "user.name", "test")
        self.git("config", "user.email", "test@example.invalid")
        self.git("remote", "add", "origin", self.origin)
        workspace.cli("init")

    def git(self, *args):
        return subprocess.run(["git", *args], cwd=self.root, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--message", "Add results")
        return self.git("rev-parse", "HEAD")

    def pages(self, folder):
        """What the origin would serve."""
        self.git("clone", "--branch", "gh-pages", self.origin, folder)
        return folder
