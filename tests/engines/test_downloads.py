"""Weights are fetched before the first launch. The real Hub is used by `make test-transformers`."""

import json
import shutil
from types import SimpleNamespace

import pytest

from tests.support import stand_in
from tests.support.llama_cpp import REPOSITORY
from tests.support.scripted import plain

WORKLOADS = {"w": {"input_tokens": 4, "output_tokens": 2, "requests": 1, "warmup": 0}}
COMMIT = "ab" * 20
GB = 10**9
FILES = {"model-1.safetensors": 3 * GB, "model-2.safetensors": 3 * GB, "config.json": 10}
UNUSED = {"consolidated.safetensors": 6 * GB, "pytorch_model.bin": 6 * GB, "original/model.safetensors": 6 * GB}


@pytest.fixture
def hub(serve, workspace, monkeypatch):
    """A Hub that lists every repository, and gives no file."""
    siblings = [{"rfilename": name, "size": size} for name, size in (FILES | UNUSED).items()]
    listing = json.dumps({"id": "a/a", "sha": COMMIT, "siblings": siblings}).encode()
    server = serve(lambda request: plain(200, listing) if "blobs=" in request.path else plain(403))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=server.free))
    server.free, server.env = 10 * GB, {"HF_ENDPOINT": server.url, "HF_HUB_CACHE": str(workspace.root / "hub")}
    return server


def test_what_the_cache_lacks_of_all_models_and_their_drafters_must_fit_the_disk(workspace, vllm, hub):
    workspace.write(f"hub/models--a--a/snapshots/{COMMIT}/model-1.safetensors", "one shard")
    variants = {"a": {"model": "a/a"}, "b": {"model": "a/a", "speculative": {"method": "draft", "model": "b/b"}}}
    workspace.spec(engine=vllm | {"env": hub.env}, variants=variants, workloads=WORKLOADS)
    hub.free = 8 * GB
    assert "8.00 GB free, and needs 9.00 for the weights" in workspace.cli("run", "r", expect=2).stderr
    hub.free = GB // 100
    assert "0.01 GB free, and needs 0.20 for a run" in workspace.cli("run", "r", expect=2).stderr


def test_a_mirror_that_lists_no_sizes_is_asked_for_each(workspace, vllm, hub, serve):
    listing = json.dumps({"id": "a/a", "sha": COMMIT, "siblings": [{"rfilename": name} for name in FILES]}).encode()

    def answer(request):
        if "blobs=" in request.path:
            return plain(200, listing)
        return [b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % FILES[request.path.rpartition("/")[2]]]

    env = hub.env | {"HF_ENDPOINT": serve(answer).url}
    workspace.spec(engine=vllm | {"model": "a/a", "env": env}, workloads=WORKLOADS)
    hub.free = 5 * GB
    assert "5.00 GB free, and needs 6.00 for the weights" in workspace.cli("run", "r", expect=2).stderr


def test_a_download_that_fails_starts_nothing(workspace, vllm, hub):
    workspace.spec(engine=vllm | {"model": "a/a", "env": hub.env}, workloads=WORKLOADS)
    errors = workspace.cli("run", "r", expect=2).stderr
    assert "downloading 6.00 GB of a/a" in errors
    assert "a/a could not be downloaded" in errors
    assert (stand_in.starts(workspace), workspace.runs()) == ([], [])


def test_an_engine_that_needs_no_weights_gets_none(workspace, vllm, hub):
    keys = {"model": "a/a", "env": hub.env, "args": ["--load-format", "dummy"]}
    workspace.spec(engine=vllm | keys, workloads=WORKLOADS, rounds=1)
    workspace.cli("run", "r")
    assert hub.received == []


@pytest.mark.transformers
def test_real_weights_are_there_before_the_engine_starts(workspace, vllm):
    wrap = ["sh", "-c", 'ls hub/*/snapshots/* > had; exec "$@"', "sh"]
    keys = {"model": REPOSITORY, "env": {"HF_HUB_CACHE": "hub"}, "wrap": wrap}
    workspace.spec(engine=vllm | keys, workloads=WORKLOADS, rounds=1)
    assert f"downloading 0.27 GB of {REPOSITORY}" in workspace.cli("run", "r").stderr
    assert {"model.safetensors", "config.json", "tokenizer.json"} <= set((workspace.root / "had").read_text().split())
    assert len(workspace.runs()[0].manifest.launches[0].model_revision) == 40
    assert "downloading" not in workspace.cli("run", "r").stderr
