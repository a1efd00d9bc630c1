import os
from pathlib import Path

import pytest

from tests.support.lab import Lab
from tests.support.scripted import ScriptedServer
from tests.support.workspace import Workspace

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


@pytest.fixture(autouse=True, scope="session")
def chart_cache(tmp_path_factory):
    """Charts are drawn afresh, while matplotlib's fonts and downloaded models stay where they are."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    os.environ.setdefault("MPLCONFIGDIR", str(cache / "matplotlib"))
    os.environ.setdefault("HF_HOME", str(cache / "huggingface"))
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """An empty project, in a folder whose name has a space and a non-ASCII letter."""
    root = tmp_path / "my prøject"
    root.mkdir()
    monkeypatch.chdir(root)
    return Workspace(root)


@pytest.fixture
def lab(workspace):
    return Lab(workspace)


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
