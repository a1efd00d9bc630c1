import os
import sys
from pathlib import Path

import pytest

from tests.support import stand_in
from tests.support.lab import Lab
from tests.support.scripted import ScriptedServer
from tests.support.workspace import Workspace

GPU_LIBRARIES = Path(__file__).parent / "support/gpu_libraries"

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


@pytest.fixture(autouse=True, scope="session")
def chart_cache(tmp_path_factory):
    """Charts are drawn afresh, while matplotlib's fonts and downloaded models stay where they are."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    os.environ.setdefault("MPLCONFIGDIR", str(cache / "matplotlib"))
    os.environ.setdefault("HF_HOME", str(cache / "huggingface"))
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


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


@pytest.fixture(autouse=True)
def gpus(monkeypatch):
    """Hides the machine's GPUs. Call it to give the machine some, such as `gpus(nvidia=8)`."""
    for name in ("CUDA", "HIP", "ROCR"):
        monkeypatch.delenv(f"{name}_VISIBLE_DEVICES", raising=False)
    monkeypatch.syspath_prepend(GPU_LIBRARIES)
    monkeypatch.setenv("PYTHONPATH", str(GPU_LIBRARIES), prepend=os.pathsep)

    def give(nvidia=0, amd=0, lack=""):
        for name, value in {"NVIDIA_GPUS": nvidia, "AMD_GPUS": amd, "GPUS_LACK": lack}.items():
            monkeypatch.setenv(f"TEST_{name}", str(value))

    forget_libraries()
    yield give
    forget_libraries()


def forget_libraries():
    for module in ("pynvml", "amdsmi"):
        sys.modules.pop(module, None)


@pytest.fixture
def vllm(workspace):
    """The keys of a vLLM engine whose program is a stand-in, and whose weights are a file in the project."""
    workspace.write("weights/model.safetensors", "weights")
    return {"driver": "vllm", "executable": stand_in.install(workspace), "model": "./weights", "tokenizer": "words"}
