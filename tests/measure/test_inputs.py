"""A changed input is another measurement, and what a launch writes is no input."""

import hashlib
import json
import signal
import sys

import pytest
from msgspec import structs
from PIL import Image

from benchproof.measure.inputs import LaunchFiles
from benchproof.record import writer
from benchproof.record.types import Manifest
from tests.support.scripted import healthy, plain
from tests.support.workspace import wait_until

WORKLOADS = {"w": {"input_tokens": 4, "output_tokens": 2, "requests": 1, "warmup": 0}}
# A server that reads its speed from a config, rewrites `state` as it starts, and adds to `requests` as it serves.
SERVER = """
import asyncio, pathlib, sys, time
from benchproof import sim_server
_, port, _, config, state, requests = sys.argv
pathlib.Path(state).write_text(port)
class Server(sim_server.SimServer):
    async def stream(self, *arguments):
        with open(requests, "a") as file:
            print(time.time(), file=file)
        await super().stream(*arguments)
sim_server.SimServer = Server
sys.argv[1:] = ["--port", port, "--ttft-ms", pathlib.Path(config).read_text()]
asyncio.run(sim_server.main())
"""


@pytest.fixture
def launched(workspace):
    workspace.write("server.py", SERVER)
    workspace.write("config.yml", "1")
    command = [sys.executable, "server.py", "{port}"]
    args = ["--config", "config.yml", "state", "requests"]
    return {"driver": "command", "command": command, "args": args, "tokenizer": "words"}


@pytest.fixture
def deployed(workspace, serve):
    """The keys of a server that answers between `up` and `down`. Add what `up` is to do besides."""
    is_up = (workspace.root / ".up").exists
    server = serve(lambda request: healthy() if request.body else plain(200 if is_up() else 503))
    keys = {"driver": "openai", "url": server.url, "tokenizer": "words", "down": "rm -f .up"}
    return lambda up: keys | {"up": f"{up}; touch .up"}


def refusal(workspace, *option):
    return workspace.cli("run", "r", *option, expect=2).stderr


@pytest.mark.slow
def test_an_edited_config_is_refused_and_what_the_engine_writes_is_not(workspace, launched):
    workspace.write("state", "left by a trial")
    workspace.spec(engine=launched, workloads=WORKLOADS, rounds=3)
    workspace.cli("run", "r", "--time-limit", "0.001s")
    workspace.write("config.yml", "2")
    assert "the file config.yml of default was 6b86b273ff34, and is d4735e3a265e" in refusal(workspace, "--resume")
    (workspace.root / "config.yml").unlink()
    assert "the file config.yml of default is gone" in refusal(workspace, "--resume")
    workspace.write("config.yml", "1")
    workspace.cli("run", "r", "--resume")
    workspace.cli("run", "r", "--extend", 1)
    workspace.cli("run", "r")
    launches = [launch for run in workspace.runs() for launch in run.manifest.launches]
    assert [launch.files.keys() & {"config.yml", "state", "requests"} for launch in launches] == [{"config.yml"}] * 7
    assert "undeclared-difference" not in workspace.codes()
    workspace.write("config.yml", "2")
    assert "config.yml" in refusal(workspace, "--extend", 1)


def test_an_edit_while_the_servers_run_ends_the_variant_until_it_is_undone(workspace, deployed):
    workspace.write("values.yml", "1")
    workspace.write(".edit", "")
    engine = deployed("cat values.yml") | {"down": "rm .up; if rm .edit; then printf 2 | tee ./values.y?l; fi"}
    workspace.spec(engine=engine, workloads=WORKLOADS, rounds=2)
    assert "the file values.yml of default was" in workspace.cli("run", "r", expect=1).stderr
    workspace.write("values.yml", "1")
    workspace.cli("run", "r", "--resume")
    assert [round_.number for round_ in workspace.rounds()] == [1, 2]


@pytest.mark.parametrize("is_private", [False, True])
@pytest.mark.parametrize("varies", [[], ["up"]])
def test_runs_with_different_files_are_compared_only_if_that_is_meant(workspace, deployed, is_private, varies):
    name = "../values" if is_private else "values"
    variants = {"now": {}, "before": {"run": "previous"}}
    keys = {"variants": variants, "baseline": "before", "varies": varies}
    workspace.spec(engine=deployed(f"cat {name}"), workloads=WORKLOADS, rounds=1, **keys)
    compared = []
    for text in ("1", "1", "2"):
        workspace.write(name, text)
        workspace.cli("run", "r")
        compared.append(bool(workspace.export()["comparisons"]))
    assert compared == [False, True, bool(varies)]


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_was_interrupted_while_up_wrote_a_file_resumes(workspace, deployed, number):
    workspace.write("pid", "of an earlier run")
    up = "echo $$ | tee pid; if mkdir .first; then sleep 60; fi"
    workspace.spec(engine=deployed(up), workloads=WORKLOADS, rounds=2)
    with workspace.spawn("run", "r") as running:
        wait_until((workspace.root / ".first").exists)
        running.send_signal(number)
    workspace.cli("run", "r", "--resume")
    assert len(workspace.rounds()) == 2


