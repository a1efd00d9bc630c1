import os

import pytest

from tests.support.scripted import ScriptedServer
from tests.support.workspace import Workspace

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """An empty project, in a folder whose name has a space and a non-ASCII letter."""
    root = tmp_path / "my prøject"
    root.mkdir()
    monkeypatch.chdir(root)
    return Workspace(root)


@pytest.fixture
def serve():
    """Starts scripted servers on loopback, and stops them after the test."""
    servers = []

    def start(script, **options):
        servers.append(ScriptedServer(script, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()
