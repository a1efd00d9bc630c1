"""Where an engine is launched: from a program, an image or behind a wrap; and what the run records of it."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

from tests.support import stand_in
from tests.support.scripted import healthy
from tests.support.workspace import is_running, wait_until

pytestmark = pytest.mark.slow

SMALL = {"workloads": {"w": {"input_tokens": 4, "output_tokens": 2, "requests": 2, "warmup": 0}}, "rounds": 1}
DIGEST = "example/vllm@sha256:" + "ab" * 32
# Has the image only once it is pulled. Like a daemon, it runs the container outside the caller's process group.
RUNTIME = f"""#!{sys.executable}
import json, os, pathlib, signal, subprocess, sys
words = sys.argv[1:]
with open("calls.jsonl", "a") as file:
    print(json.dumps(words), file=file)
if words[0] == "pull":
    if "missing" in words[1]:
        sys.exit("manifest unknown")
    pathlib.Path("pulled").touch()
elif words[0] == "image":
    print(json.dumps([{{"RepoDigests": ["{DIGEST}"]}}])) if os.path.exists("pulled") else sys.exit(1)
elif words[0] == "run":
    command = [words[words.index("--entrypoint") + 1], *words[words.index("{DIGEST}") + 1 :]]
    passed = {{name: os.environ[name] for flag, name in zip(words, words[1:]) if flag == "--env"}}
    subprocess.run(command, start_new_session=True, env=passed)
else:
    os.kill(json.loads(open("starts.jsonl").readlines()[-1])["pid"], signal.SIGKILL)