@pytest.mark.slow
def test_a_password_file_is_compared_and_leaves_neither_its_path_nor_its_hash(workspace, deployed, monkeypatch):
    secret = workspace.write("../vault/node-password", "hunter2").resolve()
    workspace.write("values.yml", "1")
    engine = deployed('test -s "$VAULT/node-password" -a -s "$PWD/values.yml"')
    monkeypatch.setenv("VAULT", str(secret.parent))
    workspace.spec(engine=engine, workloads=WORKLOADS, rounds=1)
    workspace.cli("run", "r")
    workspace.cli("run", "r", "--extend", 1)
    workspace.cli("render")
    files = workspace.runs()[0].manifest.launches[0].files
    assert (len(files), files["./values.yml"]) == (2, hashlib.sha256(b"1").hexdigest())
    assert "node-password" not in workspace.stored_text() + workspace.stored_text("docs")
    assert hashlib.sha256(b"hunter2").hexdigest()[:12] not in workspace.stored_text(".")
    secret.write_text("hunter3")
    assert f"the file {secret} of default has other contents" in refusal(workspace, "--extend", 1)
    secret.write_text("hunter2")
    monkeypatch.setenv("XDG_STATE_HOME", str(workspace.root.parent / "another machine"))
    assert "under another key" in refusal(workspace, "--extend", 1)


@pytest.mark.slow
def test_a_run_without_these_hashes_extends_and_is_one_set_up(workspace, deployed, monkeypatch):
    """The release hashed only what `up` names, and stored every path plainly."""
    outside = workspace.write("../values", "1")
    workspace.write("plan.json", "1")
    engine = deployed("cat ../values") | {"env": {"VLLM_PLAN": "plan.json"}}
    workspace.spec(engine=engine, workloads=WORKLOADS, rounds=1)
    with monkeypatch.context() as released:
        files = {"../values": hashlib.sha256(b"1").hexdigest()}
        released.setattr(LaunchFiles, "with_inputs", lambda _, launch, *rest: structs.replace(launch, files=files))
        workspace.cli("run", "r")
    outside.write_text("2")
    assert "../values of default has other contents" in refusal(workspace, "--extend", 1)
    outside.write_text("1")
    workspace.cli("run", "r", "--extend", 1)
    assert "undeclared-difference" not in workspace.codes()
    workspace.cli("render")
    assert "../values" not in workspace.stored_text("docs")


def test_a_released_run_is_not_extended_with_a_file_that_it_has_no_hash_of(workspace, launched, monkeypatch):
    workspace.spec(engine=launched, workloads=WORKLOADS, rounds=1)
    with monkeypatch.context() as released:
        released.setattr(LaunchFiles, "with_inputs", lambda _, launch, *rest: launch)
        released.setattr(writer, "Manifest", lambda **fields: Manifest(**fields | {"disclosed": None}))
        workspace.cli("run", "r")
    assert "the file config.yml of default may have other contents" in refusal(workspace, "--extend", 1)


@pytest.mark.parametrize("as_address", [False, True])
def test_a_changed_image_is_named_and_no_name_is_stored(workspace, serve, as_address):
    paths = [workspace.root / name for name in ("first.png", "patient.png")]
    for path in paths:
        Image.new("RGB", (8, 8), "red").save(path)
    lines = (json.dumps({"prompt": "What?", "image": path.as_uri() if as_address else path.name}) for path in paths)
    workspace.write("d.jsonl", "\n".join(lines))
    workloads = {"w": {"dataset": "d.jsonl", "requests": 1, "warmup": 0}}
    workspace.spec(engine={"driver": "openai", "url": serve(healthy()).url}, workloads=workloads, rounds=1)
    workspace.cli("run", "r")
    workspace.cli("run", "r", "--extend", 1)
    Image.new("RGB", (8, 8), "blue").save(paths[1])
    said = refusal(workspace, "--extend", 1)
    assert ("patient.png of d.jsonl has other contents" in said, "first.png" in said) == (True, False)
    assert "patient" not in workspace.stored_text()


def test_two_datasets_that_swapped_their_contents_are_refused(workspace, serve):
    workloads = {name: {"dataset": name, "requests": 1, "warmup": 0} for name in "ab"}
    workspace.spec(engine={"driver": "openai", "url": serve(healthy()).url}, workloads=workloads, rounds=1)
    workspace.dataset(5, "a"), workspace.dataset(6, "b")
    workspace.cli("run", "r")
    workspace.dataset(6, "a"), workspace.dataset(5, "b")
    assert "a has other contents" in refusal(workspace, "--extend", 1)
