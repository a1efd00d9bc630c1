"""Weights are fetched before the first launch. The real Hub is used by `make test-transformers`."""

import json
import shutil
from hashlib import sha256
from types import SimpleNamespace

import pytest

from benchproof.engines import Engine
from benchproof.engines.downloads import wanted_downloads
from benchproof.engines.registry import make_driver
from tests.support import stand_in
from tests.support.llama_cpp import REPOSITORY
from tests.support.scripted import CLOSE, plain

WORKLOADS = {"w": {"input_tokens": 4, "output_tokens": 2, "requests": 1, "warmup": 0}}
COMMIT = "ab" * 20
GB = 10**9
INDEX = "model.safetensors.index.json"
FILES = {"model-1.safetensors": 3 * GB, "model-2.safetensors": 3 * GB, "config.json": 10}
UNUSED = {"pytorch_model.bin.index.json": 10, "pytorch_model.bin": 6 * GB, "original/model.safetensors": 6 * GB}


@pytest.fixture
def hub(serve, workspace, monkeypatch):
    """A mirror that lists every repository, with no sizes and no tree. It describes any file, and gives small ones."""

    def answer(request):
        if "/resolve/" not in request.path:
            listing = {"id": "a/a", "sha": COMMIT, "siblings": [{"rfilename": name} for name in server.files]}
            return plain(404) if "/tree/" in request.path else plain(200, json.dumps(listing).encode())
        name = request.path.partition("/resolve/main/")[2]
        if (size := server.files[name]) is None:
            return plain(404)
        content = server.index if name == INDEX else b"x" * min(size, 10)
        size = len(content) if name == INDEX else size
        if server.gated or (request.method == "GET" and size >= GB):
            return plain(403)
        head = f'HTTP/1.1 200 OK\r\nX-Repo-Commit: {server.commit}\r\nETag: "{sha256(name.encode()).hexdigest()}"\r\n'
        return [f"{head}Content-Length: {size}\r\n\r\n".encode(), content if request.method == "GET" else b""]

    server = serve(answer)
    server.files, server.commit, server.gated = FILES | UNUSED, COMMIT, False
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=server.free))
    server.free, server.env = 10 * GB, {"HF_ENDPOINT": server.url, "HF_HUB_CACHE": str(workspace.root / "hub")}
    return server


@pytest.mark.slow
def test_what_the_cache_lacks_of_all_models_and_their_drafters_must_fit_the_disk(workspace, vllm, hub):
    workspace.write(f"hub/models--a--a/snapshots/{COMMIT}/model-1.safetensors", "one shard")
    variants = {"a": {"model": "a/a"}, "b": {"model": "a/a", "speculative": {"method": "draft", "model": "b/b"}}}
    workspace.spec(engine=vllm | {"env": hub.env}, variants=variants, workloads=WORKLOADS)
    hub.free = 8 * GB
    assert "8.00 GB free, and needs 9.00 for the weights" in workspace.cli("run", "r", expect=2).stderr
    hub.free = GB // 100
    assert "0.01 GB free, and needs 0.20 for a run" in workspace.cli("run", "r", expect=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize("commit", [COMMIT, "cd" * 20], ids=["as listed", "another commit"])
def test_each_needed_file_is_fetched_once(workspace, vllm, hub, commit):
    hub.files, hub.commit = dict.fromkeys(FILES | UNUSED, 10) | {"listed-only.json": None}, commit
    workspace.spec(engine=vllm | {"model": "a/a", "env": hub.env}, workloads=WORKLOADS, rounds=1)
    assert "downloading" in workspace.cli("run", "r").stderr
    snapshot = workspace.root / "hub/models--a--a/snapshots" / commit
    assert {file.name: file.read_text() for file in snapshot.iterdir()} == dict.fromkeys(FILES, "x" * 10)
    assert "downloading" not in workspace.cli("run", "r").stderr


def needed(workspace, hub, names, indexed=(), **keys):
    hub.files = dict.fromkeys(names, 10)
    hub.index = json.dumps({"weight_map": dict(enumerate(indexed))}).encode()
    [download] = wanted_downloads(make_driver(Engine(**{"model": "a/a"} | keys, env=hub.env)), workspace.root)
    return set(download.missing())


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"driver": "vllm"}, "consolidated.safetensors"),
        ({"driver": "vllm", "args": ["--load-format", "hf"]}, "model.safetensors"),
        ({"driver": "sglang"}, "model.safetensors"),
        ({"driver": "sglang", "model": "a/Mistral-Small-4-119B"}, "consolidated.safetensors"),
        ({"driver": "sglang", "args": ["--load-format=mistral"]}, "consolidated.safetensors"),
        ({"driver": "transformers"}, "model.safetensors"),
    ],
    ids=str,
)
def test_of_two_forms_of_the_weights_each_engine_gets_the_one_that_it_loads(workspace, hub, keys, expected):
    names = ["consolidated.safetensors", "model.safetensors", "params.json"]
    assert needed(workspace, hub, names, **keys) == {expected, "params.json"}


def test_the_index_says_which_shards_are_needed(workspace, hub):
    indexed = ["model-1-of-2.safetensors", "mtp.safetensors", "experts/0.safetensors"]
    others = ["model-1-of-9.safetensors", "original/model.safetensors", "consolidated.safetensors.index.json"]
    names = [INDEX, *indexed, *others, "vision.safetensors"]
    found = needed(workspace, hub, names, [*indexed, "../not-listed.safetensors"], driver="sglang")
    assert found == {*indexed, "vision.safetensors"}


def test_an_index_of_files_that_are_gone_is_passed_over(workspace, hub):
    found = needed(workspace, hub, [INDEX, "model.safetensors"], ["model-1-of-2.safetensors"], driver="vllm")
    assert found == {"model.safetensors"}


def test_weights_that_two_engines_share_need_room_once(workspace, vllm, hub):
    variants = {"a": {}, "b": {"driver": "sglang"}}
    workspace.spec(engine=vllm | {"model": "a/a", "env": hub.env}, variants=variants, workloads=WORKLOADS)
    assert "downloading 6.00 GB" in workspace.cli("run", "r", expect=2).stderr


def test_a_hub_that_drops_the_connection_is_known_by_its_librarys_own_error(workspace, serve):
    """`make test-lowest` runs this with huggingface-hub 1, which has another HTTP library."""
    env = {"HF_ENDPOINT": serve([CLOSE]).url}
    [download] = wanted_downloads(make_driver(Engine(driver="vllm", model="a/a", env=env)), workspace.root)
    with pytest.raises(OSError, match="disconnected"):
        download.missing()


def test_a_gated_model_is_refused_before_anything_is_fetched(workspace, vllm, hub):
    hub.gated = True
    workspace.spec(engine=vllm | {"model": "a/a", "env": hub.env}, workloads=WORKLOADS)
    errors = workspace.cli("run", "r", expect=2).stderr
    assert "A gated model needs HF_TOKEN" in errors
    assert "downloading" not in errors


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