"""


@pytest.fixture
def runtime(workspace, monkeypatch):
    """Puts a stand-in for Docker and Podman on PATH. Returns a function that lists the calls to it."""
    for name in ("docker", "podman"):
        workspace.write(f"tools/{name}", RUNTIME.encode()).chmod(0o755)
    monkeypatch.setenv("PATH", str(workspace.root / "tools"), prepend=os.pathsep)
    monkeypatch.setenv("HF_HOME", str(workspace.root / "hub"))
    return lambda: [json.loads(line) for line in (workspace.root / "calls.jsonl").read_text().splitlines()]


def test_replicas_take_their_own_gpus_and_share_the_load(workspace, vllm, gpus, monkeypatch):
    gpus(nvidia=8)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")
    workspace.spec(engine=vllm | {"tensor_parallel": 2, "replicas": 2}, **SMALL)
    workspace.cli("run", "r")
    assert sorted(start["env"]["CUDA_VISIBLE_DEVICES"] for start in stand_in.starts(workspace)) == ["4,5", "6,7"]
    assert [request.replica for request in workspace.rounds()[0].requests] == [0, 1]
    [launch] = workspace.runs()[0].manifest.launches
    assert [gpu.uuid for gpu in launch.gpus] == ["GPU-4abc", "GPU-5abc", "GPU-6abc", "GPU-7abc"]
    assert {(gpu.name, gpu.driver_version, gpu.power_limit_w) for gpu in launch.gpus} == {
        ("NVIDIA Test", "580.65", 700)
    }
    listing = f"{hashlib.sha256(b'weights').hexdigest()}  model.safetensors\n"
    assert launch.model_revision == f"sha256:{hashlib.sha256(listing.encode()).hexdigest()}"
    report = workspace.export()
    assert report["cells"][0]["output_tok_s_per_gpu"] == pytest.approx(report["cells"][0]["output_tok_s"] / 4)
    assert [figure["value"] for figure in report["figures"] if figure["metric"] == "kv_cache_tokens"] == [2 * 12_345]


def test_a_list_of_urls_is_balanced_by_fewest_open_requests(workspace, serve):
    def until_the_other_is_done(_):
        wait_until(lambda: len(quick.received) == 7)
        return healthy()

    quick, slow = serve(healthy()), serve(until_the_other_is_done)
    workloads = {"w": {"dataset": workspace.dataset(), "concurrency": 2, "requests": 8, "warmup": 0}}
    workspace.spec(engine={"driver": "openai", "url": [quick.url, slow.url]}, workloads=workloads, rounds=1)
    workspace.cli("run", "r")
    assert Counter(request.replica for request in workspace.rounds()[0].requests) == {0: 7, 1: 1}


def test_each_variant_runs_its_own_program_and_its_word_is_checked(workspace, vllm, gpus):
    gpus(nvidia=1)
    programs = {name: stand_in.install(workspace, version=name, folder=f"venv {name}") for name in ("0.32.1", "0.34.0")}
    variants = {
        "old": {"executable": programs["0.32.1"], "version": "0.32"},
        "new": {"executable": programs["0.34.0"], "version": "0.33"},
    }
    workspace.spec(engine=vllm, variants=variants, **SMALL)
    workspace.cli("run", "r")
    old, new = workspace.runs()[0].manifest.launches
    assert (old.engine_version, old.notes) == ("0.32.1", [])
    assert new.notes == ["The spec gives version as 0.33, and the engine reports 0.34.0."]


def test_an_image_is_pulled_pinned_and_removed(workspace, vllm, gpus, runtime):
    gpus(nvidia=2)
    keys = {"image": "example/vllm:nightly", "tensor_parallel": 2, "env": {"HF_TOKEN": "planted-1"}}
    workspace.spec(engine=vllm | keys, **SMALL)
    workspace.cli("run", "r")
    _, pull, _, run, remove = runtime()
    assert pull == ["pull", "example/vllm:nightly"]
    assert run[run.index("--gpus") + 1] == '"device=GPU-0abc,GPU-1abc"'
    assert run[run.index(DIGEST) + 1] == "serve"
    assert "HF_TOKEN" in run
    assert "planted" not in str(run)
    assert remove == ["rm", "--force", run[run.index("--name") + 1]]
    assert workspace.runs()[0].manifest.launches[0].image_digest == DIGEST
    wait_until(lambda: not is_running(stand_in.starts(workspace)[0]["pid"]))


def test_every_launch_of_an_image_finds_the_last_ones_compile_cache(workspace, vllm, gpus, runtime):
    gpus(nvidia=1)
    keys = {"image": "example/vllm", "env": {"CUDA_CACHE_PATH": "/mine"}}
    workspace.spec(engine=vllm | keys, **SMALL | {"rounds": 2})
    workspace.cli("run", "r")
    first, second = (set(pairwise(call)) for call in runtime() if call[0] == "run")
    assert ("--security-opt", "label=disable") in first
    mounts = [value.split(":") for flag, value in first & second if flag == "--volume"]
    env = stand_in.starts(workspace)[1]["env"]
    for name in ("VLLM_CACHE_ROOT", "SGLANG_CACHE_DIR", "TRITON_CACHE_DIR", "FLASHINFER_WORKSPACE_BASE"):
        [(outside, _)] = (mount for mount in mounts if env[name].startswith(f"{mount[1]}/"))
        assert Path(outside).is_dir()
    assert env["CUDA_CACHE_PATH"] == "/mine"


@pytest.mark.parametrize("driver", ["vllm", "sglang"])
def test_a_container_gets_the_api_key_and_its_runtime_no_word_of_it(workspace, vllm, runtime, monkeypatch, driver):
    monkeypatch.setenv("MINE", "planted-1")
    keys = {"driver": driver, "executable": stand_in.install(workspace, driver), "api_key_env": "MINE", "gpus": 0}
    workspace.spec(engine=vllm | keys | {"image": "example/vllm"}, **SMALL)
    said = workspace.cli("run", "r").output
    assert "planted-1" in str(stand_in.starts(workspace))
    assert ("planted" in str(runtime()) + workspace.stored_text(), "without the API key" in said) == (False, False)


def test_a_container_does_not_outlive_a_killed_benchproof(workspace, vllm, gpus, runtime):
    gpus(nvidia=1)
    workspace.write("loading", "")
    workspace.spec(engine=vllm | {"image": "example/vllm"}, **SMALL)
    with workspace.spawn("run", "r") as running:
        [start] = wait_until(lambda: stand_in.starts(workspace))
        running.kill()
    wait_until(lambda: not is_running(start["pid"]))


def test_an_image_that_cannot_be_had_stops_the_run_before_it_starts(workspace, vllm, gpus, runtime):
    gpus(nvidia=1)
    workspace.spec(engine=vllm | {"image": "example/missing"}, **SMALL)
    assert "could not get the image example/missing: manifest unknown" in workspace.cli("run", "r", expect=2).stderr
    assert workspace.runs() == []


@pytest.mark.parametrize(
    ("machine", "name", "expected"),
    [
        ("nvidia", "podman", "--device nvidia.com/gpu=GPU-1abc "),
        ("amd", "docker", "--device /dev/kfd --device /dev/dri --group-add video --env HIP_VISIBLE_DEVICES=1 "),
    ],
)
def test_a_container_is_shown_its_replicas_gpus(workspace, vllm, gpus, machine, name, expected):
    gpus(**{machine: 2})
    workspace.spec(engine=vllm | {"image": "a/b", "container_runtime": name, "replicas": 2}, **SMALL)
    first, second = (line for line in workspace.cli("plan", "r").stdout.splitlines() if f"{name} run" in line)
    assert (expected in first, expected in second) == (False, True)


def container_words(workspace, **engine):
    workspace.spec(engine=engine | {"tokenizer": "words"}, **SMALL)
    [line] = (line for line in workspace.cli("plan", "r").stdout.splitlines() if "docker run" in line)
    return shlex.split(line)


def test_a_container_gets_the_jobs_amd_gpus_under_the_machines_numbers(workspace, vllm, monkeypatch):
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "4,5")
    assert "HIP_VISIBLE_DEVICES=4,5" in container_words(workspace, **vllm, image="a/b", tensor_parallel=2)


def test_a_hub_snapshot_is_mounted_with_the_blobs_that_it_links_to(workspace, vllm, tmp_path):
    blobs, snapshot = tmp_path / "model/blobs", tmp_path / "model/snapshots/abc"
    for folder in (blobs, snapshot):
        folder.mkdir(parents=True)
    (blobs / "123").write_text("weights")
    (snapshot / "model.safetensors").symlink_to("../../blobs/123")
    words = container_words(workspace, **vllm | {"model": str(snapshot)}, image="a/b")
    assert {f"{blobs}:{blobs}:ro", f"{snapshot}:{snapshot}:ro"} <= set(words)


def test_llama_cpps_cuda_image_gets_a_gpu_and_finds_its_libraries(workspace, gpus):
    gpus(nvidia=2)
    keys = {"driver": "llama.cpp", "model": "a/b:Q4_0"}
    assert "--gpus" not in container_words(workspace, **keys, image="ghcr.io/ggml-org/llama.cpp:server")
    words = container_words(workspace, **keys, image=(image := "ghcr.io/ggml-org/llama.cpp:server-cuda"))
    assert words[words.index("--gpus") + 1] == '"device=GPU-0abc"'
    before = [words[words.index("--entrypoint") + 1], *words[words.index(image) + 1 : words.index("/app/llama-server")]]
    shown = subprocess.check_output([*before, "/usr/bin/printenv", "LD_LIBRARY_PATH"], env={"LD_LIBRARY_PATH": "/cuda"})
    assert shown == b"/app:/cuda\n"


def test_gpus_reach_an_engine_whose_wrap_clears_the_environment(workspace, vllm, gpus):
    gpus(nvidia=2)
    workspace.spec(engine=vllm | {"wrap": "env -i PLACE={replica}", "replicas": 2}, **SMALL)
    workspace.cli("run", "r")
    seen = {start["env"]["PLACE"]: start["env"]["CUDA_VISIBLE_DEVICES"] for start in stand_in.starts(workspace)}
    assert seen == {"0": "0", "1": "1"}


def test_weights_that_change_during_a_run_end_that_variant(workspace, vllm, gpus):
    gpus(nvidia=1)
    wrap = ["sh", "-c", 'echo more >> weights/model.safetensors; exec "$@"', "sh"]
    workspace.spec(engine=vllm | {"wrap": wrap}, **SMALL | {"rounds": 2})
    assert "The set-up changed in the course of the run: the model" in workspace.cli("run", "r", expect=1).stderr
    assert [round_.number for round_ in workspace.rounds()] == [1]
