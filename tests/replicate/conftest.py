import subprocess

import pytest

from tests.support.lab import Lab
from tests.support.scripted import healthy
from tests.support.workspace import Workspace


class Stranger(Lab):
    """Another person's project beside the user's. Its stored run is made up, and its spec can really be measured."""

    def __init__(self, root, server):
        self.server, self.root = server, root
        self.engine = {"driver": "openai", "url": server.url, "model": "m", "tokenizer": "words"}
        super().__init__(Workspace(root))

    def spec(self, workload=(), engine=(), **keys):
        return super().spec({"ignore_eos": None} | dict(workload), engine=self.engine | dict(engine), **keys)

    def git(self, *args):
        identity = ["-c", "user.name=Their Author", "-c", "user.email=their@example.invalid"]
        done = subprocess.run(["git", *identity, *args], cwd=self.root, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def commit(self):
        self.git("init", "--initial-branch", "main")
        self.git("add", "--all")
        self.git("commit", "--message", "Add results")
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def theirs(workspace, serve, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    return Stranger(workspace.root.parent / "theirs", serve(healthy(5)))
